// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * One caller at a time in each TEE, in order of arrival.
 *
 * This is a killable mutex whose holder and waiters a restart can send away.
 * With struct mutex, a caller that held one TEE and slept on a spinning
 * service could not be woken, and the first TEE could never be restarted.
 */

#include <linux/jiffies.h>
#include <linux/sched/signal.h>

#include "driver.h"

/* How soon a waiter notices a fatal signal that does not wake it. */
#define LULL_SIGNAL_POLL (HZ / 10)

/*
 * fatal_signal_pending() misses the signals that dump core, such as SIGQUIT,
 * and any that reach a sleeping thread behind another pending signal.
 */
static bool lull_is_dying(void)
{
	struct task_struct *task = current;
	bool dying = false;
	sigset_t pending;
	int sig;

	if (likely(!task_sigpending(task)))
		return false;

	spin_lock_irq(&task->sighand->siglock);
	sigorsets(&pending, &task->pending.signal,
		  &task->signal->shared_pending.signal);
	sigandnsets(&pending, &pending, &task->blocked);
	for (sig = 1; sig <= _NSIG && !dying; sig++)
		dying = sigismember(&pending, sig) && sig_fatal(task, sig);
	spin_unlock_irq(&task->sighand->siglock);

	return dying;
}

/* Returns the error with which the current thread must leave, or 0. */
int lull_must_give_up(const struct lull_caller *caller)
{
	if (READ_ONCE(caller->cancelled))
		return -ECONNRESET;

	return lull_is_dying() ? -EINTR : 0;
}

static void lull_cancel(struct lull_caller *caller)
{
	if (caller->restarter)
		return;

	WRITE_ONCE(caller->cancelled, true);
	wake_up_process(caller->task);
}

/* Holding @tee->lock keeps each of these callers from returning meanwhile. */
static void lull_cancel_all(struct lull_vm *tee)
{
	struct lull_caller *waiter;

	lull_cancel(tee->owner);
	list_for_each_entry(waiter, &tee->queue, link)
		lull_cancel(waiter);
}

static int lull_wait(struct lull_vm *tee, struct lull_caller *caller)
{
	bool granted;
	int err;

	for (;;) {
		set_current_state(TASK_KILLABLE);
		if (READ_ONCE(tee->owner) == caller ||
		    READ_ONCE(caller->cancelled))
			break;
		schedule_timeout(LULL_SIGNAL_POLL);
		if (lull_must_give_up(caller))
			break;
	}
	__set_current_state(TASK_RUNNING);

	spin_lock(&tee->lock);
	granted = tee->owner == caller;
	if (!granted)
		list_del(&caller->link);
	spin_unlock(&tee->lock);

	err = lull_must_give_up(caller);
	if (!granted)
		return err ?: -EINTR;
	if (err)
		lull_unlock(tee);

	return err;
}

/* A restarter first cancels every call that holds or waits for @tee. */
int lull_lock(struct lull_vm *tee, struct lull_caller *caller)
{
	spin_lock(&tee->lock);
	if (likely(!tee->owner)) {
		WRITE_ONCE(tee->owner, caller);
		spin_unlock(&tee->lock);
		return 0;
	}

	if (tee->owner == caller) {
		spin_unlock(&tee->lock);
		return -ELOOP;
	}

	if (caller->restarter)
		lull_cancel_all(tee);
	list_add_tail(&caller->link, &tee->queue);
	spin_unlock(&tee->lock);

	return lull_wait(tee, caller);
}

void lull_unlock(struct lull_vm *tee)
{
	struct lull_caller *next;

	if (unlikely(tee->loan))
		lull_recall(tee);

	spin_lock(&tee->lock);
	next = list_first_entry_or_null(&tee->queue, struct lull_caller, link);
	WRITE_ONCE(tee->owner, next);
	if (next) {
		list_del(&next->link);
		wake_up_process(next->task);
	}
	spin_unlock(&tee->lock);
}
