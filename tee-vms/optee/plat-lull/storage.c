// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Keeps the core from destroying secure storage that it cannot open. Left
 * alone, it deletes an index or an object that fails to open, and starts a new
 * index over one that Linux failed to open. The cause may be the wrong key, or
 * a fault that passes.
 *
 * The file system's mutex is held throughout, but for the system call.
 */

#include <kernel/nv_counter.h>
#include <kernel/thread.h>
#include <lull.h>
#include <optee_rpc_cmd.h>
#include <storage.h>
#include <string.h>
#include <tee/fs_dirfile.h>
#include <tee/tee_fs_rpc.h>
#include <tee/tee_svc_storage.h>

#define INDEX_FILE	"/dirf.db"
/* The core's own list of TAs, which it stores first and never deletes */
#define FIRST_FILE	"/0"

size_t lull_block_size;

/* As the core was told when it last opened the index */
static uint32_t least_version;
/* After a failed commit, the index in Linux may be the old or the new one. */
static bool index_in_doubt;
static bool opening_index;
static const struct tee_fs_htree_storage *index_file;
/* By thread: whether its TA has asked to delete an object */
static bool is_deleting[CFG_NUM_THREADS];

/*
 * The supplicant calls a file not found whatever kept it from opening. Renaming
 * the file to itself changes nothing, and gets that answer only if it is true.
 */
static bool is_absent(const char *name)
{
	size_t size = strlen(name) + 1;
	struct thread_param params[3] = { };
	struct mobj *mobj = NULL;
	void *shared = thread_rpc_shm_cache_alloc(THREAD_SHM_CACHE_USER_FS,
						  THREAD_SHM_TYPE_APPLICATION,
						  size, &mobj);

	if (!shared)
		return false;
	memcpy(shared, name, size);
	params[0] = THREAD_PARAM_VALUE(IN, OPTEE_RPC_FS_RENAME, false, 0);
	params[1] = THREAD_PARAM_MEMREF(IN, mobj, 0, size);
	params[2] = params[1];

	return thread_rpc_cmd(OPTEE_RPC_CMD_FS, ARRAY_SIZE(params), params) ==
	       TEE_ERROR_ITEM_NOT_FOUND;
}

/* The core calls this before it opens the index. */
TEE_Result nv_counter_get_ree_fs(uint32_t *value)
{
	TEE_Result res = lull_rollback_least_version(&least_version);

	/* Any failure closes the index, so this is the first call after one. */
	lull_truncate_abandon();
	index_in_doubt = false;
	*value = least_version;

	return res;
}

LULL_WRAP(tee_fs_dirfile_commit_writes);

TEE_Result __wrap_tee_fs_dirfile_commit_writes(struct tee_fs_dirfile_dirh *dirh,
					       uint8_t *hash, uint32_t *counter)
{
	index_in_doubt = true;

	return __real_tee_fs_dirfile_commit_writes(dirh, hash, counter);
}

/* The core calls this after a commit, with 0 if there was nothing to write. */
TEE_Result nv_counter_incr_ree_fs_to(uint32_t value)
{
	TEE_Result res = value ? lull_rollback_accept_index() : TEE_SUCCESS;

	if (!res) {
		index_in_doubt = false;
		lull_truncate_finish();
	}

	return res;
}

/* A write as the index opens starts it afresh, and frees every file's number. */
static TEE_Result write_index(void *aux, struct tee_fs_rpc_operation *op,
			      enum tee_fs_htree_type type, size_t idx,
			      uint8_t vers, void **data)
{
	if (opening_index && !is_absent(FIRST_FILE))
		return TEE_ERROR_CORRUPT_OBJECT;

	return index_file->rpc_write_init(aux, op, type, idx, vers, data);
}

/* A power cut or a restart just after the file's creation leaves it so. */
static bool index_is_empty(void *aux)
{
	struct tee_fs_rpc_operation op = { };
	void *data = NULL;
	size_t size = 0;

	return !index_file->rpc_read_init(aux, &op, TEE_FS_HTREE_TYPE_HEAD, 0, 0,
					  &data) &&
	       !index_file->rpc_read_final(&op, &size) && !size;
}

LULL_WRAP(tee_fs_htree_open);

