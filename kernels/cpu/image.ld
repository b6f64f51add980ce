/* Lays a routine out as one read-only block that runs wherever it is copied. */
SECTIONS {
  .image 0 : { KEEP(*(.entry)) *(.text .text.*) *(.rodata .rodata.*) }
  .writable : { *(.data .data.* .bss .bss.* .tdata .tdata.* .tbss .tbss.* .got .got.* .init_array*) }
  .rela.dyn : { *(.rela.*) }
  /DISCARD/ : { *(.dynamic .dynsym .dynstr .hash .gnu.hash .eh_frame .comment .note.*) }
}
ASSERT(Entry == 0, "the routine's entry is not its first byte")
ASSERT(ALIGNOF(.image) <= 64, "the routine needs more than 64-byte alignment")
ASSERT(SIZEOF(.writable) == 0, "the routine has writable data")
ASSERT(SIZEOF(.rela.dyn) == 0, "the routine has relocations")
