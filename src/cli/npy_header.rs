//! The header of a `.npy` file, which is a Python dictionary such as
//! `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.

use anyhow::{Context, Result, bail, ensure};

const MAGIC: &[u8] = b"\x93NUMPY";
const NATIVE: char = if cfg!(target_endian = "little") { '<' } else { '>' };

/// numpy's letter for a kind of element.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum TypeChar {
    Bool = b'b',
    Int = b'i',
    Uint = b'u',
    Float = b'f',
    Complex = b'c',
    ByteStr = b'S',
    UnicodeStr = b'U',
    RawData = b'V',
}

pub struct Header {
    pub code: TypeChar,
    /// The bytes of one element.
    pub width: usize,
    /// Whether the byte order is not this machine's.
    pub is_swapped: bool,
    pub is_fortran: bool,
    pub shape: Vec<usize>,
}

impl Header {
    /// The header of a file, and the bytes after it.
    pub fn parse(file: &[u8]) -> Result<(Self, &[u8])> {
        use TypeChar::*;
        const DAMAGED: &str = "the .npy header is damaged";
        let file =
            file.strip_prefix(MAGIC).context("this is not a .npy file, as numpy.save writes")?;
        let (text, rest) = split(file).context(DAMAGED)?;
        let stored = value(text, "descr").context(DAMAGED)?;
        ensure!(!stored.starts_with(['[', '(']), "the array holds records");
        let stored = stored.split(['\'', '"']).nth(1).context(DAMAGED)?;
        let kind = stored.trim_start_matches(['<', '>', '|', '=']);
        ensure!(
            !kind.starts_with('O'),
            "the array holds Python objects; save strings with .astype(\"S\") or .astype(\"U\")"
        );
        let codes = [Bool, Int, Uint, Float, Complex, ByteStr, UnicodeStr, RawData];
        let Some(code) = codes.into_iter().find(|&code| kind.starts_with(code as u8 as char))
        else {
            bail!("the array holds {stored:?}, which no tensor does");
        };
        let width = kind[1..].parse::<usize>().context(DAMAGED)?;
        let width = width.checked_mul(if code == UnicodeStr { 4 } else { 1 }).context(DAMAGED)?;
        let is_swapped = stored.starts_with(['<', '>']) && !stored.starts_with(NATIVE);
        let order = value(text, "fortran_order").context(DAMAGED)?;
        let is_fortran = order.starts_with("True");
        ensure!(is_fortran || order.starts_with("False"), DAMAGED);
        let shape = value(text, "shape").and_then(tuple).context(DAMAGED)?;
        Ok((Self { code, width, is_swapped, is_fortran, shape }, rest))
    }

    /// A header of the first version, for elements in C order and this machine's byte order.
    pub fn encode(code: TypeChar, width: usize, shape: &[usize]) -> Result<Vec<u8>> {
        let has_order = width > 1 && !matches!(code, TypeChar::ByteStr | TypeChar::RawData);
        let (order, code) = (if has_order { NATIVE } else { '|' }, code as u8 as char);
        let sizes: String = shape.iter().map(|size| format!("{size}, ")).collect();
        let text = format!(
            "{{'descr': '{order}{code}{width}', 'fortran_order': False, 'shape': ({sizes}), }}"
        );
        // The data starts at a multiple of 64 bytes.
        let before = MAGIC.len() + 4;
        let len = (before + text.len() + 1).next_multiple_of(64) - before;
        let stated = u16::try_from(len).context("the array has too many axes")?;
        Ok([MAGIC, &[1, 0], &stated.to_le_bytes(), format!("{text:0$}\n", len - 1).as_bytes()]
            .concat())
    }
}

/// The dictionary, which follows the version and its own length, and the data.
fn split(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = match *file {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    rest.split_at_checked(len as usize)
}

/// The text from the value of this key on.
fn value<'a>(text: &'a [u8], key: &str) -> Option<&'a str> {
    let after = text.utf8_chunks().next()?.valid().split_once(key)?.1;
    Some(after.strip_prefix(['\'', '"'])?.trim_start().strip_prefix(':')?.trim_start())
}

fn tuple(text: &str) -> Option<Vec<usize>> {
    let sizes = text.strip_prefix('(')?.split_once(')')?.0.trim().split_terminator(',');
    // Python 2 put an L after long integers.
    sizes.map(|size| size.trim().trim_end_matches('L').parse().ok()).collect()
}
