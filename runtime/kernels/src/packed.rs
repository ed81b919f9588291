//! Integers that share a byte, with the first in the lowest bits.

use crate::number::Convert;

/// Widens the integers of `BITS` bits that start at element `first` of `bytes`, to fill `values`.
#[inline(always)]
pub fn unpack<const BITS: usize, const SIGNED: bool, T: Convert>(
    bytes: &[u8],
    first: usize,
    values: &mut [T],
) {
    let per_byte = 8 / BITS;
    let field = |byte: u8, position: usize| -> T {
        let top = byte << (8 - BITS * (position + 1));
        if SIGNED { (top as i8 >> (8 - BITS)).convert() } else { (top >> (8 - BITS)).convert() }
    };
    let head = (first.next_multiple_of(per_byte) - first).min(values.len());
    let (head, body) = values.split_at_mut(head);
    let whole_bytes = &bytes[(first + head.len()) / per_byte..];
    let tail_start = first + head.len() + body.len() / per_byte * per_byte;
    let mut groups = body.chunks_exact_mut(per_byte);
    for (group, &byte) in groups.by_ref().zip(whole_bytes) {
        for (position, value) in group.iter_mut().enumerate() {
            *value = field(byte, position);
        }
    }
    for (value, index) in
        head.iter_mut().zip(first..).chain(groups.into_remainder().iter_mut().zip(tail_start..))
    {
        *value = field(bytes[index / per_byte], index % per_byte);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_run_unpacks() {
        type Unpack = fn(&[u8], usize, &mut [i16]);
        let rows: [(Unpack, &[i16]); 3] = [
            (unpack::<4, true, _>, &[7, -8, -1, 1, 4, -2]),
            (unpack::<4, false, _>, &[7, 8, 15, 1, 4, 14]),
            (unpack::<2, true, _>, &[-1, 1, 0, -2, -1, -1, 1, 0, 0, 1, -2, -1]),
        ];
        for (unpack, all) in rows {
            for (first, end) in
                (0..=all.len()).flat_map(|end| (0..=end).map(move |first| (first, end)))
            {
                let values = &mut [99; 12][first..end];
                unpack(&[0x87, 0x1f, 0xe4], first, values);
                assert_eq!(values, &all[first..end]);
            }
        }
    }
}
