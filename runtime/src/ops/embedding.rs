//! Ops that look up rows of a table of weights, and compute with them.

use half::f16;
use smallvec::SmallVec;

use super::gather::locate;
use super::view::shape_input;
use crate::shape::{self, Shape};
use crate::steps::embedding::{self, Bags, Divisor, QuantizedTable};
use crate::steps::locate::{Coordinate, Outside};
use crate::{Blocks, ElementType, Op, Operand, Planner, Result, ensure, kernel, with_element};

/// Emits a step that checks a vector of row numbers. Also gives the number of elements in a row.
fn locate_ids<'g>(
    node: &mut Planner<'_, 'g>,
    ids: &Operand,
    table: &Operand,
) -> Result<(Operand<'g>, usize)> {
    let [count] = ids.sizes()?;
    ensure!(table.rank() >= 2, "expected a table of rows, not {table}");
    let rows = locate(node, ids, count, &[Coordinate::new(table.shape[0], 1, Outside::FAIL)])?;
    Ok((rows, table.shape[1..].iter().product()))
}

/// Gives rows of a table of signed integers as floats. Inputs: the table, the rows to take, and one
/// scale for the table, for each row or for each block.
pub struct QuantizedLookup {
    /// The parts of a row that share a scale, if not all of it does.
    pub blocks: Option<Blocks>,
}

impl Op for QuantizedLookup {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (table, ids, scales) = (node.input(0)?, node.input(1)?, node.input(2)?);
        ensure!(matches!(table.element.bits(), 2 | 4 | 8), "{table} cannot be looked up as floats");
        let (rows, columns) = locate_ids(node, &ids, &table)?;
        let block = match &self.blocks {
            Some(blocks) => blocks.run_length(&table.shape)?,
            None => columns.max(1),
        };
        ensure!(
            block > 0 && columns.is_multiple_of(block),
            "rows of {table} are not blocks of {block}"
        );
        let scale_stride =
            if self.blocks.is_none() && scales.count() == 1 { 0 } else { columns / block };
        let has_scales = scale_stride == 0 || scales.count() == table.shape[0] * scale_stride;
        ensure!(has_scales, "{table} cannot have {} scales", scales.count());

        let (element, mut shape) = (node.output_info(0)?.element, table.shape.clone());
        shape[0] = ids.count();
        let output = node.output(0, element, &shape)?;
        let kernel = with_element!(scales.element, [f32, f16], |Scale| {
            with_element!(element, [f32, f16], |T| kernel!(embedding::dequantized::<Scale, T>))?
        })?;
        let [columns, bits, block, scale_stride] =
            [columns, table.element.bits(), block, scale_stride].map(|size| size as u32);
        let params = QuantizedTable { columns, bits, block, scale_stride };
        node.emit(
            kernel,
            &params,
            &[table.storage, rows.storage, scales.storage],
            &[output.storage],
        )
    }
}

/// Sums weighted rows of a table along the last axis of a sparse tensor of row numbers. Inputs: that
/// tensor's values, indices and shape, a weight for each value, and the table.
pub struct SparseLookup {
    /// How each sum is normalised.
    pub divisor: Divisor,
}

impl Op for SparseLookup {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (ids, indices, dense_shape) = (node.input(0)?, node.input(1)?, shape_input(node, 2)?);
        let (weights, table) = (node.input(3)?, node.input(4)?);
        let (rows, columns) = locate_ids(node, &ids, &table)?;
        indices.expect_shape(&[ids.count(), dense_shape.len()])?;
        weights.expect_shape(&ids.shape)?;
        weights.expect_element(ElementType::F32)?;
        table.expect_element(ElementType::F32)?;
        let bags = &dense_shape[..shape::axis(-1, dense_shape.len())?];
        let shape: Shape = bags.iter().chain(&table.shape[1..]).copied().collect();
        let output = node.output(0, ElementType::F32, &shape)?;
        let coordinates: SmallVec<[_; 6]> = (bags.iter().zip(shape::strides(bags)))
            .map(|(&size, stride)| Coordinate::new(size, stride, Outside::FAIL))
            .chain([Coordinate::IGNORED])
            .collect();
        let bags = locate(node, &indices, ids.count(), &coordinates)?;
        let inputs = [table.storage, rows.storage, bags.storage, weights.storage];
        let params = Bags { columns: columns as u32, divisor: self.divisor };
        node.emit(kernel!(embedding::bags), &params, &inputs, &[output.storage])
    }
}
