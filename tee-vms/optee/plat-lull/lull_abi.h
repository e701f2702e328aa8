/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * The part of Lull's interface that OP-TEE uses. crates/abi defines it, and a
 * test of the host tool keeps the two in step.
 */

#ifndef LULL_ABI_H
#define LULL_ABI_H

#define LULL_BOOT_INFO			0x00e00000
#define LULL_MEMORY			0x01000000
#define LULL_MAX_CORES			16

#define LULL_WRITE_LOG			0xc6000102
#define LULL_LOG_CHUNK			32
#define LULL_ABORT			0xc6000103
#define LULL_ABORT_PANIC		0

#define LULL_BOOT_INFO_VERSION		1
#define LULL_DEVELOPMENT_KEY		0x1
#define LULL_WEAK_SEED			0x2
#define LULL_NO_COUNTERS		0x10

/* Later fields of the page at LULL_BOOT_INFO */
#define LULL_VAULT_OFFSET		2152
#define LULL_VAULT_LINK_OFFSET		2168
#define LULL_INSTRUCTIONS_OFFSET	3440

#define LULL_CRYPTOGRAPHY		0x1

#ifndef __ASSEMBLER__

#include <stdint.h>

/* The start of the page at LULL_BOOT_INFO */
struct lull_boot_info {
	uint32_t version;
	uint32_t flags;
	uint64_t id;
	uint64_t memory_size;
	uint64_t window_start;
	uint64_t window_size;
	uint64_t callers;
	uint64_t services;
	uint8_t key[32];
	uint8_t seed[32];
};

#endif /*__ASSEMBLER__*/
#endif /*LULL_ABI_H*/
