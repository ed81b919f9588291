//! Arithmetic on quantised values, with the roundings of LiteRT's reference kernels.

use bytemuck::{Pod, Zeroable};

use crate::activation::Bounds;
use crate::fixed_point::reciprocal;
use crate::rescale::{Multiplier, doubling_high_product, rounding_shift};

/// How results become values of the output.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Finish {
    /// The output's zero point.
    pub zero_point: i32,
    /// Its range, after any activation.
    pub bounds: Bounds,
}

impl Finish {
    /// The output for a result that has its scale already.
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        self.bounds.apply(value.saturating_add(self.zero_point))
    }
}

/// A function with one slope on each side of zero: a change of scale, a ReLU or an absolute value.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Slopes {
    /// The input's zero point.
    pub zero_point: i32,
    /// The slope from zero upwards.
    pub above: Multiplier,
    /// The size of the slope below zero.
    pub below: Multiplier,
    /// What inputs below zero are multiplied by before scaling, and after: 1 or -1.
    pub signs_below: [i32; 2],
    /// The output.
    pub finish: Finish,
}

impl Slopes {
    /// The output for one input.
    #[inline(always)]
    pub fn apply(&self, value: i32) -> i32 {
        let (value, [before, after]) = (value.wrapping_sub(self.zero_point), self.signs_below);
        self.finish.apply(match value >= 0 {
            true => self.above.apply(value),
            false => self.below.apply(value.wrapping_mul(before)).wrapping_mul(after),
        })
    }
}

/// The numbers that a [`Formula`] works with.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Scaling {
    /// The zero point of each input.
    pub zero_points: [i32; 2],
    /// The bits of fraction that inputs get before they are brought to one scale.
    pub fraction_bits: u32,
    /// Brings each input to the common scale.
    pub inputs: [Multiplier; 2],
    /// Brings the result to the output's scale.
    pub output: Multiplier,
    /// The output.
    pub finish: Finish,
}

impl Scaling {
    /// The output for two inputs.
    #[inline(always)]
    pub fn apply<F: Formula>(&self, a: i32, b: i32) -> i32 {
        self.finish.apply(F::apply(self, a - self.zero_points[0], b - self.zero_points[1]))
    }

    #[inline(always)]
    fn common(&self, input: usize, value: i32) -> i32 {
        self.inputs[input].apply(value << self.fraction_bits)
    }
}

/// A function of two quantised values of at most 16 bits.
pub trait Formula {
    /// The result at the output's scale, for inputs from which the zero points have been taken.
    fn apply(scaling: &Scaling, a: i32, b: i32) -> i32;
}

macro_rules! formulas {
    ($($(#[$doc:meta])* $name:ident($scaling:tt, $a:ident, $b:ident) $body:block)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Formula for $name {
            #[inline(always)]
            fn apply($scaling: &Scaling, $a: i32, $b: i32) -> i32 $body
        }
    )*};
}

formulas! {
    /// `a + b`.
    Sum(scaling, a, b) {
        scaling.output.apply(scaling.common(0, a).wrapping_add(scaling.common(1, b)))
    }
    /// `a - b`.
    Difference(scaling, a, b) {
        scaling.output.apply(scaling.common(0, a).wrapping_sub(scaling.common(1, b)))
    }
    /// `(a - b)^2`.
    SquaredDifference(scaling, a, b) {
        let difference = scaling.common(0, a).wrapping_sub(scaling.common(1, b));
        scaling.output.apply(difference.wrapping_mul(difference))
    }
    /// -1, 0 or 1, as `a` is below, at or above `b`.
    Order(scaling, a, b) {
        scaling.common(0, a).cmp(&scaling.common(1, b)) as i32
    }
    /// `a * b`.
    Product(scaling, a, b) {
        scaling.output.apply(a.wrapping_mul(b))
    }
    /// The top byte of the product of two 16-bit fractions, whatever the scales.
    ProductOfFractions(_, a, b) {
        rounding_shift((a.wrapping_mul(b).wrapping_add(1 << 14) >> 15).min(i16::MAX.into()), 8)
    }
    /// `a / b`.
    Quotient(scaling, a, b) {
        let (a, inverse) = (a * b.signum(), reciprocal(b.abs(), 31));
        let headroom = a.unsigned_abs().leading_zeros() - u32::from(a >= 0 || -a & (-a - 1) != 0);
        let quotient = doubling_high_product(a << headroom, inverse.multiplier);
        let shift = scaling.output.shift + inverse.shift - headroom as i32;
        match shift {
            ..-31 => 0,
            -31..=0 => Multiplier { shift, ..scaling.output }.apply(quotient),
            _ => Multiplier { shift, ..scaling.output }.apply_once(quotient),
        }
    }
    /// `a` scaled as the first input if it is not negative, or else `a * b`.
    Prelu(scaling, a, b) {
        if a >= 0 { scaling.inputs[0].apply(a) } else { Product::apply(scaling, a, b) }
    }
}
