// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * One caller at a time in each TEE, in order of arrival.
 *
 * This is a killable mutex whose holder and waiters a restart can send away.
 * With struct mutex, a caller that held one TEE and slept on a spinning
 * service could not be woken, and the first TEE could never be restarted.
 *
 * A holder is "away" while it is preempted, frozen or waiting for another TEE.
 * If it stays away, a waiter takes its place and runs the TEE on its own time,
 * which it can since the hypervisor has all the state. Inheriting a priority
 * would not do: that changes no nice value, affinity or quota.
 */

#include <linux/freezer.h>
#include <linux/jiffies.h>
#include <linux/sched/signal.h>

#include "driver.h"

/* How often a waiter looks at the holder, and for signals that do not wake it. */
#define LULL_POLL	msecs_to_jiffies(10)
/* How long a holder may go without running. */
#define LULL_GRACE	(2 * LULL_POLL + 1)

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

/* From now on, @caller touches none of its TEEs until it has come back. */
void lull_step_away(struct lull_caller *caller)
{
	if (caller->pinned)
		return;

	WRITE_ONCE(caller->seen, jiffies);
	cmpxchg(&caller->presence, LULL_PRESENT, LULL_AWAY);
}

static void lull_come_back(struct lull_caller *caller)
{
	if (READ_ONCE(caller->presence) != LULL_PRESENT &&
	    xchg(&caller->presence, LULL_PRESENT) == LULL_DISPLACED)
		caller->displaced = true;
}

/* Lets other threads run, then says whether @caller must give up. */
int lull_pause(struct lull_caller *caller)
{
	if (need_resched() || freezing(current)) {
		lull_step_away(caller);
		cond_resched();
		/* Devices must be back before Linux suspends; see loan.c. */
		if (!caller->pinned)
			try_to_freeze();
	}
	lull_come_back(caller);

	return lull_must_give_up(caller);
}

/* Makes @caller the holder if the present one has been away for too long. */
static void lull_displace(struct lull_vm *tee, struct lull_caller *caller)
{
	struct lull_caller *owner = tee->owner;

	if (!owner ||
	    (time_after(jiffies, READ_ONCE(owner->seen) + LULL_GRACE) &&
	     cmpxchg(&owner->presence, LULL_AWAY, LULL_DISPLACED) != LULL_PRESENT))
		WRITE_ONCE(tee->owner, caller);
}

/* Is called with @tee->lock held, and drops it. */
static int lull_wait(struct lull_vm *tee, struct lull_caller *caller,
		     u64 wait_ms)
{
	unsigned long end = jiffies +
			    msecs_to_jiffies(min_t(u64, wait_ms, INT_MAX));
	int err = 0;

	list_add_tail(&caller->link, &tee->queue);
	for (;;) {
		if (tee->owner != caller && !err)
			lull_displace(tee, caller);
		if (tee->owner == caller || err)
			break;
		/* It was its turn, and it came too late. */
		if (list_empty(&caller->link))
			list_add(&caller->link, &tee->queue);

		lull_step_away(caller);
		set_current_state(TASK_KILLABLE | TASK_FREEZABLE);
		spin_unlock(&tee->lock);
		schedule_timeout(LULL_POLL);

		err = lull_must_give_up(caller);
		if (!err && wait_ms && time_after(jiffies, end))
			err = -ETIMEDOUT;
		spin_lock(&tee->lock);
	}
	list_del(&caller->link);
	lull_come_back(caller);
	spin_unlock(&tee->lock);

	if (err)
		lull_unlock(tee, caller);

	return err;
}

/*
 * Waits for at most @wait_ms, unless that is 0. A restarter first cancels every
 * call that holds or waits for @tee.
 */
int lull_lock_within(struct lull_vm *tee, struct lull_caller *caller,
		     u64 wait_ms)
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

	return lull_wait(tee, caller, wait_ms);
}

/* For a caller that has been displaced. */
bool lull_holds(struct lull_vm *tee, const struct lull_caller *caller)
{
	guard(spinlock)(&tee->lock);

	return tee->owner == caller;
}

/* Ends all that @caller has to do with @tee, which it may no longer hold. */
void lull_unlock(struct lull_vm *tee, struct lull_caller *caller)
{
	struct lull_caller *next;

	spin_lock(&tee->lock);
	if (unlikely(READ_ONCE(tee->awaited) == caller))
		WRITE_ONCE(tee->awaited, NULL);

	if (likely(tee->owner == caller)) {
		if (unlikely(tee->loan))
			lull_recall(tee);

		next = list_first_entry_or_null(&tee->queue, struct lull_caller,
						link);
		WRITE_ONCE(tee->owner, next);
		if (next) {
			list_del_init(&next->link);
			wake_up_process(next->task);
		}
	}
	spin_unlock(&tee->lock);
}
