//! Steps that compute with the rows that they look up.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::number::Convert;

use crate::{Call, Fault};

/// A table of signed integers, with a scale for each block of a row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct QuantizedTable {
    /// The elements of a row.
    pub columns: u32,
    /// The width of an element: 2, 4 or 8.
    pub bits: u32,
    /// The elements that share a scale.
    pub block: u32,
    /// The scales from one row to the next: 0 if all share one.
    pub scale_stride: u32,
}

/// Gives the real values of the rows of input 0 that input 1 lists. Input 2 has the scales.
pub fn dequantized<Scale: Convert, T: Convert>(call: &mut Call) -> Result<(), Fault> {
    let &QuantizedTable { columns, bits, block, scale_stride } = call.params();
    let (columns, block) = (columns as usize, block as usize);
    let (table, rows, scales) = (call.input::<i8>(0), call.input::<u32>(1), call.input::<Scale>(2));
    call.cpu.split(call.output::<T>(0), columns, columns, |first, part| {
        for (&row, output) in rows[first..].iter().zip(part.chunks_exact_mut(columns)) {
            let scales = &scales[(row * scale_stride) as usize..];
            for (number, output) in output.chunks_exact_mut(block).enumerate() {
                let (start, scale) =
                    (row as usize * columns + number * block, scales[number].convert());
                match bits {
                    2 => scale_into::<4, T>(table, start, scale, output),
                    4 => scale_into::<2, T>(table, start, scale, output),
                    _ => scale_into::<1, T>(table, start, scale, output),
                }
            }
        }
    });
    Ok(())
}

#[inline(always)]
fn scale_into<const PER_BYTE: usize, T: Convert>(
    table: &[i8],
    start: usize,
    scale: f32,
    output: &mut [T],
) {
    let bits = 8 / PER_BYTE;
    let real = |byte: i8, place: usize| -> T {
        (f32::from(byte << (8 - bits * (place + 1)) >> (8 - bits)) * scale).convert()
    };
    if start.is_multiple_of(PER_BYTE) && output.len().is_multiple_of(PER_BYTE) {
        let groups = output.as_chunks_mut::<PER_BYTE>().0;
        for (group, &byte) in groups.iter_mut().zip(&table[start / PER_BYTE..]) {
            *group = core::array::from_fn(|place| real(byte, place));
        }
    } else {
        for (output, at) in output.iter_mut().zip(start..) {
            *output = real(table[at / PER_BYTE], at % PER_BYTE);
        }
    }
}

/// What a weighted sum of rows is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Divisor(u32);

impl Divisor {
    /// Nothing.
    pub const ONE: Self = Self(0);
    /// The sum of the weights.
    pub const WEIGHT: Self = Self(1);
    /// The root of the sum of their squares.
    pub const NORM: Self = Self(2);
}

/// The parameters of [`bags`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bags {
    /// The elements of a row.
    pub columns: u32,
    /// How each sum is normalised.
    pub divisor: Divisor,
}

/// Sums rows of input 0 into the output. Inputs 1 to 3 give each term's row, output row and weight.
pub fn bags(call: &mut Call) -> Result<(), Fault> {
    let (columns, divisor) =
        (call.params::<Bags>().columns as usize, call.params::<Bags>().divisor);
    let (table, output) = (call.input::<f32>(0), call.output::<f32>(0));
    let mut terms = call.input::<u32>(1).iter().zip(call.input::<f32>(3));
    output.fill(0.0);
    for bag in call.input::<u32>(2).chunk_by(|a, b| a == b) {
        let sums = &mut output[bag[0] as usize * columns..][..columns];
        let (mut total, mut squares) = (0.0, 0.0);
        for (&row, &weight) in terms.by_ref().take(bag.len()) {
            let values = &table[row as usize * columns..];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * weight);
            (total, squares) = (total + weight, squares + weight * weight);
        }
        let divisor = match divisor {
            Divisor::WEIGHT => total,
            Divisor::NORM => libm::sqrtf(squares),
            _ => continue,
        };
        sums.iter_mut().for_each(|sum| *sum /= divisor);
    }
    Ok(())
}
