//! Ops that measure, trim or cut each string.

use alloc::string::String;

use flexlite_device::KernelNode;
use flexlite_runtime::{Result, ensure, invalid, shape};

use super::{map_strings, measure_strings, trim};
use crate::ops::irregular::{self, Indices, Pace, broadcast_source};

fn counts_characters(node: &KernelNode) -> Result<bool> {
    Ok(node.op.get::<&str>("unit")? == "UTF8_CHAR")
}

/// Whether a byte of UTF-8 starts a character.
fn is_first(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

pub fn length(node: &mut KernelNode) -> Result<()> {
    let by_character = counts_characters(node)?;
    measure_strings(node, move |string| {
        let characters = || string.iter().filter(|&&byte| is_first(byte)).count();
        Ok(if by_character { characters() } else { string.len() } as i32)
    })
}

pub fn strip(node: &mut KernelNode) -> Result<()> {
    map_strings(node, |string, column| column.write(trim(string)))
}

pub fn lower_case(node: &mut KernelNode) -> Result<()> {
    let encoding: &str = node.op.get("encoding")?;
    ensure!(matches!(encoding, "" | "utf-8"), "the encoding must be utf-8 or none, not {encoding}");
    let is_unicode = !encoding.is_empty();
    map_strings(node, move |string, column| {
        if is_unicode && !string.is_ascii() {
            return column.write(String::from_utf8_lossy(string).to_lowercase().as_bytes());
        }
        let lower = column.grow(string.len() as u64)?;
        lower.iter_mut().zip(string).for_each(|(slot, byte)| *slot = byte.to_ascii_lowercase());
        Ok(())
    })
}

pub fn substring(node: &mut KernelNode) -> Result<()> {
    let cut = if counts_characters(node)? { cut_characters } else { cut_bytes };
    irregular::lower(node, move |call, scratch| {
        let (input, starts, lens) = (call.input(0)?, call.input(1)?, call.input(2)?);
        ensure!(starts.shape() == lens.shape(), "positions {starts} do not match lengths {lens}");
        let shape = shape::broadcast(input.shape(), starts.shape())?;
        let (strings, ranges) = (input.strings()?, (Indices::of(&starts)?, Indices::of(&lens)?));
        let count = shape::element_count(&shape)?;
        let source = |position, own: &[usize], own_count| match own_count == count {
            true => position,
            false => broadcast_source(position, &shape, own),
        };
        let (range_count, mut pace) = (starts.count(), Pace::of(call));
        scratch.column.expect(count)?;
        for position in 0..count {
            let string = strings.get(source(position, input.shape(), strings.len()));
            let string = string.unwrap_or_default();
            pace.spend(string.len())?;
            let range = source(position, starts.shape(), range_count);
            let start = ranges.0.at(range);
            let part = cut(string, start, ranges.1.at(range))
                .ok_or_else(|| invalid!("position {start} is outside string {position}"))?;
            scratch.column.push(part)?;
        }
        scratch.column.finish(call, 0, &shape)
    })
}

/// A negative length takes all that is left.
fn cut_bytes(string: &[u8], start: i64, len: i64) -> Option<&[u8]> {
    let start = if start < 0 { start + string.len() as i64 } else { start };
    let rest = string.get(usize::try_from(start).ok()?..)?;
    Some(usize::try_from(len).ok().and_then(|len| rest.get(..len)).unwrap_or(rest))
}

/// A negative length takes nothing, and cannot go with a negative start.
fn cut_characters(string: &[u8], start: i64, len: i64) -> Option<&[u8]> {
    fn boundaries(string: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
        (0..string.len() + 1)
            .filter(|&at| at == 0 || string.get(at).is_none_or(|&byte| is_first(byte)))
    }
    let skipped = usize::try_from(start.unsigned_abs()).ok()?;
    let rest = &string[match start {
        0.. => boundaries(string).nth(skipped)?,
        _ => boundaries(string).nth_back(skipped).filter(|_| len >= 0)?,
    }..];
    let len = usize::try_from(len.max(0)).unwrap_or(usize::MAX);
    Some(&rest[..boundaries(rest).nth(len).unwrap_or(rest.len())])
}
