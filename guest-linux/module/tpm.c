// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Makes the TPM's TEE a chip of the kernel's, which gives /dev/tpm0 and /dev/tpmrm0.
 *
 * A worker makes each call. A killed program would leave its own half done, and
 * the kernel would lose track of the objects in the TPM.
 */

#include <linux/tpm.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#include "driver.h"

#if IS_REACHABLE(CONFIG_TCG_TPM)

/* The kernel exports these, but installs no header with them. */
struct tpm_chip *tpm_chip_alloc(struct device *parent,
				const struct tpm_class_ops *ops);
int tpm_chip_register(struct tpm_chip *chip);
void tpm_chip_unregister(struct tpm_chip *chip);

static void lull_tpm_call(struct work_struct *work);
static void lull_tpm_register(struct work_struct *work);
static DECLARE_WORK(lull_tpm_calling, lull_tpm_call);
static DECLARE_WORK(lull_tpm_registering, lull_tpm_register);

/* The kernel sends one command at a time, and takes its response before the next. */
static struct {
	struct lull_vm *tee;
	struct tpm_chip *chip;
	struct workqueue_struct *queue;
	ssize_t length;
	u8 message[1 + LULL_TPM_MAX_COMMAND];
} lull_tpm;

static void lull_tpm_call(struct work_struct *work)
{
	bool is_refused = false;

	lull_tpm.length = lull_call_for_kernel(lull_tpm.tee, lull_tpm.message,
					       lull_tpm.length,
					       LULL_TPM_MAX_COMMAND, &is_refused);
	if (is_refused) {
		pr_warn_ratelimited("%*pE\n", (int)lull_tpm.length,
				    lull_tpm.message);
		lull_tpm.length = -EIO;
	}
}

static int lull_tpm_send(struct tpm_chip *chip, u8 *command,
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
			 size_t capacity,
#endif
			 size_t length)
{
	if (length > LULL_TPM_MAX_COMMAND)
		return -E2BIG;

	lull_tpm.message[0] = LULL_TPM_COMMAND;
	memcpy(lull_tpm.message + 1, command, length);
	lull_tpm.length = 1 + length;
	queue_work(lull_tpm.queue, &lull_tpm_calling);
	flush_work(&lull_tpm_calling);

	return min_t(ssize_t, lull_tpm.length, 0);
}

static int lull_tpm_receive(struct tpm_chip *chip, u8 *response, size_t capacity)
{
	bool fits = lull_tpm.length <= capacity;

	if (fits)
		memcpy(response, lull_tpm.message, lull_tpm.length);
	memzero_explicit(lull_tpm.message, sizeof(lull_tpm.message));

	return fits ? lull_tpm.length : -EIO;
}

/* A command is complete once it is sent, so none can time out. */
static u8 lull_tpm_status(struct tpm_chip *chip)
{
	return 0;
}

static const struct tpm_class_ops lull_tpm_ops = {
	.flags = TPM_OPS_AUTO_STARTUP,
	.send = lull_tpm_send,
	.recv = lull_tpm_receive,
	.status = lull_tpm_status,
};

static void lull_tpm_register(struct work_struct *work)
{
	struct lull_vm *tee = smp_load_acquire(&lull_tpm.tee);
	struct tpm_chip *chip;

	if (!tee || lull_tpm.chip)
		return;

	chip = tpm_chip_alloc(tee->device, &lull_tpm_ops);
	if (IS_ERR(chip))
		return;

	/* Its random bytes come from the seed that Linux's own already do. */
	chip->flags |= TPM_CHIP_FLAG_TPM2 | TPM_CHIP_FLAG_HWRNG_DISABLED;
	if (tpm_chip_register(chip))
		put_device(&chip->dev);
	else
		lull_tpm.chip = chip;
}

/* For when a TPM that could not start may be able to, as once there is a disk. */
void lull_tpm_retry(void)
{
	queue_work(system_long_wq, &lull_tpm_registering);
}

void __init lull_tpm_init(void)
{
	struct lull_vm *vm;
	unsigned int id = 0;

	while ((vm = lull_find_vm(id)) && !(vm->is_tpm && vm->window))
		id++;
	if (!vm)
		return;

	/* The kernel sends some commands from a queue that has this flag. */
	lull_tpm.queue = alloc_ordered_workqueue("lull-tpm", WQ_MEM_RECLAIM);
	if (!lull_tpm.queue)
		return;

	/* The kernel finds the event log there, unless UEFI has it. */
	vm->device->of_node = of_find_node_with_property(NULL, "lull,tpm");
	smp_store_release(&lull_tpm.tee, vm);
	lull_tpm_retry();
	flush_work(&lull_tpm_registering);
}

void lull_tpm_exit(void)
{
	cancel_work_sync(&lull_tpm_registering);
	if (lull_tpm.chip) {
		tpm_chip_unregister(lull_tpm.chip);
		put_device(&lull_tpm.chip->dev);
	}
	if (lull_tpm.tee) {
		destroy_workqueue(lull_tpm.queue);
		of_node_put(lull_tpm.tee->device->of_node);
	}
}

#else

void __init lull_tpm_init(void)
{
	struct device_node *node = of_find_node_with_property(NULL, "lull,tpm");

	if (node)
		pr_err("the system has a TPM, and this kernel lacks CONFIG_TCG_TPM\n");
	of_node_put(node);
}

void lull_tpm_retry(void)
{
}

void lull_tpm_exit(void)
{
}

#endif
