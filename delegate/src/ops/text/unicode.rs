//! Ops between strings and Unicode code points.

use flexlite_device::KernelNode;
use flexlite_runtime::{ElementType, Result, ensure};

use super::{charset::Charset, map_strings};
use crate::ops::irregular::{self, Indices, Scratch};

/// What becomes of malformed text.
#[derive(Clone, Copy)]
struct Policy {
    is_strict: bool,
    /// `None` leaves it out.
    replacement: Option<u32>,
    replaces_controls: bool,
}

impl Policy {
    fn of(node: &KernelNode) -> Result<Self> {
        let (errors, code): (&str, i64) =
            (node.op.get("errors")?, node.op.get("replacement_char")?);
        ensure!((0..=0x10_ffff).contains(&code), "the replacement {code} is not a code point");
        Ok(Self {
            is_strict: errors == "strict",
            replacement: (errors != "ignore").then_some(code as u32),
            replaces_controls: node.op.get_or("replace_control_characters", false)?,
        })
    }

    fn is_unwanted(self, letter: char) -> bool {
        self.replaces_controls && letter < ' '
    }

    fn resolve(self, letter: Option<char>) -> Result<Option<u32>> {
        ensure!(letter.is_some() || !self.is_strict, "the text is malformed");
        Ok(letter.filter(|&letter| !self.is_unwanted(letter)).map(u32::from).or(self.replacement))
    }
}

fn or_replacement(code: u32) -> char {
    char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Outputs: row splits, code points and, if there is a third, the byte at which each starts.
pub fn decode(node: &mut KernelNode) -> Result<()> {
    let (charset, policy) = (Charset::named(node.op.get("input_encoding")?)?, Policy::of(node)?);
    irregular::lower(node, move |call, Scratch { column, splits, positions, .. }| {
        let (input, has_offsets) = (call.input(0)?, call.output_count() > 2);
        column.start(ElementType::I32);
        splits.push(0)?;
        for string in input.strings()?.iter() {
            charset.decode(string, &mut |start, letter| {
                let Some(code) = policy.resolve(letter)? else { return Ok(()) };
                column.write(&code.to_ne_bytes())?;
                if has_offsets { positions.push(start as i64) } else { Ok(()) }
            })?;
            splits.push(column.count() as i64)?;
        }
        if has_offsets {
            call.output(2, &[positions.len()])?.copy_from_slice(positions);
        }
        column.finish_vector(call, 1)?;
        column.set_splits(call, 0, splits)
    })
}

pub fn transcode(node: &mut KernelNode) -> Result<()> {
    let (from, policy) = (Charset::named(node.op.get("input_encoding")?)?, Policy::of(node)?);
    let to = Charset::named(node.op.get("output_encoding")?)?;
    map_strings(node, move |string, column| {
        from.decode(string, &mut |_, letter| {
            // Unlike in decoding, an unwanted control character is an error to the strict.
            let code = policy.resolve(letter.filter(|&letter| !policy.is_unwanted(letter)))?;
            code.map_or(Ok(()), |code| to.encode(or_replacement(code), column))
        })
    })
}

pub fn encode(node: &mut KernelNode) -> Result<()> {
    let (charset, policy) = (Charset::named(node.op.get("output_encoding")?)?, Policy::of(node)?);
    irregular::lower(node, move |call, Scratch { column, .. }| {
        let (codes, splits) = (call.input(0)?, call.input(1)?);
        let [count] = irregular::sizes(&codes)?;
        let (codes, splits) = (codes.as_slice::<i32>()?, Indices::splits(&splits, count)?);
        ensure!(splits.total() == count, "the row splits do not end at {count}");
        for row in splits.rows() {
            for code in codes[row].iter().map(|&code| code as u32) {
                let is_reserved = matches!(code, 0xfdd0..=0xfdef) || code & 0xfffe == 0xfffe;
                // To ignore an error here is to write whatever can be written.
                let code =
                    policy.resolve(char::from_u32(code).filter(|_| !is_reserved))?.unwrap_or(code);
                if code <= char::MAX.into() {
                    charset.encode(or_replacement(code), column)?;
                }
            }
            column.end()?;
        }
        column.finish_vector(call, 0)
    })
}
