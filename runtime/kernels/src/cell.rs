//! The integer arithmetic of recurrent cells, a vector at a time. Cells are often few, so these
//! loops have no scalar tails.

use crate::activation::Bounds;
use crate::rescale::Multiplier;
use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// Writes `scales[0] * (sums[0] + bias) + scales[1] * sums[1]`, saturating the first term and the
/// total. Any of the three may be empty.
pub fn add_terms(
    cpu: Cpu,
    sums: [&[i32]; 2],
    bias: &[i32],
    scales: [Multiplier; 2],
    levels: &mut [i16],
) {
    dispatch!(cpu, |simd| {
        for (at, levels) in (0..).step_by(lanes(simd)).zip(levels.chunks_mut(lanes(simd))) {
            let first = simd.add(simd.load(from(sums[0], at)), simd.load(from(bias, at)));
            let first = clamp(simd, scale(simd, first, scales[0]), Bounds::signed(16));
            let second = scale(simd, simd.load(from(sums[1], at)), scales[1]);
            store_i16(simd, simd.add(first, second), levels);
        }
    });
}

/// Replaces cells with `integer_bits` by `forget * cell + input * candidate`, within `clip`.
pub fn update(
    cpu: Cpu,
    [forget, input, candidate]: [&[i16]; 3],
    integer_bits: u32,
    clip: Bounds,
    cells: &mut [i16],
) {
    dispatch!(cpu, |simd| {
        for (at, cells) in (0..).step_by(lanes(simd)).zip(cells.chunks_mut(lanes(simd))) {
            let kept = rounding_shift(simd, product(simd, &forget[at..], cells), 15);
            let added = product(simd, &input[at..], &candidate[at..]);
            let total = simd.add(kept, rounding_shift(simd, added, 15 + integer_bits));
            store_i16(simd, clamp(simd, total, clip), cells);
        }
    });
}

/// Writes the products of two slices.
pub fn multiply(cpu: Cpu, [a, b]: [&[i16]; 2], products: &mut [i32]) {
    dispatch!(cpu, |simd| {
        for (at, products) in (0..).step_by(lanes(simd)).zip(products.chunks_mut(lanes(simd))) {
            simd.store(product(simd, &a[at..], &b[at..]), products);
        }
    });
}

/// Writes `factor * (sums + bias) + zero_point` within `clip`, which must suit `T`: `i8` or `i16`.
/// The bias may be empty.
pub fn requantize<T: bytemuck::Pod>(
    cpu: Cpu,
    [sums, bias]: [&[i32]; 2],
    (factor, zero_point): (Multiplier, i32),
    clip: Bounds,
    results: &mut [T],
) {
    dispatch!(cpu, |simd| {
        for (at, results) in (0..).step_by(lanes(simd)).zip(results.chunks_mut(lanes(simd))) {
            let sums = simd.add(simd.load(&sums[at..]), simd.load(from(bias, at)));
            let values =
                clamp(simd, simd.add(scale(simd, sums, factor), simd.splat(zero_point)), clip);
            match size_of::<T>() {
                1 => simd.store_part(
                    simd.narrow_to_i8([values; 4]),
                    0,
                    1,
                    bytemuck::cast_slice_mut(results),
                ),
                _ => store_i16(simd, values, bytemuck::cast_slice_mut(results)),
            }
        }
    });
}

/// For each row of `length` elements, which are `i8` or `i16`, writes the sum of
/// `weights * (values - zero_point)`. The differences must fit in 16 bits.
pub fn row_products<T: bytemuck::Pod>(
    cpu: Cpu,
    [weights, values]: [&[T]; 2],
    zero_point: i16,
    length: usize,
    sums: &mut [i32],
) {
    #[inline(always)]
    fn load<S: Simd, T: bytemuck::Pod>(simd: S, values: &[T]) -> S::Int {
        match size_of::<T>() {
            1 => simd.load_i8_as_i16(bytemuck::cast_slice(values)),
            _ => simd.load(values),
        }
    }
    dispatch!(cpu, |simd| {
        let zero_points = simd.splat(bytemuck::cast([zero_point; 2]));
        for (row, sum) in sums.iter_mut().enumerate() {
            let (mut totals, mut at, end) = (simd.splat(0), row * length, (row + 1) * length);
            while at < end {
                // Values beyond the row meet weights of zero.
                let values = simd.sub_i16(load(simd, &values[at..]), zero_points);
                totals = simd.dot_pairs(totals, load(simd, &weights[at..end]), values);
                at += 2 * lanes(simd);
            }
            *sum = simd.sum(totals);
        }
    });
}

