//! The loops of Helium. Loads and products take turns, so that a core can overlap them. Loops that take every register
//! save the two that the compiler keeps, and hold their outer state on the stack.

use core::arch::asm;

use super::{DEPTH, DEPTHWISE, Helium, TILE, VECTOR};
use crate::conv::WideRounding;
use crate::micro::add::ByteSum;
use crate::micro::tuned::{Tuned, unrolled};
use crate::micro::{Cells, Core, Integer, Job, Numbers, Shape};

/// `asm!` that may overwrite `q0` to `q3`.
macro_rules! vector_asm {
    ($($arguments:tt)*) => {
        asm!(
            $($arguments)*
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _, out("d7") _,
        )
    };
}

/// The ways to round: twice with no care for results below zero, twice, and once.
const POSITIVE: u8 = 0;
const SIGNED: u8 = 1;
const ONCE: u8 = 2;

/// Calls a function whose first constant is the job's way to round.
macro_rules! by_rounding {
    ($function:ident, $job:ident $(, $constant:expr)*) => {
        match &$job.layer.numbers {
            numbers if numbers.quantized.rounding == WideRounding::ONCE => $function::<ONCE $(, $constant)*>($job),
            numbers if numbers.rounds_negatives() => $function::<SIGNED $(, $constant)*>($job),
            _ => $function::<POSITIVE $(, $constant)*>($job),
        }
    };
}

/// Rescales a vector of sums by the multipliers in `q2` and the shifts in `q3`. It may overwrite `r0`.
macro_rules! rescale {
    ($sums:literal) => {
        concat!(
            ".if {rounding} == 2\n vqdmulh.s32 ",
            $sums,
            ", ",
            $sums,
            ", q2\n",
            ".else\n vqrdmulh.s32 ",
            $sums,
            ", ",
            $sums,
            ", q2\n .endif\n",
            // This takes one from the negative lanes.
            ".if {rounding} == 1\n movs r0, #1\n vqdmlah.s32 ",
            $sums,
            ", ",
            $sums,
            ", r0\n .endif\n",
            "vrshl.s32 ",
            $sums,
            ", ",
            $sums,
            ", q3"
        )
    };
}

