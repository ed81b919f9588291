//! Turns strips of integer sums into bytes.
//!
//! For a sum `a`, a multiplier `m` and a right shift `s` of at least one, the two roundings of
//! [`Multiplier::apply`](crate::rescale::Multiplier::apply) equal `(a * m + 2^30 + (2^(s-1) - [a < 0]) * 2^31) >> (31 + s)`.
//! That is the high half of a 64-bit multiply-add, shifted by `s - 1`.

use super::layout::widest_panel;
use super::tile::Rows;
use super::{Quantized, Rounding, Scale};
use crate::simd::{Simd, copy_short};

/// The end of an 8-bit convolution, in the range of `i8` whatever the output's type.
pub(super) struct Rescale {
    zero: i16,
    min: u8,
    max: u8,
    /// What turns an `i8` into the output's type.
    flip: u8,
    rounding: Rounding,
    /// Whether the clamp lets negative sums through, so that their rounding matters.
    keeps_negatives: bool,
}

/// How sums become output steps.
type Mode = u8;
/// They have been scaled in place.
const SCALED: Mode = 0;
/// By the formula above, without the term for negative sums.
const POSITIVE: Mode = 1;
/// By the formula above.
const SIGNED: Mode = 2;

impl Rescale {
    pub fn new(quantized: &Quantized, unsigned: bool) -> Self {
        let Quantized { output_zero, bounds, rounding, .. } = *quantized;
        let signed = |value: i32| value - if unsigned { 128 } else { 0 };
        Self {
            zero: signed(output_zero) as i16,
            min: signed(bounds.min) as u8,
            max: signed(bounds.max) as u8,
            flip: if unsigned { 0x80 } else { 0 },
            rounding,
            keeps_negatives: bounds.min < output_zero,
        }
    }

    /// Writes one row of `output` for each row of `sums`, which has room for a multiple of four rows. `scales` has
    /// the first word of each lane's [`Scale`], and then the second.
    #[inline(never)]
    pub fn finish<S: Simd>(&self, simd: S, scales: &[i32], sums: &mut [i32], output: Rows<'_, u8>) {
        simd.enter(
            #[inline(always)]
            || match scales.len() / 2 / S::LANES {
                1 => self.finish_panel::<S, 1>(simd, scales, sums, output),
                4 if const { widest_panel(S::LANES) == 4 } => {
                    self.finish_panel::<S, 4>(simd, scales, sums, output)
                }
                _ => self.finish_panel::<S, 2>(simd, scales, sums, output),
            },
        );
    }

    #[inline(always)]
    fn finish_panel<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        scales: &[i32],
        sums: &mut [i32],
        output: Rows<'_, u8>,
    ) {
        let width = VECTORS * S::LANES;
        let (firsts, seconds) = (&scales[..width], &scales[width..2 * width]);
        let all_shift_right = seconds.iter().fold(-1, |all, shift| all & shift) < 0;
        if self.rounding != Rounding::TWICE || !all_shift_right {
            scale_in_place(
                simd,
                self.rounding,
                (firsts, seconds),
                &mut sums[..output.count * width],
            );
            self.narrow::<S, VECTORS, SCALED>(simd, scales, sums, output);
        } else if self.keeps_negatives {
            self.narrow::<S, VECTORS, SIGNED>(simd, scales, sums, output);
        } else {
            self.narrow::<S, VECTORS, POSITIVE>(simd, scales, sums, output);
        }
    }

    #[inline(always)]
    fn narrow<S: Simd, const VECTORS: usize, const MODE: Mode>(
        &self,
        simd: S,
        scales: &[i32],
        sums: &[i32],
        mut output: Rows<'_, u8>,
    ) {
        let (width, rows_at_once) = (VECTORS * S::LANES, 4 / VECTORS);
        let mut factors = [Factors::new(simd, scales, &scales[width..]); VECTORS];
        for (vector, factors) in factors.iter_mut().enumerate().skip(1) {
            *factors = Factors::new(
                simd,
                &scales[vector * S::LANES..],
                &scales[width + vector * S::LANES..],
            );
        }
        let zero = simd.splat(bytemuck::cast([self.zero; 2]));
        let min = simd.splat(bytemuck::cast([self.min; 4]));
        let max = simd.splat(bytemuck::cast([self.max; 4]));
        let flip = simd.splat(bytemuck::cast([self.flip; 4]));
        macro_rules! bytes_of {
            ($sums:expr) => {{
                let mut vectors = [zero; 4];
                for (index, vector) in vectors.iter_mut().enumerate() {
                    *vector = factors[index % VECTORS]
                        .apply::<MODE>(simd, simd.load(&$sums[index * S::LANES..]));
                }
                simd.xor(
                    simd.min_i8(simd.max_i8(simd.narrow_crossed(vectors, zero), min), max),
                    flip,
                )
            }};
        }
        let mut done = 0;
        if output.width == width {
            for sums in
                sums[..output.count / rows_at_once * 4 * S::LANES].chunks_exact(4 * S::LANES)
            {
                let bytes = bytes_of!(sums);
                for (row, bytes) in bytemuck::bytes_of(&bytes).chunks_exact(width).enumerate() {
                    output.row(done + row)[..width].copy_from_slice(bytes);
                }
                done += rows_at_once;
            }
        }
        while done < output.count {
            let sums = &sums[done * width..][..4 * S::LANES];
            let bytes = bytes_of!(sums);
            for (row, bytes) in
                (done..output.count).zip(bytemuck::bytes_of(&bytes).chunks_exact(width))
            {
                copy_short(bytes, output.row(row));
            }
            done += rows_at_once;
        }
    }
}

