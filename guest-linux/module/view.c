// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Lets a program write its requests straight into a TEE's window, and read the
 * replies there.
 *
 * The program maps a view. That shows the window only while the program is the
 * TEE's one caller. Before the TEE runs for anyone else, the view is moved to
 * spare memory of its own, with all that it holds. So the program never sees
 * another's message, nor its own change.
 */

#include <linux/anon_inodes.h>
#include <linux/compat.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "driver.h"

/* A view moves to the window once copying has cost it as much as both moves. */
#define LULL_EARNED (2 * LULL_WINDOW_SIZE)

/**
 * struct lull_view - an open view
 * @tee: whose window it may show
 * @mapping: its mappings
 * @spare: what it shows otherwise
 * @copied: the bytes copied for it since the TEE had another caller
 * @calls: what @tee->calls would be if it has had none since
 */
struct lull_view {
	struct lull_vm *tee;
	struct address_space *mapping;
	void *spare;
	size_t copied;
	unsigned long calls;
};

/* Makes the window @view's, or nobody's. Only the TEE's holder may. */
static void lull_show_window(struct lull_vm *tee, struct lull_view *view)
{
	struct lull_view *last;

	guard(mutex)(&tee->view_lock);
	last = tee->viewer;
	if (last) {
		unmap_mapping_range(last->mapping, 0, 0, 1);
		memcpy(last->spare, tee->window, LULL_WINDOW_SIZE);
	}
	if (view) {
		unmap_mapping_range(view->mapping, 0, 0, 1);
		/* This also overwrites all that others have left there. */
		memcpy(tee->window, view->spare, LULL_WINDOW_SIZE);
	}
	WRITE_ONCE(tee->viewer, view);
}

void lull_hide_window(struct lull_vm *tee)
{
	lull_show_window(tee, NULL);
}

/* Brings the request in @view into the window of its TEE, which has settled. */
void lull_view_request(struct lull_view *view, size_t length)
{
	struct lull_vm *tee = view->tee;

	if (view->calls != tee->calls)
		view->copied = 0;
	view->calls = tee->calls + 1;
	if (READ_ONCE(tee->viewer) == view)
		return;

	if (view->copied >= LULL_EARNED) {
		view->copied = 0;
		lull_show_window(tee, view);
		return;
	}
	lull_make_way(tee, NULL);
	memcpy(tee->window, view->spare, length);
	view->copied += length;
}

/* Has @view hold @reply, which is in the window unless the caller was away. */
void lull_view_reply(struct lull_view *view, const void *reply, size_t length)
{
	struct lull_vm *tee = view->tee;

	if (READ_ONCE(tee->viewer) == view) {
		if (reply == tee->window + LULL_REPLY_OFFSET)
			return;
		lull_hide_window(tee);
	}
	memcpy(view->spare + LULL_REPLY_OFFSET, reply, length);
	view->copied += length;
}

static vm_fault_t lull_view_fault(struct vm_fault *fault)
{
	struct lull_view *view = fault->vma->vm_file->private_data;
	unsigned long offset = fault->pgoff << PAGE_SHIFT;
	struct lull_vm *tee = view->tee;

	if (fault->pgoff >= PFN_DOWN(LULL_WINDOW_SIZE))
		return VM_FAULT_SIGBUS;

	guard(mutex)(&tee->view_lock);
	return vmf_insert_pfn(fault->vma, fault->address, tee->viewer == view ?
			      PHYS_PFN(tee->window_address + offset) :
			      vmalloc_to_pfn(view->spare + offset));
}

static const struct vm_operations_struct lull_view_operations = {
	.fault = lull_view_fault,
};

static int lull_view_mmap(struct file *file, struct vm_area_struct *area)
{
	if (!(area->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	/* The reply's half also says who is calling, which no program may change. */
	if (area->vm_pgoff + vma_pages(area) > PFN_DOWN(LULL_REPLY_OFFSET)) {
		if (area->vm_flags & VM_WRITE)
			return -EACCES;
		vm_flags_clear(area, VM_MAYWRITE);
	}
	/* A child may become another user. */
	vm_flags_set(area, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP |
			   VM_DONTCOPY);
	area->vm_ops = &lull_view_operations;

	return 0;
}

static long lull_view_ioctl(struct file *file, unsigned int cmd,
			    unsigned long value)
{
	struct lull_view *view = file->private_data;

	return cmd == LULL_IOC_CALL ?
	       lull_call(view->tee, NULL, view, (void __user *)value) :
	       -ENOTTY;
}

static void lull_free_view(struct lull_view *view)
{
	vfree(view->spare);
	kfree(view);
}

/* Each mapping holds the file, so none is left. */
static int lull_view_release(struct inode *inode, struct file *file)
{
	struct lull_view *view = file->private_data;

	scoped_guard(mutex, &view->tee->view_lock)
		if (view->tee->viewer == view)
			WRITE_ONCE(view->tee->viewer, NULL);
	lull_free_view(view);

	return 0;
}

static const struct file_operations lull_view_fops = {
	.owner = THIS_MODULE,
	.release = lull_view_release,
	.mmap = lull_view_mmap,
	.unlocked_ioctl = lull_view_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct file *lull_view_file(struct lull_vm *tee)
{
	struct lull_view *view = kzalloc(sizeof(*view), GFP_KERNEL_ACCOUNT);
	struct file *file = ERR_PTR(-ENOMEM);

	if (!view)
		return file;

	view->tee = tee;
	view->spare = __vmalloc(LULL_WINDOW_SIZE, GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	/* With an inode of its own, its mappings can be told from all others. */
	if (view->spare)
		file = anon_inode_create_getfile("lull-view", &lull_view_fops,
						 view, O_RDWR, NULL);
	if (IS_ERR(file))
		lull_free_view(view);
	else
		view->mapping = file->f_mapping;

	return file;
}

/* Returns the descriptor of a new view. */
int lull_open_view(struct lull_vm *tee)
{
	struct file *file;
	int fd;

	/* These use their windows, or run, with no call from Linux. */
	if (!tee->window || tee->is_slot || tee->is_vault || tee->is_watcher)
		return -EOPNOTSUPP;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	file = lull_view_file(tee);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);

	return fd;
}