/// Two pixels by four channels, or one pixel by eight.
#[inline(never)]
unsafe fn dense<const ROUNDING: u8, const PIXELS: usize, const SHARES_FACTORS: bool>(job: &Job) {
    let (channels, instructions) =
        if PIXELS == 2 { (4 * job.panels, 14) } else { (8 * job.panels, 17) };
    let (turns, entry) = unrolled(job.layer.depth as usize / 16, 8, 4 * instructions);
    let (Numbers { quantized, factors, .. }, mut first) = (&job.layer.numbers, 0);
    while first < job.count {
        // All whole tiles, or else the short one.
        let (tiles, tile) = (((job.count - first) / PIXELS).max(1), job.tile::<PIXELS>(first));
        let ((window, output), (other_window, other_output)) = (tile[0], tile[PIXELS - 1]);
        // One pixel leaves two registers free.
        let spare = match SHARES_FACTORS {
            true => [factors[0] as usize, factors[1] as usize],
            false => [other_window.expose_provenance(), other_output.expose_provenance()],
        };
        first += tiles * PIXELS;
        // SAFETY: it reads the job's windows and weights, and writes its results.
        unsafe {
            vector_asm!(
                "push {{r6, r7}}",
                ".if {shares_factors}", "vdup.32 q2, r2", "vdup.32 q3, r3", ".endif",
                "adr.w r6, 3f", "add r5, r6", "add r6, r1, r12", "mov r7, r9",
                "push {{r0, r2, r4-r6, r8-r12, lr}}",
                "2:",
                ".if {pixels} == 2",
                "ldm r7, {{r8, r10, r12, lr}}", "ldm r7!, {{r0, r2, r4, r6}}",
                ".else",
                "ldm r7!, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
                ".endif",
                "ldm sp, {{r5, r9, r11, pc}}",
                ".p2align 2",
                "3:",
                ".rept 8",
                "vldrb.u8 q0, [r5], #16",
                ".if {pixels} == 2",
                "vldrb.u8 q2, [r7], #16", "vmladava.s8 r0, q0, q2", "vldrb.u8 q1, [r9], #16", "vmladava.s8 r8, q1, q2",
                "vldrb.u8 q3, [r7], #16", "vmladava.s8 r2, q0, q3", "vldrb.u8 q2, [r7], #16", "vmladava.s8 r10, q1, q3",
                "vmladava.s8 r4, q0, q2", "vldrb.u8 q3, [r7], #16", "vmladava.s8 r12, q1, q2",
                "vmladava.s8 r6, q0, q3", "vmladava.s8 lr, q1, q3",
                ".else",
                ".irp sum, r0, r2, r4, r6, r8, r10, r12, lr", "vldrb.u8 q1, [r7], #16", r"vmladava.s8 \sum, q0, q1", ".endr",
                ".endif",
                ".endr",
                "subs r11, #1", "bne 3b",
                "vmov q0[2], q0[0], r0, r4", "vmov q0[3], q0[1], r2, r6",
                ".if !{shares_factors}", "vldrw.u32 q2, [r7], #16", ".endif",
                "vmov q1[2], q1[0], r8, r12", "vmov q1[3], q1[1], r10, lr",
                ".if !{shares_factors}", "vldrw.u32 q3, [r7], #16", ".endif",
                "ldrd r2, r4, [sp, #16]",
                rescale!("q0"),
                ".if {pixels} == 1 && !{shares_factors}", "vldrw.u32 q2, [r7], #16", "vldrw.u32 q3, [r7], #16", ".endif",
                rescale!("q1"),
                "vqmovnb.s32 q0, q0", "vqmovnt.s32 q0, q1", "vqadd.s16 q0, q0, r4", "vqmovnb.s16 q0, q0",
                "vstrb.32 q0, [r1], #4",
                "vshr.u32 q0, q0, #16",
                ".if {pixels} == 2", "vstrb.32 q0, [r3], #4", ".else", "vstrb.32 q0, [r1], #4", ".endif",
                "cmp r1, r2", "bne 2b",
                "add r5, sp, #24", "ldm r5, {{r7-r11}}",
                "ldrd r0, r2, [sp]", "add r0, r8", "add r2, r8", "strd r0, r2, [sp]",
                "add r1, r9", "add r3, r9", "add r10, r1", "str r10, [sp, #16]",
                "subs r11, #1", "str r11, [sp, #40]", "bne 2b",
                "add sp, #44", "pop {{r6, r7}}",
                rounding = const ROUNDING, pixels = const PIXELS, shares_factors = const SHARES_FACTORS as u8,
                inout("r0") window => _, inout("r1") output => _, inout("r2") spare[0] => _, inout("r3") spare[1] => _,
                inout("r4") turns => _, inout("r5") entry => _, inout("r8") quantized.output_zero => _,
                inout("r9") job.weights => _, inout("r10") PIXELS * job.step => _,
                inout("r11") PIXELS * job.pitch - channels => _, inout("r12") channels => _, inout("lr") tiles => _,
            );
        }
    }
}

/// Rescales the sums in `q0`, adds the zero point in `r5`, stores them at `r1` and moves that on by `r3`.
macro_rules! finish_four {
    () => {
        concat!(
            rescale!("q0"),
            "\n vqmovnb.s32 q0, q0\n vqadd.s16 q0, q0, r5\n vqmovnb.s16 q0, q0\n vstrb.32 q0, [r1]\n add r1, r3"
        )
    };
}

