/* Linked at 0 and run anywhere. The bundle holds the bss as zeros, so nothing clears it. */
ENTRY(loader_start)

SECTIONS
{
	. = 0;
	.text : { KEEP(*(.text.header)) *(.text .text.*) }
	/* The docs give this place of the record of the boot's last stage. */
	ASSERT(. <= 512K, "the loader's code has outgrown its room")
	. = 512K;
	text_end = .;
	data_offset = ABSOLUTE(text_end);
	text_size = data_offset - 4K;
	/* That record lies at the bottom of the stack, which comes next so that an overflow would fault on the read-only code. */
	. += 256K;
	stack_top = .;
	.rodata : { *(.rodata .rodata.* .data.rel.ro*) }
	.got : { *(.got) }
	.rela.dyn : ALIGN(8) {
		relocations_start = .;
		*(.rela.*)
		relocations_end = .;
	}
	constants_offset = ABSOLUTE(stack_top);
	constants_size = ABSOLUTE(relocations_end) - constants_offset;
	.dynamic : { *(.dynamic) }
	.dynsym : { *(.dynsym) }
	.dynstr : { *(.dynstr) }
	.hash : { *(.hash) }
	.gnu.hash : { *(.gnu.hash) }
	. = ALIGN(4K);
	variables_start = .;
	.data : { *(.data .data.*) }
	.bss : { *(.bss .bss.*) }
	. = ALIGN(4K);
	loader_end = .;
	loader_size = ABSOLUTE(loader_end);

	/DISCARD/ : { *(.eh_frame*) *(.note*) }
}
