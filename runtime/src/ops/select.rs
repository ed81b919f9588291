//! Ops that pick elements by their values, so that the size of the result depends on data.

use alloc::vec::Vec;

use crate::{Budget, DynamicCall, DynamicOp, ElementType, Error, Result, Tensor, Types};
use crate::{ensure, shape, with_element};

/// The indices of the elements that are not zero, as int64 `[count, rank]`.
pub struct NonZero;

impl DynamicOp for NonZero {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let input = call.input(0)?;
        let mut found = call.budget().vec::<u32>(input.count())?;
        let mask = value_bits(input.element())?;
        each_element(&input, |at, bits| {
            if bits & mask != 0 {
                found.push(at);
            }
        });
        let (rank, strides) = (input.shape().len(), shape::strides(input.shape()));
        let output = call.output::<i64>(0, &[found.len(), rank])?;
        for (index, mut rest) in output.chunks_exact_mut(rank.max(1)).zip(found) {
            for (entry, &stride) in index.iter_mut().zip(&strides) {
                (*entry, rest) = ((rest / stride as u32).into(), rest % stride as u32);
            }
        }
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The bits of an element that are all clear only in a zero: all but the signs of floats.
fn value_bits(element: ElementType) -> Result<u128> {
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
fn each_element(tensor: &Tensor, mut visit: impl FnMut(u32, u128)) {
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

/// Outputs: the distinct elements of a vector in the order that they first occur, and each element's
/// position among those. The two zeros of a float are equal, and no NaN is equal to another.
pub struct Unique;

impl DynamicOp for Unique {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (input, budget) = (call.input(0)?, call.budget().clone());
        ensure!(input.shape().len() == 1, "expected a vector, not {input}");
        let (element, count) = (input.element(), input.count());
        let firsts = match input.strings() {
            Ok(strings) => first_equals(count, strings.iter().zip(0..), &budget)?,
            Err(_) => first_equals(count, numeric_keys(&input, &budget)?.into_iter(), &budget)?,
        };
        let mut distinct = budget.vec::<usize>(count)?;
        with_element!(call.output_info(1)?.element, [i32, i64], |I| {
            let positions = call.output::<I>(1, &[count])?;
            for (at, &first) in firsts.iter().enumerate() {
                if first as usize == at {
                    positions[at] = distinct.len() as I;
                    distinct.push(at);
                }
                positions[at] = positions[first as usize];
            }
        })?;
        let shape = [distinct.len()];
        if let Ok(strings) = input.strings() {
            let strings = distinct.iter().filter_map(|&at| strings.get(at));
            return call.set_output(0, Tensor::from_strings(&shape, strings, &budget)?);
        }
        let size = element.size();
        for (output, at) in
            call.output_bytes(0, element, &shape)?.chunks_exact_mut(size).zip(distinct)
        {
            output.copy_from_slice(&input.bytes()[at * size..][..size]);
        }
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// A key for each element that can equal another, with its position.
fn numeric_keys(input: &Tensor, budget: &Budget) -> Result<Vec<(u64, u32)>> {
    let (element, mask) = (input.element(), value_bits(input.element())?);
    let infinity = match element {
        ElementType::F16 => half::f16::INFINITY.to_bits().into(),
        ElementType::Bf16 => half::bf16::INFINITY.to_bits().into(),
        ElementType::F32 => f32::INFINITY.to_bits().into(),
        ElementType::F64 => f64::INFINITY.to_bits().into(),
        ElementType::Complex64 | ElementType::Complex128 => {
            return Err(Error::unsupported_type(element));
        }
        _ => u128::MAX,
    };
    let mut keys = budget.vec(input.count())?;
    each_element(input, |at, bits| match bits & mask {
        0 => keys.push((0, at)),
        size if size <= infinity => keys.push((bits as u64, at)),
        _ => {}
    });
    Ok(keys)
}

/// For each of `count` positions, the first that has the same key; itself, if it has no key.
/// Sorting, unlike hashing, has no inputs that make it slow.
fn first_equals<K: Ord>(
    count: usize,
    keys: impl Iterator<Item = (K, u32)>,
    budget: &Budget,
) -> Result<Vec<u32>> {
    let (mut sorted, mut firsts) = (budget.vec(count)?, budget.vec(count)?);
    sorted.extend(keys);
    sorted.sort_unstable();
    firsts.extend(0..count as u32);
    for equals in sorted.chunk_by(|a, b| a.0 == b.0) {
        equals.iter().for_each(|&(_, at)| firsts[at as usize] = equals[0].1);
    }
    Ok(firsts)
}
