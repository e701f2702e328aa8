// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Guards secure storage with a counter in the vault.
 *
 * The core writes its index, then raises the counter to the index's version,
 * and refuses an index with a lower one. Linux could drop the raise, put back
 * the index before, and so collect several of one version. The counter
 * therefore holds a whole stamp, and no index is used until it holds that one's.
 *
 * The file system's mutex is held throughout.
 */

#include <assert.h>
#include <config.h>
#include <kernel/nv_counter.h>
#include <lull.h>
#include <rollback.h>
#include <tee/tee_fs_rpc.h>

/* A new index starts its versions again, so the vault would never take it. */
static_assert(!IS_ENABLED(CFG_REE_FS_ALLOW_RESET),
	      "CFG_REE_FS_ALLOW_RESET does not go with rollback-protection");

/* An index has this version when it is made, and lists nothing. */
#define EMPTY_VERSION	1

/* The vault's last answer */
static uint64_t held;
/* Set from a failure until the index is next opened */
static bool keep_files;

static bool has_counter(void)
{
	return !(lull_boot_info.flags & LULL_NO_COUNTERS);
}

static TEE_Result refuse(void)
{
	lull_log("secure storage is refused: it is not the latest that this instance wrote\n");

	return TEE_ERROR_SECURITY;
}

/* Succeeds only if the vault then holds the stamp of the index in use. */
static TEE_Result record_index(void)
{
	uint64_t stamp = lull_index_stamp();
	TEE_Result res = TEE_SUCCESS;

	if (lull_version_of(stamp) > lull_version_of(held))
		res = lull_counter_offer(stamp, &held);
	if (!res && held != stamp)
		res = refuse();

	return res;
}

TEE_Result nv_counter_get_ree_fs(uint32_t *value)
{
	TEE_Result res = TEE_SUCCESS;

	keep_files = false;
	if (has_counter())
		res = lull_counter_offer(0, &held);
	*value = lull_version_of(held);

	return res;
}

TEE_Result nv_counter_incr_ree_fs_to(uint32_t value)
{
	TEE_Result res = TEE_SUCCESS;

	/* The value is 0 if there was nothing to write. */
	if (has_counter() && value)
		res = record_index();
	/* The core would delete the file that the written index now names. */
	if (res)
		keep_files = true;

	return res;
}

LULL_WRAP(tee_fs_htree_open);

TEE_Result __wrap_tee_fs_htree_open(bool create, uint8_t *hash,
				    uint32_t min_counter, const TEE_UUID *uuid,
				    const struct tee_fs_htree_storage *stor,
				    void *stor_aux, struct tee_fs_htree **ht)
{
	TEE_Result res = TEE_SUCCESS;

	/* Only the index belongs to no TA. */
	if (uuid || !has_counter())
		return __real_tee_fs_htree_open(create, hash, min_counter, uuid,
						stor, stor_aux, ht);

	res = __real_tee_fs_htree_open(create, hash, min_counter, uuid,
				       lull_index_observe(stor), stor_aux, ht);
	/* The core may replace an index whose making was cut short. */
	if (!held && lull_version_of(lull_index_stamp()) <= EMPTY_VERSION)
		return res;

	if (!res) {
		res = record_index();
		if (res)
			tee_fs_htree_close(ht);
	} else if (res == TEE_ERROR_SECURITY) {
		refuse();
	} else if (res == TEE_ERROR_CORRUPT_OBJECT) {
		lull_log("secure storage is refused: it is damaged, or from another device or signer\n");
	}
	/* While the counter is 0, the core deletes an index that does not open. */
	if (res)
		keep_files = true;

	return res;
}

LULL_WRAP(tee_fs_rpc_open_dfh);

/* The core refuses a missing index too, but says nothing. */
TEE_Result __wrap_tee_fs_rpc_open_dfh(uint32_t id,
				      const struct tee_fs_dirfile_fileh *dfh,
				      int *fd)
{
	TEE_Result res = __real_tee_fs_rpc_open_dfh(id, dfh, fd);

	if (!dfh && held && res == TEE_ERROR_ITEM_NOT_FOUND)
		lull_log("secure storage is refused: what this instance wrote is missing\n");

	return res;
}

LULL_WRAP(tee_fs_rpc_remove_dfh);

TEE_Result __wrap_tee_fs_rpc_remove_dfh(uint32_t id,
					const struct tee_fs_dirfile_fileh *dfh)
{
	if (keep_files)
		return TEE_SUCCESS;

	return __real_tee_fs_rpc_remove_dfh(id, dfh);
}
