// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* /dev/lull-channel: all that the module offers inside an isolated Linux. */

#include <linux/compat.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "driver.h"

static struct lull_vm lull_main_linux = { .name = "lull-channel" };

static int lull_guest_open(struct inode *inode, struct file *file)
{
	file->private_data = &lull_main_linux;

	return nonseekable_open(inode, file);
}

static long lull_guest_ioctl(struct file *file, unsigned int cmd,
			     unsigned long value)
{
	struct arm_smccc_res res;

	if (cmd != LULL_IOC_START_DMA)
		return -ENOTTY;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;

	return lull_errno(lull_hypercall(LULL_FN_START_DMA, 0, 0, &res));
}

static const struct file_operations lull_guest_fops = {
	.owner = THIS_MODULE,
	.open = lull_guest_open,
	.read = lull_channel_read,
	.write = lull_channel_write,
	.poll = lull_channel_poll,
	.mmap = lull_channel_mmap,
	.unlocked_ioctl = lull_guest_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice lull_guest_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = lull_main_linux.name,
	.fops = &lull_guest_fops,
};

int __init lull_guest_init(struct device_node *node)
{
	int err;

	err = lull_open_channel(&lull_main_linux, node);
	if (err)
		return err;

	err = misc_register(&lull_guest_device);
	if (err)
		lull_close_channel(&lull_main_linux);

	return err;
}

void lull_guest_exit(void)
{
	misc_deregister(&lull_guest_device);
	lull_close_channel(&lull_main_linux);
}
