//! Integers of 2 and 4 bits. A tensor packs them, and numpy gives each a byte.

use crate::{ElementType, Error, ErrorKind, Result, Tensor};

/// The bytes of a tensor of a narrow type, from one byte for each element.
pub fn pack(element: ElementType, values: &[u8]) -> Result<Vec<u8>> {
    let bits = bits(element)?;
    if values.iter().any(|&value| widen(element, value) != value) {
        let cause = format_args!("a value does not fit in {element}");
        return Err(Error::new(ErrorKind::Usage, cause));
    }
    let push = |byte: u8, value: &u8| byte << bits | value & ((1 << bits) - 1);
    Ok(values.chunks(8 / bits).map(|group| group.iter().rfold(0, push)).collect())
}

/// One byte for each element of a tensor of a narrow type.
pub fn unpack(tensor: &Tensor) -> Result<Vec<u8>> {
    let (element, bits) = (tensor.element(), bits(tensor.element())?);
    let per_byte = 8 / bits;
    let value = |index: usize| tensor.bytes()[index / per_byte] >> (index % per_byte * bits);
    Ok((0..tensor.count()).map(|index| widen(element, value(index))).collect())
}

fn bits(element: ElementType) -> Result<usize> {
    Some(element.bits())
        .filter(|bits| (1..8).contains(bits))
        .ok_or_else(|| Error::unsupported_type(element))
}

/// The narrow integer in the low bits of a byte, as a whole byte.
fn widen(element: ElementType, byte: u8) -> u8 {
    let unused = 8 - element.bits();
    match element {
        ElementType::U4 => byte << unused >> unused,
        _ => ((byte << unused).cast_signed() >> unused).cast_unsigned(),
    }
}
