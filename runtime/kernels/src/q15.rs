//! The logistic function and the hyperbolic tangent in 16-bit arithmetic, with the bits of
//! LiteRT's integer LSTM. Results are in units of 2^-15. No branch depends on a value.

mod vector;

pub use self::vector::{logistic_each, tanh_each};
use crate::rescale::rounding_shift;

const ONE: i16 = i16::MAX;
const THIRD: i16 = 10923;
/// `e^-(1/8)`.
const AT_CENTRE: i16 = 28918;
/// `e^-(1/4)`, `e^-(1/2)`, `e^-1` and so on.
const POWERS: [i16; 9] = [25520, 19875, 12055, 4435, 600, 11, 0, 0, 0];
/// 48/17 and -32/17, in units of 2^-13.
const FIRST_GUESS: [i16; 2] = [23130, -15420];

/// The logistic function of `x`, which is in units of 2^-12.
#[inline(always)]
pub fn logistic(x: i16) -> i16 {
    let half_estimate = two_over_one_plus(exp(x.min(x.wrapping_neg()), 3));
    let upper = half_estimate.saturating_add(half_estimate);
    let nonzero = if x > 0 { upper } else { ONE - upper };
    if x == 0 { 1 << 14 } else { nonzero }
}

/// The hyperbolic tangent of `x`, which has from 0 to 6 bits between its sign and its point.
#[inline(always)]
pub fn tanh(x: i16, integer_bits: u32) -> i16 {
    let estimate = two_over_one_plus(exp(x.min(x.wrapping_neg()), integer_bits + 1));
    shift_left(estimate.wrapping_sub(1 << 13), 2).wrapping_mul(x.signum())
}

/// `a * b / 2^15`, to nearest with ties up. One of them must be above the least `i16`.
#[inline(always)]
pub fn product(a: i16, b: i16) -> i16 {
    ((i32::from(a) * i32::from(b) + (1 << 14)) >> 15) as i16
}

/// `value * 2^shift`, saturated.
#[inline(always)]
pub fn shift_left(value: i16, shift: u32) -> i16 {
    (i32::from(value) << shift).clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// `value / 2^shift`, to nearest with ties away from zero.
#[inline(always)]
pub fn shift_right(value: i16, shift: u32) -> i16 {
    rounding_shift(value.into(), shift) as i16
}

/// `e^x`, for `x` of at most 0 with from 1 to 7 integer bits.
#[inline(always)]
fn exp(x: i16, integer_bits: u32) -> i16 {
    let quarter = 1i16 << (13 - integer_bits);
    let fraction = (x & (quarter - 1)) - quarter;
    let quarters = fraction.wrapping_sub(x) >> (13 - integer_bits);
    let mut result = exp_of_fraction(fraction << integer_bits);
    for (bit, power) in POWERS.into_iter().enumerate() {
        result = if quarters & (1 << bit) == 0 { result } else { product(result, power) };
    }
    if x == 0 { ONE } else { result }
}

/// `e^x` for `x` from -1/4 to 0, by Taylor's series about -1/8.
#[inline(always)]
fn exp_of_fraction(x: i16) -> i16 {
    let x = x + (1 << 12);
    let square = product(x, x);
    let (cube, fourth) = (product(square, x), product(square, square));
    let higher = shift_right(product(shift_right(fourth, 2) + cube, THIRD) + square, 1);
    AT_CENTRE.saturating_add(product(AT_CENTRE, x + higher))
}

/// `2 / (1 + x)` in units of 2^-13, by Newton's method from 48/17 - 32/17 d.
#[inline(always)]
fn two_over_one_plus(x: i16) -> i16 {
    let half_denominator = ((i32::from(x) + (1 << 15)) >> 1) as i16;
    let mut estimate = FIRST_GUESS[0] + product(half_denominator, FIRST_GUESS[1]);
    for _ in 0..3 {
        let error = (1 << 13) - product(half_denominator, estimate);
        estimate += product(estimate, error) << 2;
    }
    estimate
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_input_is_near_the_real_function() {
        for x in i16::MIN..=i16::MAX {
            let real = |integer_bits: u32| f64::from(x) / f64::from(1 << (15 - integer_bits));
            let error = |found: i16, exact: f64| (f64::from(found) - exact * 32768.0).abs();
            assert!(error(logistic(x), 1.0 / (1.0 + (-real(3)).exp())) < 8.0, "{x}");
            for bits in 0..=6 {
                assert!(error(tanh(x, bits), real(bits).tanh()) < 16.0, "{x} with {bits} bits");
            }
        }
    }
}
