//! Multiplying integers by a real scale, with the roundings of LiteRT's reference kernels.

use bytemuck::{Pod, Zeroable};

/// The real number `multiplier * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Multiplier {
    /// The fraction, in units of 2^-31: zero, or at least 2^30 in size.
    pub multiplier: i32,
    /// The power of two: negative for scales under a half.
    pub shift: i32,
}

impl Multiplier {
    /// The scale of the coarser input of a sum, which a shift applies exactly.
    pub(crate) const HALF: Self = Self { multiplier: 1 << 30, shift: 0 };

    /// The nearest multiplier to `real`. Scales under 2^-32, and those that are not finite, become zero.
    pub fn from_real(real: f64) -> Self {
        let (fraction, mut shift) = libm::frexp(real);
        let mut multiplier = libm::round(fraction * (1u64 << 31) as f64) as i64;
        if multiplier == 1 << 31 {
            multiplier /= 2;
            shift += 1;
        }
        if shift < -31 || !real.is_finite() {
            return Self::default();
        }
        Self { multiplier: multiplier as i32, shift }
    }

    /// How far [`apply`](Self::apply) shifts left before it multiplies.
    #[inline(always)]
    pub fn left_shift(self) -> u32 {
        self.shift.clamp(0, 31) as u32
    }

    /// How far [`apply`](Self::apply) shifts right after it multiplies.
    #[inline(always)]
    pub fn right_shift(self) -> u32 {
        -self.shift.clamp(-31, 0) as u32
    }

    /// Scales with two roundings, as most ops do: the product to nearest with ties up, then the shift with ties away
    /// from zero. A left shift wraps.
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        rounding_shift(
            doubling_high_product(value << self.left_shift(), self.multiplier),
            self.right_shift(),
        )
    }

    /// [`apply`](Self::apply), with the shift's ties going up as well.
    #[inline(always)]
    pub fn apply_with_ties_up(self, value: i32) -> i32 {
        let product = doubling_high_product(value << self.left_shift(), self.multiplier);
        ((i64::from(product) + (1 << self.right_shift() >> 1)) >> self.right_shift()) as i32
    }

    /// Scales with one rounding, to nearest with ties up. The result saturates.
    #[inline(always)]
    pub fn apply_once(self, value: i32) -> i32 {
        let shift = 31 - self.shift.clamp(-31, 30);
        let scaled = (i64::from(value) * i64::from(self.multiplier) + (1 << (shift - 1))) >> shift;
        scaled.clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// Scales the 48-bit sum of an op with 16-bit activations: one rounding, with the multiplier cut to 16 bits.
    #[inline(always)]
    pub fn apply_i64(self, value: i64) -> i32 {
        let (multiplier, shift) = self.shortened();
        (value.wrapping_mul(multiplier).wrapping_add(1 << (shift - 1)) >> shift) as i32
    }

    /// The 16-bit multiplier and the right shift of [`apply_i64`](Self::apply_i64).
    #[inline(always)]
    pub fn shortened(self) -> (i64, i32) {
        let multiplier = ((i64::from(self.multiplier) + (1 << 15)) >> 16).min(0x7fff);
        let shift = 15 - self.shift.clamp(-31, 14);
        (multiplier, shift)
    }
}

/// `a * b / 2^31`, to nearest with ties up. The one product that does not fit saturates.
#[inline(always)]
pub fn doubling_high_product(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32
}

/// `value / 2^shift`, to nearest with ties away from zero. `shift` counts modulo 32.
#[inline(always)]
pub fn rounding_shift(value: i32, shift: u32) -> i32 {
    let mask = (1u32.wrapping_shl(shift) - 1) as i32;
    value.wrapping_shr(shift) + i32::from(value & mask > (mask >> 1) + i32::from(value < 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reals_split_into_fraction_and_shift() {
        let rows = [
            (0.0, 0, 0),
            (0.5, 1 << 30, 0),
            (3.0, 3 << 29, 2),
            (-0.125, -(1 << 30), -2),
            (1.0 - 1e-12, 1 << 30, 1),
            (1e-11, 0, 0),
            (f64::NAN, 0, 0),
            (f64::INFINITY, 0, 0),
        ];
        for (real, multiplier, shift) in rows {
            assert_eq!(Multiplier::from_real(real), Multiplier { multiplier, shift }, "{real}");
        }
    }

    #[test]
    fn each_rule_rounds_its_own_way() {
        // Scale, value, rounded twice, rounded once.
        let rows = [
            (0.25, 5, 2, 1),
            (0.25, -6, -2, -1),
            (0.25, -5, -1, -1),
            (0.5, -3, -1, -1),
            (3.0, -7, -21, -21),
        ];
        for (real, value, twice, once) in rows {
            let scale = Multiplier::from_real(real);
            assert_eq!(
                [scale.apply(value), scale.apply_once(value), scale.apply_i64(value.into())],
                [twice, once, once]
            );
        }
    }

    #[test]
    fn extremes_saturate() {
        assert_eq!(doubling_high_product(i32::MIN, i32::MIN), i32::MAX);
        assert_eq!(rounding_shift(i32::MIN, 31), -1);
        assert_eq!(
            Multiplier { multiplier: i32::MAX, shift: i32::MAX }.apply_once(i32::MIN),
            i32::MIN
        );
        assert_eq!(Multiplier { multiplier: i32::MAX, shift: i32::MIN }.apply(i32::MAX), 1);
    }
}
