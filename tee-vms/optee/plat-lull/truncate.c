// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Makes an object's truncation leave the old or the new object, whole.
 * The file system's mutex is held throughout.
 */

#include <lull.h>
#include <mempool.h>
#include <storage.h>
#include <tee/tee_fs_rpc.h>
#include <util.h>

static struct {
	bool is_due;
	uint32_t id;
	int fd;
	size_t size;
} pending;

LULL_WRAP(tee_fs_rpc_truncate);

/* The core asks for this before it commits, while the old blocks still count. */
TEE_Result __wrap_tee_fs_rpc_truncate(uint32_t id, int fd, size_t size)
{
	pending.is_due = true;
	pending.id = id;
	pending.fd = fd;
	pending.size = size;

	return TEE_SUCCESS;
}

void lull_truncate_finish(void)
{
	/* If this fails, the file only takes up more room than it needs. */
	if (pending.is_due)
		__real_tee_fs_rpc_truncate(pending.id, pending.fd, pending.size);
	pending.is_due = false;
}

void lull_truncate_abandon(void)
{
	pending.is_due = false;
}

static TEE_Result rewrite_block(struct tee_fs_htree **ht, size_t number)
{
	void *block = mempool_alloc(mempool_default, lull_block_size);
	TEE_Result res = TEE_ERROR_OUT_OF_MEMORY;

	if (block) {
		res = tee_fs_htree_read_block(ht, number, block);
		if (!res)
			res = tee_fs_htree_write_block(ht, number, block);
		mempool_free(mempool_default, block);
	}

	return res;
}

LULL_WRAP(tee_fs_htree_truncate);

/*
 * Node n of the hash tree stands for block n - 1, and its hash covers those of
 * nodes 2n and 2n + 1. The core drops nodes without hashing their parents again,
 * and the object then never opens. A write to a parent's block makes it do so.
 */
TEE_Result __wrap_tee_fs_htree_truncate(struct tee_fs_htree **ht,
					size_t last_block)
{
	struct tee_fs_htree_meta *meta = tee_fs_htree_get_meta(*ht);
	size_t kept = last_block + 1;
	TEE_Result res = TEE_SUCCESS;
	size_t nodes = 0;
	size_t n = 0;

	/* The core's own tests of the tree give it no length. */
	if (meta && meta->length)
		nodes = meta->length / lull_block_size + 1;
	/* The root, node 1, is hashed again in any case. */
	if (nodes > kept)
		for (n = MAX((kept + 1) / 2, 2UL);
		     !res && n <= MIN(kept, nodes / 2); n++)
			res = rewrite_block(ht, n - 1);

	return res ? res : __real_tee_fs_htree_truncate(ht, last_block);
}
