.section .text.entry, "ax"
.global image_start
image_start:				// The arm64 Image header.
	b	1f
	.balign	8
	.quad	0, image_end - image_start, 0, 0, 0, 0
	.ascii	"ARM\x64"
	.long	0

1:	ldr	x1, =image_end
	mov	sp, x1
	mov	x1, #(0b11 << 20)	// FP on
	msr	cpacr_el1, x1
	isb
	b	{main}

// Another vCPU starts here, and for ever writes its MPIDR to the address in x0.
.global scribble
scribble:
	mrs	x1, mpidr_el1
	str	x1, [x0]
	b	scribble
	.ltorg
