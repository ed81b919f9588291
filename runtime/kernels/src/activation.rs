//! The clamp that many ops apply to their results.

use bytemuck::{Pod, Zeroable};

/// Bounds on real results. Without an activation they are infinite.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Activation {
    /// The least result.
    pub min: f32,
    /// The greatest result.
    pub max: f32,
}

impl Activation {
    /// Leaves every value alone.
    pub const NONE: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY };
    /// At least 0.
    pub const RELU: Self = Self { min: 0.0, max: f32::INFINITY };
    /// From 0 to 6.
    pub const RELU6: Self = Self { min: 0.0, max: 6.0 };
    /// From -1 to 1.
    pub const RELU_N1_TO_1: Self = Self { min: -1.0, max: 1.0 };
    /// From 0 to 1.
    pub const RELU_0_TO_1: Self = Self { min: 0.0, max: 1.0 };

    /// Clamps a value, and keeps a NaN.
    #[inline(always)]
    pub fn apply(self, value: f32) -> f32 {
        let raised = if value < self.min { self.min } else { value };
        if raised > self.max { self.max } else { raised }
    }

    /// The bounds on integers that have this scale and zero point, and a type with these `limits`.
    pub fn quantized(self, scale: f32, zero_point: i32, limits: Bounds) -> Bounds {
        let quantize = |real: f32| {
            let steps = libm::roundf(real / scale) as i64;
            steps.saturating_add(zero_point.into()).max(limits.min.into()).min(limits.max.into())
        };
        Bounds { min: quantize(self.min) as i32, max: quantize(self.max) as i32 }
    }
}

/// Bounds on quantised results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Bounds {
    /// The least result.
    pub min: i32,
    /// The greatest result.
    pub max: i32,
}

impl Bounds {
    /// The range of a signed integer of 1 to 32 bits.
    #[inline]
    pub const fn signed(bits: usize) -> Self {
        Self { min: i32::MIN >> (32 - bits), max: i32::MAX >> (32 - bits) }
    }

    /// The range of an unsigned integer of 1 to 31 bits.
    pub const fn unsigned(bits: usize) -> Self {
        Self { min: 0, max: i32::MAX >> (31 - bits) }
    }

    /// Clamps a value.
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        value.max(self.min).min(self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_round_and_stay_within_the_type() {
        let rows = [
            (Activation::NONE, 0.1, 3, Bounds::signed(8), [-128, 127]),
            (Activation::NONE, 0.1, 3, Bounds::signed(32), [i32::MIN, i32::MAX]),
            (Activation::RELU, 0.1, 3, Bounds::unsigned(8), [3, 255]),
            (Activation::RELU6, 4.0, -5, Bounds::signed(8), [-5, -3]),
            (Activation::RELU_N1_TO_1, 1e-30, 0, Bounds::signed(16), [-32768, 32767]),
        ];
        for (activation, scale, zero_point, limits, [min, max]) in rows {
            assert_eq!(activation.quantized(scale, zero_point, limits), Bounds { min, max });
        }
        assert!(Activation::RELU6.apply(f32::NAN).is_nan());
    }
}
