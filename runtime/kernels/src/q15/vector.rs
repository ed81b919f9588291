//! The same functions on whole slices, in 16-bit lanes.

use super::{AT_CENTRE, FIRST_GUESS, ONE, POWERS, THIRD};
use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// Replaces each value by its [`logistic`](super::logistic).
pub fn logistic_each(cpu: Cpu, values: &mut [i16]) {
    squash(cpu, values, 3, false);
}

/// Replaces each value by its [`tanh`](super::tanh).
pub fn tanh_each(cpu: Cpu, values: &mut [i16], integer_bits: u32) {
    squash(cpu, values, integer_bits + 1, true);
}

#[inline(never)]
fn squash(cpu: Cpu, values: &mut [i16], integer_bits: u32, is_tanh: bool) {
    dispatch!(cpu, |simd| squash_vectors(simd, values, integer_bits, is_tanh));
}

#[inline(always)]
fn squash_vectors<S: Simd>(simd: S, values: &mut [i16], integer_bits: u32, is_tanh: bool) {
    for chunk in values.chunks_mut(2 * S::LANES) {
        let x = simd.load(chunk);
        let signs = simd.signs_i16(x);
        let not_above_zero = simd.sub_i16(signs, simd.xor(x, signs));
        let estimate = two_over_one_plus(simd, exp(simd, not_above_zero, integer_bits));
        let (result, at_zero) = if is_tanh {
            let quarter = simd.sub_i16(estimate, splat(simd, 1 << 13));
            let half = simd.saturating_add_i16(quarter, quarter);
            (simd.sub_i16(simd.xor(simd.saturating_add_i16(half, half), signs), signs), 0)
        } else {
            let upper = simd.saturating_add_i16(estimate, estimate);
            (simd.xor(upper, simd.and(signs, splat(simd, ONE))), 1 << 14)
        };
        let at_zero = splat(simd, at_zero);
        let change = simd.and(simd.xor(result, at_zero), simd.signs_i16(not_above_zero));
        simd.store(simd.xor(at_zero, change), chunk);
    }
}

#[inline(always)]
fn splat<S: Simd>(simd: S, value: i16) -> S::Int {
    simd.splat(bytemuck::cast([value; 2]))
}

/// [`exp`](super::exp), for `x` below zero.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: S::Int, integer_bits: u32) -> S::Int {
    let low_bits = simd.and(x, splat(simd, (1 << (13 - integer_bits)) - 1));
    let centred = simd
        .sub_i16(simd.shift_left(low_bits, simd.splat(integer_bits as i32)), splat(simd, 1 << 12));
    let square = simd.mul_q15(centred, centred);
    let (cube, fourth) = (simd.mul_q15(square, centred), simd.mul_q15(square, square));
    // These two shifts are of values that are not negative, so their ties may go up.
    let highest = simd.add_i16(simd.mul_q15(fourth, splat(simd, 1 << 13)), cube);
    let doubled = simd.add_i16(simd.mul_q15(highest, splat(simd, THIRD)), square);
    let series = simd.add_i16(centred, simd.mul_q15(doubled, splat(simd, 1 << 14)));
    let at_centre = splat(simd, AT_CENTRE);
    let mut result = simd.saturating_add_i16(at_centre, simd.mul_q15(at_centre, series));
    // The bits that count quarters are the inverted high bits of `x`.
    let quarters = simd.xor(x, simd.splat(-1));
    for (&power, shift) in POWERS.iter().zip((1..=integer_bits as i32 + 2).rev()) {
        let is_set = simd.signs_i16(simd.shift_left(quarters, simd.splat(shift)));
        let less_one = simd.and(is_set, splat(simd, power + i16::MIN));
        result = simd.add_i16(result, simd.mul_q15(result, less_one));
    }
    result
}

/// [`two_over_one_plus`](super::two_over_one_plus).
#[inline(always)]
fn two_over_one_plus<S: Simd>(simd: S, x: S::Int) -> S::Int {
    let half = simd.and(simd.shift_right(x, simd.splat(1)), splat(simd, ONE));
    let half_denominator = simd.add_i16(half, splat(simd, 1 << 14));
    let slope = simd.mul_q15(half_denominator, splat(simd, FIRST_GUESS[1]));
    let mut estimate = simd.add_i16(splat(simd, FIRST_GUESS[0]), slope);
    for _ in 0..3 {
        let error = simd.sub_i16(splat(simd, 1 << 13), simd.mul_q15(half_denominator, estimate));
        let step = simd.mul_q15(estimate, error);
        let doubled = simd.add_i16(step, step);
        estimate = simd.add_i16(simd.add_i16(estimate, doubled), doubled);
    }
    estimate
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::{InstructionSet, q15};

    #[test]
    fn every_input_has_the_bits_of_the_plain_functions() {
        let inputs = || (i16::MIN..=i16::MAX).chain([0, -1, 7]);
        for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
            let mut values: Vec<_> = inputs().collect();
            logistic_each(cpu, &mut values);
            assert!(values.into_iter().eq(inputs().map(q15::logistic)), "{cpu:?}");
            for bits in 0..=6 {
                let mut values: Vec<_> = inputs().collect();
                tanh_each(cpu, &mut values, bits);
                assert!(
                    values.into_iter().eq(inputs().map(|x| q15::tanh(x, bits))),
                    "{cpu:?}, {bits} bits"
                );
            }
        }
    }
}
