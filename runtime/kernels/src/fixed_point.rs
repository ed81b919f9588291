//! Functions of fixed-point numbers, with the bits of LiteRT's reference kernels. "Qn" is an `i32`
//! with n bits between the sign and the point.

use num_traits::{AsPrimitive, Float};

use crate::rescale::{Multiplier, doubling_high_product as product, rounding_shift};

/// `value * 2^shift`, saturated, for a shift of at most 32.
#[inline(always)]
pub fn saturating_shift(value: i32, shift: u32) -> i32 {
    (i64::from(value) << shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// `1 / (1 + x)` in Q0, for `x` in Q0 and not negative.
#[inline(always)]
pub fn one_over_one_plus(x: i32) -> i32 {
    // Newton's method in Q2, from the best straight line: 48/17 - 32/17 d.
    let half_denominator = ((i64::from(x) + (1 << 31)) / 2) as i32;
    let mut estimate = 1_515_870_810 + product(half_denominator, -1_010_580_540);
    for _ in 0..3 {
        let error = (1 << 29) - product(half_denominator, estimate);
        estimate += saturating_shift(product(estimate, error), 2);
    }
    saturating_shift(estimate, 1)
}

/// `1 / value`, for a positive value with this many integer bits.
#[inline(always)]
pub fn reciprocal(value: i32, integer_bits: i32) -> Multiplier {
    let headroom = value.leading_zeros();
    let fraction = value.wrapping_shl(headroom) & i32::MAX;
    Multiplier { multiplier: one_over_one_plus(fraction), shift: headroom as i32 - integer_bits }
}

/// `1 / sqrt(value)`. Values under 1 count as 1.
pub fn inverse_sqrt(mut value: i32) -> Multiplier {
    if value <= 1 {
        return Multiplier { multiplier: i32::MAX, shift: 0 };
    }
    let mut shift = -11;
    if value >= 1 << 29 {
        (value, shift) = (value / 4, shift - 1);
    }
    let bit_pairs = (value.leading_zeros() as i32 - 1) / 2 - 1;
    shift += bit_pairs;
    // Newton's method in Q3, from 1.
    let half_value = rounding_shift(value << (2 * bit_pairs) >> 1, 1);
    let mut estimate = 1 << 28;
    for _ in 0..5 {
        let cube = saturating_shift(product(product(estimate, estimate), estimate), 6);
        estimate = saturating_shift(product(3 << 27, estimate) - product(half_value, cube), 3);
    }
    const HALF_SQRT_2: i32 = 1_518_500_250;
    Multiplier { multiplier: product(estimate, HALF_SQRT_2) << shift.max(0), shift: shift.min(0) }
}

/// The logistic function in units of 2^-15, of `x` in units of 1 / (3 * 4096).
#[inline(always)]
pub fn logistic_i16(x: i32) -> i16 {
    let upper = logistic_between(x.unsigned_abs(), 9).unwrap_or(0x7fff << 10);
    ((if x >= 0 { upper } else { (1 << 25) - upper - 1 } + (1 << 9)) >> 10) as i16
}

/// The hyperbolic tangent in units of 2^-15, of `x` in units of 1 / (3 * 4096).
#[inline(always)]
pub fn tanh_i16(x: i32) -> i16 {
    let upper = logistic_between(x.unsigned_abs(), 8).unwrap_or(0xffff << 8) - (1 << 23);
    ((if x >= 0 { upper } else { -upper - 1 } + (1 << 7)) >> 8) as i16
}

/// [`LOGISTIC`] between two entries, with `bits` of fraction in the position and in the result.
#[inline(always)]
fn logistic_between(position: u32, bits: u32) -> Option<i32> {
    let (index, fraction) = ((position >> bits) as usize, (position % (1 << bits)) as i32);
    let (low, high) = (i32::from(*LOGISTIC.get(index)?), i32::from(*LOGISTIC.get(index + 1)?));
    Some((low << bits) + fraction * (high - low))
}

/// About `65536 / (1 + e^(-i / 24))`. Results depend on these very values, which no rounding rule gives.
static LOGISTIC: [u16; 256] = [
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535,
];

/// The entries of a table that [`interpolate`] reads: one for every 128 inputs, and one for the end.
pub const SAMPLES: usize = 513;

/// Samples `function` for [`interpolate`]. Inputs have this scale and zero point, and outputs have
/// `output_scale` and no zero point.
pub fn sample<F: Float + From<f32> + AsPrimitive<i16>>(
    (input_scale, zero_point): (F, i32),
    output_scale: F,
    function: impl Fn(F) -> F,
) -> [i16; SAMPLES] {
    let real = |value: i32| <F as From<f32>>::from(value as f32);
    let [first, last] = [-32768, 32767].map(|end| input_scale * real(end - zero_point));
    let (step, two) = ((last - first) / real(512), real(2));
    let per_unit = real(65536) / (output_scale * real(32767) - output_scale * real(-32768));
    let (at, round) = (|x: F| function(x) * per_unit, F::round);
    core::array::from_fn(|index| {
        if index == SAMPLES - 1 {
            return round(at(last)).as_();
        }
        // Moves the sample by half of the error that a straight line has midway to the next.
        let [start, end] = [index, index + 1].map(|index| first + real(index as i32) * step);
        let value = round(at(start));
        let error = round((at(end) + value) / two) - round(at(start + step / two));
        (if error.is_finite() { value - round(error / two) } else { value }).as_()
    })
}

/// A sampled function at `x`, on the straight line between two samples.
#[inline(always)]
pub fn interpolate(samples: &[i16; SAMPLES], x: i16) -> i16 {
    let index = (256 + (x >> 7)) as usize;
    let slope = i32::from(samples[index + 1].wrapping_sub(samples[index]));
    samples[index].wrapping_add(((slope * i32::from(x & 0x7f) + 64) >> 7) as i16)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn real(scale: Multiplier) -> f64 {
        f64::from(scale.multiplier) * 2f64.powi(scale.shift - 31)
    }

    #[test]
    fn inverses_are_close() {
        for value in [1, 2, 3, 255, 65535, 1 << 29, i32::MAX] {
            let exact = f64::from(value);
            assert!((real(reciprocal(value, 31)) * exact - 1.0).abs() < 1e-6, "{value}");
            assert!((real(inverse_sqrt(value)) * exact.sqrt() - 1.0).abs() < 1e-4, "{value}");
        }
    }

    #[test]
    fn curves_are_close() {
        let samples = sample((1.0 / 4096.0, 0), 1.0 / 32768.0, f32::tanh);
        for x in i16::MIN..=i16::MAX {
            let real = f64::from(x) / 4096.0;
            let rows = [
                (logistic_i16(3 * i32::from(x)), 1.0 / (1.0 + (-real).exp())),
                (tanh_i16(3 * i32::from(x)), real.tanh()),
                (interpolate(&samples, x), real.tanh()),
            ];
            for (found, wanted) in rows {
                assert!((f64::from(found) - wanted * 32768.0).abs() < 7.0, "{found} at {x}");
            }
        }
    }
}
