/* The core boots from its 512 KiB of ITCM. The program is in the QSPI flash, which has room for more. */
MEMORY
{
  FLASH : ORIGIN = 0x28000000, LENGTH = 8192K
  RAM   : ORIGIN = 0x21000000, LENGTH = 4096K
  ITCM  : ORIGIN = 0x00000000, LENGTH = 512K
}

/* The reset handler then points the core at the whole vector table. */
SECTIONS
{
  .boot :
  {
    LONG(_stack_start)
    LONG(Reset | 1)
  } > ITCM
}
