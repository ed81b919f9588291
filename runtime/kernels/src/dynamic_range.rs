//! Quantises floats to 8 bits by their own range, for layers with float inputs and integer weights.

use bytemuck::{Pod, Zeroable};

use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// Where real zero lies among the integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    /// At 0, with the integers from -127 to 127.
    Symmetric,
    /// Wherever lets the values fill -128 to 127.
    Asymmetric,
}

/// What the integers of one row stand for: `scale * (integer - zero_point)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct RowScale {
    /// The size of a step; 1 for a row of zeros.
    pub scale: f32,
    /// The integer for real zero.
    pub zero_point: i32,
}

/// Quantises `values` as rows of equal length, one for each of `scales`. Every instruction set
/// gives the same bits. A NaN counts as the lowest value.
pub fn quantize_rows(
    cpu: Cpu,
    symmetry: Symmetry,
    values: &[f32],
    integers: &mut [i8],
    scales: &mut [RowScale],
) {
    let length = values.len() / scales.len().max(1);
    cpu.split_rows(integers, scales, length, |first, integers, scales| {
        let values = &values[first * length..];
        dispatch!(cpu, |simd| quantize_part(simd, symmetry, length, values, integers, scales));
    });
}

#[inline(always)]
fn quantize_part<S: Simd>(
    simd: S,
    symmetry: Symmetry,
    length: usize,
    values: &[f32],
    integers: &mut [i8],
    scales: &mut [RowScale],
) {
    // Fitting a scale is a chain of divisions, so several rows are fitted side by side.
    const TOGETHER: usize = 8;
    let lowest = if symmetry == Symmetry::Symmetric { -127.0 } else { -128.0 };
    for (group, scales) in scales.chunks_mut(TOGETHER).enumerate() {
        let span =
            |row: usize| (group * TOGETHER + row) * length..(group * TOGETHER + row + 1) * length;
        let (mut ranges, mut inverses) = ([(0.0, 0.0); TOGETHER], [0.0; TOGETHER]);
        for (row, range) in ranges[..scales.len()].iter_mut().enumerate() {
            *range = extremes(simd, &values[span(row)]);
        }
        for ((scale, inverse), (least, greatest)) in
            scales.iter_mut().zip(&mut inverses).zip(ranges)
        {
            (*scale, *inverse) = symmetry.fit(least, greatest);
        }
        for (row, (scale, inverse)) in scales.iter().zip(inverses).enumerate() {
            let zero = scale.zero_point;
            let numbers = [inverse, lowest - zero as f32, 127.0 - zero as f32];
            let mut values = values[span(row)].chunks_exact(4 * S::LANES);
            let mut integers = integers[span(row)].chunks_exact_mut(4 * S::LANES);
            for (values, integers) in (&mut values).zip(&mut integers) {
                simd.store(quantize(simd, numbers, zero, values), integers);
            }
            if !values.remainder().is_empty() {
                simd.store(
                    quantize(simd, numbers, zero, values.remainder()),
                    integers.into_remainder(),
                );
            }
        }
    }
}

/// The bytes for up to four vectors of values. As in LiteRT, rounding comes before the zero point.
#[inline(always)]
fn quantize<S: Simd>(
    simd: S,
    [inverse, lowest, highest]: [f32; 3],
    zero: i32,
    values: &[f32],
) -> S::Int {
    let mut rounded = [simd.splat(0); 4];
    for (part, rounded) in rounded.iter_mut().enumerate() {
        let real = simd.load_f32(values.get(part * S::LANES..).unwrap_or_default());
        let steps = simd.mul_f32(real, simd.splat_f32(inverse));
        let steps =
            simd.min_f32(simd.max_f32(steps, simd.splat_f32(lowest)), simd.splat_f32(highest));
        // Setting the last bit sends ties away from zero, and moves nothing else across one.
        let steps = simd.with_bits(simd.or(simd.to_bits(steps), simd.splat(1)));
        *rounded = simd.add(simd.round_to_i32(steps), simd.splat(zero));
    }
    simd.narrow_to_i8(rounded)
}

