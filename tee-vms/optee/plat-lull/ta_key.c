// SPDX-License-Identifier: MIT OR Apache-2.0
/* The key that encrypted TAs are read with */

#include <kernel/tee_common_otp.h>
#include <lull.h>
#include <string.h>

LULL_WRAP(tee_otp_get_ta_enc_key);

/* Without one from the manifest, the core has its own say. */
TEE_Result __wrap_tee_otp_get_ta_enc_key(uint32_t key_type, uint8_t *buffer,
					 size_t len)
{
	if (len != lull_ta_encryption_key_size)
		return __real_tee_otp_get_ta_enc_key(key_type, buffer, len);

	memcpy(buffer, lull_ta_encryption_key, len);

	return TEE_SUCCESS;
}
