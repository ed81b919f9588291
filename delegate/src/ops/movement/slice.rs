//! Ops that write to the part of a tensor that a strided slice would read.

use flexlite_device::tensorflow::Operation;
use flexlite_runtime::ops::slice::StridedSlice;
use flexlite_runtime::ops::view::{View, copy_for_update, shape_input};
use flexlite_runtime::{Op, Planner, Result};

/// The slice that an op's five masks describe.
pub fn brackets(op: &Operation) -> Result<StridedSlice> {
    let mask = |name| op.get(name).map(|mask: i32| u64::from(mask.cast_unsigned()));
    let shrink_axis_mask = mask("shrink_axis_mask")?;
    Ok(StridedSlice {
        // Unlike in LiteRT, a single index always counts.
        begin_mask: mask("begin_mask")? & !shrink_axis_mask,
        end_mask: mask("end_mask")?,
        ellipsis_mask: mask("ellipsis_mask")?,
        new_axis_mask: mask("new_axis_mask")?,
        shrink_axis_mask,
        ..StridedSlice::default()
    })
}

/// Inputs: those of the slice, then new values for it, which are broadcast.
pub struct UpdateStridedSlice(pub StridedSlice);

impl Op for UpdateStridedSlice {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, value) = (node.input(0)?, node.input(4)?);
        let output = copy_for_update(node, &input)?;
        let place = self.0.part_of(node, &output)?;
        let leading_ones = value.shape.iter().take_while(|&&size| size == 1).count();
        View::reshaped(&value, &value.shape[leading_ones..])?.copy_to(node, &place)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: those of the slice with a shape for the tensor, then its values. The rest is zero.
pub struct StridedSliceGrad(pub StridedSlice);

impl Op for StridedSliceGrad {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (shape, value) = (shape_input(node, 0)?, node.input(4)?);
        let output = node.output(0, value.element, &shape)?;
        let place = self.0.part_of(node, &output)?;
        value.expect_shape(place.shape())?;
        View::zero(node, value.element).copy_to(node, &View::of(&output))?;
        View::of(&value).copy_to(node, &place)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
