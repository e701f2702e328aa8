/* entry.S moves the image to this address, which is free on QEMU's virt machine. */
ENTRY(image_start)

SECTIONS
{
	. = 0x60000000;
	.text : { KEEP(*(.text.entry)) *(.text .text.*) }
	/* The bss is part of the file, so that moving the image clears it. */
	.data : { *(.rodata .rodata.* .got .data .data.* .bss .bss.*) . = ALIGN(4K); }
	image_end = .;

	/DISCARD/ : { *(.eh_frame*) }
}
