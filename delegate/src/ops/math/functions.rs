//! The element-wise functions that no builtin op has.
//!
//! Those of `f32` are vector approximations, as TensorFlow's are.

use flexlite_runtime::kernels::math;
use flexlite_runtime::kernels::number::{Number, Real};
use flexlite_runtime::{Bool, Complex, functions};

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
/// What SELU falls to, below zero.
const SELU_DEPTH: f64 = 1.758_099_340_847_376_8;

functions! {
    /// The tangent.
    Tan(x) { [f32] => math::tan(x), [f64] => libm::tan(x) }
    /// The angle that has this tangent.
    Atan(x) { [f32] => math::atan(x), [f64] => libm::atan(x) }
    /// The hyperbolic sine.
    Sinh(x) { [f32] => math::sinh(x), [f64] => libm::sinh(x) }
    /// The hyperbolic cosine.
    Cosh(x) { [f32] => math::cosh(x), [f64] => libm::cosh(x) }
    /// `1 / x`.
    Reciprocal(x) { floats => 1.0 / x, [Complex<f64>] => x.finv() }
    /// `ln(1 + e^x)`.
    Softplus(x) {
        [f32] => x.max(0.0) + math::log_1p(math::exp(-x.abs())),
        [f64] => x.max(0.0) + libm::log1p(libm::exp(-x.abs())),
    }
    /// The scaled exponential linear unit.
    Selu(x) {
        [f32] => {
            let below = SELU_DEPTH as f32 * math::exp_m1(x);
            if x < 0.0 { below } else { SELU_SCALE as f32 * x }
        },
        [f64] => if x < 0.0 { SELU_DEPTH * libm::expm1(x) } else { SELU_SCALE * x },
    }
    /// Rounds towards zero.
    Truncate(x) { [f32] => math::floor(x.abs()).copysign(x), [f64] => libm::trunc(x) }
    /// Clears as many of the lowest bits as the parameter says. A NaN is kept.
    ClearBits(x; constants) {
        floats => match constants.parameter as u32 {
            _ if x.is_nan() => x,
            count => T::from_bits(x.to_bits().wrapping_shr(count).wrapping_shl(count)),
        },
    }
    /// Whether `x` is neither infinite nor NaN.
    IsFinite(x) { floats as Bool => x.is_finite().into() }
    /// Whether `x` is NaN.
    IsNan(x) { floats as Bool => x.is_nan().into() }
    /// How many bits are 1.
    CountOnes(x) { integers as u8 => x.count_ones() as u8 }

    /// `a / b`, rounded towards zero. The least integer over -1 wraps.
    Quotient(a, b) where Zero { wide_integers => if b == 0 { 0 } else { a.wrapping_div(b) } }
    /// `a / b`, or 0 if `b` is.
    DivOrZero(a, b) {
        floats => if b == 0.0 { 0.0 } else { a / b },
        [Complex<f64>] => if b == T::ZERO || a * b.conj() == T::ZERO { T::ZERO } else { a.fdiv(b) },
    }
    /// `a * b`, or 0 if `b` is.
    MulOrZero(a, b) { [f32, f64, Complex<f64>] => unless_zero(b, a * b) }
    /// `x / y`, or 0 if `x` is.
    XOverY(x, y) { floats => unless_zero(x, x / y), [Complex<f64>] => unless_zero(x, x.fdiv(y)) }
    /// `x * ln(y)`, or 0 if `x` is.
    XLogY(x, y) {
        [f32] => unless_zero(x, x * math::log(y)),
        [f64] => unless_zero(x, x * libm::log(y)),
        [Complex<f64>] => unless_zero(x, x * y.ln()),
    }
    /// `x * ln(1 + y)`, or 0 if `x` is.
    XLog1pY(x, y) {
        [f32] => unless_zero(x, x * math::log_1p(y)),
        [f64] => unless_zero(x, x * libm::log1p(y)),
        [Complex<f64>] => unless_zero(x, x * super::complex::log_1p(y)),
    }
    /// The greater operand, or NaN if either is.
    MaximumOrNan(a, b) { floats => if (a < b) | b.is_nan() { b } else { a } }
    /// The lesser operand, or NaN if either is.
    MinimumOrNan(a, b) { floats => if (b < a) | b.is_nan() { b } else { a } }
    /// Whether the operands differ by at most the parameter.
    Near(a, b; constants) { floats as Bool => ((a - b).abs() <= constants.parameter as T).into() }
    /// `x << count`, with the count clamped to the width of the type.
    ShiftLeftClamped(x, count) { integers => x << count.clamp(0, T::BITS as T - 1) }
    /// `x` between two bounds, of which the lower wins. Each part of a complex number has its own.
    Clip(x, min, max) {
        [f32, f64, i32, i64, u64] => clip(x, min, max),
        [Complex<f64>] => T::new(clip(x.re, min.re, max.re), clip(x.im, min.im, max.im)),
    }
}

