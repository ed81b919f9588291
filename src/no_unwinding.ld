/* The release command aborts on a panic, so it needs no tables to unwind by. */
SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;
