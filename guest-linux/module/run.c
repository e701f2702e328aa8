// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Runs a TEE to the end of its work, with the services that it needs. */

#include <linux/mm.h>
#include <linux/overflow.h>
#include <linux/slab.h>

#include "driver.h"

static void lull_resume(struct lull_caller *caller, struct lull_vm *tee,
			struct arm_smccc_res *res)
{
	lull_turn(caller, LULL_FN_RESUME, tee, 0, res);
}

static void lull_forward(struct lull_caller *caller, struct lull_vm *service,
			 struct arm_smccc_res *res)
{
	service->unfinished = true;
	service->forward_again = false;
	lull_turn(caller, LULL_FN_FORWARD, service, service->client->id, res);
}

/* @res has ended @tee's work. If that was for a displaced caller, keeps it. */
void lull_deliver(struct lull_vm *tee, const struct arm_smccc_res *res)
{
	bool has_reply = res->a0 == LULL_DONE && res->a1 <= LULL_MAX_MESSAGE;
	size_t length = has_reply && tee->window ? res->a1 : 0;
	struct lull_answer *answer;

	if (likely(!READ_ONCE(tee->awaited)))
		return;

	answer = kvmalloc(struct_size(answer, reply, length), GFP_KERNEL);
	if (answer) {
		answer->res = *res;
		if (length)
			memcpy(answer->reply, tee->window + LULL_REPLY_OFFSET,
			       length);
	}

	spin_lock(&tee->lock);
	if (tee->awaited)
		swap(tee->awaited->answer, answer);
	WRITE_ONCE(tee->awaited, NULL);
	spin_unlock(&tee->lock);
	kvfree(answer);
}

/* Takes the service that *@tee asks for in @res, and starts it on the request. */
static int lull_enter_service(struct lull_caller *caller, struct lull_vm **tee,
			      struct arm_smccc_res *res)
{
	struct lull_vm *service = lull_find_vm(res->a1), *client = *tee;
	int err;

	if (!service || service->kind != LULL_KIND_NATIVE)
		return -EIO;

	err = service->loan ?
	      lull_lock_borrower(service, caller, res->a2, client->is_slot) :
	      lull_lock_within(service, caller, res->a2);
	if (err && err != -ETIMEDOUT)
		return err;
	if (caller->displaced)
		return 0;

	if (err) {
		lull_hypercall(LULL_FN_DECLINE, client->id, 0, res);
		lull_resume(caller, client, res);
	} else {
		service->client = client;
		*tee = service;
		lull_forward(caller, service, res);
	}
	return 0;
}

static int lull_change_loan(struct lull_caller *caller, struct lull_vm *tee,
			    bool is_wanted)
{
	int err = 0;

	if (is_wanted)
		err = lull_lend(tee);
	else
		lull_take_back(tee);
	caller->pinned = lull_has_devices(tee);

	return err;
}

/* Makes the hypercall that follows from @res, the last result of *@tee. */
static int lull_step(struct lull_caller *caller, struct lull_vm **tee,
		     struct arm_smccc_res *res)
{
	struct lull_vm *running = *tee;
	int err;

	switch ((long)res->a0) {
	case LULL_PREEMPTED:
		lull_resume(caller, running, res);
		return 0;
	case LULL_NEEDS_SERVICE:
		return lull_enter_service(caller, tee, res);
	case LULL_LOAN:
		err = lull_change_loan(caller, running, res->a1);
		if (!err)
			lull_resume(caller, running, res);
		return err;
	case LULL_NEEDS_LINUX:
		if (!running->is_vault || !running->window)
			return -EIO;
		if (lull_run_errand(caller, running))
			lull_resume(caller, running, res);
		return 0;
	/* Only services get further: lull_run() returns the rest. */
	case LULL_UNFINISHED:
		running->forward_again = true;
		lull_resume(caller, running, res);
		return 0;
	case LULL_BUSY:
		lull_forward(caller, running, res);
		return 0;
	case LULL_DONE:
	case LULL_STOPPED:
	case LULL_NOTHING_TO_DO:
		if (running->forward_again) {
			lull_forward(caller, running, res);
			return 0;
		}
		/* The hypervisor has told the client how its request ended. */
		*tee = running->client;
		lull_unlock(running, caller);
		lull_resume(caller, *tee, res);
		return 0;
	default:
		return lull_errno(res->a0);
	}
}

/* Comes before each pause, after which another thread may hold @service. */
static void lull_note_end(struct lull_vm *service,
			  const struct arm_smccc_res *res)
{
	long status = res->a0;

	if (status == LULL_DONE)
		service->unfinished = false;
	if (status == LULL_DONE || status == LULL_STOPPED)
		lull_deliver(service, res);
}

static void lull_leave_services(struct lull_caller *caller,
				const struct lull_vm *called)
{
	struct lull_vm *tee;
	unsigned int id;

	for (id = 1; (tee = lull_find_vm(id)); id++)
		if (tee != called)
			lull_unlock(tee, caller);
}

/* Starts again from @called, of which the hypervisor knows what it needs next. */
static int lull_regain(struct lull_caller *caller, struct lull_vm *called,
		       unsigned long restarts, struct arm_smccc_res *res)
{
	int err;

	lull_leave_services(caller, called);
	err = lull_holds(called, caller) ? 0 : lull_lock(called, caller);
	caller->displaced = false;
	if (err)
		return err;
	if (called->restarts != restarts)
		return -ECONNRESET;

	if (caller->answer)
		*res = caller->answer->res;
	else
		res->a0 = LULL_PREEMPTED;
	return 0;
}

/*
 * Carries on from @res until it holds the final result of @called, which had
 * had @restarts when @caller last held it. After an error, @caller may have lost it.
 *
 * The services in use are chained through their client fields, so depth costs
 * no stack. A TEE cannot be locked twice, which bounds the chain.
 */
int lull_run(struct lull_caller *caller, struct lull_vm *called,
	     unsigned long restarts, struct arm_smccc_res *res)
{
	struct lull_vm *running = called;
	int err = 0;

	while (!err && (running != called || lull_wants_more(res->a0))) {
		err = lull_pause(caller);
		if (!err && caller->displaced) {
			running = called;
			err = lull_regain(caller, called, restarts, res);
		} else if (!err) {
			err = lull_step(caller, &running, res);
			if (!err && running != called)
				lull_note_end(running, res);
		}
	}
	if (err)
		lull_leave_services(caller, called);

	return err;
}
