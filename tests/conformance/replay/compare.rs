//! Decides whether a result matches the oracle's.

use std::fmt::Debug;

use flexlite::{ElementType, Tensor};
use half::{bf16, f16};

/// How far a float may be off: the sum of the three parts. If all are zero, it must be exact.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
    pub of_largest: f64,
}

impl Tolerance {
    fn allows(self, actual: f64, expected: f64, largest: f64) -> bool {
        if expected.is_nan() {
            actual.is_nan()
        } else if self == Self::default() || expected.is_infinite() {
            actual.to_bits() == expected.to_bits()
        } else {
            let allowed =
                self.absolute + self.relative * expected.abs() + self.of_largest * largest;
            (actual - expected).abs() <= allowed
        }
    }
}

/// Describes the first differences, if there are any.
pub fn tensors(actual: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Result<(), String> {
    if (actual.element(), actual.shape()) != (expected.element(), expected.shape()) {
        return Err(format!("got {actual}, expected {expected}"));
    }
    if let (Ok(actual), Ok(expected)) = (actual.strings(), expected.strings()) {
        let [actual, expected] = [actual, expected].map(|strings| {
            strings.iter().map(|string| string.escape_ascii().to_string()).collect::<Vec<_>>()
        });
        return elements(&actual, &expected, |a, b| a == b);
    }
    if let (Some(actual), Some(expected)) = (floats(actual), floats(expected)) {
        let finite = expected.iter().filter(|value| value.is_finite());
        let largest = finite.fold(0.0, |largest, value| value.abs().max(largest));
        return elements(&actual, &expected, |&a, &b| tolerance.allows(a, b, largest));
    }
    elements(&integers(actual), &integers(expected), |a, b| a == b)
}

fn elements<T: Debug>(
    actual: &[T],
    expected: &[T],
    matches: impl Fn(&T, &T) -> bool,
) -> Result<(), String> {
    let wrong: Vec<_> =
        (0..expected.len()).filter(|&i| !matches(&actual[i], &expected[i])).collect();
    if wrong.is_empty() {
        return Ok(());
    }
    let describe = |&i: &usize| format!("[{i}] is {:?}, not {:?}", actual[i], expected[i]);
    let first: Vec<_> = wrong.iter().take(4).map(describe).collect();
    Err(format!("{} of {} differ: {}", wrong.len(), expected.len(), first.join("; ")))
}

/// The values of a float tensor, or the parts of a complex one.
pub fn floats(tensor: &Tensor) -> Option<Vec<f64>> {
    fn widen<T: bytemuck::Pod + Into<f64>>(bytes: &[u8]) -> Option<Vec<f64>> {
        Some(bytemuck::cast_slice::<u8, T>(bytes).iter().map(|&value| value.into()).collect())
    }
    match tensor.element() {
        ElementType::F16 => widen::<f16>(tensor.bytes()),
        ElementType::Bf16 => widen::<bf16>(tensor.bytes()),
        ElementType::F32 | ElementType::Complex64 => widen::<f32>(tensor.bytes()),
        ElementType::F64 | ElementType::Complex128 => widen::<f64>(tensor.bytes()),
        _ => None,
    }
}

/// The values of an integer tensor of any width, or the bits of any other.
fn integers(tensor: &Tensor) -> Vec<i128> {
    let (bits, bytes) = (tensor.element().bits(), tensor.bytes());
    let signed = tensor.element().name().starts_with("int");
    let value = |position: usize| {
        let start = position * bits;
        let word = bytes[start / 8..(start + bits).div_ceil(8)].iter().rev();
        let word = word.fold(0, |word, &byte| word << 8 | u128::from(byte)) >> (start % 8);
        let high = word << (128 - bits);
        if signed { high as i128 >> (128 - bits) } else { (high >> (128 - bits)) as i128 }
    };
    (0..tensor.count()).map(value).collect()
}

#[test]
fn only_what_is_within_the_tolerance_matches() {
    let exact = Tolerance::default();
    let close = Tolerance { relative: 1e-3, ..exact };
    let accumulated = Tolerance { of_largest: 1e-3, ..exact };
    let rows = [
        (1.0005, 1.0, close, true),
        (1.002, 1.0, close, false),
        (1.05, 1.0, accumulated, true),
        (1.2, 1.0, accumulated, false),
        (-0.0, 0.0, exact, false),
        (f32::NAN, f32::NAN, exact, true),
        (f32::NAN, 1.0, close, false),
        (1.0, f32::NAN, close, false),
        (f32::MAX, f32::INFINITY, close, false),
    ];
    for (actual, expected, tolerance, matches) in rows {
        let [a, b] = [actual, expected]
            .map(|value| Tensor::from_slice(&[2], &[value, 100.0], &Default::default()).unwrap());
        assert_eq!(tensors(&a, &b, tolerance).is_ok(), matches, "{actual} for {expected}");
    }
    let packed = Tensor::from_bytes(ElementType::I4, &[3], &[0x7f, 0x58], &Default::default());
    assert_eq!(integers(&packed.unwrap()), [-1, 7, -8]);
}
