//! Checksums, varints and the fields of protocol buffers, for data too large to decode by copying.

use alloc::vec::Vec;

use flexlite_runtime::Result;

use super::damaged;

/// The CRC-32C of these parts in a row, in the rotated form that is stored.
pub fn checksum<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    parts.into_iter().fold(0, crc32c::crc32c_append).rotate_right(15).wrapping_add(0xa282_ead8)
}

pub fn put_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

pub fn take_varint(bytes: &mut &[u8]) -> Result<u64> {
    let last = bytes.iter().take(10).position(|&byte| byte < 0x80);
    let digits = take(bytes, last.map_or(u64::MAX, |last| last as u64 + 1))?;
    Ok(digits.iter().rfold(0, |value, &digit| value << 7 | u64::from(digit & 0x7f)))
}

pub fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let front = usize::try_from(len).ok().and_then(|len| bytes.split_off(..len));
    front.ok_or_else(|| damaged("a record ends early"))
}

/// Starts a field whose `len` bytes are to follow.
pub fn put_field_start(bytes: &mut Vec<u8>, number: u64, len: usize) {
    put_varint(bytes, number << 3 | 2);
    put_varint(bytes, len as u64);
}

pub fn put_field(bytes: &mut Vec<u8>, number: u64, contents: &[u8]) {
    put_field_start(bytes, number, contents.len());
    bytes.extend_from_slice(contents);
}

/// The bytes of each field with this number, until the message ends or turns out to be damaged. A
/// number that stands alone looks like a packed list of one.
pub fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> + Clone {
    let next = move || {
        let key = take_varint(&mut message).ok()?;
        let len = match key & 7 {
            0 => message.iter().position(|&byte| byte < 0x80)? as u64 + 1,
            1 => 8,
            2 => take_varint(&mut message).ok()?,
            5 => 4,
            _ => return None,
        };
        Some((key >> 3, take(&mut message, len).ok()?))
    };
    core::iter::from_fn(next).filter(move |field| field.0 == number).map(|field| field.1)
}
