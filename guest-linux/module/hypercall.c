// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The hypercalls that only ask. They run no TEE, so they take no lock. */

#include <linux/minmax.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "driver.h"

int lull_errno(long status)
{
	switch (status) {
	case LULL_DONE:
		return 0;
	case LULL_DENIED:
		return -ECONNREFUSED;
	case LULL_BUSY:
		return -EBUSY;
	case LULL_STOPPED:
		return -ESHUTDOWN;
	case LULL_TOO_LARGE:
		return -EMSGSIZE;
	default:
		pr_err_ratelimited("unexpected status %ld from the hypervisor\n",
				   status);
		return -EIO;
	}
}

/* Checks that the hypervisor is Lull, and has every call that is used here. */
int lull_identify(unsigned int *tee_count)
{
	struct arm_smccc_res res;

	lull_hypercall(LULL_FN_UID, 0, 0, &res);
	if ((u32)res.a0 != LULL_UID_0 || (u32)res.a1 != LULL_UID_1 ||
	    (u32)res.a2 != LULL_UID_2 || (u32)res.a3 != LULL_UID_3) {
		pr_err("the device tree names Lull, but something else answers\n");
		return -ENODEV;
	}

	if (lull_hypercall(LULL_FN_VERSION, 0, 0, &res) != LULL_DONE ||
	    res.a1 < LULL_ABI_VERSION || res.a2 > LULL_MAX_TEES) {
		pr_err("unsupported hypervisor (version %lu, %lu TEEs); build both from one release\n",
		       res.a1, res.a2);
		return -ENODEV;
	}

	*tee_count = res.a2;
	return 0;
}

int lull_describe(const struct lull_vm *tee, struct lull_info *info)
{
	struct arm_smccc_res res;
	long status;

	status = lull_hypercall(LULL_FN_DESCRIBE, tee->id, 0, &res);
	if (status != LULL_DONE)
		return lull_errno(status);

	*info = (struct lull_info) {
		.id = tee->id,
		.kind = tee->kind,
		.state = res.a1,
		.flags = tee->window && !tee->is_slot ? LULL_INFO_CALLABLE : 0,
		.memory = tee->memory,
		.generation = res.a2,
		.calls = res.a3,
	};
	strscpy(info->name, tee->name, sizeof(info->name));

	return 0;
}

/* Reads from *@position, moves it to the first byte, and returns the count. */
static int lull_read_chunk(const struct lull_vm *vm, u64 *position,
			   __le64 chunk[LULL_LOG_CHUNK / sizeof(__le64)])
{
	const struct arm_smccc_1_2_regs args = {
		.a0 = LULL_FN_READ_LOG,
		.a1 = vm->id,
		.a2 = *position,
	};
	struct arm_smccc_1_2_regs res;

	arm_smccc_1_2_hvc(&args, &res);
	if (res.a0 != LULL_DONE)
		return lull_errno(res.a0);

	*position = res.a1;
	chunk[0] = cpu_to_le64(res.a3);
	chunk[1] = cpu_to_le64(res.a4);
	chunk[2] = cpu_to_le64(res.a5);
	chunk[3] = cpu_to_le64(res.a6);

	return min_t(unsigned long, res.a2, LULL_LOG_CHUNK);
}

u64 lull_end_of_log(const struct lull_vm *vm)
{
	__le64 chunk[LULL_LOG_CHUNK / sizeof(__le64)];
	u64 position = U64_MAX;

	lull_read_chunk(vm, &position, chunk);

	return position;
}

/* Stops at *@end, if that is given. It may fall while this reads. */
int lull_read_log(const struct lull_vm *vm, const u64 *end,
		  struct lull_log *log)
{
	u32 limit = min_t(u32, log->capacity, LULL_LOG_SIZE);
	u8 __user *buffer = u64_to_user_ptr(log->buffer);
	__le64 chunk[LULL_LOG_CHUNK / sizeof(__le64)];

	log->length = 0;
	while (log->length < limit) {
		u64 position = log->position + log->length;
		int count = lull_read_chunk(vm, &position, chunk);

		if (count > 0 && end)
			count = min_t(u64, count,
				      max(READ_ONCE(*end), position) - position);
		if (count <= 0)
			return count;

		if (!log->length)
			log->position = position;
		/* The VM has overtaken us. The next read reports the gap. */
		if (position != log->position + log->length)
			break;

		count = min_t(u32, count, limit - log->length);
		if (copy_to_user(buffer + log->length, chunk, count))
			return -EFAULT;

		log->length += count;
		cond_resched();
	}

	return 0;
}

int lull_count_exits(const struct lull_vm *vm, struct lull_exits *exits)
{
	struct arm_smccc_res res;
	unsigned int cause;
	long status;

	memset(exits, 0, sizeof(*exits));
	for (cause = 0; cause < LULL_EXIT_CAUSES; cause++) {
		status = lull_hypercall(LULL_FN_COUNT_EXITS, vm->id, cause,
					&res);
		if (status != LULL_DONE)
			return lull_errno(status);
		exits->count[cause] = res.a1;
	}

	return 0;
}
