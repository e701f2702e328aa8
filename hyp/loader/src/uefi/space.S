// The ways between the firmware, the loader and EL1, for a bundle that holds no Linux.

// Loads the `Space` at x0.
.global enter_space
enter_space:
	msr	daifset, #0xf
	ldp	x1, x2, [x0]
	ldp	x3, x4, [x0, #16]
	ldp	x5, x6, [x0, #32]
	dsb	sy
	mrs	x7, sctlr_el2
	bic	x7, x7, #{SCTLR_MMU}
	msr	sctlr_el2, x7
	isb
	msr	mair_el2, x1
	msr	tcr_el2, x2
	msr	ttbr0_el2, x3
	msr	vbar_el2, x4
	isb
	tlbi	alle2
	dsb	nsh
	isb
	msr	sctlr_el2, x5
	isb
	and	x6, x6, #0x3c0
	msr	daif, x6
	ret

// Calls x1 on the loader's stack, with the `Sequel` at x0. It returns false if that function returns,
// and true, at EL1, if the runtime has started.
.global run_apart
run_apart:
	stp	x29, x30, [sp, #-176]!
	stp	x18, x19, [sp, #16]
	stp	x20, x21, [sp, #32]
	stp	x22, x23, [sp, #48]
	stp	x24, x25, [sp, #64]
	stp	x26, x27, [sp, #80]
	str	x28, [sp, #96]
	add	x9, sp, #112
	st1	{{v8.1d-v11.1d}}, [x9], #32
	st1	{{v12.1d-v15.1d}}, [x9]
	mov	x19, sp
	str	x19, [x0, #48]
	adrp	x9, stack_top
	mov	sp, x9
	blr	x1

	// A secret may be anywhere in the loader's stack, variables and registers.
	mov	sp, x19
	bl	wipe_loader
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
	mov	x\n, xzr
	.endr
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	movi	v\n\().2d, #0
	.endr
	b	1f

// The runtime starts EL1 here, with the MMU off and the `Sequel` at x0.
.global resume_at_el1
resume_at_el1:
	ldp	x1, x2, [x0]
	ldp	x3, x4, [x0, #16]
	ldr	x5, [x0, #32]
	ldr	x6, [x0, #48]
	msr	mair_el1, x1
	msr	tcr_el1, x2
	msr	ttbr0_el1, x3
	msr	vbar_el1, x4
	mov	x1, #{CPACR_ALLOW_FP}
	msr	cpacr_el1, x1
	isb
	tlbi	vmalle1
	dsb	nsh
	isb
	msr	sctlr_el1, x5
	isb
	mov	sp, x6
	mov	x0, #1

1:	add	x9, sp, #112
	ld1	{{v8.1d-v11.1d}}, [x9], #32
	ld1	{{v12.1d-v15.1d}}, [x9]
	ldp	x18, x19, [sp, #16]
	ldp	x20, x21, [sp, #32]
	ldp	x22, x23, [sp, #48]
	ldp	x24, x25, [sp, #64]
	ldp	x26, x27, [sp, #80]
	ldr	x28, [sp, #96]
	ldp	x29, x30, [sp], #176
	ret

// What stands in for some of UEFI's run-time services. It is copied to a page that outlasts the loader.
	.balign	8
.global stand_ins, stand_in_unsupported, stand_ins_end
stand_ins:				// SetVariable, for volatile variables alone
	cbz	w2, 2f			// With no attributes, it deletes any variable.
	tbnz	w2, #0, 2f
	ldr	x16, stand_ins_end
	br	x16
2:	mov	x0, #8			// EFI_WRITE_PROTECTED
	b	3f
stand_in_unsupported:
	mov	x0, #3			// EFI_UNSUPPORTED
3:	orr	x0, x0, #(1 << 63)
	ret
	.balign	8
stand_ins_end:				// The copy is followed by the address of the real SetVariable.
