// SPDX-License-Identifier: MIT OR Apache-2.0
/* The TA that the benchmark calls. It spins for a value's turns, and may work on a buffer. */

#include <tee_internal_api.h>

enum command { NOTHING, HASH, ENCRYPT };

/* Puts the digest at the buffer's start. */
static TEE_Result hash(void *buffer, size_t size)
{
	TEE_OperationHandle op = TEE_HANDLE_NULL;
	TEE_Result res = TEE_AllocateOperation(&op, TEE_ALG_SHA256,
					       TEE_MODE_DIGEST, 0);

	if (!res)
		res = TEE_DigestDoFinal(op, buffer, size, buffer, &size);
	TEE_FreeOperation(op);

	return res;
}

/* In place, with AES-256-GCM, under a key and a nonce of zeros */
static TEE_Result encrypt(void *buffer, size_t size)
{
	TEE_ObjectHandle key = TEE_HANDLE_NULL;
	TEE_OperationHandle op = TEE_HANDLE_NULL;
	uint8_t zeros[32] = { }, tag[16] = { };
	size_t tag_size = sizeof(tag);
	TEE_Attribute secret = { };
	TEE_Result res = TEE_AllocateOperation(&op, TEE_ALG_AES_GCM,
					       TEE_MODE_ENCRYPT, 256);

	TEE_InitRefAttribute(&secret, TEE_ATTR_SECRET_VALUE, zeros, sizeof(zeros));
	res = res ?: TEE_AllocateTransientObject(TEE_TYPE_AES, 256, &key);
	res = res ?: TEE_PopulateTransientObject(key, &secret, 1);
	res = res ?: TEE_SetOperationKey(op, key);
	res = res ?: TEE_AEInit(op, zeros, 12, 8 * tag_size, 0, size);
	res = res ?: TEE_AEEncryptFinal(op, buffer, size, buffer, &size, tag,
					&tag_size);
	TEE_FreeTransientObject(key);
	TEE_FreeOperation(op);

	return res;
}

TEE_Result TA_CreateEntryPoint(void)
{
	return TEE_SUCCESS;
}

void TA_DestroyEntryPoint(void)
{
}

TEE_Result TA_OpenSessionEntryPoint(uint32_t types __unused,
				    TEE_Param params[TEE_NUM_PARAMS] __unused,
				    void **session __unused)
{
	return TEE_SUCCESS;
}

void TA_CloseSessionEntryPoint(void *session __unused)
{
}

TEE_Result TA_InvokeCommandEntryPoint(void *session __unused,
				      uint32_t command, uint32_t types,
				      TEE_Param params[TEE_NUM_PARAMS])
{
	volatile uint32_t turns = 0;

	if (TEE_PARAM_TYPE_GET(types, 0) == TEE_PARAM_TYPE_VALUE_INPUT)
		turns = params[0].value.a;
	while (turns)
		turns--;

	if (command == NOTHING)
		return TEE_SUCCESS;
	if (TEE_PARAM_TYPE_GET(types, 0) != TEE_PARAM_TYPE_MEMREF_INOUT)
		return TEE_ERROR_BAD_PARAMETERS;

	return (command == HASH ? hash : encrypt)(params[0].memref.buffer,
						  params[0].memref.size);
}
