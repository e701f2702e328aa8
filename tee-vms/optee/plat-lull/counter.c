// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Reaches this instance's counter in the vault, through a plug-in of Linux's
 * supplicant. tee-vms/vault/logic/src/optee.rs is the other end.
 */

#include <assert.h>
#include <crypto/crypto.h>
#include <lull.h>
#include <storage.h>
#include <string.h>
#include <string_ext.h>
#include <tee/tee_supp_plugin_rpc.h>
#include <utee_defines.h>

#define REQUEST_TAG	'O'
#define REQUEST_FORMAT	1

struct question {
	uint8_t tag;
	uint8_t format;
	uint8_t instance;
	uint8_t zeros[5];
	uint64_t stamp;
	uint8_t nonce[16];
};

union message {
	struct {
		struct question question;
		uint8_t mac[TEE_SHA256_HASH_SIZE];
	} request;
	struct {
		uint64_t held;
		uint8_t mac[TEE_SHA256_HASH_SIZE];
	} reply;
};

static_assert(sizeof(union message) == 64);

static const TEE_UUID plugin = {
	0x6c756c6c, 0x7661, 0x4c74,
	{ 0x9d, 0x3e, 0x52, 0xc1, 0x0b, 0x7a, 0xe4, 0x68 },
};

/* A reply's MAC covers @held too, so neither message can pass for the other. */
static TEE_Result authenticate(const struct question *question,
			       const uint64_t *held,
			       uint8_t mac[TEE_SHA256_HASH_SIZE])
{
	void *ctx = NULL;
	TEE_Result res = crypto_mac_alloc_ctx(&ctx, TEE_ALG_HMAC_SHA256);

	if (res)
		return res;

	res = crypto_mac_init(ctx, lull_vault.link, sizeof(lull_vault.link));
	if (!res)
		res = crypto_mac_update(ctx, (const uint8_t *)question,
					sizeof(*question));
	if (!res && held)
		res = crypto_mac_update(ctx, (const uint8_t *)held,
					sizeof(*held));
	if (!res)
		res = crypto_mac_final(ctx, mac, TEE_SHA256_HASH_SIZE);
	crypto_mac_free_ctx(ctx);

	return res;
}

TEE_Result lull_counter_offer(uint64_t stamp, uint64_t *held)
{
	struct question question = {
		.tag = REQUEST_TAG,
		.format = REQUEST_FORMAT,
		.instance = lull_boot_info.id,
		.stamp = stamp,
	};
	uint8_t expected[TEE_SHA256_HASH_SIZE] = { };
	union message message = { };
	TEE_Result res = TEE_SUCCESS;
	size_t size = 0;

	res = crypto_rng_read(question.nonce, sizeof(question.nonce));
	if (!res)
		res = authenticate(&question, NULL, message.request.mac);
	if (res)
		return res;
	message.request.question = question;

	/* Linux's error is not passed on: some codes make the core delete. */
	if (tee_invoke_supp_plugin_rpc(&plugin, lull_vault.id, 0, &message,
				       NULL, sizeof(message), &size) ||
	    size != sizeof(message.reply)) {
		lull_log("secure storage is not available: the supplicant's plug-in brought no answer from the vault\n");
		return TEE_ERROR_STORAGE_NOT_AVAILABLE;
	}

	res = authenticate(&question, &message.reply.held, expected);
	if (res)
		return res;
	if (consttime_memcmp(expected, message.reply.mac, sizeof(expected))) {
		lull_log("secure storage is not available: the counter's value did not come from the vault\n");
		return TEE_ERROR_STORAGE_NOT_AVAILABLE;
	}
	*held = message.reply.held;

	return TEE_SUCCESS;
}
