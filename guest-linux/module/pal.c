// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * /dev/lull-pal: each open file can run one PAL, until it is closed.
 *
 * A slot's stub copies and measures the image itself, so nothing here is
 * trusted with a PAL's identity. This only keeps Linux's users apart.
 */

#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/elf.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>
#include <linux/workqueue.h>

#include "driver.h"

#define LULL_PINNED_PAGES 16

/**
 * struct lull_tenant - an open file
 * @lock: lets one registration in
 * @slot: the slot that it has taken, if any
 * @log_start: where the log of the slot's earlier PALs ends
 * @scrub: gives the slot back
 */
struct lull_tenant {
	struct mutex lock;
	struct lull_vm *slot;
	u64 log_start;
	struct work_struct scrub;
};

static DECLARE_BITMAP(lull_slots, LULL_MAX_TEES + 1);
static DECLARE_BITMAP(lull_free_slots, LULL_MAX_TEES + 1);
static u64 lull_longest_image;

static struct lull_vm *lull_take_slot(void)
{
	unsigned int id;

	for_each_set_bit(id, lull_slots, LULL_MAX_TEES + 1)
		if (test_and_clear_bit(id, lull_free_slots))
			return lull_find_vm(id);

	return NULL;
}

/* The restart scrubs the slot's memory, and the stub's start its windows. */
static void lull_scrub(struct work_struct *work)
{
	struct lull_vm *slot = container_of(work, struct lull_tenant, scrub)->slot;
	struct lull_caller caller = { .task = current };

	if (lull_restart(slot))
		return;

	if (!lull_lock(slot, &caller)) {
		lull_settle(&caller, slot);
		lull_unlock(slot);
	}
	smp_mb__before_atomic();
	set_bit(slot->id, lull_free_slots);
}

/* A dying thread would give up half way, so another does the work. */
static void lull_give_back(struct lull_tenant *tenant)
{
	queue_work(system_unbound_wq, &tenant->scrub);
	flush_work(&tenant->scrub);
}

/*
 * Takes ordinary memory only. Reading a mapping of a device, or of what Linux
 * does not own, could abort in the kernel.
 */
static int lull_copy_pinned(void *target, unsigned long source, size_t length)
{
	struct page *pages[LULL_PINNED_PAGES];

	while (length) {
		int count = min_t(size_t, PFN_UP(offset_in_page(source) + length),
				  ARRAY_SIZE(pages));
		int index;

		count = pin_user_pages_fast(source & PAGE_MASK, count, 0, pages);
		if (count <= 0)
			return count == -EINTR ? count : -EFAULT;

		for (index = 0; index < count; index++) {
			size_t offset = offset_in_page(source);
			size_t part = min(length, PAGE_SIZE - offset);

			memcpy(target, page_address(pages[index]) + offset, part);
			target += part;
			source += part;
			length -= part;
		}
		unpin_user_pages(pages, count);
	}

	return 0;
}

/*
 * Whom the vault is to charge for a PAL's counters. A user namespace has many
 * IDs, which all count as the user who made the outermost one.
 */
static u32 lull_paying_user(void)
{
	const struct user_namespace *ns;
	kuid_t user = current_euid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			user = ns->owner;

	return from_kuid(&init_user_ns, user);
}

static int lull_load(struct lull_caller *caller, struct lull_vm *slot,
		     unsigned long image, size_t length)
{
	struct arm_smccc_res res;
	size_t done = 0, part;
	int err;

	/* The last part is empty, and starts the PAL. The stub passes its user on. */
	do {
		part = min_t(size_t, length - done, LULL_MAX_MESSAGE);
		err = lull_settle(caller, slot) ?:
		      lull_copy_pinned(slot->window, image + done, part);
		if (err)
			return err;
		if (!done && part >= SELFMAG && !memcmp(slot->window, ELFMAG, SELFMAG))
			return -ENOEXEC;
		if (!part)
			WRITE_ONCE(*(u32 *)slot->window, lull_paying_user());

		err = lull_send_window(caller, slot, part, &res);
		if (err)
			return err;
		if (res.a2)
			return -ENOLINK;

		done += part;
	} while (part);

	return 0;
}

