//! The element-wise functions of the builtin ops.
//!
//! Transcendental functions of `f32` are worked out in `f64`. That gives the nearest `f32`, as the
//! C library under LiteRT nearly always does. Those named `Fast` trade that last bit for speed.

use core::f64::consts::FRAC_1_SQRT_2;

use flexlite_kernels::math;
use flexlite_kernels::number::{Convert, Number};
use num_complex::{Complex32, Complex64};

use crate::{Bool, functions};

functions! {
    /// `a + b`, then the activation.
    Add(a, b; constants) { reals => constants.clamp(a.plus(b)), complex => a + b }
    /// `a - b`, then the activation.
    Sub(a, b; constants) { reals => constants.clamp(a.minus(b)), complex => a - b }
    /// `a * b`, then the activation.
    Mul(a, b; constants) { reals => constants.clamp(a.times(b)), complex => a * b }
    /// `a / b`, which for integers rounds towards zero, then the activation.
    Div(a, b; constants) where Zero {
        floats => constants.clamp(a / b),
        integers => constants.clamp(if b == 0 { 0 } else { a.saturating_div(b) }),
        [Complex32] => quotient(a.convert(), b.convert()).convert(),
        [Complex64] => a.fdiv(b),
    }
    /// `a / b`, rounded down.
    FloorDiv(a, b) where Zero {
        floats => libm::floor(a as f64 / b as f64) as T,
        [i32] => math::floor_quotient(a, b),
        [i64] => match a.checked_rem(b) {
            Some(rest) => a / b - T::from(rest != 0 && (rest < 0) != (b < 0)),
            None => a,
        },
        [u64] => a.checked_div(b).unwrap_or(0),
    }
    /// What is left after [`FloorDiv`]: it has the sign of `b`.
    FloorMod(a, b) where Zero {
        floats => with_sign_of(a % b, b),
        [i32] => a.wrapping_sub(math::floor_quotient(a, b).wrapping_mul(b)),
        [i64, u64] => with_sign_of(a.checked_rem(b).unwrap_or(0), b),
    }
    /// `a` to the power `b`.
    Pow(a, b) where Negatives {
        floats => libm::pow(a as f64, b as f64) as T,
        wide_integers => whole_power(a, b as u64),
    }
    /// `(a - b)^2`.
    SquaredDifference(a, b) { [f32, f64, i32, i64, u64] => a.minus(b).times(a.minus(b)) }
    /// The greater operand, or `b` if either is NaN.
    Maximum(a, b) { reals => if a > b { a } else { b } }
    /// The lesser operand, or `b` if either is NaN.
    Minimum(a, b) { reals => if a < b { a } else { b } }
    /// The angle of the point `(x, y)`.
    Atan2(y, x) { floats => libm::atan2(y as f64, x as f64) as T }
    /// `x`, times `slope` where it is negative.
    Prelu(x, slope) { [f32] => if x >= 0.0 { x } else { x * slope } }

    /// The bits, or the truth, that both operands have.
    And(a, b) { integers => a & b, [Bool] => (bool::from(a) & bool::from(b)).into() }
    /// The bits, or the truth, that either operand has.
    Or(a, b) { integers => a | b, [Bool] => (bool::from(a) | bool::from(b)).into() }
    /// The bits that just one operand has.
    Xor(a, b) { integers => a ^ b }
    /// The opposite bits, or truth.
    Not(x) { integers => !x, [Bool] => (!bool::from(x)).into() }
    /// `x >> count`, with the count clamped to the width of the type.
    ShiftRight(x, count) { integers => x >> count.clamp(0, T::BITS as T - 1) }
    /// `x << count`, or 0 for a count outside the width of the type.
    ShiftLeft(x, count) { integers => if (count as u64) < T::BITS.into() { x << count } else { 0 } }

    /// `a == b`.
    Equal(a, b) {
        reals as Bool => (a == b).into(),
        complex as Bool => (a == b).into(),
        [Bool] => (bool::from(a) == bool::from(b)).into(),
    }
    /// `a != b`.
    NotEqual(a, b) {
        reals as Bool => (a != b).into(),
        complex as Bool => (a != b).into(),
        [Bool] => (bool::from(a) != bool::from(b)).into(),
    }
    /// `a < b`. With its operands swapped it is `>`.
    Less(a, b) { reals as Bool => (a < b).into() }
    /// `a <= b`. With its operands swapped it is `>=`.
    LessEqual(a, b) { reals as Bool => (a <= b).into() }

    /// The distance from zero.
    Abs(x) {
        floats => x.abs(),
        signed => x.wrapping_abs(),
        [Complex32] as f32 => length(x.re.into(), x.im.into()) as f32,
        [Complex64] as f64 => libm::hypot(x.re, x.im),
    }
    /// `-x`.
    Neg(x) { floats => -x, [i32, i64] => x.wrapping_neg(), complex => -x }
    /// -1, 0 or 1. A NaN is kept.
    Sign(x) {
        floats => if x == 0.0 { 0.0 } else if x.is_nan() { x } else { T::ONE.copysign(x) },
        [i32, i64] => x.signum(),
    }
    /// `x * x`.
    Square(x) { [f32, f64, i32, i64, u64] => x.times(x), complex => x * x }
    /// The real part.
    RealPart(x) { [Complex32] as f32 => x.re, [Complex64] as f64 => x.re }
    /// The imaginary part.
    ImaginaryPart(x) { [Complex32] as f32 => x.im, [Complex64] as f64 => x.im }
    /// The square root.
    Sqrt(x) where Negatives { [f32] => math::sqrt(x), [f64] => libm::sqrt(x) }
    /// One over the square root.
    Rsqrt(x) where Negatives { [f32] => 1.0 / math::sqrt(x), [f64] => 1.0 / libm::sqrt(x) }
    /// `e^x`.
    Exp(x) { floats => exactly(libm::exp, x) }
    /// The natural logarithm.
    Log(x) { [f32] => math::nearest_log(x), [f64] => libm::log(x) }
    /// The sine.
    Sin(x) { floats => exactly(libm::sin, x) }
    /// The cosine.
    Cos(x) { floats => exactly(libm::cos, x) }
    /// The error function.
    Erf(x) { floats => exactly(libm::erf, x) }
    /// Rounds down.
    Floor(x) { [f32] => math::floor(x), [f64] => libm::floor(x) }
    /// Rounds up.
    Ceil(x) { [f32] => -math::floor(-x), [f64] => libm::ceil(x) }
    /// Rounds to nearest, with ties to even.
    Round(x) { [f32] => math::round_ties_even(x), [f64] => libm::roundeven(x), wide_integers => x }

    /// The activation alone: every kind of ReLU.
    Clamp(x; constants) { reals => constants.clamp(x) }
    /// `x`, times the parameter where it is negative.
    LeakyRelu(x; constants) { floats => if x > 0.0 { x } else { x * constants.parameter as T } }
    /// `x`, or `e^x - 1` where it is negative.
    Elu(x) { floats => if x < 0.0 { exactly(libm::expm1, x) } else { x } }
    /// `x` times the normal distribution function.
    Gelu(x) { floats => 0.5 * x * exactly(libm::erfc, x * -FRAC_1_SQRT_2 as T) }
    /// The usual approximation of [`Gelu`].
    GeluByTanh(x) { [f32] => 0.5 * x * (1.0 + exactly(libm::tanh, math::gelu_tanh_argument(x))) }
    /// `x * relu6(x + 3) / 6`.
    HardSwish(x) { [f32] => x * (x + 3.0).clamp(0.0, 6.0) / 6.0 }
    /// `1 / (1 + e^-x)`.
    Logistic(x) { [f32] => logistic(x), [f64] => 1.0 / (1.0 + libm::exp(-x)) }
    /// `x` times [`Logistic`].
    Swish(x) { [f32] => x * logistic(x) }
    /// The hyperbolic tangent.
    Tanh(x) { floats => exactly(libm::tanh, x) }
    /// `x / (1 + |x|)`.
    Softsign(x) { floats => x / (x.abs() + 1.0) }

    /// [`Exp`] in vectors.
    FastExp(x) { [f32] => math::exp(x) }
    /// [`Log`] in vectors.
    FastLog(x) { [f32] => math::log(x) }
    /// [`Sin`] in vectors.
    FastSin(x) { [f32] => math::sin(x) }
    /// [`Cos`] in vectors.
    FastCos(x) { [f32] => math::cos(x) }
    /// [`Pow`] in vectors.
    FastPow(a, b) { [f32] => math::pow(a, b) }
    /// [`Atan2`] in vectors.
    FastAtan2(y, x) { [f32] => math::atan2(y, x) }
    /// [`Erf`] in vectors.
    FastErf(x) { [f32] => math::erf(x) }
    /// [`Elu`] in vectors.
    FastElu(x) { [f32] => { let below = math::exp_m1(x); if x < 0.0 { below } else { x } } }
    /// [`Gelu`] in vectors.
    FastGelu(x) { [f32] => math::gelu(x) }
    /// [`GeluByTanh`] in vectors.
    FastGeluByTanh(x) { [f32] => math::gelu_by_tanh(x) }
    /// [`HardSwish`] without a division.
    FastHardSwish(x) { [f32] => x * ((x + 3.0).clamp(0.0, 6.0) * (1.0 / 6.0)) }
    /// [`Logistic`] in vectors.
    FastLogistic(x) { [f32] => math::logistic(x) }
    /// [`Swish`] in vectors.
    FastSwish(x) { [f32] => x * math::logistic(x) }
    /// [`Tanh`] in vectors.
    FastTanh(x) { [f32] => math::tanh(x) }
    /// [`Abs`] of a complex number, in single precision.
    FastAbs(z) { [Complex32] as f32 => single_length(z.re.abs(), z.im.abs()) }
}

