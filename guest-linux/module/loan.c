// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Lends devices to the TEEs that borrow them, and sees that they come back.
 *
 * Only the TEE can end a loan. If a call ends while it still has the devices,
 * as after a crash or Ctrl-C, a worker restarts it, and its start-up code
 * scrubs and returns them.
 */

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/suspend.h>
#include <linux/workqueue.h>

#include "driver.h"

/* How long a borrower must have been left alone before a PAL may use it. */
#define LULL_PAL_PAUSE	(HZ / 2)
#define LULL_RETRY_MS	20

/**
 * struct lull_loan - the devices of one borrower
 * @tee: that borrower, whose owner may use the fields after @closing
 * @work: runs lull_recover()
 * @recoverer: the worker, as a caller
 * @power: hears that Linux is about to suspend
 * @gate: guards @is_suspending, and is held while the devices go out
 * @is_suspending: no loan may start
 * @closing: the module is being unloaded
 * @is_out: Linux has yet to take the devices back
 * @is_parked: they went out through lull_lend(), and not at boot
 * @needs_restart: the TEE's present generation has asked for them
 * @released_at: when its last holder left, in jiffies
 * @is_unused: the present holder is leaving without having run it
 * @count: how many of @functions are in use
 * @functions: the devices
 */
struct lull_loan {
	struct lull_vm *tee;
	struct work_struct work;
	struct lull_caller recoverer;
	struct notifier_block power;
	struct mutex gate;
	bool is_suspending;
	bool closing;

	bool is_out;
	bool is_parked;
	bool needs_restart;
	unsigned long released_at;
	bool is_unused;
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

bool lull_has_devices(const struct lull_vm *tee)
{
	return tee->loan && tee->loan->is_out;
}

/*
 * As lull_lock_within(). It waits for the worker too, so that nobody carries on
 * with the loan of a caller that has left. A PAL waits for a pause: otherwise
 * any user could keep the devices from everyone else, one loan after another.
 */
int lull_lock_borrower(struct lull_vm *tee, struct lull_caller *caller,
		       u64 wait_ms, bool for_pal)
{
	struct lull_loan *loan = tee->loan;
	unsigned long start = jiffies;
	u64 waited = 0;
	int err;

	for (;;) {
		err = lull_lock_within(tee, caller, wait_ms - waited);
		if (err)
			return err;
		if (!(loan->is_out && loan->needs_restart) &&
		    !(for_pal && jiffies - loan->released_at < LULL_PAL_PAUSE))
			return 0;

		loan->is_unused = true;
		lull_unlock(tee, caller);
		lull_step_away(caller);
		msleep(LULL_RETRY_MS);
		err = lull_pause(caller);
		if (err)
			return err;

		if (wait_ms)
			waited = jiffies_to_msecs(jiffies - start);
		if (wait_ms && waited >= wait_ms)
			return -ETIMEDOUT;
	}
}

/* While Linux suspends this lends nothing, and the TEE asks again. */
int lull_lend(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;
	struct arm_smccc_res res;
	unsigned int index;

	if (!loan)
		return -EIO;

	guard(mutex)(&loan->gate);
	if (loan->is_suspending)
		return 0;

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
	caller->pinned = true;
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
	lull_unlock(tee, caller);
}

/*
 * The holder is leaving. Has the worker fetch any devices that are out, which
 * does not try twice by itself.
 */
void lull_recall(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;

	if (!loan->is_unused)
		loan->released_at = jiffies;
	loan->is_unused = false;

	if (loan->is_out && READ_ONCE(tee->owner) != &loan->recoverer)
		queue_work(system_long_wq, &loan->work);
}

/* Drivers need their devices to suspend, so a loan that is under way ends. */
static int lull_hear_power(struct notifier_block *block, unsigned long event,
			   void *unused)
{
	struct lull_loan *loan = container_of(block, struct lull_loan, power);
	bool is_suspending = event == PM_SUSPEND_PREPARE ||
			     event == PM_HIBERNATION_PREPARE ||
			     event == PM_RESTORE_PREPARE;

	scoped_guard(mutex, &loan->gate)
		loan->is_suspending = is_suspending;

	if (is_suspending && READ_ONCE(loan->is_out)) {
		lull_restart(loan->tee);
		flush_work(&loan->work);
	}
	return NOTIFY_OK;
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
	mutex_init(&loan->gate);
	loan->power.notifier_call = lull_hear_power;
	tee->loan = loan;

	return register_pm_notifier(&loan->power);
}

void lull_close_loan(struct lull_vm *tee)
{
	struct lull_loan *loan = tee->loan;

	if (!loan)
		return;

	unregister_pm_notifier(&loan->power);
	smp_store_mb(loan->closing, true);
	WRITE_ONCE(loan->recoverer.cancelled, true);
	cancel_work_sync(&loan->work);
	tee->loan = NULL;
	kfree(loan);
}
