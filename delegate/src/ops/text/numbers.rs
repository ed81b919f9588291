//! Ops that spell numbers as C's `printf` does, and read them back.

use alloc::string::String;
use core::{fmt::Write, str::FromStr};

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::number::{Convert, Wide};
use flexlite_runtime::{Element, ElementType, Result, ensure, invalid, with_element};

use super::{measure_strings, trim};
use crate::ops::irregular::{self, Column, Elements, Pace, Scratch, excerpt, number_reader};

/// The `%f`, `%e` and `%g` of `printf`.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Fixed,
    Scientific,
    Shortest,
}

/// One conversion of `printf`.
#[derive(Clone, Copy)]
pub struct Format {
    pub notation: Notation,
    pub precision: usize,
    pub width: usize,
    /// One of ` +-0#`.
    pub flag: Option<u8>,
}

impl Format {
    /// Writes a number. `digits` is working space.
    pub fn write(self, number: Wide, digits: &mut String, column: &mut Column) -> Result<()> {
        digits.clear();
        let (is_negative, is_finite) = match number {
            Wide::Signed(value) => {
                _ = write!(digits, "{}", value.unsigned_abs());
                (Some(value < 0), true)
            }
            Wide::Unsigned(value) => {
                _ = write!(digits, "{value}");
                (None, true)
            }
            Wide::Single(value) => return self.write(Wide::Double(value.into()), digits, column),
            Wide::Double(value) => {
                self.spell(value.abs(), digits);
                (Some(value.is_sign_negative()), value.is_finite())
            }
            Wide::Complex(value) => {
                for (before, part) in [(b"(", value.re), (b",", value.im)] {
                    column.write(before)?;
                    self.write(Wide::Double(part), digits, column)?;
                }
                return column.write(b")");
            }
        };
        let sign: &[u8] = match (is_negative, self.flag) {
            (Some(true), _) => b"-",
            (Some(false), Some(b'+')) => b"+",
            (Some(false), Some(b' ')) => b" ",
            _ => b"",
        };
        self.justify(sign, digits.as_bytes(), is_finite, column)
    }

    /// Replaces `digits` by those of a float that has no sign.
    pub fn spell(self, value: f64, digits: &mut String) {
        digits.clear();
        if !value.is_finite() {
            return digits.push_str(if value.is_nan() { "nan" } else { "inf" });
        }
        let (mut places, mut exponent) = (self.precision, None);
        let is_shortest = self.notation == Notation::Shortest;
        if self.notation != Notation::Fixed {
            places = places.saturating_sub(is_shortest.into());
            _ = write!(digits, "{value:.places$e}");
            let (mantissa, power) = digits.split_once('e').unwrap_or_default();
            let power: isize = power.parse().unwrap_or(0);
            digits.truncate(mantissa.len());
            match is_shortest && (-4..=places as isize).contains(&power) {
                true => places = places.wrapping_sub(power as usize),
                false => exponent = Some(power),
            }
        }
        if exponent.is_none() {
            digits.clear();
            _ = write!(digits, "{value:.places$}");
        }
        match (self.flag, places) {
            (Some(b'#'), 0) => digits.push('.'),
            (Some(b'#'), _) | (_, 0) => {}
            _ if is_shortest => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len())
            }
            _ => {}
        }
        if let Some(power) = exponent {
            _ = write!(digits, "e{power:+03}");
        }
    }

    fn justify(self, sign: &[u8], body: &[u8], takes_zeros: bool, to: &mut Column) -> Result<()> {
        let gap = self.width.saturating_sub(sign.len() + body.len()) as u64;
        let (place, filler) = match self.flag {
            Some(b'-') => (2, b' '),
            Some(b'0') if takes_zeros => (1, b'0'),
            _ => (0, b' '),
        };
        for (position, part) in [sign, body, b""].into_iter().enumerate() {
            if position == place && gap > 0 {
                to.grow(gap)?.fill(filler);
            }
            to.write(part)?;
        }
        Ok(())
    }
}

pub fn as_string(node: &mut KernelNode) -> Result<()> {
    /// A double has 1074 decimal places at most.
    const MOST_PLACES: i64 = 10_000;
    let (op, element) = (node.op, node.input_info(0)?.element);
    let (precision, fill): (i64, &[u8]) = (op.get("precision")?, op.get("fill")?);
    let notation = match (op.get("scientific")?, op.get("shortest")?) {
        (false, false) => Notation::Fixed,
        (true, false) => Notation::Scientific,
        (false, true) => Notation::Shortest,
        (true, true) => return Err(invalid!("the notation cannot be scientific and shortest")),
    };
    ensure!(
        !(element.is_integer() || element == ElementType::Bool)
            || (precision < 0 && notation == Notation::Fixed),
        "{element} takes no precision or notation"
    );
    ensure!(precision <= MOST_PLACES, "the precision is over {MOST_PLACES}");
    let is_flag = matches!(fill, [] | [b' ' | b'+' | b'-' | b'0' | b'#']);
    ensure!(is_flag, "the fill \"{}\" is not supported", excerpt(fill));
    let (precision, width) = (usize::try_from(precision).ok(), op.get::<i32>("width")?.max(0));
    let flag = fill.first().copied();
    let format =
        Format { notation, precision: precision.unwrap_or(6), width: width as usize, flag };
    let (read, longest) = (number_reader(element).ok(), precision.filter(|_| width > 0));
    irregular::lower_map(node, move |call, Scratch { column, digits, .. }| {
        let input = call.input(0)?;
        let (elements, mut pace) = (Elements::of(&input)?, Pace::of(call));
        for value in (0..input.count()).map(|position| elements.at(position)) {
            pace.spend(format.precision)?;
            match read {
                _ if element == ElementType::Bool => {
                    column.write(if value == [0] { b"false" } else { b"true" })
                }
                Some(read) => format.write(read(value), digits, column),
                None => {
                    let cut = longest.and_then(|longest| value.get(..longest));
                    format.justify(b"", cut.unwrap_or(value), false, column)
                }
            }?;
            column.end()?;
        }
        column.finish(call, 0, input.shape())
    })
}

pub fn parse(node: &mut KernelNode) -> Result<()> {
    fn with<T: Element>(node: &mut KernelNode, read: fn(&[u8]) -> Option<T>) -> Result<()> {
        measure_strings(node, move |string| {
            read(string).ok_or_else(|| invalid!("\"{}\" is not a {}", excerpt(string), T::TYPE))
        })
    }
    match node.op.get("out_type")? {
        ElementType::F32 => with(node, float::<f32>),
        ElementType::F64 => with(node, float::<f64>),
        other => with_element!(other, [i32, i64, u32, u64], |T| with(node, integer::<T>))?,
    }
}

fn integer<T: FromStr>(string: &[u8]) -> Option<T> {
    str::from_utf8(trim(string)).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}

/// TensorFlow reads at most 31 bytes, and takes whole numbers in hexadecimal too.
fn float<T: FromStr + Convert>(string: &[u8]) -> Option<T> {
    let text = str::from_utf8(trim(string)).ok().filter(|_| string.len() < 32)?;
    match text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes() {
        [b'0', b'x' | b'X', digits @ ..] if !digits.is_empty() => {
            let whole = digits.iter().try_fold(0u128, |whole, &digit| {
                Some(whole << 4 | u128::from(char::from(digit).to_digit(16)?))
            })?;
            let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
            let rounded = if size_of::<T>() == 4 { (whole as f32).into() } else { whole as f64 };
            Some(f64::convert(sign * rounded))
        }
        word if word.eq_ignore_ascii_case(b"infinity") => None,
        _ => text.parse().ok(),
    }
}
