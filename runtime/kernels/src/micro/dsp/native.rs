//! The loops of the DSP extension. They take every register, so each saves the two that the compiler keeps, and holds its
//! outer state on the stack. An unrolled loop is entered part-way, by loading the program counter with that state.

use core::{arch::asm, ops::Range};

use super::{DEPTH, DEPTHWISE, Dsp, TILE, VECTOR};
use crate::micro::tuned::{Tuned, unrolled};
use crate::micro::{Cells, Core, Integer, Job, Shape, pool};

/// Turns the sums in these registers into bytes, with the factors at `lr`. It overwrites `r4` to `r6`.
macro_rules! rescale {
    ($sums:literal) => {
        rescale!($sums, "ldm lr!, {{r4, r5, r6}}\n")
    };
    ($sums:literal, $load_factors:literal) => {
        concat!(
            $load_factors,
            ".irp sum, ",
            $sums,
            "\n",
            ".if {signed}\n cmp \\sum, #0\n .endif\n",
            "smmla \\sum, \\sum, r4, r5\n",
            ".if {signed}\n it lt\n sublt \\sum, \\sum, #128\n .endif\n",
            "asr \\sum, \\sum, r6\n",
            "ssat \\sum, #8, \\sum\n",
            ".endr"
        )
    };
}

/// The pixels in this range, `PIXELS` at a time by two channels. The windows are first expanded, so that with three pixels 17
/// instructions make 24 products.
///
/// For inputs `x` and `y` and weights `a` and `b`, `(x - 127) * (256 * a + b) + (256 * y + 127 - x) * b` is
/// `256 * ((x - 127) * a + y * b)`. So the stored weights serve as they are, and again with one `SXTB16`.
#[inline(never)]
unsafe fn tiles<const SIGNED: u8, const PIXELS: usize>(job: &Job, pixels: Range<usize>) {
    let blocks = job.layer.depth as usize / 4;
    let (turns, entry) = unrolled(blocks, 1 << PIXELS, (5 + 4 * PIXELS) * 4);
    for first in pixels.step_by(3) {
        let [(window, output), second, third] = job.tile(first);
        // SAFETY: it reads the job's windows and weights, and writes its work space and its results.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "adr.w r6, 4f", "add r2, r6",
                "push {{r0-r5, r8}}",
                "mvn r7, #0x007e007e",
                "2:",
                "ldr r4, [r9], #4", "ldr r5, [r10], #4", "ldr r6, [r11], #4",
                "sxtab16 r1, r7, r4", "sxtab16 r2, r7, r5", "sxtab16 r3, r7, r6",
                ".irp word, r4, r5, r6", r"eor \word, \word, #0x007f007f", ".endr",
                "stm r0!, {{r1-r6}}",
                "subs r12, #1", "bne 2b",
                "3:",
                "ldrd r7, r10, [lr], #8",
                "mov r8, r7", "mov r9, r7", "mov r11, r10", "mov r12, r10",
                "ldm sp, {{r0, r1, pc}}",
                ".p2align 2",
                "4:",
                ".rept 1 << {pixels}",
                "ldm.w lr!, {{r2, r3}}",
                ".irp half, 0, 1",
                r".if \half", "sxtb16 r2, r2", "sxtb16 r3, r3", ".endif",
                "ldm.w r0!, {{r4, r5, r6}}",
                "smlad r7, r4, r2, r7", "smlad r10, r4, r3, r10",
                ".if {pixels} > 1", "smlad r8, r5, r2, r8", "smlad r11, r5, r3, r11", ".endif",
                ".if {pixels} > 2", "smlad r9, r6, r2, r9", "smlad r12, r6, r3, r12", ".endif",
                ".endr",
                ".endr",
                "subs r1, #1", "bne 4b",
                "ldrd r0, r1, [sp, #12]", "ldrd r2, r3, [sp, #20]",
                rescale!("r7, r8, r9"),
                // A pixel that a short tile lacks has the place of the one before, which overwrites it.
                "strb r9, [r0, r2]", "strb r8, [r0, r1]", "strb r7, [r0], #1",
                rescale!("r10, r11, r12"),
                "strb r12, [r0, r2]", "strb r11, [r0, r1]", "strb r10, [r0], #1",
                "str r0, [sp, #12]",
                "cmp r0, r3", "bne 3b",
                "add sp, #28", "pop {{r6, r7}}",
                signed = const SIGNED, pixels = const PIXELS,
                inout("r0") job.work => _, inout("r1") turns => _, inout("r2") entry => _,
                inout("r3") output => _,
                inout("r4") second.1.addr() - output.addr() => _,
                inout("r5") third.1.addr() - output.addr() => _,
                inout("r8") output.wrapping_add(2 * job.panels) => _,
                inout("r9") window => _, inout("r10") second.0 => _, inout("r11") third.0 => _,
                inout("r12") blocks => _, inout("lr") job.weights => _,
            );
        }
    }
}

