// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What Linux asks of a TEE: calls, interrupts and restarts. */

#include <linux/cred.h>
#include <linux/delay.h>
#include <linux/minmax.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "driver.h"

/* Ends the TEE's start-up, or a call whose caller has left or is away. */
static int lull_finish(struct lull_caller *caller, struct lull_vm *tee)
{
	struct arm_smccc_res res = { .a0 = LULL_PREEMPTED };
	long status;
	int err;

	err = lull_run(caller, tee, tee->restarts, &res);
	if (err)
		return err;

	status = res.a0;
	/* Another core is asking it about a write to a watched register. */
	if (status == LULL_BUSY)
		return 0;

	lull_deliver(tee, &res);
	if (status != LULL_DONE && status != LULL_NOTHING_TO_DO)
		return lull_errno(status);

	tee->unfinished = false;
	return 0;
}

/* Brings a TEE that @caller holds to wait for a request. */
int lull_settle(struct lull_caller *caller, struct lull_vm *tee)
{
	int err = 0;

	while (!err && tee->unfinished)
		err = lull_finish(caller, tee);

	return err;
}

/*
 * Gives a TEE that has settled a request or an event, and runs it to the end.
 * If another thread ran the end, @caller->answer is then to be freed.
 */
static __always_inline int lull_exchange(struct lull_caller *caller,
					 struct lull_vm *tee,
					 unsigned long function,
					 unsigned long argument,
					 struct arm_smccc_res *res)
{
	unsigned long restarts = tee->restarts;
	int err;

	tee->unfinished = true;
	WRITE_ONCE(tee->awaited, caller);
	lull_turn(caller, function, tee, argument, res);
	if (unlikely(lull_wants_more(res->a0))) {
		err = lull_run(caller, tee, restarts, res);
		if (err || caller->answer)
			return err;
		/* That thread had no memory in which to keep it. */
		if (tee->awaited != caller) {
			lull_deliver(tee, res);
			return -ENOMEM;
		}
	}

	WRITE_ONCE(tee->awaited, NULL);
	tee->unfinished = res->a0 != LULL_DONE;
	return 0;
}

/* Calls a TEE that has settled, with the @length bytes that are in its window. */
int lull_send_window(struct lull_caller *caller, struct lull_vm *tee,
		     unsigned long length, struct arm_smccc_res *res)
{
	int err = lull_exchange(caller, tee, LULL_FN_CALL, length, res);

	/* After an error, another thread may yet leave an answer. */
	if (err)
		lull_unlock(tee, caller);
	kvfree(caller->answer);
	caller->answer = NULL;

	return err ?: lull_errno(res->a0);
}

/* The kernel's own IDs are those of the first user namespace. */
static __always_inline void lull_write_login(struct lull_vm *tee)
{
	const struct cred *cred = current_cred();
	u32 *login = tee->window + LULL_LOGIN_OFFSET;

	login[0] = ~__kuid_val(cred->euid);
	login[1] = __kgid_val(cred->egid);
}

static __always_inline int lull_write_request(const struct lull_caller *caller,
					      struct lull_vm *tee,
					      const void __user *request,
					      unsigned long length)
{
	if (unlikely(caller->view)) {
		lull_view_request(caller->view, length);
	} else {
		lull_make_way(tee, NULL);
		if (length && copy_from_user(tee->window, request, length))
			return -EFAULT;
	}
	lull_write_login(tee);
	tee->calls++;

	return 0;
}

/* Runs LULL_FN_CALL with @argument bytes of @request, or LULL_FN_INTERRUPT. */
static __always_inline int lull_send(struct lull_caller *caller,
				     struct lull_vm *tee,
				     unsigned long function,
				     unsigned long argument,
				     const void __user *request,
				     struct arm_smccc_res *res)
{
	int err;

	do {
		/* An earlier call may not have read its own request yet. */
		err = unlikely(tee->unfinished) ? lull_settle(caller, tee) : 0;
		if (!err && function == LULL_FN_CALL)
			err = lull_write_request(caller, tee, request, argument);
		if (!err)
			err = lull_exchange(caller, tee, function, argument, res);
		if (err)
			return err;
	} while (res->a0 == LULL_UNFINISHED || res->a0 == LULL_BUSY);

	return res->a0 == LULL_DONE ? 0 : lull_errno(res->a0);
}

static __always_inline int lull_receive(const struct lull_caller *caller,
					const struct lull_vm *tee,
					struct lull_call *call,
					const struct arm_smccc_res *res)
{
	const void *reply = unlikely(caller->answer) ? caller->answer->reply :
			    tee->window + LULL_REPLY_OFFSET;
	unsigned long length = res->a1;

	call->reply_length = length;
	call->error = min_t(unsigned long, res->a2, U32_MAX);
	call->generation = res->a3;

	/* The length is the TEE's own claim. */
	if (length > LULL_MAX_MESSAGE)
		return -EPROTO;
	if (length > call->reply_capacity)
		return -EOVERFLOW;
	if (unlikely(caller->view))
		lull_view_reply(caller->view, reply, length);
	else if (length && copy_to_user(u64_to_user_ptr(call->reply), reply, length))
		return -EFAULT;

	return call->error ? -EREMOTEIO : 0;
}

static __always_inline void lull_leave(struct lull_vm *tee,
				       struct lull_caller *caller)
{
	if (!lull_unlock_if_alone(tee, caller))
		lull_unlock(tee, caller);
	if (unlikely(caller->answer))
		kvfree(caller->answer);
}

