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

#include <lull.h>
#include <storage.h>

/* An index has this version when it is made, and lists nothing. */
#define EMPTY_VERSION	1

/* The vault's last answer */
static uint64_t held;

static bool has_counter(void)
{
	return lull_guards_rollback &&
	       !(lull_boot_info.flags & LULL_NO_COUNTERS);
}

TEE_Result lull_rollback_refuse(void)
{
	lull_log("secure storage is refused: it is not the latest that this instance wrote\n");

	return TEE_ERROR_SECURITY;
}

TEE_Result lull_rollback_least_version(uint32_t *version)
{
	TEE_Result res = TEE_SUCCESS;

	if (has_counter())
		res = lull_counter_offer(0, &held);
	*version = lull_version_of(held);

	return res;
}

TEE_Result lull_rollback_accept_index(void)
{
	uint64_t stamp = lull_index_stamp();
	TEE_Result res = TEE_SUCCESS;

	if (!has_counter())
		return TEE_SUCCESS;
	/* The core may replace an index whose making was cut short. */
	if (!held && lull_version_of(stamp) <= EMPTY_VERSION)
		return TEE_SUCCESS;

	if (lull_version_of(stamp) > lull_version_of(held))
		res = lull_counter_offer(stamp, &held);
	if (!res && held != stamp)
		res = lull_rollback_refuse();

	return res;
}
