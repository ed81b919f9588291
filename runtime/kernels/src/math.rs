//! Fast `f32` functions. They have no branches, so loops over them become vector loops, and they
//! give the same bits on every instruction set. Each is within a few units in the last place. Those
//! that take [`Lanes`] are faster still on [`Floats`], whose last bits depend on the instruction set.

mod circular;
mod half;
mod lanes;
mod power;

use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use num_traits::Float;

pub use self::circular::{atan, atan2, cos, sin, tan};
pub use self::half::{from_half, to_half};
pub use self::lanes::{Floats, Lanes};
pub use self::power::pow;

/// ln 2 in two parts, of which the first has so few bits that small multiples of it are exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// `e^x`.
#[inline(always)]
pub fn exp<T: Lanes>(x: T) -> T {
    let (placed, excess) = split_exp(x.at_least(x.splat(-104.0)).at_most(x.splat(89.0)));
    // Two factors, so that the result can overflow or be subnormal.
    let place = x.splat(EXPONENT_PLACE);
    let half = (placed - place).times_plus(x.splat(0.5), place);
    let rest = placed - half + place;
    (x.splat(1.0) + excess) * half.low_bits_as_exponent() * rest.low_bits_as_exponent()
}

/// `e^x` for `x` that is not positive. Results under 1e-38 become 0.
#[inline(always)]
pub fn exp_of_negative<T: Lanes>(x: T) -> T {
    let (placed, excess) = split_exp(x.at_least(x.splat(-88.0)));
    (x.splat(1.0) + excess) * placed.low_bits_as_exponent()
}

/// `e^x - 1`, for `x` below 88.
#[inline(always)]
pub fn exp_m1<T: Lanes>(x: T) -> T {
    let (placed, excess) = split_exp(x.at_least(x.splat(-20.0)));
    let scale = placed.low_bits_as_exponent();
    excess.times_plus(scale, scale - x.splat(1.0))
}