/// A function of `f64`, rounded to the type of `x`.
#[inline(always)]
fn exactly<T: Convert>(function: fn(f64) -> f64, x: T) -> T {
    function(x.convert()).convert()
}

/// The length of a vector of `f32`, whose squares are exact and cannot overflow.
#[inline(always)]
fn length(x: f64, y: f64) -> f64 {
    if x.is_infinite() | y.is_infinite() { f64::INFINITY } else { math::sqrt_f64(x * x + y * y) }
}

/// The length of a vector with these sizes, which are scaled if their squares would not fit.
#[inline(always)]
fn single_length(x: f32, y: f32) -> f32 {
    const LARGE: f32 = (1u128 << 90) as f32;
    let [scale, back] = match x + y {
        1e18.. => [1.0 / LARGE, LARGE],
        ..1e-17 => [LARGE, 1.0 / LARGE],
        _ => [1.0; 2],
    };
    let length = math::sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale)) * back;
    if x.is_infinite() | y.is_infinite() { f32::INFINITY } else { length }
}

/// The quotient of two numbers with parts of `f32`, whose products cannot overflow.
#[inline(always)]
fn quotient(a: Complex64, b: Complex64) -> Complex64 {
    a * b.conj() * (1.0 / b.norm_sqr())
}

fn logistic(x: f32) -> f32 {
    // The reference takes this short cut, which is off by up to 1e-4 of the result.
    if x < -9.0 { exactly(libm::exp, x) } else { 1.0 / (1.0 + exactly(libm::exp, -x)) }
}

/// Moves the remainder of a division to the divisor's side of zero.
#[inline(always)]
fn with_sign_of<T: Number + PartialOrd>(rest: T, divisor: T) -> T {
    if rest != T::ZERO && (rest < T::ZERO) != (divisor < T::ZERO) {
        rest.plus(divisor)
    } else {
        rest
    }
}

fn whole_power<T: Number>(base: T, exponent: u64) -> T {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(T::ONE, |power, bit| {
        power.times(power).times(if exponent >> bit & 1 == 1 { base } else { T::ONE })
    })
}