// Each takes the gradient of a function's output, and either its input `x` or its output `y`.
functions! {
    /// The gradient of ReLU.
    ReluGradient(dy, x) { [f32, f64, i32, i64, u64] => dy.times(one_if(x > T::ZERO)) }
    /// The gradient of ReLU6.
    Relu6Gradient(dy, x) {
        [f32, f64, i32, i64, u64] => dy.times(one_if((x > T::ZERO) & (x < 6 as T))),
    }
    /// The gradient of a leaky ReLU, whose slope is the parameter.
    LeakyReluGradient(dy, x; constants) {
        floats => if x > 0.0 { dy } else { dy * constants.parameter as T },
    }
    /// The gradient of ELU.
    EluGradient(dy, y) { floats => if y < 0.0 { dy * (y + 1.0) } else { dy } }
    /// The gradient of [`Selu`].
    SeluGradient(dy, y) { floats => dy * if y < 0.0 { y + SELU_DEPTH as T } else { SELU_SCALE as T } }
    /// The gradient of [`Softplus`].
    SoftplusGradient(dy, x) { [f32] => dy / (math::exp(-x) + 1.0), [f64] => dy / (libm::exp(-x) + 1.0) }
    /// The gradient of softsign.
    SoftsignGradient(dy, x) { floats => dy / ((x.abs() + 1.0) * (x.abs() + 1.0)) }
    /// The gradient of the logistic function.
    LogisticGradient(y, dy) { [f32, f64, Complex<f64>] => dy * (y * (T::ONE - y)) }
    /// The gradient of the hyperbolic tangent.
    TanhGradient(y, dy) { [f32, f64, Complex<f64>] => dy * (T::ONE - y * y) }
    /// The gradient of [`Reciprocal`].
    ReciprocalGradient(y, dy) {
        floats => unless_zero(dy, -y * y * dy),
        [Complex<f64>] => unless_zero(dy, -(y * y).conj() * dy),
    }
    /// The gradient of the square root.
    SqrtGradient(y, dy) {
        floats => unless_zero(dy, 0.5 * dy / y),
        [Complex<f64>] => unless_zero(dy, (0.5 * dy).fdiv(y.conj())),
    }
    /// The gradient of one over the square root.
    RsqrtGradient(y, dy) {
        floats => unless_zero(dy, -0.5 * (dy * y) * (y * y)),
        [Complex<f64>] => unless_zero(dy, -0.5 * dy * (y * y * y).conj()),
    }
}

#[inline(always)]
fn unless_zero<T: Number>(test: T, value: T) -> T {
    if test == T::ZERO { T::ZERO } else { value }
}

#[inline(always)]
fn one_if<T: Number>(condition: bool) -> T {
    if condition { T::ONE } else { T::ZERO }
}

#[inline(always)]
fn clip<T: Real>(x: T, min: T, max: T) -> T {
    x.within(T::LEAST, max).within(min, T::GREATEST)
}
