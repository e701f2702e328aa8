// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * /dev/lull-storage: takes the vault's questions to the daemon that has the disk.
 *
 * Each read gives one question, and the next write answers it. The errand is
 * kept here and not with a caller, so whoever runs the vault next can end it.
 */

#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/uaccess.h>
#include <linux/wait.h>

#include "driver.h"

/* The vault serves nobody meanwhile, so every wait has an end. */
#define LULL_DAEMON_RETURNS	(5 * HZ)
#define LULL_DISK_ANSWERS	(30 * HZ)
#define LULL_ERRAND_POLL	msecs_to_jiffies(10)

/* Starts the vault's window. */
struct lull_errand_header {
	u64 ticket;
	u32 length;
	u32 is_answered;
};

enum lull_errand_state {
	LULL_ERRAND_NONE,
	LULL_ERRAND_POSTED,
	LULL_ERRAND_TAKEN,
	LULL_ERRAND_ANSWERED,
};

/* All of it is under lull_errand_lock. */
static struct {
	enum lull_errand_state state;
	u64 ticket;
	unsigned long posted_at;
	void *bytes;
	size_t length;
	bool has_daemon;
} lull_errand;

static DEFINE_MUTEX(lull_errand_lock);
static DECLARE_WAIT_QUEUE_HEAD(lull_errand_change);

static void lull_set_state(enum lull_errand_state state)
{
	WRITE_ONCE(lull_errand.state, state);
	wake_up_all(&lull_errand_change);
}

static bool lull_is_overdue(void)
{
	/* No daemon has ever come. */
	if (!lull_errand.bytes)
		return true;

	return time_after(jiffies, lull_errand.posted_at +
			  (lull_errand.has_daemon ? LULL_DISK_ANSWERS :
						    LULL_DAEMON_RETURNS));
}

/* Returns whether the window now has the answer. */
static bool lull_advance(struct lull_errand_header *header)
{
	u64 ticket = READ_ONCE(header->ticket);
	size_t length = min_t(size_t, READ_ONCE(header->length), LULL_MAX_ERRAND);

	guard(mutex)(&lull_errand_lock);
	if (lull_errand.bytes &&
	    (lull_errand.state == LULL_ERRAND_NONE || lull_errand.ticket != ticket)) {
		memcpy(lull_errand.bytes, header + 1, length);
		lull_errand.length = length;
		lull_errand.ticket = ticket;
		lull_errand.posted_at = jiffies;
		lull_set_state(LULL_ERRAND_POSTED);
	}

	if (lull_errand.state == LULL_ERRAND_ANSWERED) {
		memcpy(header + 1, lull_errand.bytes, lull_errand.length);
		header->length = lull_errand.length;
	} else if (lull_is_overdue()) {
		header->length = 0;
	} else {
		return false;
	}
	header->is_answered = 1;
	lull_set_state(LULL_ERRAND_NONE);

	return true;
}

/*
 * Returns whether @vault can be resumed. If not, @caller has been away for a
 * moment, and must pause before it tries again.
 */
bool lull_run_errand(struct lull_caller *caller, struct lull_vm *vault)
{
	if (lull_advance(vault->window))
		return true;

	lull_step_away(caller);
	wait_event_killable_timeout(lull_errand_change,
				    READ_ONCE(lull_errand.state) == LULL_ERRAND_ANSWERED,
				    LULL_ERRAND_POLL);
	return false;
}

static ssize_t lull_storage_read(struct file *file, char __user *buffer,
				 size_t size, loff_t *position)
{
	for (;;) {
		if (wait_event_interruptible(lull_errand_change,
					     READ_ONCE(lull_errand.state) == LULL_ERRAND_POSTED))
			return -ERESTARTSYS;

		guard(mutex)(&lull_errand_lock);
		if (lull_errand.state != LULL_ERRAND_POSTED)
			continue;
		if (size < lull_errand.length)
			return -EMSGSIZE;
		if (copy_to_user(buffer, lull_errand.bytes, lull_errand.length))
			return -EFAULT;

		lull_set_state(LULL_ERRAND_TAKEN);
		return lull_errand.length;
	}
}

static ssize_t lull_storage_write(struct file *file, const char __user *buffer,
				  size_t size, loff_t *position)
{
	int err = 0;

	if (size > LULL_MAX_ERRAND)
		return -EMSGSIZE;

	guard(mutex)(&lull_errand_lock);
	/* The vault has stopped waiting for this one. */
	if (lull_errand.state != LULL_ERRAND_TAKEN)
		return size;

	if (copy_from_user(lull_errand.bytes, buffer, size))
		err = -EFAULT;
	lull_errand.length = err ? 0 : size;
	lull_set_state(LULL_ERRAND_ANSWERED);

	return err ?: size;
}

static int lull_storage_open(struct inode *inode, struct file *file)
{
	guard(mutex)(&lull_errand_lock);
	if (lull_errand.has_daemon)
		return -EBUSY;

	if (!lull_errand.bytes)
		lull_errand.bytes = kvmalloc(LULL_MAX_ERRAND, GFP_KERNEL);
	if (!lull_errand.bytes)
		return -ENOMEM;

	lull_errand.has_daemon = true;
	lull_tpm_retry();

	return stream_open(inode, file);
}

/* The next daemon gets what this one has left undone. */
static int lull_storage_release(struct inode *inode, struct file *file)
{
	guard(mutex)(&lull_errand_lock);
	lull_errand.has_daemon = false;
	if (lull_errand.state == LULL_ERRAND_TAKEN)
		lull_set_state(LULL_ERRAND_POSTED);

	return 0;
}

static const struct file_operations lull_storage_fops = {
	.owner = THIS_MODULE,
	.open = lull_storage_open,
	.release = lull_storage_release,
	.read = lull_storage_read,
	.write = lull_storage_write,
};

static struct miscdevice lull_storage_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "lull-storage",
	.fops = &lull_storage_fops,
	.mode = 0600,
};

/* Linux reaches the vault's questions through its own window to the vault. */
static bool lull_has_storage(void)
{
	struct lull_vm *vm;
	unsigned int id;

	for (id = 0; (vm = lull_find_vm(id)); id++)
		if (vm->is_vault && vm->window)
			return true;

	return false;
}

int __init lull_storage_init(void)
{
	return lull_has_storage() ? misc_register(&lull_storage_device) : 0;
}

void lull_storage_exit(void)
{
	if (lull_storage_device.this_device)
		misc_deregister(&lull_storage_device);
	kvfree(lull_errand.bytes);
}