#[inline(always)]
unsafe fn tile<const SIGNED: u8>(job: &Job) {
    let whole = job.count - job.count % 3;
    // SAFETY: the job has these pixels.
    unsafe {
        tiles::<SIGNED, 3>(job, 0..whole);
        match job.count - whole {
            1 => tiles::<SIGNED, 1>(job, whole..job.count),
            2 => tiles::<SIGNED, 2>(job, whole..job.count),
            _ => {}
        }
    }
}

/// One pixel by four channels, as in [`tiles`] but expanded on the way.
#[inline(never)]
unsafe fn vector<const SIGNED: u8, const SHARES_FACTORS: bool>(job: &Job) {
    let [multiplier, addend, shift] = job.layer.numbers.factors;
    let (turns, entry) = unrolled(job.layer.depth as usize / 4, 8, 16 * 4);
    for pixel in 0..job.count {
        let [(window, output)] = job.tile(pixel);
        // SAFETY: it reads the job's window and weights, and writes its results.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "adr.w r6, 3f", "add r2, r6",
                "push {{r0-r5, r8, r9}}",
                "mvn r2, #0x007e007e",
                "2:",
                "ldm lr!, {{r9-r12}}",
                "ldm sp, {{r0, r1, pc}}",
                ".p2align 2",
                "3:",
                ".rept 8",
                "ldr.w r4, [r0], #4", "ldm.w lr!, {{r5-r8}}",
                "sxtab16 r3, r2, r4", "eor.w r4, r4, #0x007f007f",
                "smlad r9, r3, r5, r9", "smlad r10, r3, r6, r10", "smlad r11, r3, r7, r11", "smlad r12, r3, r8, r12",
                ".irp word, r5, r6, r7, r8", r"sxtb16 \word, \word", ".endr",
                "smlad r9, r4, r5, r9", "smlad r10, r4, r6, r10", "smlad r11, r4, r7, r11", "smlad r12, r4, r8, r12",
                ".endr",
                "subs r1, #1", "bne 3b",
                "ldrd r0, r1, [sp, #12]",
                ".if {shares_factors}",
                rescale!("r9, r10, r11, r12", "ldrd r4, r5, [sp, #20]\n ldr r6, [sp, #28]\n"),
                ".else",
                rescale!("r9"), rescale!("r10"), rescale!("r11"), rescale!("r12"),
                ".endif",
                ".irp byte, r9, r10, r11, r12", r"strb \byte, [r0], #1", ".endr",
                "str r0, [sp, #12]",
                "cmp r0, r1", "bne 2b",
                "add sp, #32", "pop {{r6, r7}}",
                signed = const SIGNED, shares_factors = const SHARES_FACTORS as u8,
                inout("r0") window => _, inout("r1") turns => _, inout("r2") entry => _,
                inout("r3") output => _, inout("r4") output.wrapping_add(4 * job.panels) => _,
                inout("r5") multiplier => _, inout("r8") addend => _, inout("r9") shift => _,
                out("r10") _, out("r11") _, out("r12") _,
                inout("lr") job.weights => _,
            );
        }
    }
}

/// Adds the products of one cell with its weights to `r9` to `r12`.
macro_rules! tap {
    ($even:literal, $odd:literal, $even_weights:literal, $odd_weights:literal) => {
        concat!(
            "smlabb r9, ",
            $even,
            ", ",
            $even_weights,
            ", r9\n",
            "smlabb r10, ",
            $odd,
            ", ",
            $odd_weights,
            ", r10\n",
            "smlatt r11, ",
            $even,
            ", ",
            $even_weights,
            ", r11\n",
            "smlatt r12, ",
            $odd,
            ", ",
            $odd_weights,
            ", r12"
        )
    };
}

