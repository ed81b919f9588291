//! Reads protocol buffers in place, where generated types would copy every value.

pub const VARINT: u64 = 0;
pub const FIXED_64: u64 = 1;
pub const DELIMITED: u64 = 2;
pub const FIXED_32: u64 = 5;

/// Takes a number off the front of the bytes.
#[inline]
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let &byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Takes a field off a message, and gives its tag and the bytes of its value.
#[inline]
pub fn field<'a>(message: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let tag = varint(message)?;
    let len = match tag & 7 {
        VARINT => message.iter().position(|&byte| byte < 0x80)? + 1,
        FIXED_64 => 8,
        DELIMITED => varint(message)?.try_into().ok()?,
        FIXED_32 => 4,
        _ => return None,
    };
    Some((tag, message.split_off(..len)?))
}

/// The bytes of each field with this number, until the message ends or turns out to be damaged. A
/// number that stands alone looks like a packed list of one.
pub fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> + Clone {
    let all = core::iter::from_fn(move || field(&mut message));
    all.filter_map(move |(tag, bytes)| (tag >> 3 == number).then_some(bytes))
}
