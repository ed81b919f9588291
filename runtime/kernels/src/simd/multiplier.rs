//! [`Multiplier::apply`] on vectors.

use super::Simd;
use crate::rescale::Multiplier;

/// One [`Multiplier`], ready to scale every lane of a vector.
#[derive(Clone, Copy)]
pub struct VectorMultiplier<S: Simd> {
    simd: S,
    multiplier: S::Int,
    left_shift: S::Int,
    right_shift: S::Int,
    /// Half of the last place that the right shift keeps, as the high half of a 64-bit lane, plus the first rounding.
    rounding: S::Int,
    /// All ones if there is a right shift, whose ties go away from zero.
    tie_mask: S::Int,
}

impl<S: Simd> VectorMultiplier<S> {
    /// Spreads `scale` over a vector.
    #[inline(always)]
    pub fn new(simd: S, scale: Multiplier) -> Self {
        let half = (1u32 << scale.right_shift() >> 1) as i32;
        Self {
            simd,
            multiplier: simd.splat(scale.multiplier),
            left_shift: simd.splat(scale.left_shift() as i32),
            right_shift: simd.splat(scale.right_shift() as i32),
            rounding: simd.high_halves(simd.splat(i32::MIN), simd.splat(half)),
            tie_mask: simd.splat(-i32::from(half != 0)),
        }
    }

    /// [`Multiplier::apply`] on each lane, for lanes that are within ±2^30 after the left shift and a scale that is not
    /// negative.
    #[inline(always)]
    pub fn apply(&self, values: S::Int) -> S::Int {
        let simd = self.simd;
        let shifted = simd.shift_left(values, self.left_shift);
        if S::RESCALES_ANY_SUM {
            let shift = simd.add(self.right_shift, simd.splat(1));
            return simd.rescale(shifted, [self.multiplier, simd.splat(0), shift], true);
        }
        let doubled = simd.add(shifted, shifted);
        let even = simd.add_i64(simd.mul_even(doubled, self.multiplier), self.rounding);
        let odd = simd
            .add_i64(simd.mul_even(simd.duplicate_odd(doubled), self.multiplier), self.rounding);
        let tie_break = simd.and(simd.shift_right(values, simd.splat(31)), self.tie_mask);
        simd.shift_right(simd.add(simd.high_halves(even, odd), tie_break), self.right_shift)
    }
}
