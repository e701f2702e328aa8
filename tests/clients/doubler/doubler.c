// SPDX-License-Identifier: MIT OR Apache-2.0
/* A plug-in of tee-supplicant that doubles a number. */

#include <stddef.h>
#include <tee_plugin_method.h>

static TEEC_Result twice(unsigned int command, unsigned int detail, void *data,
			 size_t size, size_t *reply_size)
{
	if (size != sizeof(uint32_t))
		return TEEC_ERROR_BAD_PARAMETERS;

	*(uint32_t *)data *= 2;
	*reply_size = size;

	return TEEC_SUCCESS;
}

struct plugin_method plugin_method = {
	.name = "doubler",
	.uuid = { .timeLow = 0xd00b1e },
	.invoke = twice,
};
