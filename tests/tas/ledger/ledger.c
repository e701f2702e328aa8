// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Stores numbered entries in a few objects. Every word of an object depends on
 * its entry's number, so a mix of two entries cannot pass for either.
 */

#include <tee_internal_api.h>

#define OBJECTS	4
/* Spans three of secure storage's blocks */
#define WORDS	2500
#define SCROLL	OBJECTS

/* Each takes one in-out value, so `ta-call` can make them. */
enum command {
	/* Stores entry a in object a % OBJECTS. */
	COMMAND_STORE = 0,
	/* Checks all of object a, and sets a to its entry, or to 0 if it has none. */
	COMMAND_LOAD = 1,
	/* Deletes object a. */
	COMMAND_DELETE = 2,
	/* Makes the scroll, a further object, hold a words. */
	COMMAND_WRITE_SCROLL = 3,
	/* Shortens the scroll to a words. */
	COMMAND_CUT_SCROLL = 4,
	/* Checks all of the scroll, and sets a to its number of words. */
	COMMAND_READ_SCROLL = 5,
	/* Sets a to object a's entry, and keeps the first object asked for open. */
	COMMAND_PEEK = 6,
};

static uint32_t words[WORDS + 1];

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

static uint32_t word_of(uint32_t entry, size_t index)
{
	return entry + index * 0x9e3779b9;
}

static TEE_Result open_object(uint32_t id, uint32_t flags,
			      TEE_ObjectHandle *object)
{
	return TEE_OpenPersistentObject(TEE_STORAGE_PRIVATE, &id, sizeof(id),
					flags, object);
}

static TEE_Result replace(uint32_t id)
{
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = TEE_SUCCESS;

	result = TEE_CreatePersistentObject(TEE_STORAGE_PRIVATE, &id, sizeof(id),
					    TEE_DATA_FLAG_OVERWRITE,
					    TEE_HANDLE_NULL, words,
					    WORDS * sizeof(*words), &object);
	TEE_CloseObject(object);

	return result;
}

static TEE_Result write_in_place(uint32_t id)
{
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = open_object(id, TEE_DATA_FLAG_ACCESS_WRITE, &object);

	if (result == TEE_ERROR_ITEM_NOT_FOUND)
		return replace(id);
	if (!result)
		result = TEE_WriteObjectData(object, words,
					     WORDS * sizeof(*words));
	TEE_CloseObject(object);

	return result;
}

/* The two ways to change an object take different paths through OP-TEE. */
static TEE_Result store(uint32_t entry)
{
	uint32_t id = entry % OBJECTS;

	for (size_t i = 0; i < WORDS; i++)
		words[i] = word_of(entry, i);

	return id % 2 ? write_in_place(id) : replace(id);
}

static TEE_Result load(uint32_t id, uint32_t *entry)
{
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = open_object(id, TEE_DATA_FLAG_ACCESS_READ, &object);
	size_t size = 0;

	*entry = 0;
	if (result == TEE_ERROR_ITEM_NOT_FOUND)
		return TEE_SUCCESS;
	if (!result)
		result = TEE_ReadObjectData(object, words, sizeof(words), &size);
	TEE_CloseObject(object);
	if (result)
		return result;

	if (size != WORDS * sizeof(*words))
		return TEE_ERROR_BAD_FORMAT;
	for (size_t i = 0; i < WORDS; i++)
		if (words[i] != word_of(words[0], i))
			return TEE_ERROR_BAD_FORMAT;
	*entry = words[0];

	return TEE_SUCCESS;
}

static TEE_Result peek(uint32_t id, uint32_t *entry)
{
	static TEE_ObjectHandle object;
	TEE_Result result = TEE_SUCCESS;
	size_t size = 0;

	if (!object)
		result = open_object(id, TEE_DATA_FLAG_ACCESS_READ, &object);
	if (!result)
		result = TEE_SeekObjectData(object, 0, TEE_DATA_SEEK_SET);
	if (!result)
		result = TEE_ReadObjectData(object, entry, sizeof(*entry), &size);

	return result;
}

static TEE_Result delete(uint32_t id)
{
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = open_object(id, TEE_DATA_FLAG_ACCESS_WRITE_META,
					&object);

	return result ? result : TEE_CloseAndDeletePersistentObject1(object);
}

static TEE_Result write_scroll(uint32_t count)
{
	uint32_t *scroll = TEE_Malloc(count * sizeof(*scroll), 0);
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = TEE_SUCCESS;
	uint32_t id = SCROLL;

	if (!scroll)
		return TEE_ERROR_OUT_OF_MEMORY;
	for (size_t i = 0; i < count; i++)
		scroll[i] = word_of(SCROLL, i);
	result = TEE_CreatePersistentObject(TEE_STORAGE_PRIVATE, &id, sizeof(id),
					    TEE_DATA_FLAG_OVERWRITE,
					    TEE_HANDLE_NULL, scroll,
					    count * sizeof(*scroll), &object);
	TEE_CloseObject(object);
	TEE_Free(scroll);

	return result;
}

static TEE_Result cut_scroll(uint32_t count)
{
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = open_object(SCROLL, TEE_DATA_FLAG_ACCESS_WRITE,
					&object);

	if (!result)
		result = TEE_TruncateObjectData(object, count * sizeof(*words));
	TEE_CloseObject(object);

	return result;
}

static TEE_Result read_scroll(uint32_t *count)
{
	TEE_ObjectHandle object = TEE_HANDLE_NULL;
	TEE_Result result = open_object(SCROLL, TEE_DATA_FLAG_ACCESS_READ,
					&object);
	size_t size = sizeof(words);

	*count = 0;
	while (!result && size) {
		result = TEE_ReadObjectData(object, words, sizeof(words), &size);
		for (size_t i = 0; !result && i < size / sizeof(*words); i++)
			if (words[i] != word_of(SCROLL, (*count)++))
				result = TEE_ERROR_BAD_FORMAT;
	}
	/* After that error, the core has closed it. */
	if (result != TEE_ERROR_CORRUPT_OBJECT)
		TEE_CloseObject(object);

	return result;
}

TEE_Result TA_InvokeCommandEntryPoint(void *session __unused, uint32_t command,
				      uint32_t types,
				      TEE_Param params[TEE_NUM_PARAMS])
{
	if (TEE_PARAM_TYPE_GET(types, 0) != TEE_PARAM_TYPE_VALUE_INOUT)
		return TEE_ERROR_BAD_PARAMETERS;

	switch (command) {
	case COMMAND_STORE:
		return store(params[0].value.a);
	case COMMAND_LOAD:
		return load(params[0].value.a, &params[0].value.a);
	case COMMAND_DELETE:
		return delete(params[0].value.a);
	case COMMAND_WRITE_SCROLL:
		return write_scroll(params[0].value.a);
	case COMMAND_CUT_SCROLL:
		return cut_scroll(params[0].value.a);
	case COMMAND_READ_SCROLL:
		return read_scroll(&params[0].value.a);
	case COMMAND_PEEK:
		return peek(params[0].value.a, &params[0].value.a);
	default:
		return TEE_ERROR_NOT_SUPPORTED;
	}
}