static TEE_Result open_index(bool create, uint8_t *hash, uint32_t min_counter,
			     void *aux, struct tee_fs_htree **ht)
{
	static struct tee_fs_htree_storage guarded;
	TEE_Result res = TEE_SUCCESS;

	guarded = *index_file;
	guarded.rpc_write_init = write_index;

	opening_index = true;
	res = __real_tee_fs_htree_open(create, hash, min_counter, NULL,
				       lull_index_observe(&guarded), aux, ht);
	opening_index = false;

	return res;
}

TEE_Result __wrap_tee_fs_htree_open(bool create, uint8_t *hash,
				    uint32_t min_counter, const TEE_UUID *uuid,
				    const struct tee_fs_htree_storage *stor,
				    void *aux, struct tee_fs_htree **ht)
{
	TEE_Result res = TEE_SUCCESS;

	/* Only the index belongs to no TA. */
	if (uuid) {
		res = __real_tee_fs_htree_open(create, hash, min_counter, uuid,
					       stor, aux, ht);
		if (!res)
			lull_cache_opened(*ht, false);
		return res;
	}

	index_file = stor;
	lull_block_size = stor->block_size;
	res = open_index(create, hash, min_counter, aux, ht);
	if (res && !min_counter && index_is_empty(aux))
		res = open_index(true, hash, min_counter, aux, ht);

	if (!res) {
		lull_cache_opened(*ht, true);
		res = lull_rollback_accept_index();
		if (res)
			tee_fs_htree_close(ht);
	} else if (res == TEE_ERROR_SECURITY && min_counter) {
		lull_rollback_refuse();
	} else if (res == TEE_ERROR_SECURITY ||
		   res == TEE_ERROR_CORRUPT_OBJECT) {
		lull_log("secure storage is refused: it is damaged, or from another device or signer\n");
	}

	return res;
}

LULL_WRAP(tee_fs_rpc_open_dfh);

TEE_Result __wrap_tee_fs_rpc_open_dfh(uint32_t id,
				      const struct tee_fs_dirfile_fileh *dfh,
				      int *fd)
{
	TEE_Result res = __real_tee_fs_rpc_open_dfh(id, dfh, fd);

	if (res != TEE_ERROR_ITEM_NOT_FOUND)
		return res;

	/* The core would call the object corrupt, and its TA might replace it. */
	if (dfh || !is_absent(INDEX_FILE)) {
		lull_log("secure storage is not available: Linux cannot open one of its files\n");
		return TEE_ERROR_STORAGE_NOT_AVAILABLE;
	}
	/* The core refuses this too, but says nothing. */
	if (least_version)
		lull_log("secure storage is refused: what this instance wrote is missing\n");

	return res;
}

LULL_WRAP(tee_fs_rpc_create_dfh);

TEE_Result __wrap_tee_fs_rpc_create_dfh(uint32_t id,
					const struct tee_fs_dirfile_fileh *dfh,
					int *fd)
{
	if (!dfh && !is_absent(FIRST_FILE)) {
		lull_log("secure storage is not available: it has objects, but its index, dirf.db, is missing\n");
		return TEE_ERROR_STORAGE_NOT_AVAILABLE;
	}

	return __real_tee_fs_rpc_create_dfh(id, dfh, fd);
}

LULL_WRAP(tee_fs_rpc_remove_dfh);

TEE_Result __wrap_tee_fs_rpc_remove_dfh(uint32_t id,
					const struct tee_fs_dirfile_fileh *dfh)
{
	/* The index always stays, and so does a file that it may name. */
	if (!dfh || index_in_doubt)
		return TEE_SUCCESS;

	return __real_tee_fs_rpc_remove_dfh(id, dfh);
}

LULL_WRAP(syscall_storage_obj_del);

TEE_Result __wrap_syscall_storage_obj_del(unsigned long obj)
{
	TEE_Result res = TEE_SUCCESS;

	is_deleting[thread_get_id()] = true;
	res = __real_syscall_storage_obj_del(obj);
	is_deleting[thread_get_id()] = false;

	return res;
}

LULL_WRAP(tee_fs_dirfile_remove);

/* An object leaves the index only at its TA's request. */
TEE_Result __wrap_tee_fs_dirfile_remove(struct tee_fs_dirfile_dirh *dirh,
					const struct tee_fs_dirfile_fileh *dfh)
{
	if (!is_deleting[thread_get_id()]) {
		lull_log("secure storage keeps an object that it cannot read\n");
		return TEE_ERROR_ACCESS_DENIED;
	}

	return __real_tee_fs_dirfile_remove(dirh, dfh);
}
