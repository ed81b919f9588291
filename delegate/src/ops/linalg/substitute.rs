//! Solves triangular systems.

use flexlite_runtime::kernels::Cpu;

use super::matrix::{Rows, Scalar, View, subtract_multiple};
use super::product::subtract_product;

/// The rows that are solved one by one, between matrix products.
pub const BLOCK: usize = 12;

/// What a triangular matrix holds on its diagonal.
#[derive(Clone, Copy)]
pub enum Diagonal {
    Stored,
    /// Anything: ones are meant.
    Ones,
    /// The reciprocals of what is meant.
    Reciprocals,
}

/// One half of a square matrix. The other is never read.
#[derive(Clone, Copy)]
pub struct Triangle<'a, T> {
    pub matrix: View<'a, T>,
    pub is_lower: bool,
    pub diagonal: Diagonal,
}

impl<T: Scalar> Triangle<'_, T> {
    pub fn adjoint(self) -> Self {
        Self { matrix: self.matrix.adjoint(), is_lower: !self.is_lower, ..self }
    }

    /// Replaces `rows` by the inverse of this matrix times them.
    pub fn solve(self, cpu: Cpu, rows: &mut Rows<T>) {
        let size = rows.height;
        for done in (0..size).step_by(BLOCK) {
            let height = BLOCK.min(size - done);
            let start = if self.is_lower { done } else { size - done - height };
            let (above, rest) = rows.corner(0, 0).split(start);
            let (mut block, below) = rest.split(height);
            let (solved, column) = if self.is_lower { (above, 0) } else { (below, start + height) };
            subtract_product(
                cpu,
                &mut block,
                self.matrix.corner(start, column),
                solved.view(),
                done,
            );
            Self { matrix: self.matrix.corner(start, start), ..self }.solve_block(cpu, &mut block);
        }
    }

    fn solve_block(self, cpu: Cpu, rows: &mut Rows<T>) {
        let last = rows.height - 1;
        let in_order = |step| if self.is_lower { step } else { last - step };
        for step in 0..=last {
            let row = in_order(step);
            for earlier in (0..step).map(in_order) {
                let [target, solved] = rows.pair(row, earlier);
                subtract_multiple(cpu, target, self.matrix.at(row, earlier), solved);
            }
            let (pivot, values) = (self.matrix.at(row, row), rows.row(row));
            match self.diagonal {
                Diagonal::Stored => pivot.divide(values),
                Diagonal::Ones => {}
                Diagonal::Reciprocals => {
                    values.iter_mut().for_each(|value| *value = *value * pivot)
                }
            }
        }
    }
}
