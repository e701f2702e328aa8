// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Lends devices to the TEEs that borrow them, and sees that they come back.
 *
 * Only the TEE can end a loan. If a call ends while it still has the devices,
 * as after a crash or Ctrl-C, a worker restarts it, and its start-up code
 * scrubs and returns them.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "driver.h"

/**
 * struct lull_loan - the devices of one borrower
 * @tee: that borrower, whose owner may use the fields after @closing
 * @work: runs lull_recover()
 * @recoverer: the worker, as a caller
 * @closing: the module is being unloaded
 * @is_out: Linux has yet to take the devices back
 * @is_parked: they went out through lull_lend(), and not at boot
 * @needs_restart: the TEE's present generation has asked for them
 * @count: how many of @functions are in use
 * @functions: the devices
 */
struct lull_loan {
	struct lull_vm *tee;
	struct work_struct work;
	struct lull_caller recoverer;
	bool closing;

	bool is_out;
	bool is_parked;
	bool needs_restart;
	unsigned int count;
	struct lull_function functions[LULL_MAX_TEE_DEVICES];
};

/* Takes the devices into use again, if the hypervisor has returned them. */
void lull_take_back(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;
	unsigned int index;

	if (!loan || !loan->is_out || !lull_is_reachable(&loan->functions[0]))
		return;

	for (index = 0; index < loan->count; index++)
		lull_unpark_function(&loan->functions[index]);
	if (loan->is_parked)
		module_put(THIS_MODULE);
	loan->is_out = loan->is_parked = false;
}

int lull_lend(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;
	struct arm_smccc_res res;
	unsigned int index;

	if (!loan)
		return -EIO;

	if (!loan->is_out) {
		/* Nobody else could wake the drivers. */
		if (!try_module_get(THIS_MODULE))
			return -ENODEV;
		for (index = 0; index < loan->count; index++)
			lull_park_function(&loan->functions[index]);
		loan->is_out = loan->is_parked = true;
	}
	loan->needs_restart = true;

	return lull_errno(lull_hypercall(LULL_FN_LEND, tee->id, 0, &res));
}

void lull_loan_restarted(struct lull_vm *tee)
{
	if (tee->loan)
		tee->loan->needs_restart = false;
}

static void lull_recover(struct work_struct *work)
{
	struct lull_loan *loan = container_of(work, struct lull_loan, work);
	struct lull_caller *caller = &loan->recoverer;
	struct lull_vm *tee = loan->tee;
	int err = 0;

	caller->task = current;
	/* Pairs with lull_close_loan(). */
	smp_store_mb(caller->cancelled, false);
	if (READ_ONCE(loan->closing) || lull_lock(tee, caller))
		return;

	/* A caller may have left just as they came back. */
	lull_take_back(tee);
	if (loan->is_out && loan->needs_restart)
		err = lull_restart_locked(caller, tee);
	if (loan->is_out && !err)
		err = lull_settle(caller, tee);
	if (loan->is_out && !READ_ONCE(caller->cancelled))
		pr_err_ratelimited("`%s` has not returned its devices (%d); see its log\n",
				   tee->name, err);
	lull_unlock(tee);
}

/* Has the worker fetch any devices that are out. It does not try twice by itself. */
void lull_recall(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;

	if (loan->is_out && READ_ONCE(tee->owner) != &loan->recoverer)
		queue_work(system_long_wq, &loan->work);
}

int lull_open_loan(struct lull_vm *tee, struct device_node *node)
{
	u32 devfns[LULL_MAX_TEE_DEVICES];
	struct lull_loan *loan;
	int count;

	if (!of_property_present(node, "lull,borrows"))
		return 0;

	count = of_property_read_variable_u32_array(node, "lull,borrows", devfns,
						    1, ARRAY_SIZE(devfns));
	if (count < 0)
		return count;

	loan = kzalloc(sizeof(*loan), GFP_KERNEL);
	if (!loan)
		return -ENOMEM;

	loan->tee = tee;
	INIT_WORK(&loan->work, lull_recover);
	for (; loan->count < count; loan->count++)
		loan->functions[loan->count].devfn = devfns[loan->count];
	loan->is_out = !lull_is_reachable(&loan->functions[0]);
	tee->loan = loan;

	return 0;
}

void lull_close_loan(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;

	if (!loan)
		return;

	smp_store_mb(loan->closing, true);
	WRITE_ONCE(loan->recoverer.cancelled, true);
	cancel_work_sync(&loan->work);
	tee->loan = NULL;
	kfree(loan);
}
