// SPDX-License-Identifier: MIT OR Apache-2.0
/* The hardware unique key and the seeds, all from Lull's loader. */

#include <assert.h>
#include <crypto/crypto.h>
#include <kernel/boot.h>
#include <kernel/panic.h>
#include <kernel/tee_common_otp.h>
#include <lull.h>
#include <string.h>
#include <string_ext.h>
#include <tee/tee_cryp_utl.h>

/*
 * ASLR needs its seed before any hash function can run. It gets bytes of its
 * own, so that a leaked address says nothing of the PRNG.
 */
#define ASLR_BYTES	sizeof(uint64_t)
#define PRNG_BYTES	(sizeof(lull_boot_info.seed) - ASLR_BYTES)

/* Secure storage depends on which bytes these are. */
TEE_Result tee_otp_get_hw_unique_key(struct tee_hw_unique_key *hwkey)
{
	static_assert(sizeof(hwkey->data) == 16);
	memcpy(hwkey->data, lull_boot_info.key, sizeof(hwkey->data));

	return TEE_SUCCESS;
}

#ifdef CFG_CORE_ASLR
/* SplitMix64, whose nth output goes to the nth generation */
unsigned long plat_get_aslr_seed(void)
{
	uint64_t value = 0;

	memcpy(&value, lull_boot_info.seed, ASLR_BYTES);
	value += lull_generation * 0x9e3779b97f4a7c15;
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;

	return value ^ (value >> 31);
}
#endif

/* Fortuna hashes this into its key. Stack canaries and TAs' ASLR draw on it. */
static void seed_prng(void)
{
	uint8_t input[PRNG_BYTES + sizeof(lull_generation)] = { };

	memcpy(input, lull_boot_info.seed + ASLR_BYTES, PRNG_BYTES);
	memcpy(input + PRNG_BYTES, &lull_generation, sizeof(lull_generation));
	if (crypto_rng_init(input, sizeof(input)))
		panic("cannot seed the PRNG");

	memzero_explicit(input, sizeof(input));
	memzero_explicit(lull_boot_info.seed, sizeof(lull_boot_info.seed));
}

/* The hook has the first name up to OP-TEE 4.10, and the second after it. */
void plat_rng_init(void) __alias("seed_prng");
void plat_init_soft_prng(void) __alias("seed_prng");
