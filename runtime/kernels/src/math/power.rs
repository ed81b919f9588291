//! Powers, by way of a logarithm in `f64`.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{polynomial, round_ties_even};

/// Adding this rounds a small number to an integer, which the low bits of the sum then hold.
const INTEGER_PLACE: f64 = (3u64 << 51) as f64;

/// `a` to the power `b`, with the special cases of C's `pow`.
#[inline(always)]
pub fn pow(a: f32, b: f32) -> f32 {
    let log = log2(a.abs().into());
    let log = if a == 0.0 {
        f64::NEG_INFINITY
    } else if a.is_finite() {
        log
    } else {
        a.abs().into()
    };
    let size = exp2(log * f64::from(b)) as f32;
    let size = if (b == 0.0) | (a == 1.0) | (a == -1.0) & !b.is_nan() { 1.0 } else { size };
    let is_whole = round_ties_even(b) == b;
    let signed =
        if is_whole & (round_ties_even(0.5 * b) != 0.5 * b) { size.copysign(a) } else { size };
    if (a < 0.0) & a.is_finite() & !is_whole { f32::NAN } else { signed }
}

/// The binary logarithm of a positive number.
#[inline(always)]
fn log2(x: f64) -> f64 {
    // `x = m * 2^power`, with `m` between the roots of 1/2 and 2.
    let power = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub((power << 52) as u64));
    let s = (m - 1.0) / (m + 1.0);
    let series = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0];
    f64::from(power as i32) + 2.0 * LOG2_E * s * polynomial(s * s, series)
}

/// `2^x`, as far as an `f32` can tell.
#[inline(always)]
fn exp2(x: f64) -> f64 {
    let x = x.clamp(-200.0, 200.0);
    let placed = x + INTEGER_PLACE;
    let r = (x - (placed - INTEGER_PLACE)) * LN_2;
    let series =
        [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
    polynomial(r, series) * f64::from_bits(placed.to_bits().wrapping_add(1023) << 52)
}
