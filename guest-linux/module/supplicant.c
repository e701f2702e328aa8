// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Fails the requests of a supplicant that has died.
 *
 * optee.ko does that when the supplicant's context is released. But each of its
 * buffers holds the context, and OP-TEE frees none while it waits for an answer.
 */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/string.h>

#include "driver.h"

#if __has_include(<linux/tee_core.h>)
#include <linux/tee_core.h>

/* The context stays the supplicant's, so the next one can go on with the file. */
static int lull_supplicant_gone(struct inode *inode, struct file *file)
{
	struct file *device = file->private_data;
	struct tee_context *context = device->private_data;
	const struct tee_driver_ops *driver = context->teedev->desc->ops;

	driver->release(context);
	driver->open(context);
	fput(device);

	return 0;
}

static const struct file_operations lull_supplicant_fops = {
	.owner = THIS_MODULE,
	.release = lull_supplicant_gone,
};

/* Returns a descriptor, whose closing fails the requests that wait at @fd. */
int lull_attend(unsigned int fd)
{
	struct file *device = fget(fd);
	int result = -EINVAL;

	if (!device)
		return -EBADF;

	if (S_ISCHR(file_inode(device)->i_mode) &&
	    strstarts(device->f_path.dentry->d_name.name, "teepriv"))
		result = anon_inode_getfd("lull-supplicant", &lull_supplicant_fops,
					  device, O_CLOEXEC);
	if (result < 0)
		fput(device);

	return result;
}
#else
/* Before Linux 6.10, a TEE device's driver is private. */
int lull_attend(unsigned int fd)
{
	return -EOPNOTSUPP;
}
#endif
