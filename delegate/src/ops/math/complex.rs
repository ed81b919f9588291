//! Functions of complex numbers. Most that round more than once work in `f64`.

use bytemuck::{cast_slice, cast_slice_mut};
use flexlite_runtime::kernels::math;
use flexlite_runtime::kernels::number::Convert;
use flexlite_runtime::steps::elementwise::{Function, each};
use flexlite_runtime::{Call, Complex, ElementType, Fault, Kernel, functions, kernel};

type C64 = Complex<f32>;
type C128 = Complex<f64>;

functions! {
    /// The number with these parts.
    FromParts(re, im) { [f32] as C64 => C64::new(re, im), [f64] as C128 => C128::new(re, im) }
    /// The conjugate.
    Conjugate(z) { complex => z.conj() }
    /// The angle from the real axis.
    Angle(z) { [C64] as f32 => math::atan2(z.im, z.re), [C128] as f64 => z.arg() }
    /// `z / |z|`, or 0.
    Sign(z) { [C128] => if z == T::ZERO { T::ZERO } else { z / z.norm() } }
    /// `|a - b|^2`.
    SquaredDistance(a, b) { [C128] => (a - b).norm_sqr().into() }
    /// `e^z`.
    WideExp(z) { [C128] => z.exp() }
    /// The natural logarithm.
    Log(z) { [C128] => z.ln() }
    /// `a` to the power `b`.
    Pow(a, b) { [C128] => a.powc(b) }
    /// The square root.
    Sqrt(z) { [C128] => z.sqrt() }
    /// One over the square root.
    Rsqrt(z) { [C128] => z.sqrt().finv() }
    /// `1 / (1 + e^-z)`.
    Logistic(z) {
        [C128] => if z.re < 0.0 { z.exp() / (1.0 + z.exp()) } else { (1.0 + (-z).exp()).inv() },
    }
    /// The sine.
    Sin(z) { [C128] => z.sin() }
    /// The cosine.
    Cos(z) { [C128] => z.cos() }
    /// The tangent.
    Tan(z) { [C128] => swapped(tanh(swapped(z))) }
    /// The angle that has this tangent.
    Atan(z) { [C128] => atan(z) }
    /// The hyperbolic sine.
    Sinh(z) { [C128] => z.sinh() }
    /// The hyperbolic cosine.
    Cosh(z) { [C128] => z.cosh() }
    /// The hyperbolic tangent.
    Tanh(z) { [C128] => tanh(z) }
}

/// `e^z`, with a vector loop for single precision.
pub struct Exp;

impl Function<1> for Exp {
    fn kernel(&self, element: ElementType) -> Option<(Kernel, ElementType)> {
        match element {
            ElementType::Complex64 => Some((kernel!(exp), element)),
            _ => WideExp.kernel(element),
        }
    }
}

fn exp(call: &mut Call) -> core::result::Result<(), Fault> {
    each(call, [size_of::<C64>() as u8, 0, 0], size_of::<C64>(), |call, [input, ..], output| {
        let (input, output) = (cast_slice::<_, C64>(input), cast_slice_mut::<_, C64>(output));
        let is_moderate = |z: C64| (z.re < 88.0) & (z.im.abs() <= 1_048_576.0);
        let are_moderate = call.cpu.vectorized(
            #[inline(always)]
            || {
                let mut are_moderate = true;
                for (result, &z) in output.iter_mut().zip(input) {
                    let (sine, cosine) = math::sin_cos_of_moderate(z.im);
                    *result =
                        C64::new(cosine, if z.im == 0.0 { z.im } else { sine }) * math::exp(z.re);
                    are_moderate &= is_moderate(z);
                }
                are_moderate
            },
        );
        if !are_moderate {
            let rest = output.iter_mut().zip(input).filter(|(_, z)| !is_moderate(**z));
            rest.for_each(|(result, z)| *result = z.convert::<C128>().exp().convert());
        }
    })
}

fn swapped(z: C128) -> C128 {
    C128::new(z.im, z.re)
}

/// Kahan's formula, which neither overflows nor cancels near a pole.
fn tanh(z: C128) -> C128 {
    let (tan, sinh) = (libm::tan(z.im), libm::sinh(z.re.clamp(-100.0, 100.0)));
    let factor = 1.0 + tan * tan;
    C128::new(factor * sinh * libm::hypot(1.0, sinh), tan) / (1.0 + factor * sinh * sinh)
}

fn atan(z: C128) -> C128 {
    let halves = log_1p(swapped(z)) - log_1p(-swapped(z));
    swapped(0.5 * halves)
}

/// `ln(1 + z)`, accurate for small `z`.
pub(super) fn log_1p(z: C128) -> C128 {
    let sum = C128::new(1.0 + z.re, z.im);
    match z.l1_norm() < 0.5 {
        true => C128::new(0.5 * libm::log1p(z.re * (2.0 + z.re) + z.im * z.im), sum.arg()),
        false => sum.ln(),
    }
}
