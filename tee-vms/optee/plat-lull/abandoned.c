// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * When a client is killed, Linux fails the request that the supplicant may
 * still be working on. The core would reuse that request's buffer for its next
 * one, and so change a block of secure storage on its way to the disk.
 */

#include <kernel/thread.h>
#include <lull.h>
#include <optee_rpc_cmd.h>

/* By thread: whether that has happened in its present call */
static bool has_abandoned[CFG_NUM_THREADS];

void lull_begin_call(void)
{
	has_abandoned[thread_get_id()] = false;
}

LULL_WRAP(thread_rpc_cmd);

uint32_t __wrap_thread_rpc_cmd(uint32_t cmd, size_t num_params,
			       struct thread_param *params)
{
	uint32_t res = __real_thread_rpc_cmd(cmd, num_params, params);

	if (res == TEE_ERROR_COMMUNICATION && cmd == OPTEE_RPC_CMD_FS)
		has_abandoned[thread_get_id()] = true;

	return res;
}

LULL_WRAP(thread_rpc_shm_cache_alloc);

void *__wrap_thread_rpc_shm_cache_alloc(enum thread_shm_cache_user user,
					enum thread_shm_type shm_type,
					size_t size, struct mobj **mobj)
{
	if (user == THREAD_SHM_CACHE_USER_FS && has_abandoned[thread_get_id()])
		return NULL;

	return __real_thread_rpc_shm_cache_alloc(user, shm_type, size, mobj);
}
