// SPDX-License-Identifier: MIT OR Apache-2.0
/* The log and the end of a panic, which both go to Lull. */

#include <kernel/panic.h>
#include <lull.h>
#include <string.h>
#include <trace.h>

static void hypercall(uint64_t function, uint64_t a1, uint64_t a2, uint64_t a3,
		      uint64_t a4, uint64_t a5)
{
	register uint64_t x0 asm("x0") = function;
	register uint64_t x1 asm("x1") = a1;
	register uint64_t x2 asm("x2") = a2;
	register uint64_t x3 asm("x3") = a3;
	register uint64_t x4 asm("x4") = a4;
	register uint64_t x5 asm("x5") = a5;

	asm volatile ("hvc #0"
		      : "+r" (x0), "+r" (x1), "+r" (x2), "+r" (x3)
		      : "r" (x4), "r" (x5)
		      : "memory");
}

void lull_log(const char *text)
{
	while (*text) {
		uint64_t chunk[LULL_LOG_CHUNK / sizeof(uint64_t)] = { };
		size_t count = strnlen(text, sizeof(chunk));

		memcpy(chunk, text, count);
		text += count;
		hypercall(LULL_WRITE_LOG, count, chunk[0], chunk[1], chunk[2],
			  chunk[3]);
	}
}

#if TRACE_LEVEL > 0 || defined(CFG_TEE_CORE_TA_TRACE)
void plat_trace_ext_puts(const char *str)
{
	lull_log(str);
}
#endif

/* With no GIC, only a panic idles, and it has logged its cause by now. */
void cpu_idle(void)
{
	uint64_t pc = (uintptr_t)__builtin_return_address(0);

	hypercall(LULL_ABORT, LULL_ABORT_PANIC, 0, pc, 0, 0);
}
