//! The kinds of arithmetic in which pixels are blended.

use core::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable};

use super::{Blend, FRACTION_BITS, Stretch};
use crate::math;

/// The type of weights and of weighted sums: a float, or an integer in fixed point.
pub trait Weight: Pod {
    /// The input positions and their weights for an output position.
    fn blend(stretch: &Stretch, position: usize) -> Blend<Self>;

    /// The weighted sum of two values.
    fn mix(values: [Self; 2], weights: [Self; 2]) -> Self;
}

/// An element that can be blended with weights of type `W`.
pub trait Blended<W: Weight>: Pod + Send + Sync {
    /// The elements of the result.
    type Output: Pod + Send;

    /// The element, ready to be weighted.
    fn widen(self) -> W;

    /// The element for a sum that is weighted by row and by column.
    fn narrow(sum: W) -> Self::Output;
}

#[inline(always)]
fn dot<W: Copy + Add<Output = W> + Mul<Output = W>>(values: [W; 2], weights: [W; 2]) -> W {
    values[0] * weights[0] + values[1] * weights[1]
}

macro_rules! weight {
    ($weight:ty, $blend:path, $mix:expr) => {
        impl Weight for $weight {
            fn blend(stretch: &Stretch, position: usize) -> Blend<Self> {
                $blend(stretch, position)
            }

            #[inline(always)]
            fn mix(values: [Self; 2], weights: [Self; 2]) -> Self {
                $mix(values, weights)
            }
        }
    };
}

macro_rules! blended {
    ($element:ty => $weight:ty => $output:ty, |$sum:ident| $narrow:expr) => {
        impl Blended<$weight> for $element {
            type Output = $output;

            #[inline(always)]
            fn widen(self) -> $weight {
                self.into()
            }

            #[inline(always)]
            fn narrow($sum: $weight) -> $output {
                $narrow
            }
        }
    };
}

weight!(f32, Stretch::blend, dot);
blended!(f32 => f32 => f32, |sum| sum);
blended!(u8 => f32 => u8, |sum| math::round_to_small_int(math::floor(sum + 0.5)) as u8);

macro_rules! fixed_point {
    ($($weight:ty: $($integer:ty),*;)*) => {$(
        weight!($weight, Stretch::fixed_blend, dot);
        // Ties go away from zero.
        $(blended!($integer => $weight => $integer, |sum| {
            const SHIFT: u32 = 2 * FRACTION_BITS;
            let is_negative = <$integer>::MIN != 0 && sum < 0;
            ((sum + (1 << (SHIFT - 1)) - <$weight>::from(is_negative)) >> SHIFT) as $integer
        });)*
    )*};
}

fixed_point! { i32: i8, u8; i64: i16; }

/// TensorFlow's floats, which go part of the way from one pixel to the next. That keeps a flat area
/// exactly flat, so it survives a cast back to integers.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Lerp(pub f32);

impl Lerp {
    /// The value at `share` of the way from `from` to `to`.
    #[inline(always)]
    pub fn between(from: f32, to: f32, share: f32) -> f32 {
        from + (to - from) * share
    }

    fn neighbours(stretch: &Stretch, position: usize) -> Blend<Self> {
        let center = stretch.center(position);
        let share = center - math::floor(center);
        Blend { positions: stretch.around(center), weights: [Self(1.0 - share), Self(share)] }
    }

    #[inline(always)]
    fn partway([from, to]: [Self; 2], [_, share]: [Self; 2]) -> Self {
        Self(Self::between(from.0, to.0, share.0))
    }
}

impl<T: Into<f32>> From<T> for Lerp {
    #[inline(always)]
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

weight!(Lerp, Lerp::neighbours, Lerp::partway);
blended!(f32 => Lerp => f32, |sum| sum.0);
blended!(u8 => Lerp => f32, |sum| sum.0);
