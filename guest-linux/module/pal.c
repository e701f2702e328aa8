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
#include <linux/pid.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>
#include <linux/workqueue.h>

#include "driver.h"

#define LULL_PINNED_PAGES 16

/**
 * struct lull_tenant - an open file
 * @is_registering: bit 0 lets one registration in
 * @slot: the slot that it has taken, if any, even once it has been evicted
 * @log_start: where the log of the slot's earlier PALs ends
 * @log_end: where that of later ones starts
 * @user: who has registered the PAL
 * @process: and in which process
 */
struct lull_tenant {
	unsigned long is_registering;
	struct lull_vm *slot;
	u64 log_start;
	u64 log_end;
	kuid_t user;
	struct pid *process;
};

/**
 * struct lull_slot - a place in the pool
 * @vm: its TEE
 * @tenant: the file that has it
 * @is_free: it has no tenant, and has been scrubbed
 * @scrub: makes it free
 */
struct lull_slot {
	struct lull_vm *vm;
	struct lull_tenant *tenant;
	bool is_free;
	struct work_struct scrub;
};

/* Guards each slot's @tenant and @is_free. */
static DEFINE_SPINLOCK(lull_pool_lock);
/* By the TEE's number. */
static struct lull_slot lull_pool[LULL_MAX_TEES + 1];
static unsigned int lull_slot_count;
static u64 lull_longest_image;

/* From here on the file keeps the slot, so that it can read why it failed. */
static struct lull_slot *lull_take_slot(struct lull_tenant *tenant)
{
	struct lull_slot *slot;

	guard(spinlock)(&lull_pool_lock);
	for (slot = lull_pool; slot < lull_pool + ARRAY_SIZE(lull_pool); slot++) {
		if (!slot->is_free)
			continue;

		tenant->log_start = lull_end_of_log(slot->vm);
		tenant->log_end = U64_MAX;
		tenant->user = current_euid();
		tenant->process = get_task_pid(current, PIDTYPE_TGID);
		smp_store_release(&tenant->slot, slot->vm);
		slot->is_free = false;
		WRITE_ONCE(slot->tenant, tenant);
		return slot;
	}

	return NULL;
}

/* The restart scrubs the slot's memory, and the stub's start its windows. */
static void lull_scrub(struct work_struct *work)
{
	struct lull_slot *slot = container_of(work, struct lull_slot, scrub);
	struct lull_caller caller = { .task = current };

	if (lull_restart(slot->vm))
		return;

	if (!lull_lock(slot->vm, &caller)) {
		lull_settle(&caller, slot->vm);
		lull_unlock(slot->vm, &caller);
	}
	scoped_guard(spinlock, &lull_pool_lock)
		slot->is_free = true;
}

/*
 * Frees a slot of @tenant, or of whoever has it if that is NULL. Returns whether
 * it had to. A dying thread would give up half way, so another does the work.
 */
static bool lull_give_back(struct lull_slot *slot, struct lull_tenant *tenant)
{
	scoped_guard(spinlock, &lull_pool_lock) {
		if (!slot->tenant || (tenant && slot->tenant != tenant))
			return false;
		WRITE_ONCE(slot->tenant->log_end, lull_end_of_log(slot->vm));
		WRITE_ONCE(slot->tenant, NULL);
	}
	queue_work(system_unbound_wq, &slot->scrub);
	flush_work(&slot->scrub);

	return true;
}

/* Restarts a slot. The file that had it gets errors from then on. */
int lull_evict(struct lull_vm *vm)
{
	return lull_give_back(&lull_pool[vm->id], NULL) ? 0 : lull_restart(vm);
}

/* The user's and the process's numbers as the reader knows them, or nothing. */
ssize_t lull_show_owner(const struct lull_vm *vm, char *buf)
{
	const struct lull_tenant *tenant;

	guard(spinlock)(&lull_pool_lock);
	tenant = lull_pool[vm->id].tenant;
	if (!tenant)
		return 0;

	return sysfs_emit(buf, "%u %d\n",
			  from_kuid_munged(current_user_ns(), tenant->user),
			  pid_vnr(tenant->process));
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
	struct lull_slot *slot;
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

	slot = lull_take_slot(tenant);
	if (!slot)
		return -ENOSPC;

	err = lull_lock(slot->vm, &caller);
	if (err)
		return err;

	/* Root may have evicted it already. */
	if (READ_ONCE(slot->tenant) != tenant)
		err = -ECONNRESET;
	else
		err = lull_load(&caller, slot->vm, untagged_addr(pal->image),
				pal->length);
	if (!err)
		slot->vm->tenant = tenant;
	lull_unlock(slot->vm, &caller);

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
	pal.slots = lull_slot_count;
	if (test_and_set_bit_lock(0, &tenant->is_registering)) {
		err = -EALREADY;
	} else {
		err = lull_register(tenant, &pal);
		clear_bit_unlock(0, &tenant->is_registering);
	}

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
		return slot ? lull_call(slot, tenant, NULL, arg) : -ENOTCONN;
	case LULL_IOC_READ_LOG:
		return slot ? lull_ioctl_read_log(slot, tenant->log_start,
						  &tenant->log_end, arg) :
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

	file->private_data = tenant;

	return nonseekable_open(inode, file);
}

static int lull_pal_release(struct inode *inode, struct file *file)
{
	struct lull_tenant *tenant = file->private_data;

	if (tenant->slot)
		lull_give_back(&lull_pool[tenant->slot->id], tenant);
	put_pid(tenant->process);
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

		lull_pool[id].vm = vm;
		lull_pool[id].is_free = true;
		INIT_WORK(&lull_pool[id].scrub, lull_scrub);
		lull_slot_count++;
		lull_longest_image = vm->memory - LULL_PAL_RESERVE;
	}

	return misc_register(&lull_pal_device);
}

void lull_pal_exit(void)
{
	misc_deregister(&lull_pal_device);
}
