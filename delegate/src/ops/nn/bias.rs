//! Vectors with a value for each channel of a tensor.

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::window::Axis;
use flexlite_runtime::ops::elementwise::{Binary, functions::Add};
use flexlite_runtime::ops::fold::{Folding, Reduction};
use flexlite_runtime::shape::Shape;
use flexlite_runtime::{Form, Operand, Result, TensorId, ensure};

use crate::ops::compose::{Compose, planned};

/// Which axis holds the channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channels {
    Second,
    Last,
}

impl Channels {
    /// What the op's data format says.
    pub fn of(node: &KernelNode) -> Result<Self> {
        let is_last = node.op.get_or("data_format", "NHWC")?.ends_with('C');
        Ok(if is_last { Self::Last } else { Self::Second })
    }

    /// The sizes of the axes before the channels, of that one, and of those after it.
    pub fn split(self, tensor: &Operand) -> Result<[usize; 3]> {
        ensure!(tensor.rank() >= 2, "{tensor} has no axis for channels");
        let axis = if self == Self::Last { tensor.rank() - 1 } else { 1 };
        let (before, after) = (&tensor.shape[..axis], &tensor.shape[axis + 1..]);
        Ok([before.iter().product(), tensor.shape[axis], after.iter().product()])
    }

    /// The vector, in the shape that broadcasts along the channels of `tensor`.
    pub fn align(self, node: &mut KernelNode, vector: TensorId, tensor: TensorId) -> TensorId {
        let form = planned(move |node| {
            let (vector, tensor) = (node.input(0)?, node.input(1)?);
            let channels = self.split(&tensor)?[1];
            vector.expect_shape(&[channels])?;
            let mut shape =
                Shape::from_elem(1, if self == Self::Last { 1 } else { tensor.rank() - 1 });
            shape[0] = channels;
            node.alias(0, vector.element, &shape, &vector)
        });
        node.apply(form, &[vector, tensor])
    }

    /// [`align`](Self::align) for a vector that follows from the op's inputs after the first. If
    /// they are constants it stays one, which the layer before can then take in. A single value is
    /// still checked, since it would broadcast over any number of channels.
    pub fn align_weights(
        self,
        node: &mut KernelNode,
        vector: TensorId,
        tensor: TensorId,
    ) -> TensorId {
        let is_long = |&id| node.info(id).constant.as_ref().is_some_and(|it| it.count() > 1);
        let is_constant = node.inputs[1..].iter().flatten().all(is_long);
        match self {
            Self::Last if is_constant => node.of_rank(vector, 1),
            _ => self.align(node, vector, tensor),
        }
    }

    /// The form that reduces each channel of its input to one value.
    pub fn totals(self, reduction: Reduction) -> Form {
        planned(move |node| {
            let input = node.input(0)?;
            let [before, channels, after] = self.split(&input)?.map(|size| size as u32);
            let output = node.output(0, input.element, &[channels as usize])?;
            let windows = &[Axis::whole(before), Axis::pointwise(channels), Axis::whole(after)];
            Folding { reduction, windows, is_finite: false }.emit(node, &input, &output)
        })
    }
}

pub fn add(node: &mut KernelNode) -> Result<()> {
    let (input, bias) = (node.input(0)?, node.input(1)?);
    let bias = Channels::of(node)?.align_weights(node, bias, input);
    node.lower_with(Binary::new(&Add), [input, bias])
}

pub fn gradient(node: &mut KernelNode) -> Result<()> {
    let (channels, gradient) = (Channels::of(node)?, node.wide_input(0)?);
    node.finish(0, channels.totals(Reduction::Sum), &[gradient])
}
