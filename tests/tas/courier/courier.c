// SPDX-License-Identifier: MIT OR Apache-2.0
/* An encrypted TA that takes a value to the plug-in in tests/clients/doubler. */

#include <tee_internal_api.h>
#include <tee_internal_api_extensions.h>

/* Two copies of this TA do not fit in 2 MiB of shared memory. */
static const volatile uint8_t ballast[1100 * 1024] = { 1 };

static const TEE_UUID doubler = { .timeLow = 0xd00b1e };

TEE_Result TA_CreateEntryPoint(void)
{
	return ballast[0] == 1 ? TEE_SUCCESS : TEE_ERROR_BAD_STATE;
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

TEE_Result TA_InvokeCommandEntryPoint(void *session __unused, uint32_t command,
				      uint32_t types __unused,
				      TEE_Param params[TEE_NUM_PARAMS])
{
	size_t size = 0;

	return tee_invoke_supp_plugin(&doubler, command, 0, &params[0].value.a,
				      sizeof(params[0].value.a), &size);
}
