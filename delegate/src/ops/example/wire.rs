//! Reads the messages of `example.proto`.

use flexlite_runtime::{ElementType, Error, Result, ensure, invalid};

use crate::ops::irregular::Column;
use crate::wire::{DELIMITED, FIXED_32, VARINT, field, varint};

#[cold]
fn damaged() -> Error {
    invalid!("it is not a valid protocol buffer")
}

/// Visits the strings or messages in the field of this number.
#[inline]
pub fn each<'a>(
    mut message: &'a [u8],
    number: u64,
    mut visit: impl FnMut(&'a [u8]) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        let (tag, value) = field(&mut message).ok_or_else(damaged)?;
        if tag == number << 3 | DELIMITED {
            visit(value)?;
        }
    }
    Ok(())
}

/// The key and the value of a map's entry, as parts of its bytes.
#[inline]
pub fn entry(mut message: &[u8]) -> Result<[&[u8]; 2]> {
    let mut parts = [&message[..0]; 2];
    while !message.is_empty() {
        let (tag, value) = field(&mut message).ok_or_else(damaged)?;
        if let (DELIMITED, number @ (1 | 2)) = (tag & 7, tag >> 3) {
            parts[number as usize - 1] = value;
        }
    }
    Ok(parts)
}

/// Adds the values of a `Feature`, which must have this type or none.
pub fn values(mut feature: &[u8], element: ElementType, column: &mut Column) -> Result<()> {
    if feature.is_empty() {
        return Ok(());
    }
    let (tag, mut list) = field(&mut feature).ok_or_else(damaged)?;
    let (kind, unpacked) = match (tag >> 3, tag & 7) {
        (1, DELIMITED) => (ElementType::String, DELIMITED),
        (2, DELIMITED) => (ElementType::F32, FIXED_32),
        (3, DELIMITED) => (ElementType::I64, VARINT),
        _ => return Err(damaged()),
    };
    ensure!(kind == element, "it holds {kind}, not {element}");
    while !list.is_empty() {
        let (tag, mut bytes) = field(&mut list).ok_or_else(damaged)?;
        match kind {
            _ if tag >> 3 != 1 || ![DELIMITED, unpacked].contains(&(tag & 7)) => Err(damaged()),
            ElementType::String => column.push(bytes),
            ElementType::F32 if bytes.len() % 4 == 0 => column.write(bytes),
            ElementType::F32 => Err(damaged()),
            _ => {
                while !bytes.is_empty() {
                    column.write(&varint(&mut bytes).ok_or_else(damaged)?.to_ne_bytes())?;
                }
                Ok(())
            }
        }?;
    }
    Ok(())
}