/// The least and the greatest of `values` and zero.
#[inline(always)]
fn extremes<S: Simd>(simd: S, values: &[f32]) -> (f32, f32) {
    let (mut least, mut greatest) = ([simd.splat_f32(0.0); 4], [simd.splat_f32(0.0); 4]);
    let mut blocks = values.chunks_exact(4 * S::LANES);
    for values in &mut blocks {
        for part in 0..4 {
            let real = simd.load_f32(&values[part * S::LANES..]);
            least[part] = simd.min_f32(real, least[part]);
            greatest[part] = simd.max_f32(real, greatest[part]);
        }
    }
    for values in blocks.remainder().chunks(S::LANES) {
        let real = simd.load_f32(values);
        (least[0], greatest[0]) = (simd.min_f32(real, least[0]), simd.max_f32(real, greatest[0]));
    }
    let least = simd.min_f32(simd.min_f32(least[0], least[1]), simd.min_f32(least[2], least[3]));
    let greatest = simd
        .max_f32(simd.max_f32(greatest[0], greatest[1]), simd.max_f32(greatest[2], greatest[3]));
    // Floats of one sign are ordered by size as their bits are, and integers reduce in any order.
    let largest = |vector: S::Float| {
        let lanes: &[u32] = bytemuck::cast_slice(core::slice::from_ref(&vector));
        f32::from_bits(lanes.iter().fold(0, |largest, &bits| largest.max(bits)))
    };
    (largest(least), largest(greatest))
}

impl Symmetry {
    /// The scale for values in a range that holds zero, and the factor that turns them into steps.
    #[inline(always)]
    fn fit(self, least: f32, greatest: f32) -> (RowScale, f32) {
        if least == greatest {
            return (RowScale { scale: 1.0, zero_point: 0 }, 1.0);
        }
        if self == Self::Symmetric {
            let reach = greatest.max(-least);
            return (RowScale { scale: reach / 127.0, zero_point: 0 }, 127.0 / reach);
        }
        let step = (f64::from(greatest) - f64::from(least)) / 255.0;
        let (below, above) = (f64::from(-least) / step, f64::from(greatest) / step);
        // Counting from the nearer end loses less to rounding.
        let zero = if 128.0 + below < 127.0 + above { below - 128.0 } else { 127.0 - above };
        let rounded = (zero + 0.5f64.next_down().copysign(zero)) as i8;
        let (scale, zero_point) = (step as f32, rounded.into());
        (RowScale { scale, zero_point }, 1.0 / scale)
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::Symmetry::{Asymmetric, Symmetric};
    use super::*;
    use crate::InstructionSet;

    #[test]
    fn rows_fill_their_range_and_ties_leave_zero() {
        let rows = [
            (Symmetric, [0.0; 5], [0; 5], 1.0, 0),
            (Asymmetric, [0.0; 5], [0; 5], 1.0, 0),
            (Symmetric, [-254.0, 1.0, -5.0, 0.99999994, 3.0], [-127, 1, -3, 0, 2], 2.0, 0),
            (Asymmetric, [255.0, 1.5, 130.5, 7.0, 0.25], [127, -126, 3, -121, -128], 1.0, -128),
            (Asymmetric, [-55.0, 200.0, 0.0, 0.5, f32::NAN], [-128, 127, -73, -72, -128], 1.0, -73),
            (Asymmetric, [-255.0, -26.5, 0.0, -0.5, -1.0], [-128, 100, 127, 126, 126], 1.0, 127),
        ];
        for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
            for (symmetry, values, expected, scale, zero_point) in rows {
                // Repeats reach whole vectors and every length of tail.
                for repeats in 1..30 {
                    let values: Vec<f32> = values.repeat(2 * repeats);
                    let (mut integers, mut scales) =
                        (vec![9; values.len()], [RowScale::default(); 2]);
                    quantize_rows(cpu, symmetry, &values, &mut integers, &mut scales);
                    assert_eq!(integers, expected.repeat(2 * repeats));
                    assert_eq!(scales, [RowScale { scale, zero_point }; 2]);
                }
            }
        }
    }
}
