// Swaps one guest's CPU state for another's. The general registers are in vectors.S.

.arch_extension fp
.arch_extension simd

// Every register that EL1 can change without a trap, but for SCTLR_EL1, TCR_EL1, MDSCR_EL1
// and those in extras.rs.
.macro each_pair action
	\action	fpcr, fpsr
	\action	ttbr0_el1, ttbr1_el1
	\action	mair_el1, cntkctl_el1
	\action	contextidr_el1, vbar_el1
	\action	cpacr_el1, csselr_el1
	\action	tpidr_el0, tpidrro_el0
	\action	tpidr_el1, par_el1
	\action	sp_el0, sp_el1
	\action	elr_el1, spsr_el1
	\action	esr_el1, far_el1
	\action	cntv_cval_el0, cntv_ctl_el0
.endm

.macro each_vector_group action, base
	\action	{{v0.2d-v3.2d}}, [\base], #64
	\action	{{v4.2d-v7.2d}}, [\base], #64
	\action	{{v8.2d-v11.2d}}, [\base], #64
	\action	{{v12.2d-v15.2d}}, [\base], #64
	\action	{{v16.2d-v19.2d}}, [\base], #64
	\action	{{v20.2d-v23.2d}}, [\base], #64
	\action	{{v24.2d-v27.2d}}, [\base], #64
	\action	{{v28.2d-v31.2d}}, [\base], #64
.endm

.macro save first, second
	mrs	x3, \first
	mrs	x4, \second
	stp	x3, x4, [x0], #16
.endm

.macro load first, second
	ldp	x3, x4, [x1], #16
	msr	\first, x3
	msr	\second, x4
.endm

// Saves to the `Context` at x0 and loads the one at x1. Changes x0-x4. The `Traps` are found from
// Linux's `Context`, whose pointer has by then reached `sctlr`.
.macro switch name, to_linux, linux, traps
.global \name
\name:
	each_vector_group st1, x0
	each_pair save
	// A TEE's MDSCR_EL1 is trapped and stays zero, which turns Linux's breakpoints and stepping off.
	.if !\to_linux
	mrs	x3, mdscr_el1
	str	x3, [x0, #32]
	.endif
	mrs	x3, sctlr_el1
	mrs	x4, tcr_el1
	stp	x3, x4, [x0]

	// A speculative AT could fill the TLB from one guest's stage 1 under the other's VMID
	// (errata 1319367 and 1530924). So stage 1 is on, but cannot walk, while the two disagree.
	orr	x4, x4, #{TCR_NO_WALKS_LOW}
	orr	x4, x4, #{TCR_NO_WALKS_HIGH}
	msr	tcr_el1, x4
	isb
	orr	x3, x3, #{SCTLR_MMU}
	msr	sctlr_el1, x3
	isb

	each_vector_group ld1, x1
	each_pair load
	.if \to_linux
	ldr	x3, [x1, #32]
	msr	mdscr_el1, x3
	.else
	msr	mdscr_el1, xzr
	.endif
	ldp	x3, x4, [x1, #16]
	msr	vttbr_el2, x3
	msr	vmpidr_el2, x4

	ldp	x3, x4, [\linux, #\traps]
	msr	hcr_el2, x3
	msr	cptr_el2, x4
	ldp	x3, x4, [\linux, #\traps + 16]
	msr	mdcr_el2, x3
	msr	cnthctl_el2, x4
	ldp	x3, x4, [\linux, #\traps + 32]
	cbz	x3, 1f			// a GICv2
	msr	icc_sre_el2, x3
	msr	ich_hcr_el2, x4
1:	isb

	ldp	x3, x4, [x1]
	msr	sctlr_el1, x3
	isb
	msr	tcr_el1, x4
	ret
.endm

.section .text.switch, "ax"
switch switch_to_tee, 0, x0, {TEE_TRAPS}
switch switch_to_linux, 1, x1, {LINUX_TRAPS}