/// One pixel by four channels. Nine taps have no loop, which leaves registers to load two at a time.
#[inline(never)]
unsafe fn depthwise<const SIGNED: u8, const HAS_NINE: u8>(job: &Job) {
    let taps = job.layer.depth as usize;
    let (turns, entry) = unrolled(taps, 4, 6 * 4);
    let (mut window, mut weights, mut output) = (job.windows, job.weights, job.output);
    for _ in 0..job.panels {
        // SAFETY: it reads one strip and one panel of the job, and writes their results.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                ".if !{has_nine}", "adr.w r6, 3f", "add r9, r6", ".endif",
                "push {{r1-r5, r8, r9}}",
                "2:",
                "mov lr, r8",
                ".if {has_nine}",
                "ldm lr!, {{r9-r12}}",
                ".rept 4",
                "ldm r0!, {{r1-r4}}", "ldm lr!, {{r5-r8}}",
                tap!("r1", "r2", "r5", "r6"), tap!("r3", "r4", "r7", "r8"),
                ".endr",
                "ldm r0!, {{r1, r2}}", "ldm lr!, {{r5, r6}}", tap!("r1", "r2", "r5", "r6"),
                ".else",
                "ldm lr!, {{r9-r12}}",
                "ldr r3, [sp, #16]", "ldr pc, [sp, #24]",
                ".p2align 2",
                "3:",
                ".rept 4", "ldm.w r0!, {{r1, r2}}", "ldm.w lr!, {{r5, r6}}", tap!("r1", "r2", "r5", "r6"), ".endr",
                "subs r3, #1", "bne 3b",
                ".endif",
                rescale!("r9"), rescale!("r10"), rescale!("r11"), rescale!("r12"),
                "ldm sp, {{r1-r5, r8}}",
                "strb r9, [r1]", "strb r10, [r1, #1]", "strb r11, [r1, #2]", "strb r12, [r1, #3]",
                "add r0, r2", "add r1, r3", "str r1, [sp]",
                "cmp r1, r4", "bne 2b",
                "add sp, #28", "pop {{r6, r7}}",
                signed = const SIGNED, has_nine = const HAS_NINE,
                inout("r0") window => _, inout("r1") output => _,
                inout("r2") job.step.wrapping_sub(8 * taps) => _, inout("r3") job.pitch => _,
                inout("r4") output.wrapping_add(job.count * job.pitch) => _,
                inout("r5") turns => _, inout("r8") weights => _, inout("r9") entry => _,
                out("r10") _, out("r11") _, out("r12") _, out("lr") weights,
            );
        }
        (window, output) = (window.wrapping_add(job.strip_bytes), output.wrapping_add(4));
    }
}

impl Tuned for Dsp {
    const TILE: Shape = TILE;
    const VECTOR: Shape = VECTOR;
    const DEPTHWISE: Shape = DEPTHWISE;

    #[inline(always)]
    unsafe fn tile(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe {
            if job.layer.numbers.rounds_negatives() { tile::<1>(job) } else { tile::<0>(job) }
        }
    }

    #[inline(always)]
    unsafe fn vector<const SHARES_FACTORS: bool>(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe {
            if job.layer.numbers.rounds_negatives() {
                vector::<1, SHARES_FACTORS>(job)
            } else {
                vector::<0, SHARES_FACTORS>(job)
            }
        }
    }

    #[inline(always)]
    unsafe fn depthwise(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe {
            match (job.layer.numbers.rounds_negatives(), job.layer.depth) {
                (false, 9) => depthwise::<0, 1>(job),
                (true, 9) => depthwise::<1, 1>(job),
                (false, _) => depthwise::<0, 0>(job),
                (true, _) => depthwise::<1, 0>(job),
            }
        }
    }

    #[inline(always)]
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        for panel in 0..channels / 4 {
            let Cells { from, from_step, to, to_step, count } =
                cells.after(4 * panel, panel * strip_bytes);
            // SAFETY: it reads four bytes of each cell, and writes eight.
            unsafe {
                asm!(
                    "2:",
                    "ldr {odd}, [{from}]", "add {from}, {from_step}",
                    "sxtb16 {even}, {odd}", "sxtb16 {odd}, {odd}, ror #8",
                    "strd {even}, {odd}, [{to}]", "add {to}, {to_step}",
                    "subs {count}, #1", "bne 2b",
                    from = inout(reg) from => _, to = inout(reg) to => _, count = inout(reg) count => _,
                    from_step = in(reg) from_step, to_step = in(reg) to_step,
                    even = out(reg) _, odd = out(reg) _,
                    options(nostack),
                );
            }
        }
    }
}

impl Core for Dsp {
    const IS_BUILT: bool = true;
    const DEPTH: usize = DEPTH;

