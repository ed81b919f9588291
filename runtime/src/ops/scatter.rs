//! Ops that write to the parts of a tensor that indices name.

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::gather::{locate_rows, row_bytes};
use super::view::{View, copy_for_update, shape_input};
use crate::shape::Shape;
use crate::steps::locate::Outside;
use crate::steps::rows::{self, Combine};
use crate::{ElementType, Op, Operand, Planner, Result, ensure, kernel, with_element};

/// Emits a step that joins the rows of `updates`, of the shape `row`, to those of `output` at
/// `offsets`, in order.
pub fn scatter_rows(
    node: &mut Planner,
    updates: &Operand,
    offsets: &Operand,
    row: &[usize],
    combine: Combine,
    output: &Operand,
) -> Result<()> {
    updates.expect_element(output.element)?;
    row_bytes(output.element, row)?;
    let (element, combine) = match (output.element, combine) {
        (ElementType::Bool, Combine::ADD | Combine::MAX) => (ElementType::U8, Combine::MAX),
        (ElementType::Bool, Combine::MULTIPLY | Combine::MIN) => (ElementType::U8, Combine::MIN),
        other => other,
    };
    let kernel = match combine {
        Combine::REPLACE => kernel!(rows::scatter),
        Combine::DIVIDE if element.is_integer() => {
            with_element!(element, [i8, i16, i32, i64, u8, u16, u32, u64], |T| kernel!(
                rows::scatter_whole_quotient::<T>
            ))?
        }
        Combine::DIVIDE => {
            with_element!(element, [f16, bf16, f32, f64, Complex32, Complex64], |T| kernel!(
                rows::scatter_quotient::<T>
            ))?
        }
        Combine::MIN | Combine::MAX => with_element!(
            element,
            [f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64],
            |T| kernel!(rows::scatter_extreme::<T>)
        )?,
        // Arithmetic that wraps gives the same bits with or without a sign.
        _ => with_element!(
            element.signed(),
            [f16, bf16, f32, f64, i8, i16, i32, i64, Complex32, Complex64],
            |T| kernel!(rows::scatter_arithmetic::<T>)
        )?,
    };
    node.emit(kernel, &combine, &[updates.storage, offsets.storage], &[output.storage])
}

/// Inputs: a tensor, vectors of indices into its first axes, and a row of updates for each vector.
#[derive(Clone, Copy)]
pub struct UpdateNd {
    /// How an update joins what is there.
    pub combine: Combine,
    /// What an index that is out of range does.
    pub outside: Outside,
}

impl UpdateNd {
    fn apply(
        self,
        node: &mut Planner,
        indices: &Operand,
        updates: &Operand,
        output: &Operand,
    ) -> Result<()> {
        let (offsets, shape, row) = locate_rows(node, indices, output, self.outside)?;
        updates.expect_shape(&shape).map_err(|error| error.within("updates"))?;
        scatter_rows(node, updates, &offsets, row, self.combine, output)
    }
}

impl Op for UpdateNd {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, indices, updates) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let output = copy_for_update(node, &input)?;
        self.apply(node, &indices, &updates, &output)
    }

    fn only_moves_elements(&self) -> bool {
        self.combine == Combine::REPLACE
    }
}

/// Sums updates into zeros. Inputs: vectors of indices, a row for each, and the output's shape.
pub struct ScatterNd {
    /// What an index that is out of range does.
    pub outside: Outside,
}

impl Op for ScatterNd {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (indices, updates, shape) = (node.input(0)?, node.input(1)?, shape_input(node, 2)?);
        let output = node.output(0, updates.element, &shape)?;
        View::zero(node, output.element).copy_to(node, &View::of(&output))?;
        UpdateNd { combine: Combine::ADD, outside: self.outside }
            .apply(node, &indices, &updates, &output)
    }
}

/// Inputs: the indices of some elements, the output's shape, their values or one for all, and the
/// value of the others. For a vector, an index need not be a vector itself.
pub struct SparseToDense;

impl Op for SparseToDense {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (mut indices, shape) = (node.input(0)?, shape_input(node, 1)?);
        let (mut values, default) = (node.input(2)?, node.input(3)?);
        if indices.rank() < 2 {
            indices.shape = Shape::from_slice(&[indices.count(), 1]);
        }
        let [count, depth] = indices.sizes()?;
        ensure!(depth == shape.len(), "{indices} does not index elements of shape {shape:?}");
        if values.rank() == 0 {
            let repeated = node.temporary(values.element, &[count])?;
            View::of(&values).copy_to(node, &View::of(&repeated))?;
            values = repeated;
        }
        let output = node.output(0, values.element, &shape)?;
        View::scalar(&default)?.copy_to(node, &View::of(&output))?;
        UpdateNd { combine: Combine::REPLACE, outside: Outside::FAIL }
            .apply(node, &indices, &values, &output)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
