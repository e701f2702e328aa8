// This guest runs only on QEMU, so it does no cache maintenance.

.section .text.entry, "ax"
.global image_start
image_start:				// The arm64 Image header.
	ccmp	x18, #0, #0xd, pl	// Harmless, and spells "MZ".
	b	move_image
	.quad	0, image_end - image_start, 0, 0, 0, 0
	.ascii	"ARM\x64"
	.long	pe_header - image_start

pe_header:				// One section, which is the whole file after its first page.
	.ascii	"PE\0\0"
	.short	0xaa64, 1
	.long	0, 0, 0
	.short	section - optional_header, 0x0206
optional_header:
	.short	0x020b, 0
	.long	image_end - uefi_start, 0, 0, uefi_start - image_start, uefi_start - image_start
	.quad	0
	.long	4096, 512, 0, 1, 0, 0
	.long	image_end - image_start, uefi_start - image_start, 0
	.short	10, 0
	.quad	0, 0, 0, 0
	.long	0, 6
	.quad	0, 0, 0, 0, 0, 0
section:
	.ascii	".text\0\0\0"
	.long	image_end - uefi_start, uefi_start - image_start
	.long	image_end - uefi_start, uefi_start - image_start
	.long	0, 0, 0, 0x60000020
	.balign	4096

// Ends the boot services, and goes on as the boot protocol would have started it.
uefi_start:
	mov	x19, x0
	ldr	x20, [x1, #96]		// BootServices
	sub	sp, sp, #0x4000
1:	mov	x0, #0x3f00
	str	x0, [sp]
	mov	x0, sp
	add	x1, sp, #32
	add	x2, sp, #8
	add	x3, sp, #16
	add	x4, sp, #24
	ldr	x5, [x20, #56]		// GetMemoryMap
	blr	x5
	mov	x0, x19
	ldr	x1, [sp, #8]
	ldr	x5, [x20, #232]		// ExitBootServices
	blr	x5
	cbnz	x0, 1b
	msr	daifset, #0xf
	ldr	x0, ={SCTLR_OFF}
	msr	sctlr_el1, x0
	isb

move_image:
	adr	x1, image_start
	ldr	x2, =image_start
	ldr	x3, =image_end
	mov	x4, x2
1:	ldp	x5, x6, [x1], #16
	stp	x5, x6, [x4], #16
	cmp	x4, x3
	b.lo	1b
	add	sp, x3, #0x10000
	ldr	x1, ={main}
	b	start_core

.global second_core_start
second_core_start:
	ldr	x3, =image_end
	add	sp, x3, #0x20000
	ldr	x1, ={second_core}

start_core:
	mov	x2, #(0b11 << 20)	// FP on
	msr	cpacr_el1, x2
	isb
	br	x1
	.ltorg
