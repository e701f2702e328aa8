// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Running a TEE: calls, interrupts, the services that they need, and restarts. */

#include <linux/delay.h>
#include <linux/minmax.h>
#include <linux/uaccess.h>

#include "driver.h"

/* Lets other threads run, then says whether @caller must give up. */
static int lull_pause(const struct lull_caller *caller)
{
	cond_resched();
	return lull_must_give_up(caller);
}

static void lull_resume(struct lull_vm *tee, struct arm_smccc_res *res)
{
	lull_hypercall(LULL_FN_RESUME, tee->id, 0, res);
}

static void lull_forward(struct lull_vm *service, struct arm_smccc_res *res)
{
	service->unfinished = true;
	service->forward_again = false;
	lull_hypercall(LULL_FN_FORWARD, service->id, service->client->id, res);
}

/* Takes the service that *@tee has asked for, and makes it the one that runs. */
static int lull_enter_service(struct lull_caller *caller, struct lull_vm **tee,
			      unsigned long id)
{
	struct lull_vm *service = lull_find_vm(id);
	int err;

	if (!service || service->kind != LULL_KIND_NATIVE)
		return -EIO;

	err = lull_lock(service, caller);
	if (err)
		return err;

	service->client = *tee;
	*tee = service;
	return 0;
}

/* Releases @service and returns its client. */
static struct lull_vm *lull_leave_service(struct lull_vm *service)
{
	struct lull_vm *client = service->client;

	lull_unlock(service);
	return client;
}

/* Makes the hypercall that follows from @res, the last result of *@tee. */
static int lull_step(struct lull_caller *caller, struct lull_vm **tee,
		     struct arm_smccc_res *res)
{
	int err;

	switch ((long)res->a0) {
	case LULL_PREEMPTED:
		lull_resume(*tee, res);
		return 0;
	case LULL_NEEDS_SERVICE:
		err = lull_enter_service(caller, tee, res->a1);
		if (!err)
			lull_forward(*tee, res);
		return err;
	case LULL_LOAN:
		if (!res->a1)
			lull_take_back(*tee);
		err = res->a1 ? lull_lend(*tee) : 0;
		if (!err)
			lull_resume(*tee, res);
		return err;
	/* Only services get further: lull_run() returns the rest. */
	case LULL_UNFINISHED:
		(*tee)->forward_again = true;
		lull_resume(*tee, res);
		return 0;
	case LULL_BUSY:
		lull_forward(*tee, res);
		return 0;
	case LULL_DONE:
		(*tee)->unfinished = false;
		fallthrough;
	case LULL_STOPPED:
	case LULL_NOTHING_TO_DO:
		if ((*tee)->forward_again) {
			lull_forward(*tee, res);
			return 0;
		}
		/* The hypervisor has told the client how its request ended. */
		*tee = lull_leave_service(*tee);
		lull_resume(*tee, res);
		return 0;
	default:
		return lull_errno(res->a0);
	}
}

static bool lull_wants_more(long status)
{
	return status == LULL_PREEMPTED || status == LULL_NEEDS_SERVICE ||
	       status == LULL_LOAN;
}

/*
 * Carries on from @res until it holds the final result of @called.
 *
 * The services in use are chained through their client fields, so depth costs
 * no stack. A TEE cannot be locked twice, which bounds the chain.
 */
static int lull_run(struct lull_caller *caller, struct lull_vm *called,
		    struct arm_smccc_res *res)
{
	struct lull_vm *running = called;
	int err = 0;

	while (!err && (running != called || lull_wants_more(res->a0)))
		err = lull_pause(caller) ?: lull_step(caller, &running, res);

	while (running != called)
		running = lull_leave_service(running);

	return err;
}

/* Ends the TEE's start-up, or a call whose caller left, and drops the reply. */
static int lull_finish(struct lull_caller *caller, struct lull_vm *tee)
{
	struct arm_smccc_res res;
	long status;
	int err;

	lull_resume(tee, &res);
	err = lull_run(caller, tee, &res);
	if (err)
		return err;

	status = res.a0;
	/* Another core is asking it about a write to a watched register. */
	if (status == LULL_BUSY)
		return lull_pause(caller);
	if (status != LULL_DONE && status != LULL_NOTHING_TO_DO)
		return lull_errno(status);

	tee->unfinished = false;
	return lull_pause(caller);
}

/* Brings a TEE that @caller holds to wait for a request. */
int lull_settle(struct lull_caller *caller, struct lull_vm *tee)
{
	int err = 0;

	while (!err && tee->unfinished)
		err = lull_finish(caller, tee);

	return err;
}

