/* The address is lull_abi::isolated::KERNEL_BASE. */
ENTRY(image_start)

SECTIONS
{
	. = 0x1200000;
	.text : { KEEP(*(.text.entry)) *(.text .text.*) }
	.data : { *(.rodata .rodata.* .got .data .data.* .bss .bss.*) }
	image_end = ALIGN(16) + 64K;

	/DISCARD/ : { *(.eh_frame*) }
}
