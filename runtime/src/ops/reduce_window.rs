//! StableHLO's reduction over windows of any rank.

use alloc::vec::Vec;

use flexlite_kernels::fold::Fold;
use flexlite_kernels::window::Padding;

use super::fold::{FoldStep, Folding, Reduction};
use super::pool::{Window, lay_over};
use crate::{Kernel, Op, Operand, Planner, Result, ensure, invalid, kernel, shape, steps};

/// Inputs: a tensor; the scalar that each result starts from; and the size, the stride and the
/// dilation of the window, each with an entry for every axis.
pub struct ReduceWindow {
    /// How elements combine.
    pub reduction: Reduction,
    /// How each axis is first padded with the scalar. Empty for no padding.
    pub paddings: Vec<Spread>,
}

/// Padding around and between the elements of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    /// The elements to add in front, or to drop if negative.
    pub before: i64,
    /// The same at the back.
    pub after: i64,
    /// The distance at which neighbours end up.
    pub dilation: i64,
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
        for (axis, padding) in self.paddings.iter().enumerate() {
            input = padding.apply(node, input, axis, &initial)?;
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

impl Spread {
    fn apply<'g>(
        self,
        node: &mut Planner<'_, 'g>,
        input: Operand<'g>,
        axis: usize,
        filler: &Operand,
    ) -> Result<Operand<'g>> {
        let (Ok(before), Ok(after), Ok(dilation @ 1..)) =
            (i32::try_from(self.before), i32::try_from(self.after), i32::try_from(self.dilation))
        else {
            let Self { before, after, dilation } = self;
            return Err(invalid!(
                "padding {before} and {after} with dilation {dilation} is invalid"
            ));
        };
        if (before, after, dilation) == (0, 0, 1) {
            return Ok(input);
        }
        let mut shape = input.shape.clone();
        let dilated = ((shape[axis] as i64 - 1) * self.dilation + 1).max(0);
        shape[axis] = shape::size((dilated + self.before + self.after).max(0))?;
        let output = node.temporary(input.element, &shape)?;
        let spread = steps::reduce_window::Spread {
            input: input.shape[axis] as u32,
            output: shape[axis] as u32,
            inner: shape[axis + 1..].iter().product::<usize>() as u32,
            dilation: dilation as u32,
            start: before,
        };
        let (kernel, inputs) =
            (kernel!(steps::reduce_window::spread), [input.storage, filler.storage]);
        node.emit(kernel, &spread, &inputs, &[output.storage])?;
        Ok(output)
    }
}