/* An initialiser would call memset(), which is a tenth of a null call. */
static __always_inline void lull_begin(struct lull_caller *caller,
				       struct lull_view *view)
{
	caller->task = current;
	caller->presence = LULL_PRESENT;
	caller->restarter = false;
	caller->cancelled = false;
	caller->pinned = false;
	caller->displaced = false;
	caller->seen = 0;
	caller->answer = NULL;
	caller->view = view;
}

static __always_inline int lull_make_call(struct lull_vm *tee, const void *tenant,
					  struct lull_view *view,
					  struct lull_call *call)
{
	struct lull_caller caller __uninitialized;
	struct arm_smccc_res res __uninitialized;
	int err;

	lull_begin(&caller, view);
	if (tee->kind != LULL_KIND_NATIVE)
		return -EOPNOTSUPP;
	if (!tee->window)
		return -ECONNREFUSED;
	if (call->request_length > LULL_MAX_MESSAGE)
		return -EMSGSIZE;

	if (unlikely(tee->loan))
		err = lull_lock_borrower(tee, &caller, call->wait_ms, false);
	else if (lull_lock_if_free(tee, &caller))
		err = 0;
	else
		err = lull_lock_within(tee, &caller, call->wait_ms);
	if (err)
		return err;

	if (unlikely(tee->tenant != tenant))
		err = tenant ? -ECONNRESET : -ECONNREFUSED;
	else
		err = lull_send(&caller, tee, LULL_FN_CALL, call->request_length,
				u64_to_user_ptr(call->request), &res) ?:
		      lull_receive(&caller, tee, call, &res);
	lull_leave(tee, &caller);

	return err;
}

/* With a @view, both messages are there, and the addresses in @arg do not count. */
static __always_inline long lull_call(struct lull_vm *tee, const void *tenant,
				      struct lull_view *view,
				      struct lull_call __user *arg)
{
	struct lull_call call __uninitialized;
	u64 reserved[2] __uninitialized;
	int err;

	/* For so few words, copy_from_user() takes twice as long. */
	if (!user_read_access_begin(arg, sizeof(*arg)))
		return -EFAULT;
	unsafe_get_user(call.request, &arg->request, fault);
	unsafe_get_user(call.request_length, &arg->request_length, fault);
	unsafe_get_user(call.reply, &arg->reply, fault);
	unsafe_get_user(call.reply_capacity, &arg->reply_capacity, fault);
	unsafe_get_user(call.flags, &arg->flags, fault);
	unsafe_get_user(call.wait_ms, &arg->wait_ms, fault);
	unsafe_get_user(reserved[0], &arg->reserved[0], fault);
	unsafe_get_user(reserved[1], &arg->reserved[1], fault);
	user_read_access_end();
	if (call.flags | reserved[0] | reserved[1])
		return -EINVAL;

	/* A TEE's generation is never 0, so this tells whether there are outputs. */
	call.generation = 0;
	err = lull_make_call(tee, tenant, view, &call);
	if (!call.generation)
		return err;

	if (!user_write_access_begin(arg, sizeof(*arg)))
		return -EFAULT;
	unsafe_put_user(call.reply_length, &arg->reply_length, fault);
	unsafe_put_user(call.generation, &arg->generation, fault);
	unsafe_put_user(call.error, &arg->error, fault);
	user_write_access_end();
	return err;

fault:
	user_access_end();
	return -EFAULT;
}

/*
 * Replaces the @length bytes of @message with the reply, and returns its length.
 * Neither stays in the window.
 */
ssize_t lull_call_for_kernel(struct lull_vm *tee, void *message, size_t length,
			     size_t capacity, bool *is_refused)
{
	struct lull_caller caller = { .task = current };
	struct arm_smccc_res res;
	void *reply;
	int err;

	err = lull_lock(tee, &caller);
	if (err)
		return err;

	do {
		err = lull_settle(&caller, tee);
		if (err)
			break;

		lull_make_way(tee, NULL);
		memcpy(tee->window, message, length);
		lull_write_login(tee);
		tee->calls++;
		err = lull_exchange(&caller, tee, LULL_FN_CALL, length, &res);
	} while (!err && (res.a0 == LULL_UNFINISHED || res.a0 == LULL_BUSY));

	err = err ?: lull_errno(res.a0) ?: res.a1 > capacity ? -EPROTO : 0;
	if (!err) {
		reply = caller.answer ? caller.answer->reply :
					tee->window + LULL_REPLY_OFFSET;
		memcpy(message, reply, res.a1);
		memzero_explicit(reply, res.a1);
		if (!caller.answer)
			memzero_explicit(tee->window, length);
		*is_refused = res.a2;
	}
	lull_leave(tee, &caller);

	return err ?: res.a1;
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
	lull_leave(tee, &caller);

	return err;
}

/* Restarts a TEE that @caller holds. */
int lull_restart_locked(struct lull_caller *caller, struct lull_vm *tee)
{
	struct arm_smccc_res res;
	bool begun = false;
	long status;

	scoped_guard(spinlock, &tee->lock)
		WRITE_ONCE(tee->awaited, NULL);
	tee->restarts++;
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
	lull_unlock(tee, &caller);
	if (!err && (tee->is_tpm || tee->is_vault))
		lull_tpm_retry();

	return err;
}
