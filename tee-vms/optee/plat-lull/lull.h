/* SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef LULL_H
#define LULL_H

#include <lull_abi.h>
#include <stdint.h>

/* Declares both sides of a core function that link.mk diverts. */
#define LULL_WRAP(name) extern typeof(name) __wrap_##name, __real_##name

/* The vault's number, and the secret that it shares with this instance */
struct lull_vault {
	uint64_t id;
	uint8_t link[32];
};

/* These are set before the MMU is on, and never change. */
extern struct lull_boot_info lull_boot_info;
extern struct lull_vault lull_vault;
extern uint64_t lull_generation;

/* The host tool writes these into the built image; see settings.S. */
extern const uint32_t lull_guards_rollback;
extern const uint8_t lull_published_key_mark[16];
extern const uint64_t lull_ta_encryption_key_size;
extern const uint8_t lull_ta_encryption_key[32];

/* Forgets what went wrong in this thread's last call; see abandoned.c. */
void lull_begin_call(void);

/* Appends to this VM's log, whatever the trace level. */
void lull_log(const char *text);

/* Tells the core where the window is. Call it while the MMU is off. */
void lull_place_window(void);

#endif /*LULL_H*/
