// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Linux's driver knows nothing of crashes and restarts. This makes sure that
 * the clients of a dead generation get errors.
 */

#include <config.h>
#include <initcall.h>
#include <kernel/mutex.h>
#include <kernel/notif.h>
#include <kernel/tee_ta_manager.h>
#include <lull.h>
#include <optee_msg.h>
#include <tee/entry_std.h>

/* A session id's upper half is the generation. */
#define GENERATION_SHIFT	16

/* In ms, though Linux 6.12 counts it in ticks, which makes it a second. */
#define LONGEST_SLEEP		250

/*
 * The core gives a new session the first free id after that of the last one in
 * the list. This entry stands there; `unlink` keeps clients from finding it.
 */
static struct tee_ta_session id_marker = { .unlink = true };
static struct tee_ta_session_head *sessions;

static TEE_Result insert_id_marker(void)
{
	id_marker.id = lull_generation << GENERATION_SHIFT;
	nsec_sessions_list_head(&sessions);
	TAILQ_INSERT_TAIL(sessions, &id_marker, link);

	return TEE_SUCCESS;
}

service_init(insert_id_marker);

TEE_Result tee_entry_std(struct optee_msg_arg *arg, uint32_t num_params)
{
	if (IS_ENABLED(CFG_LULL_STORAGE))
		lull_begin_call();

	/* Otherwise overlapping sessions would climb into the next generation. */
	if (arg->cmd == OPTEE_MSG_CMD_OPEN_SESSION) {
		mutex_lock(&tee_ta_mutex);
		TAILQ_REMOVE(sessions, &id_marker, link);
		TAILQ_INSERT_TAIL(sessions, &id_marker, link);
		mutex_unlock(&tee_ta_mutex);
	}

	return __tee_entry_std(arg, num_params);
}

LULL_WRAP(notif_wait_timeout);

/*
 * A thread that waits for a mutex sleeps in Linux, where no signal reaches it,
 * until OP-TEE wakes it. A crashed OP-TEE never would, so no sleep is endless.
 * The core's mutexes and condition variables check again after each sleep.
 */
TEE_Result __wrap_notif_wait_timeout(uint32_t value, uint32_t timeout_ms)
{
	if (!timeout_ms)
		timeout_ms = LONGEST_SLEEP;

	return __real_notif_wait_timeout(value, timeout_ms);
}
