/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * What the host tool writes into the built image, so that one build serves
 * every TA key. xtask/src/build/optee/settings.rs has the same layout. While the key
 * is blank, the core loads no TA.
 */

#include <asm.S>

	.macro field name, size
DATA \name , :
	.zero \size
END_DATA \name
	.endm

	.section .rodata.lull_settings, "a"
	.balign 8
	.ascii "Lull's settings:"
	field __wrap_ta_pub_key_modulus_size, 8
	field __wrap_ta_pub_key_exponent, 4
	field lull_guards_rollback, 4
	field lull_published_key_mark, 16
	field lull_ta_encryption_key_size, 8
	field lull_ta_encryption_key, 32
	field __wrap_ta_pub_key_modulus, 2048

BTI(emit_aarch64_feature_1_and GNU_PROPERTY_AARCH64_FEATURE_1_BTI)
