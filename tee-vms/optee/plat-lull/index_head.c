// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Learns which head the core uses for the storage's index, dirf.db, which keeps
 * two. The core shows that to nobody, so the heads pass through here on their
 * way to and from Linux. Reading them apart would let Linux show each reader
 * another. The file system's mutex is held throughout.
 */

#include <storage.h>
#include <string.h>

static const struct tee_fs_htree_storage *real;
static struct tee_fs_htree_image heads[2];
static const struct tee_fs_htree_image *current;

/* If the transfer in progress is of a head: the head, and Linux's buffer */
static struct tee_fs_htree_image *moving;
static void *shared;

static void divert(enum tee_fs_htree_type type, uint8_t vers, void **data)
{
	moving = NULL;
	if (type == TEE_FS_HTREE_TYPE_HEAD) {
		moving = &heads[vers & 1];
		shared = *data;
		*data = moving;
	}
}

static TEE_Result read_init(void *aux, struct tee_fs_rpc_operation *op,
			    enum tee_fs_htree_type type, size_t idx,
			    uint8_t vers, void **data)
{
	TEE_Result res = real->rpc_read_init(aux, op, type, idx, vers, data);

	/* Once it has chosen a head, the core reads the root that goes with it. */
	if (type == TEE_FS_HTREE_TYPE_NODE && !idx)
		current = &heads[vers & 1];
	if (!res)
		divert(type, vers, data);

	return res;
}

static TEE_Result read_final(struct tee_fs_rpc_operation *op, size_t *bytes)
{
	TEE_Result res = real->rpc_read_final(op, bytes);

	if (!res && moving)
		memcpy(moving, shared, sizeof(*moving));

	return res;
}

static TEE_Result write_init(void *aux, struct tee_fs_rpc_operation *op,
			     enum tee_fs_htree_type type, size_t idx,
			     uint8_t vers, void **data)
{
	TEE_Result res = real->rpc_write_init(aux, op, type, idx, vers, data);

	if (!res)
		divert(type, vers, data);

	return res;
}

static TEE_Result write_final(struct tee_fs_rpc_operation *op)
{
	if (moving) {
		memcpy(shared, moving, sizeof(*moving));
		current = moving;
	}

	return real->rpc_write_final(op);
}

const struct tee_fs_htree_storage *
lull_index_observe(const struct tee_fs_htree_storage *stor)
{
	static struct tee_fs_htree_storage observer = {
		.rpc_read_init = read_init,
		.rpc_read_final = read_final,
		.rpc_write_init = write_init,
		.rpc_write_final = write_final,
	};

	real = stor;
	current = NULL;
	observer.block_size = stor->block_size;

	return &observer;
}

uint64_t lull_index_stamp(void)
{
	uint32_t tag = 0;

	if (!current)
		return 0;
	memcpy(&tag, current->tag, sizeof(tag));

	return (uint64_t)current->counter << 32 | tag;
}