/// Four channels at a time, each a dot product along its own plane. Windows of one vector that are `STEP` apart keep
/// their whole panel in registers.
#[inline(never)]
unsafe fn depthwise<const ROUNDING: u8, const STEP: usize>(job: &Job) {
    let plane = |number: usize| job.windows.wrapping_add(number * (job.strip_bytes / 4));
    // SAFETY: it reads the job's strips and weights, and writes its results.
    unsafe {
        vector_asm!(
            "push {{r0, r2, r4, r6, r7}}",
            "mov r7, lr",
            "2:",
            ".irp vector, q1, q4, q5, q6, q7, q2, q3", r"vldrw.u32 \vector, [r7], #16", ".endr",
            "ldr lr, [sp, #8]",
            "3:",
            "vldrb.u8 q0, [r8], #{step}", "vmladav.s8 r0, q0, q4", "vldrb.u8 q0, [r9], #{step}", "vmladav.s8 r2, q0, q5",
            "vldrb.u8 q0, [r10], #{step}", "vmladav.s8 r4, q0, q6", "vldrb.u8 q0, [r11], #{step}", "vmladav.s8 r6, q0, q7",
            "vmov q0[2], q0[0], r0, r4", "vmov q0[3], q0[1], r2, r6",
            "vadd.i32 q0, q0, q1",
            finish_four!(),
            "le lr, 3b",
            "ldrd r0, r2, [sp]",
            ".irp plane, r8, r9, r10, r11", r"add \plane, r0", ".endr",
            "add r1, r2",
            "subs r12, #1", "bne 2b",
            "add sp, #12", "pop {{r6, r7}}",
            rounding = const ROUNDING, step = const STEP,
            inout("r0") job.strip_bytes.wrapping_sub(job.count * STEP) => _,
            inout("r2") 4usize.wrapping_sub(job.count * job.pitch) => _, inout("r4") job.count => _,
            inout("r1") job.output => _, in("r3") job.pitch, in("r5") job.layer.numbers.quantized.output_zero,
            inout("r8") plane(0) => _, inout("r9") plane(1) => _, inout("r10") plane(2) => _, inout("r11") plane(3) => _,
            inout("r12") job.panels => _, inout("lr") job.weights => _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

/// [`depthwise`] for any windows.
#[inline(never)]
unsafe fn long_depthwise<const ROUNDING: u8>(job: &Job) {
    let depth = job.layer.depth as usize;
    for panel in 0..job.panels {
        let plane =
            |number: usize| job.windows.wrapping_add((4 * panel + number) * (job.strip_bytes / 4));
        // SAFETY: it reads one strip and one panel of the job, and writes their results.
        unsafe {
            vector_asm!(
                "push {{r0, r2, r4, r6, r7}}",
                "2:",
                "ldrd r7, lr, [sp]",
                "ldm r7!, {{r0, r2, r4, r6}}",
                "3:",
                "vldrb.u8 q0, [r8], #16", "vldrb.u8 q1, [r7], #16", "vmladava.s8 r0, q0, q1",
                "vldrb.u8 q2, [r9], #16", "vldrb.u8 q3, [r7], #16", "vmladava.s8 r2, q2, q3",
                "vldrb.u8 q0, [r10], #16", "vldrb.u8 q1, [r7], #16", "vmladava.s8 r4, q0, q1",
                "vldrb.u8 q2, [r11], #16", "vldrb.u8 q3, [r7], #16", "vmladava.s8 r6, q2, q3",
                "le lr, 3b",
                "vldrw.u32 q2, [r7]", "vmov q0[2], q0[0], r0, r4", "vldrw.u32 q3, [r7, #16]", "vmov q0[3], q0[1], r2, r6",
                finish_four!(),
                "ldr r0, [sp, #8]",
                ".irp plane, r8, r9, r10, r11", r"add \plane, r0", ".endr",
                "subs r12, #1", "bne 2b",
                "add sp, #12", "pop {{r6, r7}}",
                rounding = const ROUNDING,
                inout("r0") job.weights.wrapping_add(panel * DEPTHWISE.panel_bytes(depth)) => _,
                inout("r2") depth / 16 => _, inout("r4") job.step.wrapping_sub(depth) => _,
                inout("r1") job.output.wrapping_add(4 * panel) => _,
                in("r3") job.pitch, in("r5") job.layer.numbers.quantized.output_zero,
                inout("r8") plane(0) => _, inout("r9") plane(1) => _, inout("r10") plane(2) => _, inout("r11") plane(3) => _,
                inout("r12") job.count => _, out("lr") _,
            );
        }
    }
}

/// Scatters `LANES` channels of each cell to their planes, and does so for `groups` of that many.
#[inline(always)]
unsafe fn scatter<const LANES: usize>(cells: Cells, groups: usize, plane: usize) {
    let Cells { from, from_step, to, to_step, count } = cells;
    // SAFETY: it reads that many bytes of each cell, and writes one of each plane.
    unsafe {
        vector_asm!(
            "movs r2, #0",
            ".if {lanes} == 8", "vidup.u16 q1, r2, #1", "vmul.i16 q1, q1, {plane}",
            ".else", "vidup.u32 q1, r2, #1", "vmul.i32 q1, q1, {plane}", ".endif",
            "2:",
            "mov r2, {from}", "mov r3, {to}", "dls lr, {count}",
            "3:",
            ".if {lanes} == 8", "vldrb.u16 q0, [r2]", "add r2, {from_step}", "vstrb.16 q0, [r3, q1]",
            ".else", "vldrb.u32 q0, [r2]", "add r2, {from_step}", "vstrb.32 q0, [r3, q1]", ".endif",
            "add r3, {to_step}",
            "le lr, 3b",
            "add {from}, #8", "add {to}, {to}, {plane}, lsl #3",
            "subs {groups}, #1", "bne 2b",
            lanes = const LANES, from = inout(reg) from => _, to = inout(reg) to => _, groups = inout(reg) groups => _,
            from_step = in(reg) from_step, to_step = in(reg) to_step, count = in(reg) count, plane = in(reg) plane,
            out("r2") _, out("r3") _, out("lr") _,
        );
    }
}

impl Tuned for Helium {
    const TILE: Shape = TILE;
    const VECTOR: Shape = VECTOR;
    const DEPTHWISE: Shape = DEPTHWISE;

    #[inline(always)]
    unsafe fn tile(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { by_rounding!(dense, job, 2, false) }
    }

    #[inline(always)]
    unsafe fn vector<const SHARES_FACTORS: bool>(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { by_rounding!(dense, job, 1, { SHARES_FACTORS }) }
    }

    #[inline(always)]
    unsafe fn depthwise(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe {
            match (job.layer.depth, job.step) {
                (16, 3) => by_rounding!(depthwise, job, 3),
                (16, 6) => by_rounding!(depthwise, job, 6),
                _ => by_rounding!(long_depthwise, job),
            }
        }
    }

    #[inline(always)]
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        let (plane, done) = (strip_bytes / 4, channels & !7);
        // SAFETY: the caller's promise, with channels in fours.
        unsafe {
            if done > 0 {
                scatter::<8>(cells, channels / 8, plane);
            }
            if done < channels {
                scatter::<4>(cells.after(done, done * plane), 1, plane);
            }
        }
    }
}

impl Core for Helium {
    const IS_BUILT: bool = true;
    const DEPTH: usize = DEPTH;

    #[inline(always)]
    unsafe fn sums<V: Integer>(window: *const V, weights: *const i8, blocks: usize) -> [i32; 4] {
        let mut sums = [0; 4];
        // SAFETY: it reads that many blocks of both.
        unsafe {
            vector_asm!(
                "2:",
                ".if {is_wide}", "vldrh.u16 q0, [r1], #16",
                ".elseif {is_unsigned}", "vldrb.u16 q0, [r1], #8",
                ".else", "vldrb.s16 q0, [r1], #8", ".endif",
                ".irp sum, r0, r2, r4, r12", "vldrb.s16 q1, [r3], #8", r"vmladava.s16 \sum, q0, q1", ".endr",
                "le lr, 2b",
                is_wide = const size_of::<V>() - 1, is_unsigned = const V::IS_UNSIGNED as u8,
                inout("r1") window => _, inout("r3") weights => _, inout("lr") blocks => _,
                inout("r0") sums[0], inout("r2") sums[1], inout("r4") sums[2], inout("r12") sums[3],
            );
        }
        sums
    }

    #[inline(always)]
    unsafe fn float_sums(
        windows: [*const f32; 4],
        panel: *const [f32; 4],
        depth: usize,
    ) -> [[f32; 4]; 4] {
        let mut sums = core::mem::MaybeUninit::uninit();
        // SAFETY: it reads the windows and the panel, and writes all the sums.
        unsafe {
            vector_asm!(
                ".irp sums, q0, q1, q2, q3", r"vldrw.u32 \sums, [{panel}]", ".endr",
                "2:",
                "vldrw.u32 q4, [{panel}, #16]!",
                "ldr {value}, [{a}], #4", "vfma.f32 q0, q4, {value}", "ldr {value}, [{b}], #4", "vfma.f32 q1, q4, {value}",
                "ldr {value}, [{c}], #4", "vfma.f32 q2, q4, {value}", "ldr {value}, [{d}], #4", "vfma.f32 q3, q4, {value}",
                "le lr, 2b",
                ".irp sums, q0, q1, q2, q3", r"vstrw.32 \sums, [{to}], #16", ".endr",
                a = inout(reg) windows[0] => _, b = inout(reg) windows[1] => _,
                c = inout(reg) windows[2] => _, d = inout(reg) windows[3] => _,
                panel = inout(reg) panel => _, to = inout(reg) sums.as_mut_ptr() => _, value = out(reg) _,
                inout("lr") depth => _, out("d8") _, out("d9") _,
            );
            sums.assume_init()
        }
    }

    #[inline(always)]
    unsafe fn copy_16(cells: Cells) {
        // SAFETY: it copies 16 bytes of each cell.
        unsafe {
            vector_asm!(
                "2:",
                "vldrb.u8 q0, [{from}]", "add {from}, {from_step}", "vstrb.8 q0, [{to}]", "add {to}, {to_step}",
                "le lr, 2b",
                from = inout(reg) cells.from => _, to = inout(reg) cells.to => _,
                from_step = in(reg) cells.from_step, to_step = in(reg) cells.to_step,
                inout("lr") cells.count => _,
            );
        }
    }

    #[inline(always)]
    unsafe fn add(sum: &ByteSum, [finer, coarser]: [*const i8; 2], output: *mut i8, count: usize) {
        let ByteSum { zero_points, scales, .. } = sum;
        // SAFETY: it reads and writes that many bytes, since the last turn is predicated.
        unsafe {
            vector_asm!(
                "wlstp.32 lr, lr, 3f",
                "2:",
                "vldrb.s32 q0, [r0], #4", "vsub.i32 q0, q0, r3", "vshl.i32 q0, q0, #20",
                "vqrdmulh.s32 q0, q0, r8", "vldrb.s32 q1, [r1], #4", "vqdmlah.s32 q0, q0, r12",
                "vsub.i32 q1, q1, r4", "vrshl.s32 q0, r9", "vshl.i32 q1, q1, #19", "vadd.i32 q0, q0, q1",
                "vqrdmulh.s32 q0, q0, r10", "vqdmlah.s32 q0, q0, r12", "vrshl.s32 q0, r11",
                "vqmovnb.s32 q0, q0", "vqadd.s16 q0, q0, r5", "vqmovnb.s16 q0, q0", "vstrb.32 q0, [r2], #4",
                "letp lr, 2b",
                "3:",
                inout("r0") finer => _, inout("r1") coarser => _, inout("r2") output => _,
                in("r3") zero_points[0], in("r4") zero_points[1], in("r5") zero_points[2],
                in("r8") scales[0].multiplier, in("r9") scales[0].shift,
                in("r10") scales[1].multiplier, in("r11") scales[1].shift,
                in("r12") 1, inout("lr") count => _,
            );
        }
    }
}
