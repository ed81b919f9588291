//! Checksums, varints and the fields of protocol buffers, for data too large to encode by copying.

use alloc::vec::Vec;

use flexlite_runtime::Result;

use super::damaged;
use crate::wire::{DELIMITED, varint};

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
    varint(bytes).ok_or_else(|| damaged("a record ends early"))
}

pub fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let front = usize::try_from(len).ok().and_then(|len| bytes.split_off(..len));
    front.ok_or_else(|| damaged("a record ends early"))
}

/// Starts a field whose `len` bytes are to follow.
pub fn put_field_start(bytes: &mut Vec<u8>, number: u64, len: usize) {
    put_varint(bytes, number << 3 | DELIMITED);
    put_varint(bytes, len as u64);
}

pub fn put_field(bytes: &mut Vec<u8>, number: u64, contents: &[u8]) {
    put_field_start(bytes, number, contents.len());
    bytes.extend_from_slice(contents);
}
