//! Tensors as text, the way TensorFlow prints them.

use alloc::{string::String, vec::Vec};

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::number::Wide;
use flexlite_runtime::{ElementType, Invocation, Result, Tensor, ensure};

use super::numbers::{Format, Notation};
use crate::ops::irregular::{self, Column, Elements, Scratch, number_reader};

/// Puts a summary of each input in the place of a placeholder.
pub fn format(node: &mut KernelNode) -> Result<()> {
    let (template, placeholder): (&[u8], &[u8]) =
        (node.op.get("template")?, node.op.get("placeholder")?);
    ensure!(!placeholder.is_empty(), "the placeholder is empty");
    let (mut pieces, mut start) = (Vec::new(), 0);
    for end in memchr::memmem::find_iter(template, placeholder).chain([template.len()]) {
        pieces.push(template[start..end].to_vec());
        start = end + placeholder.len();
    }
    let (places, given) = (pieces.len() - 1, node.inputs.len());
    ensure!(places == given, "the template has {places} placeholders for {given} inputs");
    let ends = usize::try_from(node.op.get::<i64>("summarize")?).unwrap_or(usize::MAX);
    irregular::lower(node, move |call, scratch| {
        for (position, piece) in pieces.iter().enumerate() {
            scratch.column.write(piece)?;
            if let Some(input) = call.optional_input(position) {
                summarize(&input, ends, scratch, call.invocation)?;
            }
        }
        scratch.column.end()?;
        scratch.column.finish(call, 0, &[])
    })
}

/// Adds a tensor to the unfinished string, with `ends` items from each end of each axis.
fn summarize(
    tensor: &Tensor,
    ends: usize,
    Scratch { column, digits, .. }: &mut Scratch,
    invocation: &Invocation,
) -> Result<()> {
    const MOST_AXES: usize = 254;
    ensure!(tensor.shape().len() <= MOST_AXES, "a tensor of over {MOST_AXES} axes cannot be shown");
    let (elements, read) = (Elements::of(tensor)?, number_reader(tensor.element()).ok());
    let (count, ends) = (tensor.count(), ends.min(tensor.count()));
    match tensor.element() {
        ElementType::Bool if ends == 0 => return Ok(()),
        // TensorFlow has no spelling for these.
        ElementType::Complex64 | ElementType::Complex128 => {
            let brackets = usize::from(!tensor.shape().is_empty());
            column.write(&b"["[..brackets])?;
            (0..ends).try_for_each(|item| column.write(if item == 0 { b"?" } else { b" ?" }))?;
            column.write(if ends < count { b"..." } else { b"" })?;
            return column.write(&b"]"[..brackets]);
        }
        _ => {}
    }
    if tensor.shape().is_empty() && ends == 0 {
        return column.write(b"...");
    }
    nest(tensor.shape(), 0, 0, ends, column, &mut |position, column| {
        invocation.check_cancelled()?;
        match read {
            Some(read) => number(read(elements.at(position)), digits, column),
            None => quoted(elements.at(position), column),
        }
    })
}

/// Writes the part at `index` among those that have the axes from `axis` on.
fn nest(
    shape: &[usize],
    axis: usize,
    index: usize,
    ends: usize,
    column: &mut Column,
    element: &mut dyn FnMut(usize, &mut Column) -> Result<()>,
) -> Result<()> {
    let Some(&size) = shape.get(axis) else { return element(index, column) };
    let gap = (size > 2 * ends).then_some(None);
    let (head, tail) = (0..ends.min(size), ends.max(size.saturating_sub(ends))..size);
    column.write(b"[")?;
    for item in head.map(Some).chain(gap).chain(tail.map(Some)) {
        if item != Some(0) {
            let lines = shape.len() - 1 - axis;
            column.grow(lines as u64)?.fill(b'\n');
            column.grow(if lines == 0 { 1 } else { axis as u64 + 1 })?.fill(b' ');
        }
        match item {
            Some(item) => nest(shape, axis + 1, index * size + item, ends, column, element)?,
            None => column.write(b"...")?,
        }
    }
    column.write(b"]")
}

/// A float gets the digits that its type always keeps, or else enough to tell it from any other.
fn number(value: Wide, digits: &mut String, column: &mut Column) -> Result<()> {
    let with = |precision| Format { notation: Notation::Shortest, precision, width: 0, flag: None };
    let precision = match value {
        Wide::Single(value) => {
            with(6).spell(value.abs().into(), digits);
            if digits.parse() == Ok(value.abs()) { 6 } else { 9 }
        }
        Wide::Double(value) => {
            with(15).spell(value.abs(), digits);
            if digits.parse() == Ok(value.abs()) { 15 } else { 17 }
        }
        _ => 0,
    };
    with(precision).write(value, digits, column)
}

fn quoted(string: &[u8], column: &mut Column) -> Result<()> {
    column.write(b"\"")?;
    for &byte in string {
        match byte {
            b'\n' => column.write(b"\\n"),
            b'\r' => column.write(b"\\r"),
            b'\t' => column.write(b"\\t"),
            b'"' | b'\'' | b'\\' => column.write(&[b'\\', byte]),
            ..b' ' | 0x7f => {
                let digit = |shift: u8| b'0' + (byte >> shift & 7);
                column.write(&[b'\\', digit(6), digit(3), digit(0)])
            }
            _ => column.write(&[byte]),
        }?;
    }
    column.write(b"\"")
}
