//! How much RAM and flash the program takes, from the symbols of `cortex-m-rt`'s linker script.

use core::arch::asm;

unsafe extern "C" {
    static __vector_table: u32;
    static __sidata: u32;
    static __sdata: u32;
    static __edata: u32;
    static mut __sheap: u32;
    static _stack_start: u32;
}

const PAINT: u32 = 0xdead_57ac;

/// The bytes of code, constants and the first values of statics.
pub fn flash() -> usize {
    let data = (&raw const __edata).addr() - (&raw const __sdata).addr();
    (&raw const __sidata).addr() + data - (&raw const __vector_table).addr()
}

/// The bytes of statics.
pub fn statics() -> usize {
    (&raw const __sheap).addr() - (&raw const __sdata).addr()
}

/// Marks the free stack, for [`peak_stack`].
pub fn paint_stack() {
    // SAFETY: nothing lives between the statics and the stack pointer. The loop is assembly, so
    // that it keeps nothing there itself.
    unsafe {
        asm!(
            "2:", "stmia {at}!, {{{paint}}}", "cmp {at}, sp", "blo 2b",
            at = inout(reg) &raw mut __sheap => _, paint = in(reg) PAINT,
        );
    }
}

/// The most bytes of stack that have been in use since [`paint_stack`].
pub fn peak_stack() -> usize {
    let mut word = &raw const __sheap;
    // SAFETY: the search ends in RAM, at the latest in this function's callers' frames.
    while unsafe { word.read_volatile() } == PAINT {
        word = word.wrapping_add(1);
    }
    (&raw const _stack_start).addr() - word.addr()
}
