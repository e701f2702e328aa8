// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Keeps the block of the index that was read last. The core searches the index
 * entry by entry, and would fetch and decrypt a whole block for each.
 * The file system's mutex is held whenever the index is in use.
 */

#include <lull.h>
#include <storage.h>
#include <string.h>

static struct {
	const struct tee_fs_htree *index;
	bool is_held;
	size_t number;
	uint8_t block[4096];
} cache;

void lull_cache_opened(const struct tee_fs_htree *ht, bool is_index)
{
	/* An object's tree may lie where a closed index did. */
	if (is_index || ht == cache.index) {
		cache.is_held = false;
		cache.index = is_index ? ht : NULL;
	}
}

LULL_WRAP(tee_fs_htree_read_block);

TEE_Result __wrap_tee_fs_htree_read_block(struct tee_fs_htree **ht,
					  size_t number, void *block)
{
	TEE_Result res = TEE_SUCCESS;

	if (!*ht || *ht != cache.index || lull_block_size > sizeof(cache.block))
		return __real_tee_fs_htree_read_block(ht, number, block);

	if (!cache.is_held || cache.number != number) {
		res = __real_tee_fs_htree_read_block(ht, number, cache.block);
		cache.is_held = !res;
		cache.number = number;
	}
	if (!res)
		memcpy(block, cache.block, lull_block_size);

	return res;
}

LULL_WRAP(tee_fs_htree_write_block);

TEE_Result __wrap_tee_fs_htree_write_block(struct tee_fs_htree **ht,
					   size_t number, const void *block)
{
	if (*ht == cache.index)
		cache.is_held = false;

	return __real_tee_fs_htree_write_block(ht, number, block);
}