/* Calls a TEE that has settled, with the @length bytes that are in its window. */
int lull_send_window(struct lull_caller *caller, struct lull_vm *tee,
		     unsigned long length, struct arm_smccc_res *res)
{
	int err;

	tee->unfinished = true;
	lull_hypercall(LULL_FN_CALL, tee->id, length, res);
	err = lull_run(caller, tee, res) ?: lull_errno(res->a0);
	if (!err)
		tee->unfinished = false;

	return err;
}

/* Runs LULL_FN_CALL with @argument bytes of @request, or LULL_FN_INTERRUPT. */
static __always_inline int lull_send(struct lull_caller *caller,
				     struct lull_vm *tee,
				     unsigned long function,
				     unsigned long argument,
				     const void __user *request,
				     struct arm_smccc_res *res)
{
	unsigned long length = function == LULL_FN_CALL ? argument : 0;
	int err;

	do {
		/* An earlier call may not have read its own request yet. */
		if (unlikely(tee->unfinished)) {
			err = lull_finish(caller, tee);
			if (err)
				return err;
		}

		if (length && copy_from_user(tee->window, request, length))
			return -EFAULT;

		tee->unfinished = true;
		lull_hypercall(function, tee->id, argument, res);
		err = lull_run(caller, tee, res);
		if (err)
			return err;
	} while (res->a0 == LULL_UNFINISHED || res->a0 == LULL_BUSY);

	if (res->a0 != LULL_DONE)
		return lull_errno(res->a0);

	tee->unfinished = false;
	return 0;
}

static int lull_receive(const struct lull_vm *tee, struct lull_call *call,
			const struct arm_smccc_res *res)
{
	void __user *reply = u64_to_user_ptr(call->reply);
	unsigned long length = res->a1;

	call->reply_length = length;
	call->error = min_t(unsigned long, res->a2, U32_MAX);
	call->generation = res->a3;

	/* The length is the TEE's own claim. */
	if (length > LULL_MAX_MESSAGE)
		return -EPROTO;
	if (length > call->reply_capacity)
		return -EOVERFLOW;
	if (length &&
	    copy_to_user(reply, tee->window + LULL_REPLY_OFFSET, length))
		return -EFAULT;

	return call->error ? -EREMOTEIO : 0;
}

int lull_call(struct lull_vm *tee, const void *tenant, struct lull_call *call)
{
	struct lull_caller caller = { .task = current };
	struct arm_smccc_res res;
	int err;

	if (tee->kind != LULL_KIND_NATIVE)
		return -EOPNOTSUPP;
	if (!tee->window)
		return -ECONNREFUSED;
	if (call->request_length > LULL_MAX_MESSAGE)
		return -EMSGSIZE;

	err = lull_lock(tee, &caller);
	if (err)
		return err;

	if (unlikely(tee->tenant != tenant))
		err = tenant ? -ECONNRESET : -ECONNREFUSED;
	else
		err = lull_send(&caller, tee, LULL_FN_CALL, call->request_length,
				u64_to_user_ptr(call->request), &res) ?:
		      lull_receive(tee, call, &res);
	lull_unlock(tee);

	return err;
}

int lull_interrupt(struct lull_vm *tee, u32 id)
{
	struct lull_caller caller = { .task = current };
	struct arm_smccc_res res;
	int err;

	err = lull_lock(tee, &caller);
	if (err)
		return err;

	err = lull_send(&caller, tee, LULL_FN_INTERRUPT, id, NULL, &res);
	lull_unlock(tee);

	return err;
}

/* Restarts a TEE that @caller holds. */
int lull_restart_locked(struct lull_caller *caller, struct lull_vm *tee)
{
	struct arm_smccc_res res;
	bool begun = false;
	long status;

	tee->unfinished = true;
	if (tee->is_slot)
		tee->tenant = tee;

	for (;;) {
		status = lull_hypercall(LULL_FN_RESTART, tee->id, 0, &res);
		if (status == LULL_PREEMPTED) {
			begun = true;
			cond_resched();
		} else if (status == LULL_BUSY) {
			/* Once begun, giving up would leave it half scrubbed. */
			if (!begun && lull_must_give_up(caller))
				return -EINTR;
			usleep_range(500, 1000);
		} else {
			break;
		}
	}

	if (status == LULL_DONE) {
		lull_loan_restarted(tee);
		if (tee->device)
			sysfs_notify(&tee->device->kobj, NULL, "generation");
	}
	return lull_errno(status);
}

int lull_restart(struct lull_vm *tee)
{
	struct lull_caller caller = { .task = current, .restarter = true };
	int err;

	err = lull_lock(tee, &caller);
	if (err)
		return err;

	err = lull_restart_locked(&caller, tee);
	if (!err)
		lull_unpark_lines(tee);
	lull_unlock(tee);

	return err;
}
