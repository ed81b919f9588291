MEMORY
{
  FLASH : ORIGIN = 0x10000000, LENGTH = 4096K
  RAM   : ORIGIN = 0x20000000, LENGTH = 512K
}

/* The boot ROM starts only an image that has this block in its first 4 KiB. */
SECTIONS
{
  .image_definition : ALIGN(4)
  {
    LONG(0xffffded3) /* start of a block */
    LONG(0x10210142) /* an executable for the RP2350's Arm cores, in secure mode */
    LONG(0x000001ff) /* the last item, after one word of items */
    LONG(0x00000000) /* no other block */
    LONG(0xab123579) /* end of the block */
  } > FLASH
} INSERT AFTER .vector_table;

_stext = ALIGN(ADDR(.image_definition) + SIZEOF(.image_definition), 8);