/// The natural logarithm.
#[inline(always)]
pub fn log(x: f32) -> f32 {
    const SUBNORMAL_SHIFT: i32 = 23;
    let (normal, shift) = match x < f32::MIN_POSITIVE {
        true => (x * (1 << SUBNORMAL_SHIFT) as f32, SUBNORMAL_SHIFT),
        false => (x, 0),
    };
    // `normal = (1 + f) * 2^power`, with `1 + f` between the roots of 1/2 and 2.
    let power = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((power << 23) as u32)) - 1.0;
    let s = f / (2.0 + f);
    let series = s * s * polynomial(s * s, [2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    let power = (power - shift) as f32;
    or_special_log(x, power * LN_2[0] + (f - (s * (f - series) - power * LN_2[1])))
}

/// The natural logarithm, worked out in `f64` and rounded.
#[inline(always)]
pub fn nearest_log(x: f32) -> f32 {
    const TERMS: [f64; 10] = {
        let (mut terms, mut index) = ([0.0; 10], 0);
        while index < terms.len() {
            terms[index] = 2.0 / (2 * index + 3) as f64;
            index += 1;
        }
        terms
    };
    let bits = f64::from(x).to_bits();
    let power = bits.wrapping_sub(core::f64::consts::FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let f = f64::from_bits(bits.wrapping_sub((power << 52) as u64)) - 1.0;
    let s = f / (2.0 + f);
    let rest = f - s * (f - s * s * polynomial(s * s, TERMS));
    or_special_log(x, (f64::from(power as i32) * core::f64::consts::LN_2 + rest) as f32)
}

/// `result`, if `x` has a finite logarithm.
#[inline(always)]
fn or_special_log(x: f32, result: f32) -> f32 {
    let not_positive = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    let special = if x > 0.0 { x } else { not_positive };
    if (x > 0.0) & (x < f32::INFINITY) { result } else { special }
}

/// `a / b`, rounded down, for a `b` that is not zero. Doubles are exact for this, and divide in vectors.
#[inline(always)]
pub fn floor_quotient(a: i32, b: i32) -> i32 {
    const PLACE: f64 = (3u64 << 51) as f64;
    let quotient = f64::from(a) / f64::from(b);
    let placed = quotient + PLACE;
    (if placed - PLACE > quotient { placed - 1.0 } else { placed }).to_bits() as i32
}

/// `ln(1 + x)`.
#[inline(always)]
pub fn log_1p(x: f32) -> f32 {
    // The quotient makes up for the rounding of the sum.
    let sum = 1.0 + x;
    let result = log(sum) * (x / (sum - 1.0));
    if (sum == 1.0) | (x == f32::INFINITY) { x } else { result }
}

/// The hyperbolic sine.
#[inline(always)]
pub fn sinh(x: f32) -> f32 {
    let excess = exp_m1(x.abs().at_most(20.0));
    let (small, large) = (0.5 * (excess + excess / (excess + 1.0)), half_exp(x.abs()));
    (if x.abs() < 20.0 { small } else { large }).copysign(x)
}

/// The hyperbolic cosine.
#[inline(always)]
pub fn cosh(x: f32) -> f32 {
    let half = half_exp(x.abs());
    half + 0.25 / half
}

/// `e^x / 2` for `x` from 0 on, which overflows only if the result does.
#[inline(always)]
fn half_exp(x: f32) -> f32 {
    let (placed, excess) = split_exp(x.at_most(90.0));
    (1.0 + excess) * (placed - 3.0).low_bits_as_exponent() * 4.0
}

/// `1 / (1 + e^-x)`. Results under 1e-38 become 0.
#[inline(always)]
pub fn logistic<T: Lanes>(x: T) -> T {
    let (small, one) = (exp_of_negative(x.signed_as(x.splat(-1.0))), x.splat(1.0));
    x.if_negative(small, one) / (one + small)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<T: Lanes>(x: T) -> T {
    let excess = exp_m1(x.splat(-2.0) * x.magnitude());
    (excess / (excess + x.splat(2.0))).signed_as(x)
}

/// The error function.
#[inline(always)]
pub fn erf<T: Lanes>(x: T) -> T {
    // A rational fit of `erf(x) / x` in `x^2`, as far as where the function rounds to 1.
    const END: f32 = 3.92;
    const ABOVE: [f32; 6] =
        [FRAC_2_SQRT_PI, 0.190_404_73, 5.274_85e-2, 3.765_542_5e-3, 2.848_810_4e-4, 2.050_101e-6];
    const BELOW: [f32; 6] =
        [1.0, 0.502_074_54, 0.114_108_4, 1.496_906_9e-2, 1.162_517_4e-3, 3.809_176_6e-5];
    let (size, one) = (x.magnitude(), x.splat(1.0));
    let fit = size * (x * x).polynomial(ABOVE) / (x * x).polynomial(BELOW);
    (x.splat(END) - size).if_negative(one, fit.at_most(one)).signed_as(x)
}

/// `x` times the normal distribution function. Adding 1 to [`erf`] would lose the negative tail.
#[inline(always)]
pub fn gelu<T: Lanes>(x: T) -> T {
    // A fit of `erfc(|x| / √2)` to the power of -1/8, which grows without bound.
    #[rustfmt::skip]
    const ROOT: [f32; 10] = [
        1.0, 9.973_667e-2, 4.475_067_6e-2, 8.720_324e-3, 7.638_209_5e-4, 3.156_268_2e-4,
        -1.448_976_1e-5, 1.867_143_5e-5, -3.021_242e-6, 4.107_51e-7,
    ];
    let root = x.magnitude().polynomial(ROOT);
    let square = root * root;
    let fourth = square * square;
    let tail = x.splat(0.5) / (fourth * fourth);
    x * x.if_negative(tail, x.splat(1.0) - tail)
}

/// The usual approximation of [`gelu`] by a hyperbolic tangent.
#[inline(always)]
pub fn gelu_by_tanh<T: Lanes>(x: T) -> T {
    x * logistic(x.splat(2.0) * gelu_tanh_argument(x))
}

/// What [`gelu_by_tanh`] takes the hyperbolic tangent of.
#[inline(always)]
pub fn gelu_tanh_argument<T: Lanes>(x: T) -> T {
    const SQRT_2_OVER_PI: f32 = 0.797_884_6;
    x.splat(SQRT_2_OVER_PI) * (x + x.splat(0.044715) * x * x * x)
}

/// The sine and the cosine of an angle from 0 to 2π.
#[inline(always)]
pub fn sin_cos_of_one_turn(angle: f32) -> (f32, f32) {
    // π/2 in four parts, of which small multiples of the first three are exact.
    const RIGHT_ANGLE: [f32; 4] =
        [201.0 / 128.0, 2029.0 / 4_194_304.0, 81.0 / 1_073_741_824.0, 6.077_1e-11];
    let placed = angle * core::f32::consts::FRAC_2_PI + INTEGER_PLACE;
    let (quadrant, count) = (small_int(placed), placed - INTEGER_PLACE);
    let r = RIGHT_ANGLE.iter().fold(angle, |rest, part| rest - count * part);
    sin_cos_in_quadrant(quadrant, r)
}

/// The sine and the cosine of an angle within ±2^20.
#[inline(always)]
pub fn sin_cos_of_moderate(angle: f32) -> (f32, f32) {
    // π/2 in two parts, of which the first has 33 bits.
    const RIGHT_ANGLE: [f64; 2] = [6_746_518_852.0 / 4_294_967_296.0, 6.077_100_506_506_192e-11];
    let placed = angle * core::f32::consts::FRAC_2_PI + INTEGER_PLACE;
    let count = f64::from(placed - INTEGER_PLACE);
    let r = f64::from(angle) - count * RIGHT_ANGLE[0] - count * RIGHT_ANGLE[1];
    sin_cos_in_quadrant(small_int(placed), r as f32)
}

/// The sine and the cosine of `quadrant` right angles plus `r`, which is about half of one at most.
#[inline(always)]
fn sin_cos_in_quadrant(quadrant: i32, r: f32) -> (f32, f32) {
    let odd = polynomial(r * r, [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
    let even = polynomial(r * r, [1.0, -1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0]);
    let sine = r + r * r * r * odd;
    let (sine, cosine) = if quadrant & 1 == 0 { (sine, even) } else { (even, -sine) };
    if quadrant & 2 == 0 { (sine, cosine) } else { (-sine, -cosine) }
}

/// The square root. Exact, and a vector instruction where the standard library is there.
#[inline(always)]
pub fn sqrt(x: f32) -> f32 {
    #[cfg(feature = "std")]
    return x.sqrt();
    #[cfg(not(feature = "std"))]
    libm::sqrtf(x)
}

/// [`sqrt`] in double precision.
#[inline(always)]
pub fn sqrt_f64(x: f64) -> f64 {
    #[cfg(feature = "std")]
    return x.sqrt();
    #[cfg(not(feature = "std"))]
    libm::sqrt(x)
}

/// The nearest integer, with ties to even. Exact.
#[inline(always)]
pub fn round_ties_even(x: f32) -> f32 {
    const NO_FRACTION: f32 = (1 << 23) as f32;
    if x.abs() < NO_FRACTION { ((x.abs() + NO_FRACTION) - NO_FRACTION).copysign(x) } else { x }
}

/// The greatest integer that is not above `x`. Exact.
#[inline(always)]
pub fn floor(x: f32) -> f32 {
    let nearest = round_ties_even(x);
    if nearest > x { nearest - 1.0 } else { nearest }
}

/// The nearest integer, with ties away from zero. Exact.
#[inline(always)]
pub fn round(x: f32) -> f32 {
    let nearest = round_ties_even(x.abs());
    (if x.abs() - nearest == 0.5 { nearest + 1.0 } else { nearest }).copysign(x)
}

/// The nearest integer, with ties away from zero, for `x` within ±2^22.
#[inline(always)]
pub fn round_to_small_int(x: f32) -> i32 {
    small_int(round(x) + INTEGER_PLACE)
}

/// Adding this rounds a small number to an integer, which the low bits of the sum then hold.
const INTEGER_PLACE: f32 = (3 << 22) as f32;

#[inline(always)]
fn small_int(placed: f32) -> i32 {
    placed.to_bits().wrapping_sub(INTEGER_PLACE.to_bits()) as i32
}

/// An [`INTEGER_PLACE`] that leaves a float's biased exponent in the low bits: 0 for -127.
const EXPONENT_PLACE: f32 = INTEGER_PLACE + 127.0;

/// `power` plus [`EXPONENT_PLACE`], and `excess`, such that `e^x = 2^power * (1 + excess)`.
#[inline(always)]
fn split_exp<T: Lanes>(x: T) -> (T, T) {
    let placed = x.times_plus(x.splat(LOG2_E), x.splat(EXPONENT_PLACE));
    let power = placed - x.splat(EXPONENT_PLACE);
    let r = power.times_plus(x.splat(-LN_2[1]), power.times_plus(x.splat(-LN_2[0]), x));
    let series = [1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
    (placed, (r * r).times_plus(r.polynomial(series), r))
}

/// The polynomial with these coefficients, lowest power first.
#[inline(always)]
fn polynomial<T: Float, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum * x + coefficients[power];
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Floats of every size and sign, with the special ones and some ties.
    fn samples() -> impl Iterator<Item = f32> {
        let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, 0.5, -1.5, 2.5, 8388607.5];
        (0..=u32::MAX).step_by(9973).map(f32::from_bits).chain(special)
    }

    #[test]
    fn powers_are_within_a_last_place() {
        let exponents = [0.0, 1.0, -1.0, 2.0, 3.0, -7.0, 0.5, -2.3, 41.7, 1e7, 8388609.0, 1e30];
        for b in exponents.into_iter().chain([f32::INFINITY, f32::NEG_INFINITY, f32::NAN]) {
            for a in samples().step_by(7).chain([
                0.0,
                -0.0,
                1.0,
                -1.0,
                1.000001,
                f32::INFINITY,
                f32::NEG_INFINITY,
            ]) {
                let (found, wanted) = (pow(a, b), f64::from(a).powf(b.into()) as f32);
                let is_close = found.to_bits().abs_diff(wanted.to_bits()) <= 1;
                assert!(
                    is_close || found.is_nan() && wanted.is_nan(),
                    "{a:e}^{b:e} is {found:e}, not {wanted:e}"
                );
            }
        }
    }

    #[test]
    fn gelu_keeps_its_negative_tail() {
        for x in (-12_000..12_000).map(|step| step as f32 / 1000.0).chain([-1e30, 1e30]) {
            let wanted = 0.5 * f64::from(x) * libm::erfc(f64::from(-x) / 2f64.sqrt());
            assert!((f64::from(gelu(x)) - wanted).abs() <= 3e-8 + 2e-6 * wanted.abs(), "{x}");
        }
    }

    #[test]
    fn quotients_are_rounded_down() {
        let values =
            [i32::MIN, -i32::MAX, -65_537, -7, -2, -1, 1, 2, 3, 7, 1 << 30, i32::MAX - 1, i32::MAX];
        for (a, b) in values.into_iter().chain([0]).flat_map(|a| values.map(|b| (a, b))) {
            let wanted = (i64::from(a) * i64::from(b.signum())).div_euclid(i64::from(b).abs());
            assert_eq!(floor_quotient(a, b), wanted as i32, "{a} / {b}");
        }
    }

    #[test]
    fn angles_are_within_a_few_last_places() {
        let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1.0, -2.7, 3e-20];
        for (y, x) in samples().step_by(31).chain(special).flat_map(|y| special.map(|x| (y, x))) {
            let (found, wanted) = (atan2(y, x), f64::from(y).atan2(x.into()) as f32);
            let is_close = found.to_bits().abs_diff(wanted.to_bits()) <= 4;
            assert!(is_close || found.is_nan() && wanted.is_nan(), "{y:e}, {x:e}: {found:e}");
        }
    }

    #[test]
    fn sines_and_cosines_keep_their_precision_near_zero() {
        for angle in (0..1 << 16).map(|step| step as f32 * core::f32::consts::TAU / 65536.0) {
            let (found, wanted) = (sin_cos_of_one_turn(angle), f64::from(angle).sin_cos());
            for (found, wanted) in [(found.0, wanted.0), (found.1, wanted.1)] {
                assert!((f64::from(found) - wanted).abs() <= 3e-7 * wanted.abs(), "{angle}");
            }
        }
    }

    #[test]
    fn moderate_angles_keep_their_precision() {
        let is_close = |found: f32, wanted: f64| {
            (f64::from(found) - wanted).abs() <= 4e-7 * wanted.abs() + 1e-38
        };
        for angle in samples().filter(|angle| angle.abs() <= 1048576.0) {
            let (found, wanted) = (sin_cos_of_moderate(angle), f64::from(angle).sin_cos());
            assert!(is_close(found.0, wanted.0) && is_close(found.1, wanted.1), "{angle:e}");
        }
    }

    #[test]
    fn functions_are_within_a_few_last_places() {
        type Row = (&'static str, fn(f32) -> f32, fn(f64) -> f64, f64);
        let rows: [Row; 16] = [
            ("log_1p", log_1p, f64::ln_1p, 3.0),
            ("sinh", sinh, f64::sinh, 2.0),
            ("cosh", cosh, f64::cosh, 2.0),
            ("sin", sin, f64::sin, 2.0),
            ("cos", cos, f64::cos, 2.0),
            ("tan", tan, f64::tan, 4.0),
            ("atan", atan, f64::atan, 2.0),
            ("exp", exp, f64::exp, 1.0),
            ("log", log, f64::ln, 1.0),
            ("nearest_log", nearest_log, f64::ln, 0.0),
            ("logistic", logistic, |x| 1.0 / (1.0 + (-x).exp()), 2.0),
            ("tanh", tanh, f64::tanh, 2.0),
            ("erf", erf, libm::erf, 4.0),
            ("floor", floor, f64::floor, 0.0),
            ("round", round, f64::round, 0.0),
            ("round_ties_even", round_ties_even, f64::round_ties_even, 0.0),
        ];
        for (name, fast, exact, places) in rows {
            for x in samples() {
                let (found, wanted) = (fast(x), exact(x.into()));
                let allowed = places * (wanted.abs() * f64::from(f32::EPSILON) + 1e-38);
                let is_close = (f64::from(found) - wanted).abs() <= allowed;
                let is_same = found == wanted as f32 || found.is_nan() && wanted.is_nan();
                assert!(is_close || is_same, "{name}({x:e}) is {found:e}, not {wanted:e}");
            }
        }
    }
}
