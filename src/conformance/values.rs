//! Makes values, and decides whether a device's results match the CPU's.

use crate::ElementType::{self, Bf16, Complex64, Complex128, F16, F32, F64};
use crate::runtime::{bf16, ensure, f16};
use crate::{Result, Tensor};

/// Random values that are the same on every machine and in every version.
pub struct Noise(u64);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Between 0 and 1, and neither.
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 >> 40) as f64 + 0.5) / f64::from(1 << 24)
    }

    /// The bytes of values in this range. A complex number counts as two.
    pub fn values(&mut self, element: ElementType, count: usize, least: i64, most: i64) -> Vec<u8> {
        let mut bytes = Vec::new();
        for _ in 0..count {
            let (unit, span) = (self.next(), (most - least) as f64);
            let real = least as f64 + unit * span;
            let integer = least + (unit * (span + 1.0)) as i64;
            match element {
                F16 => bytes.extend(&f16::from_f64(real).to_le_bytes()[..]),
                Bf16 => bytes.extend(&bf16::from_f64(real).to_le_bytes()[..]),
                F32 | Complex64 => bytes.extend(&(real as f32).to_le_bytes()[..]),
                F64 | Complex128 => bytes.extend(&real.to_le_bytes()[..]),
                _ => bytes.extend(&integer.to_le_bytes()[..element.size()]),
            }
        }
        bytes
    }
}

/// The types, shapes and bytes must be equal.
pub fn expect_same(actual: &Tensor, expected: &Tensor) -> Result<()> {
    expect_alike(actual, expected)?;
    let pairs = actual.bytes().iter().zip(expected.bytes());
    let mut wrong = pairs.enumerate().filter(|(_, (a, b))| a != b);
    let Some((position, (a, b))) = wrong.next() else { return Ok(()) };
    let more = wrong.count();
    Err(crate::runtime::invalid!(
        "byte {position} of {actual} is {a}, not {b}, and {more} more differ"
    ))
}

/// Integers must be equal. A float may be off by a ten-thousandth of the largest in the tensor, or
/// by two last places of it in a type of 16 bits. NaNs and infinities must be where they are expected.
pub fn expect_close(actual: &Tensor, expected: &Tensor) -> Result<()> {
    let (width, share, read): (_, _, fn(u64) -> f64) = match expected.element() {
        F16 => (2, 2.0 / 1024.0, |bits| f16::from_bits(bits as u16).into()),
        Bf16 => (2, 2.0 / 128.0, |bits| bf16::from_bits(bits as u16).into()),
        F32 | Complex64 => (4, 1e-4, |bits| f32::from_bits(bits as u32).into()),
        F64 | Complex128 => (8, 1e-4, f64::from_bits),
        _ => return expect_same(actual, expected),
    };
    expect_alike(actual, expected)?;
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low));
    let [ours, theirs] = [actual, expected].map(|it| it.bytes().chunks(width).map(bits).map(read));
    let finite = theirs.clone().filter(|value| value.is_finite());
    let allowed = share * finite.fold(0.0, |largest, value| value.abs().max(largest));
    for (position, (a, b)) in ours.zip(theirs).enumerate() {
        let matches = a == b || (a - b).abs() <= allowed || a.is_nan() && b.is_nan();
        ensure!(matches, "value {position} of {actual} is {}, not {}", a as f32, b as f32);
    }
    Ok(())
}

fn expect_alike(actual: &Tensor, expected: &Tensor) -> Result<()> {
    let is_alike = actual.element() == expected.element() && actual.shape() == expected.shape();
    ensure!(is_alike, "it is {actual}, not {expected}");
    Ok(())
}
