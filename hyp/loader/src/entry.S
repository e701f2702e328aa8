// The loader's first and last instructions. They follow header.S.

.macro address register, symbol
	adrp	\register, \symbol
	add	\register, \register, :lo12:\symbol
.endm

// Cleans and invalidates from \start to \end, in lines of the smallest size that this core has.
.macro flush start, end
	mrs	x9, ctr_el0
	ubfx	x9, x9, #16, #4
	mov	x10, #4
	lsl	x9, x10, x9
	dsb	sy
1:	dc	civac, \start
	add	\start, \start, x9
	cmp	\start, \end
	b.lo	1b
	dsb	sy
.endm

// Each entry is an offset, a type and an addend. The linker emits only R_AARCH64_RELATIVE, and
// empty entries at offset 0. This may run twice.
// Sets x20 to the loader's address, and changes x9-x12.
relocate:
	adr	x20, loader_start
	address	x9, relocations_start
	address	x10, relocations_end
2:	cmp	x9, x10
	b.hs	3f
	ldr	x11, [x9]
	ldr	x12, [x9, #16]
	add	x9, x9, #24
	cbz	x11, 2b
	add	x12, x12, x20
	str	x12, [x20, x11]
	b	2b
3:	ret

// UEFI calls this with the MMU on. It returns only if the boot services are still there.
uefi_start:
	stp	x20, x30, [sp, #-16]!
	bl	relocate
	bl	{start_from_uefi}
	ldp	x20, x30, [sp], #16
	ret

// Goes on as if any other firmware had passed the tree at x0, which is clean to the point of coherency.
.global start_after_uefi
start_after_uefi:
	msr	daifset, #0xf
	adr	x1, loader_start
	address	x2, loader_end
	flush	x1, x2
	mrs	x1, sctlr_el2
	bic	x1, x1, #{SCTLR_MMU}
	bic	x1, x1, #{SCTLR_DATA_CACHE}
	msr	sctlr_el2, x1
	isb

// x0 is the firmware's device tree. The MMU is off, and the image is clean to the point of coherency.
start:
	msr	daifset, #0xf
	msr	spsel, #1
	mov	x19, x0
	bl	relocate
	address	x1, stack_top
	mov	sp, x1
	mrs	x1, currentel
	cmp	x1, #(2 << 2)
	b.ne	not_at_el2

	msr	hcr_el2, xzr
	ldr	x1, ={SCTLR_OFF}
	msr	sctlr_el2, x1
	mov	x1, #{CPTR_ALLOW_FP}
	msr	cptr_el2, x1
	address	x1, vectors
	msr	vbar_el2, x1
	isb

	mov	x0, x19
	bl	{map_early}
	msr	ttbr0_el2, x0
	ldr	x1, ={MAIR}
	msr	mair_el2, x1
	ldr	x1, ={TCR}
	msr	tcr_el2, x1

	// All that was written so far went past the caches, which may hold older copies.
	mov	x1, x20
	address	x2, loader_end
	flush	x1, x2
	tlbi	alle2
	ic	iallu
	dsb	nsh
	isb
	ldr	x1, ={SCTLR_ON}
	msr	sctlr_el2, x1
	isb

	mov	x0, x19
	b	{main}

not_at_el2:
	mov	x1, #{CPACR_ALLOW_FP}
	msr	cpacr_el1, x1
	isb
	mov	x0, x19
	b	{started_below_el2}

// Zeroes x0 to x1, in DRAM too. Changes x0, x4, x9 and x10.
.macro wipe
	// With the MMU off, a dirty line must not be written back over the zeros.
	mov	x4, x0
	flush	x4, x1
	mov	x4, x0
4:	stp	xzr, xzr, [x4], #16
	cmp	x4, x1
	b.lo	4b
	flush	x0, x1
.endm

// Zeroes the loader's stack, heap, page tables and variables. Changes x0, x1, x4, x9 and x10.
.global wipe_loader
wipe_loader:
	address	x0, text_end
	address	x1, stack_top
	wipe
	address	x0, variables_start
	address	x1, loader_end
	wipe
	ret

// Turns the MMU off, zeroes those and the bundle from x0 to x1, and enters the runtime at x2.
.global wipe_and_enter
wipe_and_enter:
	ldr	x4, ={SCTLR_OFF}
	msr	sctlr_el2, x4
	isb
	wipe
	bl	wipe_loader
	br	x2
	.ltorg

	.balign	0x800
.global vectors
vectors:
	.rept 16
	.balign	0x80
	// The stack may be what failed.
	address	x0, stack_top
	mov	sp, x0
	b	{exception}
	.endr
