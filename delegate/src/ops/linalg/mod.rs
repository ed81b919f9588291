//! Factorisations and solvers, on batches of matrices in the last two axes.
//!
//! The algorithms are blocked around one matrix product, and work in the arena. Of the crates for
//! this, `faer` would add 4 MB, and `nalgebra` is 2 to 5 times slower than TensorFlow at 500 rows.

mod factor;
mod forms;
mod matrix;
mod product;
mod qr;
mod steps;
mod substitute;
#[cfg(test)]
mod tests;

use alloc::vec::Vec;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{Complex64, Complex128, F16, F32, F64};
use flexlite_runtime::ops::elementwise::Cast;
use flexlite_runtime::{Op, Result, Types};

use forms::{Cholesky, Determinant, Inverse, Qr, TriangularSolve};

const FIELDS: Types = Types::of(&[F32, F64, Complex64, Complex128]);

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Cholesky", FIELDS, |node| node.lower_to(Cholesky)),
    KernelRow::new("LogMatrixDeterminant", FIELDS, |node| node.lower_to(Determinant::SignAndLog)),
    KernelRow::new("MatrixDeterminant", FIELDS, |node| node.lower_to(Determinant::Value)),
    KernelRow::new("MatrixInverse", FIELDS.and(&[F16]), |node| {
        widened(node, Inverse { is_adjoint: node.op.get("adjoint")? })
    }),
    KernelRow::new("MatrixTriangularSolve", FIELDS, |node| {
        let (is_lower, is_adjoint) = (node.op.get("lower")?, node.op.get("adjoint")?);
        node.lower_to(TriangularSolve { is_lower, is_adjoint })
    }),
    KernelRow::new("Qr", FIELDS.and(&[F16]), |node| {
        widened(node, Qr { is_full: node.op.get("full_matrices")? })
    }),
];

/// Lowers to `form`, which works in `float32` on behalf of `float16`.
fn widened(node: &mut KernelNode, form: impl Op) -> Result<()> {
    if node.input_info(0)?.element != F16 {
        return node.lower_to(form);
    }
    let (input, outputs) = (node.input(0)?, node.outputs.clone());
    let input = node.compute(Cast, [input], F32);
    let results: Vec<_> = outputs.iter().map(|_| node.tensor(F32)).collect();
    node.add(form, [input], results.clone());
    results
        .into_iter()
        .zip(outputs)
        .for_each(|(result, output)| node.add(Cast, [result], [output]));
    Ok(())
}
