//! Finds the elements of tensors that equal zero, or each other.

use alloc::vec::Vec;

use flexlite_kernels::farmhash::fingerprint64;

use crate::{Budget, ElementType, Error, Result, Tensor, Types, shape};

/// The bits of an element that are all clear only in a zero: all but the signs of floats.
pub(super) fn value_bits(element: ElementType) -> Result<u128> {
    let without_sign = |bits: usize| (1u128 << (bits - 1)) - 1;
    match element {
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 | ElementType::F64 => {
            Ok(without_sign(element.bits()))
        }
        ElementType::Complex64 | ElementType::Complex128 => {
            let half = element.bits() / 2;
            Ok(without_sign(half) << half | without_sign(half))
        }
        _ if Types::PLAIN.contains(element) => Ok(u128::MAX),
        _ => Err(Error::unsupported_type(element)),
    }
}

/// Visits the position and the bits of each element of a plain type.
#[inline(always)]
pub(super) fn each_element(tensor: &Tensor, mut visit: impl FnMut(u32, u128)) {
    #[inline(always)]
    fn each<const SIZE: usize>(bytes: &[u8], visit: &mut impl FnMut(u32, u128)) {
        for (element, at) in bytes.as_chunks::<SIZE>().0.iter().zip(0..) {
            let mut wide = [0; 16];
            wide[..SIZE].copy_from_slice(element);
            visit(at, u128::from_le_bytes(wide));
        }
    }
    match tensor.element().size() {
        1 => each::<1>(tensor.bytes(), &mut visit),
        2 => each::<2>(tensor.bytes(), &mut visit),
        4 => each::<4>(tensor.bytes(), &mut visit),
        8 => each::<8>(tensor.bytes(), &mut visit),
        _ => each::<16>(tensor.bytes(), &mut visit),
    }
}

/// For each element of these tensors of one type, numbered one after another, the first that equals
/// it. The two zeros of a float are equal, and a NaN equals only itself.
pub fn first_equals(tensors: &[&Tensor], budget: &Budget) -> Result<Vec<u32>> {
    let count = shape::size(tensors.iter().map(|tensor| tensor.count() as i64).sum::<i64>())?;
    let mut firsts = budget.vec(count)?;
    firsts.extend(0..count as u32);
    if tensors.iter().all(|tensor| tensor.element() == ElementType::String) {
        let mut keys = budget.vec(count)?;
        for tensor in tensors {
            keys.extend(tensor.strings()?.iter().zip(keys.len() as u32..));
        }
        link(keys, fingerprint64, &mut firsts, budget)?;
    } else {
        let (mut keys, mut start) = (budget.vec(count)?, 0);
        for tensor in tensors {
            add_numeric_keys(tensor, start, &mut keys)?;
            start += tensor.count() as u32;
        }
        link(keys, |key| key ^ key >> 32, &mut firsts, budget)?;
    }
    Ok(firsts)
}

/// For each position along an axis, the first whose slice is equal element by element.
pub fn first_equal_slices(tensor: &Tensor, axis: usize, budget: &Budget) -> Result<Vec<u32>> {
    let (classes, size) = (first_equals(&[tensor], budget)?, tensor.shape()[axis]);
    if classes.len() == size {
        return Ok(classes);
    }
    let mut firsts = budget.vec(size)?;
    firsts.resize(size, 0);
    if classes.is_empty() {
        return Ok(firsts);
    }
    let row: usize = tensor.shape()[axis + 1..].iter().product();
    let mut slices = budget.vec::<u32>(classes.len())?;
    for position in 0..size {
        slices.extend(classes.chunks_exact(row).skip(position).step_by(size).flatten());
    }
    let mut keys = budget.vec(size)?;
    keys.extend(slices.chunks_exact(classes.len() / size).map(bytemuck::cast_slice).zip(0..));
    link(keys, fingerprint64, &mut firsts, budget)?;
    Ok(firsts)
}

/// Adds a key for each element that can equal another, with its position counted from `start`.
fn add_numeric_keys(input: &Tensor, start: u32, keys: &mut Vec<(u64, u32)>) -> Result<()> {
    let (element, mask) = (input.element(), value_bits(input.element())? as u64);
    let infinity = match element {
        ElementType::F16 => half::f16::INFINITY.to_bits().into(),
        ElementType::Bf16 => half::bf16::INFINITY.to_bits().into(),
        ElementType::F32 => f32::INFINITY.to_bits().into(),
        ElementType::F64 => f64::INFINITY.to_bits(),
        ElementType::Complex64 | ElementType::Complex128 => {
            return Err(Error::unsupported_type(element));
        }
        _ => u64::MAX,
    };
    each_element(input, |at, bits| match bits as u64 & mask {
        0 => keys.push((0, start + at)),
        size if size <= infinity => keys.push((bits as u64, start + at)),
        _ => {}
    });
    Ok(())
}

/// Points `firsts` at the first position with the same key, wherever there is a key.
fn link<K: Copy + Ord>(
    mut keys: Vec<(K, u32)>,
    hash: impl Fn(K) -> u64,
    firsts: &mut [u32],
    budget: &Budget,
) -> Result<()> {
    const FREE: u32 = u32::MAX;
    let len = keys.len().saturating_mul(2).clamp(2, 1 << 31).next_power_of_two();
    let (mut table, mut probes_left) = (budget.vec(len)?, keys.len().saturating_mul(8));
    table.resize(len, FREE);
    let is_hashed = keys.iter().zip(0..).all(|(&(key, at), number)| {
        let mut slot =
            (hash(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - len.ilog2())) as usize;
        while probes_left > 0 {
            if table[slot] == FREE {
                (table[slot], firsts[at as usize]) = (number, at);
                return true;
            }
            let (other, first) = keys[table[slot] as usize];
            if other == key {
                firsts[at as usize] = first;
                return true;
            }
            (slot, probes_left) = ((slot + 1) & (len - 1), probes_left - 1);
        }
        false
    });
    // Keys can be chosen to collide, but none make sorting slow.
    if !is_hashed {
        keys.sort_unstable();
        for equals in keys.chunk_by(|a, b| a.0 == b.0) {
            equals.iter().for_each(|&(_, at)| firsts[at as usize] = equals[0].1);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_all_collide_are_linked_as_others_are() {
        let hashes: [fn(u32) -> u64; 2] = [u64::from, |_| 0];
        for hash in hashes {
            let (keys, mut firsts) = ((0..300).map(|at| (at % 100, at)).collect(), [0; 300]);
            link(keys, hash, &mut firsts, &Budget::default()).unwrap();
            assert!(firsts.into_iter().eq((0..300).map(|at| at % 100)));
        }
    }
}
