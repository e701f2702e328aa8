// SPDX-License-Identifier: MIT OR Apache-2.0
/* Start-up: takes over what Lull's loader provides. */

#include <assert.h>
#include <config.h>
#include <initcall.h>
#include <kernel/boot.h>
#include <kernel/panic.h>
#include <lull.h>
#include <platform_config.h>
#include <string.h>

static_assert(CFG_TEE_CORE_NB_CORE == LULL_MAX_CORES);

struct lull_boot_info lull_boot_info;
struct lull_vault lull_vault;
uint64_t lull_generation;

LULL_WRAP(boot_save_args);

/* The MMU is still off, and the boot information is not mapped once it is on. */
void __wrap_boot_save_args(unsigned long a0 __unused, unsigned long a1 __unused,
			   unsigned long a2 __unused, unsigned long generation,
			   unsigned long a4 __unused)
{
	const uint8_t *page = (const uint8_t *)LULL_BOOT_INFO;

	lull_boot_info = *(const struct lull_boot_info *)LULL_BOOT_INFO;
	memcpy(&lull_vault.id, page + LULL_VAULT_OFFSET, sizeof(lull_vault.id));
	memcpy(lull_vault.link, page + LULL_VAULT_LINK_OFFSET,
	       sizeof(lull_vault.link));
	lull_generation = generation;

	if (lull_boot_info.version < LULL_BOOT_INFO_VERSION)
		panic("no boot information: this image runs only under Lull");
	if (lull_boot_info.memory_size < TZDRAM_SIZE)
		panic("the VM has less memory than this image was built for");
	if (IS_ENABLED(CFG_CRYPTO_WITH_CE) &&
	    !(page[LULL_INSTRUCTIONS_OFFSET] & LULL_CRYPTOGRAPHY))
		panic("this core lacks the AES and SHA instructions; build for its board, or with CFG_CRYPTO_WITH_CE=n");

	lull_place_window();
}

/* Linux's start script copies the lines with this prefix to the console. */
#define warn(text) lull_log("Lull warning: " text "\n")

static TEE_Result announce_weaknesses(void)
{
	if (lull_boot_info.flags & LULL_DEVELOPMENT_KEY)
		warn("development hardware key: anyone can decrypt secure storage");
	if (lull_boot_info.flags & LULL_WEAK_SEED)
		warn("the machine gave no entropy: random numbers can be guessed");
	if (lull_guards_rollback && (lull_boot_info.flags & LULL_NO_COUNTERS))
		warn("the board has no counters: secure storage can be rolled back");
	if (lull_published_key_mark[0])
		warn("development TA signing key: anyone can sign a TA");
	if (IS_ENABLED(CFG_LULL_FAULT_PTA) ||
	    IS_ENABLED(CFG_TEE_CORE_EMBED_INTERNAL_TESTS))
		warn("test services are built in: any client can crash this instance");

	return TEE_SUCCESS;
}

boot_final(announce_weaknesses);