#[inline(always)]
fn lanes<S: Simd>(_: S) -> usize {
    S::LANES
}

/// The values from `at` on, of a slice that may be absent.
#[inline(always)]
fn from(values: &[i32], at: usize) -> &[i32] {
    values.get(at..).unwrap_or_default()
}

#[inline(always)]
fn product<S: Simd>(simd: S, a: &[i16], b: &[i16]) -> S::Int {
    simd.mul(simd.load_i16(a), simd.load_i16(b))
}

#[inline(always)]
fn store_i16<S: Simd>(simd: S, values: S::Int, to: &mut [i16]) {
    simd.store_part(simd.narrow_to_i16([values; 2]), 0, 2, bytemuck::cast_slice_mut(to));
}

#[inline(always)]
fn clamp<S: Simd>(simd: S, values: S::Int, bounds: Bounds) -> S::Int {
    simd.min(simd.max(values, simd.splat(bounds.min)), simd.splat(bounds.max))
}

/// [`Multiplier::apply`], for values of any size.
#[inline(always)]
fn scale<S: Simd>(simd: S, values: S::Int, scale: Multiplier) -> S::Int {
    let shifted = simd.shift_left(values, simd.splat(scale.left_shift() as i32));
    let half = simd.high_halves(simd.splat(i32::MIN), simd.splat(0));
    let mut products = [shifted, simd.duplicate_odd(shifted)];
    for product in &mut products {
        let exact = simd.mul_even(*product, simd.splat(scale.multiplier));
        *product = simd.add_i64(simd.add_i64(exact, half), exact);
    }
    rounding_shift(simd, simd.high_halves(products[0], products[1]), scale.right_shift())
}

/// [`rounding_shift`](crate::rescale::rounding_shift).
#[inline(always)]
fn rounding_shift<S: Simd>(simd: S, values: S::Int, shift: u32) -> S::Int {
    let (mask, sign) = (((1u32 << shift) - 1) as i32, simd.splat(31));
    let threshold = simd.sub(simd.splat(mask >> 1), simd.shift_right(values, sign));
    let rounds_up = simd.shift_right(simd.sub(threshold, simd.and(values, simd.splat(mask))), sign);
    simd.sub(simd.shift_right(values, simd.splat(shift as i32)), rounds_up)
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::{InstructionSet, rescale};

    #[test]
    fn every_target_has_the_bits_of_plain_arithmetic() {
        let (bytes, halves) = (Bounds::signed(8), Bounds::signed(16));
        for length in 1..70 {
            let mut random = fastrand::Rng::with_seed(length as u64);
            let scales = [(); 2].map(|_| Multiplier {
                multiplier: random.i32(1 << 30..),
                shift: random.i32(-31..4),
            });
            let [x, y, bias] = [(); 3]
                .map(|_| Vec::from_iter((0..length).map(|_| random.i32(..) >> random.u32(0..24))));
            let [a, b, c] = [(); 3].map(|_| Vec::from_iter((0..length).map(|_| random.i16(..))));
            let (bits, times) = (random.u32(0..7), |a: i16, b: i16| i32::from(a) * i32::from(b));
            for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
                let (mut levels, mut results, mut cells) =
                    (vec![0; length], vec![0i8; length], a.clone());
                let (mut products, mut sums) = (vec![0; length], vec![0; length / 7]);
                add_terms(cpu, [&x, &y], &bias, scales, &mut levels);
                requantize(cpu, [&x, &bias], (scales[0], -3), bytes, &mut results);
                update(cpu, [&b, &c, &a], bits, halves, &mut cells);
                multiply(cpu, [&a, &b], &mut products);
                row_products(cpu, [&a, &b], 0, 7, &mut sums);
                for i in 0..length {
                    let first = scales[0].apply(x[i].wrapping_add(bias[i]));
                    let level = halves.apply(first).wrapping_add(scales[1].apply(y[i]));
                    let kept = rescale::rounding_shift(times(a[i], b[i]), 15);
                    let cell = kept + rescale::rounding_shift(times(c[i], a[i]), 15 + bits);
                    assert_eq!(
                        [levels[i].into(), results[i].into(), cells[i].into(), products[i]],
                        [
                            halves.apply(level),
                            bytes.apply(first.wrapping_sub(3)),
                            halves.apply(cell),
                            times(a[i], b[i])
                        ],
                        "{cpu:?}, {i} of {length}"
                    );
                }
                let rows = products.as_chunks::<7>().0.iter();
                assert!(
                    rows.map(|row| row.iter().fold(0, |sum: i32, &term| sum.wrapping_add(term)))
                        .eq(sums)
                );
            }
        }
    }
}
