// Moves the image between x0 and x1 to the start of memory, zeroes all that follows it up to x1,
// and enters it with the generation in x3. A copy of `last_steps` is at x2.

.section .text.give_way, "ax"
.global give_way
give_way:
	ldr	x4, ={SCTLR_OFF}
	msr	sctlr_el1, x4
	// Nothing is mapped there, so a PAL that has no vectors stops at its first exception.
	msr	vbar_el1, xzr
	isb
	br	x2
	.ltorg

// Writes back and drops the cache lines from the start of memory up to x1.
.macro flush
	mov	x4, #{MEMORY}
1:	dc	civac, x4
	add	x4, x4, x6
	cmp	x4, x1
	b.lo	1b
	dsb	sy
.endm

// With the MMU off, accesses are aligned and go past the caches. Memory after the image is zero.
.global last_steps, last_steps_end
last_steps:
	mrs	x4, ctr_el0
	ubfx	x4, x4, #16, #4
	mov	x6, #4
	lsl	x6, x6, x4		// the size of a line
	dsb	sy
	flush

	mov	x4, #{MEMORY}
2:	ldp	q0, q1, [x0], #32
	stp	q0, q1, [x4], #32
	cmp	x0, x1
	b.lo	2b
	movi	v0.2d, #0
3:	stp	q0, q0, [x4], #32
	cmp	x4, x1
	b.lo	3b
	dsb	sy

	// Lines may have been fetched meanwhile.
	flush
	ic	iallu
	tlbi	vmalle1
	dsb	ish
	isb
	.irp n, 0,1,2,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
	mov	x\n, #0
	.endr
	mov	x4, #{MEMORY}
	br	x4
last_steps_end:
