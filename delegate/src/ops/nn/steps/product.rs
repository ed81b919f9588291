//! The product of matrices in the types that have no tuned kernel.

use flexlite_runtime::kernels::number::Number;
use flexlite_runtime::steps::conv::{Stack, operands};
use flexlite_runtime::{Call, Fault};

use super::vectorized;

/// The sums that are kept in registers, in rows and columns.
const ROWS: usize = 4;
const COLUMNS: usize = 8;
/// The terms that are added at a time, so that their part of the right matrix stays in cache.
const TERMS: usize = 128;
/// The same for the rows of the left matrix.
const BAND: usize = 128;

/// Inputs: two stacks of matrices, and their [`Stack`]s. Parameters: the rows, depth and columns.
pub fn multiply<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let ([rows, depth, columns], cpu) =
        (call.params::<[u32; 3]>().map(|size| size as usize), call.cpu);
    let (left, right, stacks) = (call.input::<T>(0), call.input::<T>(1), call.input::<Stack>(2));
    cpu.split(call.output::<T>(0), columns, depth * columns / 2 + 1, |mut row, mut output| {
        output.fill(T::ZERO);
        while !output.is_empty() && depth > 0 {
            let count = (rows - row % rows).min(output.len() / columns).min(BAND);
            let (sums, rest) = output.split_at_mut(count * columns);
            let lengths = [rows * depth, depth * columns];
            let (left, right) = operands(stacks, row / rows, (left, right), lengths);
            let left = &left[row % rows * depth..][..count * depth];
            vectorized::<T, 8>(
                cpu,
                #[inline(always)]
                || add_product(left, right, sums, depth, columns),
            );
            (row, output) = (row + count, rest);
        }
    });
    Ok(())
}

#[inline(always)]
fn add_product<T: Number>(left: &[T], right: &[T], sums: &mut [T], depth: usize, columns: usize) {
    let mut panel = [[T::ZERO; COLUMNS]; TERMS];
    for (start, right) in (0..).step_by(TERMS).zip(right.chunks(TERMS.saturating_mul(columns))) {
        let panel = &mut panel[..right.len() / columns];
        for column in (0..columns).step_by(COLUMNS) {
            for (packed, row) in panel.iter_mut().zip(right.chunks(columns)) {
                packed.iter_mut().zip(&row[column..]).for_each(|(packed, &value)| *packed = value);
            }
            for (left, sums) in left
                .chunks(ROWS.saturating_mul(depth))
                .zip(sums.chunks_mut(ROWS.saturating_mul(columns)))
            {
                // A short tile repeats its last row.
                let rows = core::array::from_fn(|row| {
                    &left[(row * depth).min(left.len() - depth) + start..][..panel.len()]
                });
                for (sums, terms) in sums.chunks_mut(columns).zip(tile(rows, panel)) {
                    sums[column..]
                        .iter_mut()
                        .zip(terms)
                        .for_each(|(sum, term)| *sum = sum.plus(term));
                }
            }
        }
    }
}

#[inline(always)]
fn tile<T: Number>(rows: [&[T]; ROWS], panel: &[[T; COLUMNS]]) -> [[T; COLUMNS]; ROWS] {
    let mut sums = [[T::ZERO; COLUMNS]; ROWS];
    for (term, factors) in panel.iter().enumerate() {
        for row in 0..ROWS {
            let value = rows[row][term];
            for column in 0..COLUMNS {
                sums[row][column] = sums[row][column].plus(value.times(factors[column]));
            }
        }
    }
    sums
}
