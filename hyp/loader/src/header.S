// The bundle's first page: an arm64 Image header, a PE header for UEFI, and the signer's key.
// The bundle writer raises the sizes that are marked, to cover the whole bundle.

.section .text.header, "ax"
.global loader_start
loader_start:
	ccmp	x18, #0, #0xd, pl	// Harmless, and spells "MZ".
	b	start
	.quad	0			// text_offset
	.quad	loader_size		// image_size: raised
	.quad	0b1010			// little-endian, 4 KiB pages, may be placed anywhere
	.quad	0, 0, 0
	.ascii	"ARM\x64"
	.long	pe_header - loader_start

pe_header:
	.ascii	"PE\0\0"
	.short	0xaa64, 2		// AArch64; two sections
	.long	0, 0, 0			// no date and no symbols
	.short	sections - optional_header
	.short	0x0206			// executable, without line numbers or debug data
optional_header:
	.short	0x020b, 0		// PE32+
	.long	text_size, 0, 0
	.long	uefi_start - loader_start
	.long	code - loader_start
	.quad	0			// any base address
	.long	4096, 512		// the alignment of sections in memory and in the file
	.long	0, 0, 0, 0		// versions
	.long	loader_size		// raised
	.long	code - loader_start	// the size of these headers
	.long	0			// no checksum
	.short	10, 0x0100		// a UEFI application, none of whose data is executed
	.quad	0, 0, 0, 0		// no stack or heap of its own
	// Its directories are empty, since it relocates itself. U-Boot works out from their number how
	// much of this page to load, and with fewer it stops short of the anchor.
	.long	0, 16
	.fill	16, 8, 0
sections:
	.ascii	".text\0\0\0"
	.long	text_size, code - loader_start, text_size, code - loader_start
	.long	0, 0, 0
	.long	0x60000020		// code: read and execute
	.ascii	".data\0\0\0"
	.long	0, data_offset, 0, data_offset	// both sizes: raised
	.long	0, 0, 0
	.long	0xc0000040		// data: read and write

// The anchor, where the bundle writer looks for it.
	.org	loader_start + 512
	.space	32			// the signer's public key: filled in
	.quad	code - loader_start, text_size
	.quad	constants_offset, constants_size

	.balign	4096
code:
