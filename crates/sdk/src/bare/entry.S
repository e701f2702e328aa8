// A TEE's first instructions. The MMU is off, memory past the image is zero, and x3 is the generation.

.section .text.entry, "ax"
.global lull_start
lull_start:
	mov	x19, x3
	ldr	x0, =lull_stack_top
	mov	sp, x0
	mov	x0, #{CPACR}
	msr	cpacr_el1, x0
	ldr	x0, =vectors
	msr	vbar_el1, x0
	isb

	bl	{build_tables}
	msr	ttbr0_el1, x0
	ldr	x0, ={MAIR}
	msr	mair_el1, x0
	ldr	x0, ={TCR}
	msr	tcr_el1, x0
	isb
	tlbi	vmalle1
	dsb	nsh
	isb
	ldr	x0, ={SCTLR}
	msr	sctlr_el1, x0
	isb

	mov	x0, x19
	// A backtrace ends here.
	mov	x29, xzr
	mov	x30, xzr
	b	{start}
	.ltorg

// Any exception ends the TEE. It is reported on a stack of its own, since the usual one may be what failed.
	.balign	0x800
vectors:
	.rept 16
	.balign	0x80
	adrp	x0, spare_stack_top
	add	sp, x0, :lo12:spare_stack_top
	mrs	x0, esr_el1
	mrs	x1, elr_el1
	mrs	x2, far_el1
	mov	x3, x29
	mov	x4, x30
	b	{report_exception}
	.endr

.pushsection .bss.spare_stack, "aw", @nobits
	.balign	16
	.space	2048
spare_stack_top:
.popsection
