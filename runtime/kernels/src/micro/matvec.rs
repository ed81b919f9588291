//! The `int8` loop of [`matvec`](crate::matvec), whose portable form specifies it.

use core::arch::asm;

use crate::{Cpu, InstructionSet};

/// Multiplies a panel, which has a pair of weights for each word of `vector` and each of `sums`, if the core has a loop for
/// that. Tells whether it has.
#[inline(always)]
pub(crate) fn multiply(cpu: Cpu, weights: &[i8], vector: &[i32], sums: &mut [i32]) -> bool {
    let pitch = 2 * sums.len();
    assert!(
        weights.len() == pitch * vector.len()
            && !weights.is_empty()
            && sums.len().is_multiple_of(16)
    );
    match cpu.instruction_set() {
        #[cfg(feature = "dsp")]
        InstructionSet::Dsp => {
            for (first, sums) in (0..).step_by(8).zip(sums.as_chunks_mut::<4>().0) {
                *sums = [0; 4];
                // SAFETY: `cpu` has the instructions, which read the vector and these four rows.
                unsafe {
                    asm!(
                        "2:",
                        "ldr {pair}, [{vector}], #4",
                        "ldr {odd}, [{weights}]", "sxtb16 {even}, {odd}", "sxtb16 {odd}, {odd}, ror #8",
                        "smlabb {a}, {even}, {pair}, {a}", "smlatb {b}, {even}, {pair}, {b}",
                        "smlabt {a}, {odd}, {pair}, {a}", "smlatt {b}, {odd}, {pair}, {b}",
                        "ldr {odd}, [{weights}, #4]", "sxtb16 {even}, {odd}", "sxtb16 {odd}, {odd}, ror #8",
                        "smlabb {c}, {even}, {pair}, {c}", "smlatb {d}, {even}, {pair}, {d}",
                        "smlabt {c}, {odd}, {pair}, {c}", "smlatt {d}, {odd}, {pair}, {d}",
                        "add {weights}, {pitch}",
                        "subs {count}, #1", "bne 2b",
                        a = inout(reg) sums[0], b = inout(reg) sums[1], c = inout(reg) sums[2], d = inout(reg) sums[3],
                        weights = inout(reg) weights.as_ptr().add(first) => _, pitch = in(reg) pitch,
                        vector = inout(reg) vector.as_ptr() => _, count = inout(reg) vector.len() => _,
                        pair = out(reg) _, even = out(reg) _, odd = out(reg) _,
                        options(readonly, nostack),
                    );
                }
            }
        }
        #[cfg(feature = "helium")]
        InstructionSet::Helium => {
            for (first, sums) in (0..).step_by(32).zip(sums.as_chunks_mut::<16>().0) {
                // SAFETY: `cpu` has the instructions, which read the vector and these 16 rows, and write their sums.
                unsafe {
                    asm!(
                        ".irp sums, q0, q1, q2, q3", r"vmov.i32 \sums, #0", ".endr",
                        "2:",
                        "ldr {pair}, [{vector}], #4", "vdup.32 q4, {pair}",
                        ".irp sums, q0, q1, q2, q3",
                        "vldrb.s16 q5, [r0], #8",
                        "vmullb.s16 q6, q5, q4", r"vadd.i32 \sums, \sums, q6",
                        "vmullt.s16 q6, q5, q4", r"vadd.i32 \sums, \sums, q6",
                        ".endr",
                        "add r0, {rest}",
                        "le lr, 2b",
                        ".irp sums, q0, q1, q2, q3", r"vstrw.32 \sums, [{to}], #16", ".endr",
                        vector = inout(reg) vector.as_ptr() => _, to = inout(reg) sums.as_mut_ptr() => _,
                        rest = in(reg) pitch - 32, pair = out(reg) _,
                        inout("r0") weights.as_ptr().add(first) => _, inout("lr") vector.len() => _,
                        out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _,
                        out("d7") _, out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _,
                        options(nostack),
                    );
                }
            }
        }
        _ => return false,
    }
    true
}
