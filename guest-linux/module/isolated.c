// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Runs an isolated Linux on the time of the thread that asks.
 *
 * To the scheduler that thread is busy while the VM computes and asleep while
 * it idles. For a VM with cores of its own it only waits.
 */

#include <linux/hrtimer.h>
#include <linux/math64.h>
#include <linux/rcupdate.h>
#include <linux/sched/signal.h>

#include <asm/arch_timer.h>

#include "driver.h"

/* The VM chooses its timer, so the product with a second must not overflow. */
#define LULL_LONGEST_SLEEP_SECONDS (24 * 60 * 60)

/* Has the thread that runs @vm enter it anew, to find what has changed. */
void lull_kick(struct lull_vm *vm)
{
	struct task_struct *runner;

	smp_store_mb(vm->kicked, true);
	rcu_read_lock();
	runner = rcu_dereference(vm->runner);
	if (runner && !wake_up_process(runner))
		kick_process(runner);
	rcu_read_unlock();
}

/* The hypervisor rings the doorbell of a VM that stops on cores of its own. */
void lull_notice_stop(struct lull_vm *vm)
{
	struct arm_smccc_res res;

	if (!vm->cores)
		return;

	lull_hypercall(LULL_FN_DESCRIBE, vm->id, 0, &res);
	if (res.a1 == LULL_STATE_FAULTED)
		lull_kick(vm);
}

/* The hypervisor masks the line, and unmasks it when the VM has dealt with it. */
irqreturn_t lull_pass_to_isolated(int irq, void *data)
{
	struct lull_line *line = data;
	struct arm_smccc_res res;

	lull_hypercall(LULL_FN_INTERRUPT, line->tee->id, line->id, &res);
	lull_kick(line->tee);

	return IRQ_HANDLED;
}

static void lull_sleep(struct lull_vm *vm, const struct lull_caller *caller,
		       u64 ticks)
{
	u32 rate = arch_timer_get_cntfrq();
	u64 longest = (u64)rate * LULL_LONGEST_SLEEP_SECONDS;
	ktime_t time = mul_u64_u32_div(min(ticks, longest), NSEC_PER_SEC, rate);

	set_current_state(TASK_INTERRUPTIBLE);
	if (!READ_ONCE(vm->kicked) && !READ_ONCE(caller->cancelled))
		schedule_hrtimeout_range(ticks == U64_MAX ? NULL : &time,
					 current->timer_slack_ns,
					 HRTIMER_MODE_REL);
	__set_current_state(TASK_RUNNING);
}

static int lull_donate(struct lull_vm *vm, const struct lull_caller *caller)
{
	struct arm_smccc_res res;
	long status;

	while (!READ_ONCE(caller->cancelled)) {
		if (signal_pending(current))
			return -ERESTARTSYS;

		smp_store_mb(vm->kicked, false);
		status = lull_hypercall(LULL_FN_RUN, vm->id, 0, &res);
		if (status == LULL_IDLE)
			lull_sleep(vm, caller, res.a1);
		else if (status != LULL_PREEMPTED)
			return lull_errno(status);

		cond_resched();
	}

	return -ESHUTDOWN;
}

int lull_run_isolated(struct lull_vm *vm)
{
	struct lull_caller caller = { .task = current };
	int err;

	if (vm->kind != LULL_KIND_LINUX)
		return -EOPNOTSUPP;
	if (unrcu_pointer(cmpxchg(&vm->runner, NULL, RCU_INITIALIZER(current))))
		return -EBUSY;

	/* A restart takes the lock from us, and we wait for one under way. */
	err = lull_lock(vm, &caller);
	if (!err) {
		err = lull_donate(vm, &caller);
		lull_unlock(vm, &caller);
	}
	RCU_INIT_POINTER(vm->runner, NULL);

	return err == -ECONNRESET ? -ESHUTDOWN : err;
}