static int lull_register(struct lull_tenant *tenant, const struct lull_pal *pal)
{
	struct lull_caller caller = { .task = current };
	void __user *image = u64_to_user_ptr(pal->image);
	struct arm_smccc_res res;
	struct lull_vm *slot;
	int err;

	if (tenant->slot)
		return -EALREADY;
	if (!pal->slots)
		return -ENODEV;
	if (!access_ok(image, pal->length))
		return -EFAULT;
	if (!pal->length)
		return -ENOEXEC;
	if (pal->length > pal->limit)
		return -EFBIG;

	slot = lull_take_slot();
	if (!slot)
		return -ENOSPC;

	/* From here on the file keeps the slot, so that it can read why it failed. */
	lull_hypercall(LULL_FN_READ_LOG, slot->id, U64_MAX, &res);
	tenant->log_start = res.a1;
	smp_store_release(&tenant->slot, slot);

	err = lull_lock(slot, &caller);
	if (err)
		return err;

	err = lull_load(&caller, slot, untagged_addr(pal->image), pal->length);
	if (!err)
		slot->tenant = tenant;
	lull_unlock(slot);

	return err;
}

static int lull_ioctl_register(struct lull_tenant *tenant, void __user *arg)
{
	struct lull_pal pal;
	int err;

	if (copy_from_user(&pal, arg, sizeof(pal)))
		return -EFAULT;
	if (memchr_inv(pal.reserved, 0, sizeof(pal.reserved)))
		return -EINVAL;

	pal.limit = lull_longest_image;
	pal.slots = bitmap_weight(lull_slots, LULL_MAX_TEES + 1);
	if (mutex_lock_killable(&tenant->lock))
		return -EINTR;
	err = lull_register(tenant, &pal);
	mutex_unlock(&tenant->lock);

	return copy_to_user(arg, &pal, sizeof(pal)) ? -EFAULT : err;
}

static long lull_pal_ioctl(struct file *file, unsigned int cmd,
			   unsigned long value)
{
	struct lull_tenant *tenant = file->private_data;
	struct lull_vm *slot = smp_load_acquire(&tenant->slot);
	void __user *arg = (void __user *)value;

	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;

	switch (cmd) {
	case LULL_IOC_CALL:
		return slot ? lull_ioctl_call(slot, tenant, arg) : -ENOTCONN;
	case LULL_IOC_READ_LOG:
		return slot ? lull_ioctl_read_log(slot, tenant->log_start, arg) :
			      -ENOTCONN;
	case LULL_IOC_REGISTER:
		return lull_ioctl_register(tenant, arg);
	default:
		return -ENOTTY;
	}
}

static int lull_pal_open(struct inode *inode, struct file *file)
{
	struct lull_tenant *tenant = kzalloc(sizeof(*tenant), GFP_KERNEL_ACCOUNT);

	if (!tenant)
		return -ENOMEM;

	mutex_init(&tenant->lock);
	INIT_WORK(&tenant->scrub, lull_scrub);
	file->private_data = tenant;

	return nonseekable_open(inode, file);
}

static int lull_pal_release(struct inode *inode, struct file *file)
{
	struct lull_tenant *tenant = file->private_data;

	if (tenant->slot)
		lull_give_back(tenant);
	kfree(tenant);

	return 0;
}

static const struct file_operations lull_pal_fops = {
	.owner = THIS_MODULE,
	.open = lull_pal_open,
	.release = lull_pal_release,
	.unlocked_ioctl = lull_pal_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice lull_pal_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "lull-pal",
	.fops = &lull_pal_fops,
	.mode = 0666,
};

int __init lull_pal_init(void)
{
	struct lull_vm *vm;
	unsigned int id;

	for (id = 0; (vm = lull_find_vm(id)); id++) {
		if (!vm->is_slot || !vm->window)
			continue;

		set_bit(id, lull_slots);
		set_bit(id, lull_free_slots);
		lull_longest_image = vm->memory - LULL_PAL_RESERVE;
	}

	return misc_register(&lull_pal_device);
}

void lull_pal_exit(void)
{
	misc_deregister(&lull_pal_device);
}
