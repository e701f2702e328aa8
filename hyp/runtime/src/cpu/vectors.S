// Entering a guest, and the exceptions by which it comes back.

.section .text.vectors, "ax"

// Runs the guest whose `Registers` are at x0, and returns its exit's syndrome in x0.
// Of the callee-saved registers it keeps x19 and x29, which Rust cannot give up.
.global enter_guest
enter_guest:
	stp	x29, x30, [sp, #-32]!
	stp	x19, x0, [sp, #16]
	ldp	x30, x1, [x0, #8 * 30]
	ldr	x2, [x0, #8 * 32]
	msr	elr_el2, x1
	msr	spsr_el2, x2
	ldp	x2, x3, [x0, #8 * 2]
	ldp	x4, x5, [x0, #8 * 4]
	ldp	x6, x7, [x0, #8 * 6]
	ldp	x8, x9, [x0, #8 * 8]
	ldp	x10, x11, [x0, #8 * 10]
	ldp	x12, x13, [x0, #8 * 12]
	ldp	x14, x15, [x0, #8 * 14]
	ldp	x16, x17, [x0, #8 * 16]
	ldp	x18, x19, [x0, #8 * 18]
	ldp	x20, x21, [x0, #8 * 20]
	ldp	x22, x23, [x0, #8 * 22]
	ldp	x24, x25, [x0, #8 * 24]
	ldp	x26, x27, [x0, #8 * 26]
	ldp	x28, x29, [x0, #8 * 28]
	ldp	x0, x1, [x0]
	eret
	// Some cores speculate straight past an ERET.
	dsb	nsh
	isb

// The guest's x0 and x1 are on the stack, and x0 is the syndrome.
.macro leave_guest
	ldr	x1, [sp, #40]
	stp	x2, x3, [x1, #8 * 2]
	stp	x4, x5, [x1, #8 * 4]
	stp	x6, x7, [x1, #8 * 6]
	stp	x8, x9, [x1, #8 * 8]
	stp	x10, x11, [x1, #8 * 10]
	stp	x12, x13, [x1, #8 * 12]
	stp	x14, x15, [x1, #8 * 14]
	stp	x16, x17, [x1, #8 * 16]
	stp	x18, x19, [x1, #8 * 18]
	stp	x20, x21, [x1, #8 * 20]
	stp	x22, x23, [x1, #8 * 22]
	stp	x24, x25, [x1, #8 * 24]
	stp	x26, x27, [x1, #8 * 26]
	stp	x28, x29, [x1, #8 * 28]
	ldp	x2, x3, [sp], #16
	stp	x2, x3, [x1]
	mrs	x2, elr_el2
	mrs	x3, spsr_el2
	stp	x30, x2, [x1, #8 * 30]
	str	x3, [x1, #8 * 32]
	ldr	x19, [sp, #16]
	ldp	x29, x30, [sp], #32
	ret
.endm

// Takes and drops a pending SError. This is the only place where EL2 unmasks one.
.global absorb_serror
absorb_serror:
	msr	daifclr, #4
	isb
serror_absorbed:
	msr	daifset, #4
	ret

// What EL2 does for a guest, and what can therefore abort. Each returns 1 in x0, or 0 after an abort.
may_abort:
.global translate_for_guest
translate_for_guest:			// the address in x0
	at	s1e1r, x0
	b	4f
.global access_device
access_device:				// stores x2 bytes of x1 at x0, or loads w1 if x2 is 0
	cbnz	x2, 0f
	ldr	w1, [x0]
0:	tbz	x2, #0, 1f
	strb	w1, [x0]
1:	tbz	x2, #1, 2f
	strh	w1, [x0]
2:	tbz	x2, #2, 3f
	str	w1, [x0]
3:	tbz	x2, #3, 4f
	str	x1, [x0]
4:	dsb	sy
	mov	x0, #1
may_abort_end:
	ret

// Taking an exception at EL2 leaves the masks and the stack as they were, so a plain return will do.
exception_from_el2:
	mrs	x9, elr_el2
	adr	x10, may_abort
	sub	x9, x9, x10
	cmp	x9, #(may_abort_end - may_abort)
	b.lo	1f
	b	{exception_at_el2}
1:	mov	x0, #0
	ret

.macro no_hardening
.endm

// Spectre-BHB: overwrites the branch history that the guest has chosen.
.macro overwrite_history
	mov	x0, #8
1:	b	2f
2:	subs	x0, x0, #1
	b.ne	1b
	dsb	nsh
	isb
.endm

// Spectre v2, and BHB with it: the firmware empties the branch predictor, and keeps x4 upwards.
.macro invalidate_predictor
	stp	x2, x3, [sp, #-16]!
	mov	w0, #{SPECTRE_V2_WORKAROUND}
	smc	#0
	ldp	x2, x3, [sp], #16
.endm

// With hardening it fills its slot. `.org` would fail if it grew.
.macro guest_vector harden, get_syndrome:vararg
	.balign	0x80
9:
	stp	x0, x1, [sp, #-16]!
	\harden
	\get_syndrome
	leave_guest
	.org	9b + 0x80
.endm

.macro vector_table name, harden
	.balign	0x800
.global \name
\name:
	.rept 7				// from EL2 itself
	.balign	0x80
	b	exception_from_el2
	.endr
	.balign	0x80			// an SError, which taking it has masked again
	b	serror_absorbed
	.rept 2				// from a guest, in AArch64 and in AArch32
	guest_vector \harden, mrs x0, esr_el2
	guest_vector \harden, mov x0, #{INTERRUPT}
	guest_vector \harden, mov x0, #{INTERRUPT}
	guest_vector \harden, mov x0, #{SERROR}
	.endr
.endm

vector_table plain_vectors, no_hardening
vector_table history_clearing_vectors, overwrite_history
vector_table predictor_clearing_vectors, invalidate_predictor
