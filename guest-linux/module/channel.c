// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The window and the doorbells between the main Linux and an isolated one.
 *
 * Both sides run this. It never looks into the window: programs give that its
 * meaning.
 */

#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/mm.h>
#include <linux/of_address.h>
#include <linux/of_irq.h>
#include <linux/poll.h>
#include <linux/uaccess.h>

#include "driver.h"

/* The doorbell stays masked until it is read, so the peer cannot flood us. */
static irqreturn_t lull_doorbell(int irq, void *data)
{
	struct lull_vm *vm = data;

	disable_irq_nosync(irq);
	set_bit(0, &vm->channel.rung);
	wake_up_interruptible_poll(&vm->channel.readers, EPOLLIN);
	lull_notice_stop(vm);

	return IRQ_HANDLED;
}

int lull_open_channel(struct lull_vm *vm, struct device_node *node)
{
	struct lull_channel *channel = &vm->channel;
	struct resource window;
	unsigned int irq;
	int err;

	irq = irq_of_parse_and_map(node, 0);
	if (!irq || of_address_to_resource(node, 0, &window) ||
	    resource_size(&window) < LULL_WINDOW_SIZE)
		return -EINVAL;

	channel->window = window.start;
	init_waitqueue_head(&channel->readers);
	err = request_irq(irq, lull_doorbell, 0, vm->name, vm);
	if (!err)
		channel->irq = irq;

	return err;
}

void lull_close_channel(struct lull_vm *vm)
{
	if (vm->channel.irq)
		free_irq(vm->channel.irq, vm);
}

ssize_t lull_channel_read(struct file *file, char __user *buffer, size_t size,
			  loff_t *position)
{
	struct lull_vm *vm = file->private_data;
	struct lull_channel *channel = &vm->channel;
	const u64 once = 1;

	if (!channel->irq || size < sizeof(once))
		return -EINVAL;
	if (copy_to_user(buffer, &once, sizeof(once)))
		return -EFAULT;

	while (!test_and_clear_bit(0, &channel->rung)) {
		if (file->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(channel->readers,
					     test_bit(0, &channel->rung)))
			return -ERESTARTSYS;
	}
	enable_irq(channel->irq);

	return sizeof(once);
}

ssize_t lull_channel_write(struct file *file, const char __user *buffer,
			   size_t size, loff_t *position)
{
	struct lull_vm *vm = file->private_data;
	struct arm_smccc_res res;

	if (!vm->channel.irq)
		return -EINVAL;

	lull_hypercall(LULL_FN_NOTIFY, vm->id, 0, &res);
	if (!vm->cores)
		lull_kick(vm);

	return size;
}

__poll_t lull_channel_poll(struct file *file, poll_table *table)
{
	struct lull_vm *vm = file->private_data;

	if (!vm->channel.irq)
		return DEFAULT_POLLMASK;

	poll_wait(file, &vm->channel.readers, table);

	return EPOLLOUT | (test_bit(0, &vm->channel.rung) ? EPOLLIN : 0);
}

int lull_channel_mmap(struct file *file, struct vm_area_struct *area)
{
	struct lull_vm *vm = file->private_data;

	if (!vm->channel.irq)
		return -ENODEV;
	if (!(area->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	return vm_iomap_memory(area, vm->channel.window, LULL_WINDOW_SIZE);
}
