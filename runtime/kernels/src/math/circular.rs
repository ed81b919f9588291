//! Circular functions.

use core::f32::consts::{FRAC_PI_2, FRAC_PI_4, SQRT_2};
use core::f64::consts::TAU;

use super::polynomial;

/// The digits of 1 / 2π in base 2^29, so that the product of each with an `f32` is exact in `f64`.
const TURNS_PER_RADIAN: [u32; 6] =
    [0x0517cc1b, 0x0e4e4415, 0x053f84ea, 0x1f47d4d3, 0x0ee06db1, 0x095993c4];

/// The sine.
#[inline(always)]
pub fn sin(x: f32) -> f32 {
    let sine = sine_of_turns(turns(x));
    if x == 0.0 { x } else { sine }
}

/// The cosine.
#[inline(always)]
pub fn cos(x: f32) -> f32 {
    sine_of_turns(0.25 - turns(x).abs())
}

/// The tangent.
#[inline(always)]
pub fn tan(x: f32) -> f32 {
    sin(x) / cos(x)
}

/// The angle that has this tangent.
#[inline(always)]
pub fn atan(x: f32) -> f32 {
    // The angle is measured from the nearest of 0, π/4 and π/2.
    let size = x.abs();
    let middle =
        if size > SQRT_2 - 1.0 { (FRAC_PI_4, size - 1.0, size + 1.0) } else { (0.0, size, 1.0) };
    let (start, above, below) = if size > SQRT_2 + 1.0 { (FRAC_PI_2, -1.0, size) } else { middle };
    let rest = above / below;
    let series = [
        -1.0 / 3.0,
        1.0 / 5.0,
        -1.0 / 7.0,
        1.0 / 9.0,
        -1.0 / 11.0,
        1.0 / 13.0,
        -1.0 / 15.0,
        1.0 / 17.0,
    ];
    (start + (rest + rest * rest * rest * polynomial(rest * rest, series))).copysign(x)
}

/// The angle of the point `(x, y)`.
#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    // Two zeros or two infinities have no quotient.
    let even = if y == 0.0 { 0.0 } else { 1.0 };
    let acute = atan(if y.abs() == x.abs() { even } else { y.abs() / x.abs() });
    (if x.is_sign_negative() { 2.0 * FRAC_PI_2 - acute } else { acute }).copysign(y)
}

/// An angle of any size, as at most half a turn either way.
#[inline(always)]
fn turns(radians: f32) -> f64 {
    let (mut turns, mut place) = (0.0, 1.0);
    for digit in TURNS_PER_RADIAN {
        place /= f64::from(1 << 29);
        turns += fraction(f64::from(radians) * (f64::from(digit) * place));
    }
    fraction(turns)
}

/// What is left of `x` after the nearest integer. It is NaN for infinities.
#[inline(always)]
fn fraction(x: f64) -> f64 {
    const NO_FRACTION: f64 = (1u64 << 52) as f64;
    let place = if x.abs() < NO_FRACTION { NO_FRACTION.copysign(x) } else { 0.0 };
    x - ((x + place) - place)
}

#[inline(always)]
fn sine_of_turns(turns: f64) -> f32 {
    let mirrored = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    let x = (mirrored * TAU) as f32;
    let series = [
        -1.0 / 6.0,
        1.0 / 120.0,
        -1.0 / 5040.0,
        1.0 / 362_880.0,
        -1.0 / 39_916_800.0,
        1.0 / 6_227_020_800.0,
    ];
    x + x * x * x * polynomial(x * x, series)
}