    #[inline(always)]
    unsafe fn sums<V: Integer>(window: *const V, weights: *const i8, blocks: usize) -> [i32; 4] {
        let mut sums = [0; 4];
        // SAFETY: it reads that many blocks of both.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "2:",
                "ldr r4, [r0], #4",
                ".if {is_wide}",
                "ldr r5, [r0], #4", "pkhbt r3, r4, r5, lsl #16", "pkhtb r4, r5, r4, asr #16",
                ".elseif {is_unsigned}", "uxtb16 r3, r4", "uxtb16 r4, r4, ror #8",
                ".else", "sxtb16 r3, r4", "sxtb16 r4, r4, ror #8",
                ".endif",
                "ldm r1!, {{r5-r8}}",
                "sxtb16 lr, r5", "smlad r9, r3, lr, r9", "sxtb16 lr, r5, ror #8", "smlad r9, r4, lr, r9",
                "sxtb16 lr, r6", "smlad r10, r3, lr, r10", "sxtb16 lr, r6, ror #8", "smlad r10, r4, lr, r10",
                "sxtb16 lr, r7", "smlad r11, r3, lr, r11", "sxtb16 lr, r7, ror #8", "smlad r11, r4, lr, r11",
                "sxtb16 lr, r8", "smlad r12, r3, lr, r12", "sxtb16 lr, r8, ror #8", "smlad r12, r4, lr, r12",
                "subs r2, #1", "bne 2b",
                "pop {{r6, r7}}",
                is_wide = const size_of::<V>() - 1, is_unsigned = const V::IS_UNSIGNED as u8,
                inout("r0") window => _, inout("r1") weights => _, inout("r2") blocks => _,
                out("r3") _, out("r4") _, out("r5") _, out("r8") _, out("lr") _,
                inout("r9") sums[0], inout("r10") sums[1], inout("r11") sums[2], inout("r12") sums[3],
            );
        }
        sums
    }

    #[cfg(target_abi = "eabihf")]
    #[inline(always)]
    unsafe fn float_sums(
        windows: [*const f32; 4],
        panel: *const [f32; 4],
        depth: usize,
    ) -> [[f32; 4]; 4] {
        macro_rules! pixel {
            ($window:literal: $($sum:literal)*) => {
                pixel!($window: $($sum)*, "s16" "s17" "s18" "s19")
            };
            ($window:literal: $($sum:literal)*, $($weight:literal)*) => {
                concat!("vldm ", $window, "!, {{s20}}", $("\n vfma.f32 ", $sum, ", s20, ", $weight),*)
            };
        }
        let mut sums = core::mem::MaybeUninit::uninit();
        // SAFETY: it reads the windows and the panel, and writes all the sums.
        unsafe {
            asm!(
                "vldm {panel}, {{s0-s3}}", "vldm {panel}, {{s4-s7}}", "vldm {panel}, {{s8-s11}}",
                "vldm {panel}!, {{s12-s15}}",
                "2:",
                "vldm {panel}!, {{s16-s19}}",
                pixel!("{a}": "s0" "s1" "s2" "s3"), pixel!("{b}": "s4" "s5" "s6" "s7"),
                pixel!("{c}": "s8" "s9" "s10" "s11"), pixel!("{d}": "s12" "s13" "s14" "s15"),
                "subs {depth}, #1", "bne 2b",
                "vstm {to}, {{s0-s15}}",
                a = inout(reg) windows[0] => _, b = inout(reg) windows[1] => _,
                c = inout(reg) windows[2] => _, d = inout(reg) windows[3] => _,
                panel = inout(reg) panel => _, depth = inout(reg) depth => _, to = in(reg) sums.as_mut_ptr(),
                out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _, out("d7") _,
                out("d8") _, out("d9") _, out("d10") _,
                options(nostack),
            );
            sums.assume_init()
        }
    }

    #[inline(always)]
    fn raise(most: &mut [i8], values: &[i8]) {
        let ((words, rest), (others, other_rest)) =
            (most.as_chunks_mut::<4>(), values.as_chunks::<4>());
        for (word, &other) in words.iter_mut().zip(others) {
            let mut larger: u32 = bytemuck::cast(*word);
            // SAFETY: it only changes its operands and the flags.
            unsafe {
                asm!(
                    "ssub8 {difference}, {larger}, {other}", "sel {larger}, {larger}, {other}",
                    larger = inout(reg) larger, other = in(reg) bytemuck::cast::<_, u32>(other),
                    difference = out(reg) _,
                    options(pure, nomem, nostack),
                );
            }
            *word = bytemuck::cast(larger);
        }
        pool::raise(rest, other_rest);
    }
}
