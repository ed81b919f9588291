//! The Cholesky and LU factorisations.

use flexlite_runtime::kernels::{Cpu, number::Convert};
use num_traits::{Float, Zero};

use super::matrix::{Rows, Scalar, View, subtract_multiple};
use super::product::subtract_product;
use super::substitute::{BLOCK, Diagonal, Triangle};

/// The columns that are factored one by one, between matrix products.
pub const PANEL: usize = 24;

/// Writes to the upper half of `upper` the adjoint of the Cholesky factor of the Hermitian matrix
/// whose lower half is given. Returns whether that is positive definite.
pub fn cholesky<T: Scalar>(cpu: Cpu, matrix: View<T>, upper: &mut Rows<T>) -> bool {
    let size = upper.height;
    for start in (0..size).step_by(BLOCK) {
        let (done, rest) = upper.corner(0, start).split(start);
        let mut block = rest.split(BLOCK.min(size - start)).0;
        block.copy_from(matrix.corner(start, start).adjoint());
        subtract_product(cpu, &mut block, done.view().adjoint(), done.view(), start);
        for row in 0..block.height {
            for earlier in 0..row {
                let [target, factor] = block.pair(row, earlier);
                subtract_multiple(cpu, &mut target[row..], factor[row].conj(), &factor[row..]);
            }
            let values = &mut block.row(row)[row..];
            if values[0].re() <= T::Real::zero() {
                return false;
            }
            let root = Float::sqrt(values[0].re()).convert::<T>();
            root.divide(&mut values[1..]);
            values[0] = root;
        }
    }
    true
}

/// Replaces a square matrix by its LU factors, with partial pivoting, and reports each exchange of
/// rows. Needs [`PANEL`] rows of scratch.
pub fn lu<T: Scalar>(
    cpu: Cpu,
    matrix: &mut Rows<T>,
    scratch: &mut [T],
    exchange: &mut dyn FnMut(usize, usize),
) {
    let size = matrix.height;
    for start in (0..size).step_by(PANEL) {
        let count = PANEL.min(size - start);
        // Transposed, the columns are long contiguous rows.
        let mut panel = Rows::new(scratch, count, size - start);
        panel.copy_from(matrix.view().corner(start, start).transposed());
        for column in 0..count {
            let pivot = column + largest(&panel.row(column)[column..]);
            if pivot != column {
                (0..count).for_each(|other| panel.row(other).swap(column, pivot));
                matrix.swap(start + column, start + pivot);
                exchange(start + column, start + pivot);
            }
            let (head, tail) = panel.row(column).split_at_mut(column + 1);
            if !head[column].is_zero() {
                head[column].divide(tail);
            }
            for later in column + 1..count {
                let [target, factors] = panel.pair(later, column);
                let (head, tail) = target.split_at_mut(column + 1);
                subtract_multiple(cpu, tail, head[column], &factors[column + 1..]);
            }
        }
        let lower = panel.view().transposed();
        Rows { width: count, ..matrix.corner(start, start) }.copy_from(lower);
        if start + count < size {
            let (mut beside, mut rest) = matrix.corner(start, start + count).split(count);
            Triangle { matrix: lower, is_lower: true, diagonal: Diagonal::Ones }
                .solve(cpu, &mut beside);
            subtract_product(cpu, &mut rest, lower.corner(count, 0), beside.view(), count);
        }
    }
}

fn largest<T: Scalar>(values: &[T]) -> usize {
    let sizes = values.iter().map(|value| value.l1_norm()).enumerate();
    sizes.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
}
