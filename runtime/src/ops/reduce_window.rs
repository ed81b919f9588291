//! StableHLO's reduction over windows of any rank.

use alloc::vec::Vec;

use flexlite_kernels::fold::Fold;
use flexlite_kernels::window::Padding;

use super::fold::{FoldStep, Folding, Reduction};
use super::pad::{Spread, spread, spread_sizes};
use super::pool::{Window, lay_over};
use crate::{Kernel, Op, Planner, Result, ensure, kernel, shape, steps};

/// Inputs: a tensor; the scalar that each result starts from; and the size, the stride and the
/// dilation of the window, each with an entry for every axis.
pub struct ReduceWindow {
    /// How elements combine.
    pub reduction: Reduction,
    /// How each axis is first padded with the scalar. Empty for no padding.
    pub paddings: Vec<Spread>,
}

impl FoldStep for ReduceWindow {
    fn kernel<F: Fold>() -> Kernel {
        kernel!(steps::reduce::merge_scalar::<F>)
    }
}

impl Op for ReduceWindow {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (mut input, initial) = (node.input(0)?, node.input(1)?);
        initial.expect_element(input.element)?;
        ensure!(initial.count() == 1, "the initial value must be a scalar, not {initial}");
        let (sizes, strides, dilations) = (node.ints(2)?, node.ints(3)?, node.ints(4)?);
        ensure!(
            [sizes.len(), strides.len(), dilations.len()] == [input.rank(); 3]
                && [0, input.rank()].contains(&self.paddings.len()),
            "the window must have an entry for each axis of {input}"
        );
        let merge_initial = self.reduction.kernel::<Self>(input.element)?;
        if self.paddings.iter().any(|&padding| padding != Spread::NONE) {
            let sizes = spread_sizes(&input, &self.paddings)?.into_iter().map(|size| size.max(0));
            let padded = node.temporary(input.element, &shape::from_ints(sizes)?)?;
            spread(node, [&input, &initial, &padded], &self.paddings)?;
            input = padded;
        }
        let windows: Vec<_> = (sizes.into_iter().zip(strides).zip(dilations))
            .map(|((size, stride), dilation)| Window {
                size,
                stride,
                dilation,
                padding: Padding::Valid,
            })
            .collect();
        let (windows, shape) = &lay_over(&windows, &input)?;
        let output = node.output(0, input.element, shape)?;
        Folding { reduction: self.reduction, windows, is_finite: false }
            .emit(node, &input, &output)?;
        node.emit(merge_initial, &(), &[initial.storage], &[output.storage])
    }
}
