// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Takes back shared memory that an OP-TEE has lost.
 *
 * optee.ko holds a reference to each of the supplicant's buffers until OP-TEE
 * frees it, which one that has been restarted never does. The buffer would
 * stay allocated, and keep every later supplicant from opening the device.
 */

#include <linux/file.h>
#include <linux/magic.h>
#include <linux/string.h>
#include <linux/tee_drv.h>

#include "driver.h"

static struct tee_shm *lull_buffer_of(struct file *file)
{
	if (file_inode(file)->i_sb->s_magic != ANON_INODE_FS_MAGIC ||
	    strcmp(file->f_path.dentry->d_name.name, "tee_shm"))
		return NULL;

	return file->private_data;
}

/*
 * OP-TEE keeps no buffer from one call to the next. So once no call of any
 * generation is under way, only the file has a right to a reference.
 */
static int lull_reclaim(const struct lull_vm *optee, struct tee_shm *buffer)
{
	struct lull_info info;
	int err;

	err = lull_describe(optee, &info);
	if (err)
		return err;

	if (info.state == LULL_STATE_READY) {
		refcount_set(&buffer->refcount, 1);
		return LULL_BUFFER_ABANDONED;
	}
	return refcount_read(&buffer->refcount) == 1 ? LULL_BUFFER_UNCLAIMED :
						       -EBUSY;
}

/* The supplicant must already have answered the request that made the buffer. */
int lull_reclaim_buffer(const struct lull_vm *optee, unsigned int fd)
{
	struct file *file = fget(fd);
	struct tee_shm *buffer;
	int result;

	if (!file)
		return -EBADF;

	buffer = lull_buffer_of(file);
	result = buffer ? lull_reclaim(optee, buffer) : -EINVAL;
	fput(file);

	return result;
}
