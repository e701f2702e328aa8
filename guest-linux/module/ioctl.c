// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The files in /dev/lull: who may do what, and the copying of arguments. */

#include <linux/capability.h>
#include <linux/compat.h>
#include <linux/minmax.h>
#include <linux/module.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "driver.h"

static int lull_ioctl_describe(const struct lull_vm *tee, void __user *arg)
{
	struct lull_info info;
	int err;

	err = lull_describe(tee, &info);
	if (err)
		return err;

	return copy_to_user(arg, &info, sizeof(info)) ? -EFAULT : 0;
}

static int lull_ioctl_list(void __user *arg)
{
	struct lull_info __user *entries;
	struct lull_list list;
	struct lull_vm *tee;
	int err;

	if (copy_from_user(&list, arg, sizeof(list)))
		return -EFAULT;
	if (memchr_inv(list.reserved, 0, sizeof(list.reserved)))
		return -EINVAL;

	entries = u64_to_user_ptr(list.entries);
	for (list.count = 0; (tee = lull_find_vm(list.count + 1)); list.count++) {
		if (list.count >= list.capacity)
			continue;
		err = lull_ioctl_describe(tee, &entries[list.count]);
		if (err)
			return err;
	}

	return copy_to_user(arg, &list, sizeof(list)) ? -EFAULT : 0;
}

/* Only the log from @start up to *@end, if that is given, is for this reader. */
int lull_ioctl_read_log(const struct lull_vm *vm, u64 start, const u64 *end,
			void __user *arg)
{
	struct lull_log log;
	int err;

	if (copy_from_user(&log, arg, sizeof(log)))
		return -EFAULT;
	if (memchr_inv(log.reserved, 0, sizeof(log.reserved)))
		return -EINVAL;

	log.position = max(log.position, start);
	err = lull_read_log(vm, end, &log);
	if (err)
		return err;

	return copy_to_user(arg, &log, sizeof(log)) ? -EFAULT : 0;
}

static int lull_ioctl_count_exits(const struct lull_vm *vm, void __user *arg)
{
	struct lull_exits exits;
	int err;

	err = lull_count_exits(vm, &exits);
	if (err)
		return err;

	return copy_to_user(arg, &exits, sizeof(exits)) ? -EFAULT : 0;
}

/* It is apart, so that a call does not pay for zeroing its variables. */
static noinline long lull_other_ioctl(struct file *file, unsigned int cmd,
				      unsigned long value)
{
	struct lull_vm *vm = file->private_data;
	void __user *arg = (void __user *)value;
	bool is_tee = vm->id != LULL_LINUX;

	if (!(file->f_mode & FMODE_READ))
		return -EBADF;

	switch (cmd) {
	case LULL_IOC_CALL:
		return is_tee ? -EBADF : -ENOTTY;
	case LULL_IOC_VIEW:
		if (!is_tee)
			return -ENOTTY;
		if (!(file->f_mode & FMODE_WRITE))
			return -EBADF;
		return lull_open_view(vm);
	case LULL_IOC_DESCRIBE:
		return is_tee ? lull_ioctl_describe(vm, arg) : -ENOTTY;
	case LULL_IOC_LIST:
		return is_tee ? -ENOTTY : lull_ioctl_list(arg);
	case LULL_IOC_READ_LOG:
		return lull_ioctl_read_log(vm, 0, NULL, arg);
	case LULL_IOC_COUNT_EXITS:
		return lull_ioctl_count_exits(vm, arg);
	case LULL_IOC_RESTART:
		if (!is_tee)
			return -ENOTTY;
		if (!capable(CAP_SYS_ADMIN))
			return -EPERM;
		return vm->is_slot ? lull_evict(vm) : lull_restart(vm);
	case LULL_IOC_ATTEND:
	case LULL_IOC_RECLAIM:
		if (vm->kind != LULL_KIND_OPTEE)
			return -ENOTTY;
		if (!capable(CAP_SYS_ADMIN))
			return -EPERM;
		return cmd == LULL_IOC_ATTEND ? lull_attend(value) :
						lull_reclaim_buffer(vm, value);
	case LULL_IOC_RUN:
		if (!is_tee)
			return -ENOTTY;
		if (!(file->f_mode & FMODE_WRITE))
			return -EBADF;
		return lull_run_isolated(vm);
	default:
		return -ENOTTY;
	}
}

static long lull_ioctl(struct file *file, unsigned int cmd, unsigned long value)
{
	const fmode_t both = FMODE_READ | FMODE_WRITE;
	struct lull_vm *vm = file->private_data;

	if (cmd == LULL_IOC_CALL && (file->f_mode & both) == both &&
	    vm->id != LULL_LINUX)
		return lull_call(vm, NULL, NULL, (void __user *)value);

	return lull_other_ioctl(file, cmd, value);
}

static int lull_open(struct inode *inode, struct file *file)
{
	file->private_data = lull_find_vm(iminor(inode));
	if (!file->private_data)
		return -ENODEV;

	return nonseekable_open(inode, file);
}

const struct file_operations lull_fops = {
	.owner = THIS_MODULE,
	.open = lull_open,
	.read = lull_channel_read,
	.write = lull_channel_write,
	.poll = lull_channel_poll,
	.mmap = lull_channel_mmap,
	.unlocked_ioctl = lull_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
