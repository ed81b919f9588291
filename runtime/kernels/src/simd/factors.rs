//! The two roundings of [`Multiplier::apply`] as a few vector instructions with the same bits.
//!
//! For a sum `a`, a scale `M = m / 2^(31 + s)` and a right shift `s` of at least one, the result is
//! `floor(a * M + 1/2 + e)`, where `e` is `2^-(s + 1)` with the sign of `a`. With no shift, `e` is 0.

use crate::rescale::Multiplier;

/// The words of one lane for [`Simd::rescale`](super::Simd::rescale), if it gives the right byte for
/// every sum of at most `largest` in size. `in_floats` is the token's [`rescales_floats`](super::Registers).
#[inline]
pub fn rescale_factors(scale: Multiplier, largest: u64, in_floats: bool) -> Option<[i32; 3]> {
    let (multiplier, shift) = (scale.multiplier, scale.right_shift());
    if scale.shift > 0 || multiplier < 0 {
        return None;
    }
    if in_floats {
        floats(multiplier, shift, largest)
    } else {
        integers(multiplier, shift, largest)
    }
}

/// The words of a lane whose result is `below` for sums in `0..2^bits`, and if it has a `rise`, one more for as many sums
/// after those.
pub fn step_factors(below: i16, rise: bool, bits: u32, in_floats: bool) -> Option<[i32; 3]> {
    if in_floats {
        let slope = if rise { 0.5 / (1u64 << bits) as f32 } else { 0.0 };
        // Larger sums would be rounded, perhaps across the step.
        (bits <= if rise { 24 } else { 30 })
            .then(|| bytemuck::cast([slope, 0.0, f32::from(below) + 0.5]))
    } else {
        (bits <= 28).then(|| [i32::from(rise) << (30 - bits), below.into(), 0])
    }
}

/// `M` is split into `coarse`, a multiple of 2^-24, and `fine`. Then `a * fine + 1/2 + e` lies in
/// `0..=1`, where floats hold every multiple of 2^-24. So rounding it down cannot move
/// `a * coarse` plus it across an integer, and nor can rounding that sum down.
#[inline]
fn floats(multiplier: i32, shift: u32, largest: u64) -> Option<[i32; 3]> {
    // Sums over 2^23 must saturate, or not occur. `fine` has `6 + shift` bits.
    let is_exact = match shift {
        0 => largest < 1 << 30,
        1..=13 => true,
        _ => shift <= 18 && largest <= 1 << 23,
    };
    is_exact.then_some(())?;
    let unit = f32::from_bits((127 - 31 - shift) << 23);
    let coarse = (i64::from(multiplier) + (64 << shift)) & (-128 << shift);
    let fine = i64::from(multiplier) - coarse;
    let addend = 0.5 + if shift == 0 { 0.0 } else { unit * (1 << 30) as f32 };
    Some(bytemuck::cast([coarse as f32 * unit, fine as f32 * unit, addend]))
}

/// The terms of [`apply_integers`].
#[inline]
fn integers(multiplier: i32, shift: u32, largest: u64) -> Option<[i32; 3]> {
    (largest < 1 << 29 && shift < 30).then(|| [multiplier, 1 << shift | 1, shift as i32 + 1])
}

/// The high half of `4 * a * m` has one more bit than the first rounding keeps, so both roundings
/// become one sum and one shift.
#[inline(always)]
pub(super) fn apply_integers(sum: i32, [multiplier, addend, shift]: [i32; 3]) -> i32 {
    let high = ((i64::from(sum << 2) * i64::from(multiplier)) >> 32) as i32;
    high.wrapping_add(if high < 0 { (addend - 2).max(1) } else { addend })
        .wrapping_shr(shift as u32)
}
