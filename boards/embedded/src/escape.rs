//! Leaves a call that cannot go on, as if it had returned. Firmware cannot unwind, and stable Rust
//! has no fallible `Box`, `Arc` or `collect`.

use core::arch::asm;

/// Where an [`attempt`] began: its stack pointer, and the address to go on at.
#[derive(Default)]
#[repr(C)]
pub struct Exit([usize; 2]);

/// Calls `work`, and tells whether it returned. Until then, [`escape`] may be given `exit`.
///
/// # Safety
/// `exit` must be valid for writes.
#[inline(never)]
pub unsafe fn attempt(exit: *mut Exit, mut work: &mut dyn FnMut()) -> bool {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    let returned: usize;
    // SAFETY: on either way out, the stack pointer and each register that a call preserves are
    // restored or declared as clobbered. The pushes keep the stack aligned.
    unsafe {
        #[cfg(target_arch = "arm")]
        asm!(
            "push {{r4-r7}}", "mov r4, r8", "mov r5, r9", "mov r6, r10", "mov r7, r11",
            "push {{r4-r7}}",
            "mov r3, sp", "str r3, [r2]",
            "adr r3, 2f", "adds r3, #1", "str r3, [r2, #4]",
            "blx r1",
            "movs r0, #1",
            ".balign 4",
            "2:",
            "pop {{r4-r7}}", "mov r8, r4", "mov r9, r5", "mov r10, r6", "mov r11, r7",
            "pop {{r4-r7}}",
            inout("r0") &raw mut work => returned, inout("r1") call as *const () => _,
            inout("r2") exit => _,
            // `clobber_abi` would also name registers that no Cortex-M has.
            out("r3") _, out("r12") _, out("lr") _,
            out("q0") _, out("q1") _, out("q2") _, out("q3") _,
            out("q4") _, out("q5") _, out("q6") _, out("q7") _,
        );
        #[cfg(target_arch = "riscv32")]
        asm!(
            "addi sp, sp, -16", "sw s0, 0(sp)", "sw s1, 4(sp)",
            "sw sp, 0(a2)",
            "la t0, 2f", "sw t0, 4(a2)",
            "jalr a1",
            "li a0, 1",
            "2:",
            "lw s0, 0(sp)", "lw s1, 4(sp)", "addi sp, sp, 16",
            inout("a0") &raw mut work => returned, in("a1") call as *const (), in("a2") exit,
            out("s2") _, out("s3") _, out("s4") _, out("s5") _, out("s6") _,
            out("s7") _, out("s8") _, out("s9") _, out("s10") _, out("s11") _,
            out("fs0") _, out("fs1") _, out("fs2") _, out("fs3") _, out("fs4") _, out("fs5") _,
            out("fs6") _, out("fs7") _, out("fs8") _, out("fs9") _, out("fs10") _, out("fs11") _,
            clobber_abi("C"),
        );
    }
    returned == 1
}

/// Makes the [`attempt`] that filled `exit` give `false`.
///
/// # Safety
/// That attempt must be a caller of this. No destructor of the calls between the two will run, and
/// nothing that they could have changed may be used again.
pub unsafe fn escape(&Exit([stack, address]): &Exit) -> ! {
    // SAFETY: the attempt's frame is still there, with the registers that it saved.
    unsafe {
        #[cfg(target_arch = "arm")]
        asm!("mov sp, r1", "bx r2", in("r0") 0, in("r1") stack, in("r2") address, options(noreturn));
        #[cfg(target_arch = "riscv32")]
        asm!("mv sp, a1", "jr a2", in("a0") 0, in("a1") stack, in("a2") address, options(noreturn));
    }
}

/// The number of the exception being handled, on cores that tell it.
pub fn context() -> usize {
    #[cfg(target_arch = "arm")]
    {
        let number;
        // SAFETY: it only reads a status register.
        unsafe { asm!("mrs {}, ipsr", out(reg) number, options(nomem, nostack, preserves_flags)) };
        number
    }
    #[cfg(not(target_arch = "arm"))]
    0
}
