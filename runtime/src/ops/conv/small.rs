//! Chooses the step for small products of float matrices.

use flexlite_kernels::conv::{Afterwards, Filter, Geometry, Layout};
use flexlite_kernels::product::Product;

use super::Problem;
use super::tail::Ending;
use crate::steps::product as steps;
use crate::{Planner, Result, Storage, kernel};

/// The most multiplications, in lanes, of one product with packed weights. The tiles of a convolution
/// make up for their set-up in larger ones.
const MOST_PACKED: u64 = 1 << 16;
/// The same if a convolution would have to pack the weights first.
const MOST_PLAIN: u64 = 1 << 18;

/// The right side of a product.
#[derive(Clone, Copy)]
pub(super) enum Weights<'a> {
    /// A filter and a bias, as the model has them.
    Plain([Storage; 2]),
    Packed(Storage, &'a Layout),
}

/// Emits the step for a problem of floats if it is small, and tells whether it did.
pub(super) fn emit(
    node: &mut Planner,
    problem: &Problem,
    input: Storage,
    weights: Weights,
    ending: &Ending,
) -> Result<bool> {
    let (Geometry { batches: rows, filter, .. }, target) = (problem.geometry, node.target());
    let Filter { depth, outputs, .. } = filter;
    let Afterwards { first, residual_channels, second, has_hard_swish } = ending.afterwards;
    let ([weights, bias], panel, length, most) = match weights {
        Weights::Plain(both) => (both, Some(0), filter.count() as u64, MOST_PLAIN),
        Weights::Packed(packed, layout) => {
            ([packed, Storage::NONE], layout.matrix_panel(), layout.bytes() / 4, MOST_PACKED)
        }
    };
    let lanes =
        u64::from(outputs).next_multiple_of(target.instruction_set.registers().lanes as u64);
    let work = (u64::from(rows) * u64::from(depth)).saturating_mul(lanes);
    let suits = target.instruction_set.has_vectors()
        && (1..=most).contains(&work)
        && problem.geometry == Geometry::matrix(rows, filter)
        && filter.groups == 1
        && [0, outputs].contains(&residual_channels)
        && (ending.inputs[1], has_hard_swish) == (Storage::NONE, 0);
    let Some(panel) = panel.filter(|_| suits) else { return Ok(false) };
    let is_transposed = (panel == 0 && filter.output_stride != 1 && outputs > 1).into();
    let product =
        Product { rows, depth, outputs, panel, is_transposed, activations: [first, second] };
    let residual = ending.inputs[0];
    if problem.stacks.is_empty() {
        let outputs = [ending.output, node.scratch(product.scratch_bytes())];
        node.emit(kernel!(steps::single), &product, &[input, weights, bias, residual], &outputs)?;
    } else {
        let (stacks, length) = (node.data(&problem.stacks), node.data(&[length as u32]));
        let scratch = node.scratch(product.scratch_bytes() * target.threads as u64);
        let inputs = [input, weights, bias, residual, stacks, length];
        node.emit(kernel!(steps::stacked), &product, &inputs, &[ending.output, scratch])?;
    }
    Ok(true)
}
