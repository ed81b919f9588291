//! Conversions between `f32` and the bits of `f16`. The `half` crate's have branches.

/// What the two exponent biases differ by, in the place of an `f32` exponent.
const BIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL: u32 = BIAS + (1 << 23);
const OVERFLOW: u32 = BIAS + (31 << 23);
/// The last place of this is that of the subnormal halves.
const SUBNORMAL_PLACE: f32 = 0.5;

/// The bits of the nearest half float, with ties to even.
#[inline(always)]
pub fn to_half(x: f32) -> u16 {
    let size = x.abs().to_bits();
    let normal = (size + 0xfff + (size >> 13 & 1)).wrapping_sub(BIAS) >> 13;
    let subnormal = (x.abs() + SUBNORMAL_PLACE).to_bits().wrapping_sub(SUBNORMAL_PLACE.to_bits());
    let finite = if size < LEAST_NORMAL { subnormal } else { normal };
    let special = if x.is_nan() { 0x7e00 | size >> 13 & 0x3ff } else { 0x7c00 };
    (x.to_bits() >> 16 & 0x8000 | if size < OVERFLOW { finite } else { special }) as u16
}

/// The value of the half float with these bits.
#[inline(always)]
pub fn from_half(bits: u16) -> f32 {
    let bits = u32::from(bits);
    let normal = ((bits & 0x7fff) << 13) + BIAS;
    let subnormal = f32::from_bits(SUBNORMAL_PLACE.to_bits() | bits & 0x3ff) - SUBNORMAL_PLACE;
    let finite = if normal < LEAST_NORMAL { subnormal.to_bits() } else { normal };
    let quiet = u32::from(normal > OVERFLOW) << 22;
    let size = if normal < OVERFLOW { finite } else { (normal + BIAS) | quiet };
    f32::from_bits(size | (bits & 0x8000) << 16)
}

#[cfg(test)]
mod tests {
    use ::half::f16;

    use super::*;

    #[test]
    fn every_half_and_every_tie_converts_as_in_the_library() {
        for bits in 0..=u16::MAX {
            let wide = f16::from_bits(bits).to_f32().to_bits();
            assert_eq!(from_half(bits).to_bits(), wide, "{bits:#x}");
            let near = [0, 0xfff, 0x1000, 0x1001].map(|excess| wide + excess);
            for x in near.into_iter().chain([u32::from(bits) << 16]).map(f32::from_bits) {
                assert_eq!(to_half(x), f16::from_f32(x).to_bits(), "{x:e}");
            }
        }
    }
}
