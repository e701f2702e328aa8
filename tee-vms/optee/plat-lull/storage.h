/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* What the files that guard secure storage offer each other. */

#ifndef LULL_STORAGE_H
#define LULL_STORAGE_H

#include <stdint.h>
#include <tee/fs_htree.h>
#include <tee_api_types.h>

/*
 * A stamp names one state of the storage's index. Its upper half is the
 * version, which each change raises. Its lower half is from the index's
 * authentication tag, and tells apart two states of one version.
 */
static inline uint32_t lull_version_of(uint64_t stamp)
{
	return stamp >> 32;
}

/*
 * Offers the vault a stamp, which it takes if the version is newer than that of
 * its own. Returns in @held the one that it then has; 0 if it never had one.
 */
TEE_Result lull_counter_offer(uint64_t stamp, uint64_t *held);

/* Returns operations that do what @stor does, and note the index's heads. */
const struct tee_fs_htree_storage *
lull_index_observe(const struct tee_fs_htree_storage *stor);

/* The stamp of the head that the core last chose or wrote; 0 if neither. */
uint64_t lull_index_stamp(void);

/* Tells the index's cache of each tree that has just been opened. */
void lull_cache_opened(const struct tee_fs_htree *ht, bool is_index);

/* Asks for the lowest version of the index that may be used; 0 if any may. */
TEE_Result lull_rollback_least_version(uint32_t *version);

/* Succeeds if the index that was just opened or written may be used. */
TEE_Result lull_rollback_accept_index(void);

/* Logs that the index is not the latest, and returns the error for that. */
TEE_Result lull_rollback_refuse(void);

/* Shortens the file of an object whose truncation the index now records. */
void lull_truncate_finish(void);

/* Leaves that file as it is. */
void lull_truncate_abandon(void);

/* The size of an object's blocks, known once the index has been opened */
extern size_t lull_block_size;

#endif /*LULL_STORAGE_H*/