/// The rules and scales that the formula does not cover.
#[inline(never)]
fn scale_in_place<S: Simd>(
    simd: S,
    rounding: Rounding,
    (firsts, seconds): (&[i32], &[i32]),
    sums: &mut [i32],
) {
    simd.enter(
        #[inline(always)]
        || {
            for row in sums.chunks_exact_mut(firsts.len()) {
                for (sum, (&first, &second)) in row.iter_mut().zip(firsts.iter().zip(seconds)) {
                    *sum = Scale([first, second]).apply(*sum, rounding);
                }
            }
        },
    );
}

/// The terms of the formula for one vector of channels.
#[derive(Clone, Copy)]
struct Factors<S: Simd> {
    /// For the even lanes and for the odd ones.
    multipliers: [S::Int; 2],
    addends: [S::Int; 2],
    /// In the order of [`Simd::high_halves_crossed`].
    shifts: S::Int,
}

impl<S: Simd> Factors<S> {
    #[inline(always)]
    fn new(simd: S, multipliers: &[i32], shifts: &[i32]) -> Self {
        let multipliers = simd.load(&multipliers[..S::LANES]);
        let shifts =
            simd.and(simd.xor(simd.load(&shifts[..S::LANES]), simd.splat(-1)), simd.splat(31));
        // 2^(s+30) is -2^(s-1) * -2^31, whose factors fit signed lanes.
        let (halves, step) = (simd.shift_left(simd.splat(-1), shifts), simd.splat(i32::MIN));
        let first_rounding = simd.mul_even(simd.splat(1 << 30), simd.splat(1));
        Self {
            multipliers: [multipliers, simd.duplicate_odd(multipliers)],
            addends: [
                simd.add_i64(simd.mul_even(halves, step), first_rounding),
                simd.add_i64(simd.mul_even(simd.duplicate_odd(halves), step), first_rounding),
            ],
            shifts: cross(simd, shifts),
        }
    }

    /// The scaled sums, in crossed order.
    #[inline(always)]
    fn apply<const MODE: Mode>(&self, simd: S, sums: S::Int) -> S::Int {
        if MODE == SCALED {
            return cross(simd, sums);
        }
        let mut halves = [sums, simd.duplicate_odd(sums)];
        for (index, half) in halves.iter_mut().enumerate() {
            let mut total =
                simd.add_i64(simd.mul_even(*half, self.multipliers[index]), self.addends[index]);
            if MODE == SIGNED {
                let sign_bit = simd.mul_even(simd.splat(i32::MIN), simd.splat(-1));
                total = simd.sub_i64(total, simd.and(*half, sign_bit));
            }
            *half = total;
        }
        simd.shift_right(simd.high_halves_crossed(halves[0], halves[1]), self.shifts)
    }
}

/// Swaps the middle two of every four lanes.
#[inline(always)]
fn cross<S: Simd>(simd: S, vector: S::Int) -> S::Int {
    simd.high_halves_crossed(simd.duplicate_even(vector), vector)
}
