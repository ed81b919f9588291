//! How far one configuration's outputs are from another's.

use std::fmt;

use anyhow::{Context, Result, ensure};
use flexlite_runtime::kernels::number::{Convert, Wide};
use flexlite_runtime::{Bool, Budget, Element, ElementType, Tensor};
use flexlite_runtime::{Complex, bf16, f16, with_element};
use serde_json::{Value, json};

use crate::child::Message;

/// An output that is not the same.
#[derive(Debug, PartialEq)]
pub struct Difference {
    output: String,
    /// The largest distance between two elements: infinite where `problem` says why there is none.
    pub largest: f64,
    /// The largest finite magnitude in the reference.
    scale: f64,
    problem: Option<String>,
}

/// The outputs that differ. Lists and other objects never leave their process, and count as the same.
pub fn between(reference: &[Message], found: &[Message]) -> Result<Vec<Difference>> {
    ensure!(reference.len() == found.len(), "it gave another number of outputs");
    let mut differences = Vec::new();
    for (expected, found) in reference.iter().zip(found) {
        if (&expected.header, &expected.data) != (&found.header, &found.data) {
            let name = crate::string(&expected.header["name"]);
            differences.extend(Difference::of(name, &tensor(expected)?, &tensor(found)?));
        }
    }
    Ok(differences)
}

fn tensor(Message { header, data }: &Message) -> Result<Tensor> {
    let element = header["type"].as_i64().and_then(|code| ElementType::from_code(code as i32));
    let sizes = header["shape"].as_array().into_iter().flatten();
    let shape: Vec<_> = sizes.map(|size| size.as_u64().unwrap_or(0) as usize).collect();
    Ok(Tensor::from_bytes(
        element.context("an output has no type")?,
        &shape,
        data,
        &Budget::default(),
    )?)
}

impl Difference {
    fn of(output: &str, expected: &Tensor, found: &Tensor) -> Option<Self> {
        let (output, mut largest, mut scale) = (output.to_owned(), 0f64, 0f64);
        let reader = with_element!(
            expected.element(),
            [f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, Bool, Complex<f32>, Complex<f64>],
            |T| read::<T> as fn(&Tensor, usize) -> Wide
        );
        let problem = match reader {
            _ if (expected.element(), expected.shape()) != (found.element(), found.shape()) => {
                Some(format!("{found} in place of {expected}"))
            }
            Err(_) => Some(format!("other {} values", expected.element())),
            Ok(read) => {
                for position in 0..expected.count() {
                    let (expected, found) = (read(expected, position), read(found, position));
                    largest = largest.max(distance(expected, found));
                    let size = distance(expected, Wide::Double(0.0));
                    scale = scale.max(if size.is_finite() { size } else { 0.0 });
                }
                largest.is_infinite().then(|| "a NaN or an infinity on one side".into())
            }
        };
        let largest = if problem.is_some() { f64::INFINITY } else { largest };
        (largest > 0.0).then_some(Self { output, largest, scale, problem })
    }

    /// Whether it is more than rounding could explain.
    pub fn is_large(&self) -> bool {
        self.largest > 0.01 * self.scale
    }

    pub fn json(&self) -> Value {
        json!({
            "output": self.output, "largest": self.largest,
            "largest_value": self.scale, "problem": self.problem,
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { output, largest, scale, problem } = self;
        match problem {
            Some(problem) => write!(f, "{output}: {problem}"),
            None => {
                write!(f, "{output}: by {}, in values of up to {}", brief(*largest), brief(*scale))
            }
        }
    }
}

/// A whole number in full, and any other to two figures.
pub fn brief(value: f64) -> String {
    match value {
        ..1e6 if value.fract() == 0.0 => format!("{value:.0}"),
        0.1..10.0 => format!("{value:.2}"),
        10.0..1e6 => format!("{value:.1}"),
        _ => format!("{value:.1e}"),
    }
}

fn read<T: Element + Convert>(tensor: &Tensor, position: usize) -> Wide {
    tensor.as_slice::<T>().map_or(Wide::Double(f64::NAN), |values| values[position].widen())
}

/// Never NaN. Two NaNs are the same, and one is infinitely far from any number.
fn distance(a: Wide, b: Wide) -> f64 {
    let apart = |a: f64, b: f64| match a == b || a.is_nan() && b.is_nan() {
        true => 0.0,
        false => (a - b).abs().min(f64::INFINITY),
    };
    match (a, b) {
        (Wide::Signed(a), Wide::Signed(b)) => a.abs_diff(b) as f64,
        (Wide::Unsigned(a), Wide::Unsigned(b)) => a.abs_diff(b) as f64,
        _ => {
            let (a, b) = (Complex::<f64>::narrow(a), Complex::<f64>::narrow(b));
            apart(a.re, b.re).hypot(apart(a.im, b.im))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told<T: Element>(expected: &[T], found: &[T]) -> String {
        let tensor =
            |values: &[T]| Tensor::from_slice(&[values.len()], values, &Budget::default()).unwrap();
        Difference::of("y", &tensor(expected), &tensor(found))
            .map(|it| it.to_string())
            .unwrap_or_default()
    }

    #[test]
    fn no_difference_is_hidden_and_none_is_made_up() {
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        let one_side = "y: a NaN or an infinity on one side";
        let rows = [
            (told(&[nan, infinity, 0.0], &[-nan, infinity, -0.0]), ""),
            (
                told(&[nan, -8.0, 1.0], &[nan, -8.0, 1.0 + f32::EPSILON]),
                "y: by 1.2e-7, in values of up to 8",
            ),
            (told(&[1.0, 2.0], &[nan, 2.5]), one_side),
            (told(&[infinity], &[-infinity]), one_side),
            (told(&[-128i8], &[127]), "y: by 255, in values of up to 128"),
            (told(&[i64::MAX], &[i64::MAX - 1]), "y: by 1, in values of up to 9.2e18"),
            (
                told(&[Complex::new(0f32, 0.5)], &[Complex::new(3.0, 4.5)]),
                "y: by 5, in values of up to 0.50",
            ),
            (told(&[1u8], &[1, 1]), "y: uint8[2] in place of uint8[1]"),
        ];
        rows.iter().for_each(|(found, expected)| assert_eq!(found, expected));
        let word = |word| Tensor::from_strings(&[], [word], &Budget::default()).unwrap();
        let words = Difference::of("y", &word("a"), &word("b")).unwrap();
        assert_eq!(words.to_string(), "y: other string values");
    }
}
