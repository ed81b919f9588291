//! Choosing between two tensors, element by element.

use super::apply::expect_operands;
use super::{Destination, emit, table};
use crate::ops::view::is_small;
use crate::{ElementType, Error, Op, Planner, Result, Rewriter, ensure, kernel, steps};

/// Inputs: conditions, the elements for where they are true, and those for where they are false.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Select {
    /// All three broadcast as in numpy.
    Broadcasting,
    /// Both choices have one shape. The conditions have that shape, or one element, or one for
    /// each position along the first axis.
    ByRows,
}

impl Op for Select {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 3)?;
        let (mut conditions, a, b) = (node.input(0)?, node.input(1)?, node.input(2)?);
        conditions.expect_element(ElementType::Bool)?;
        b.expect_element(a.element)?;
        let are_single = [&conditions, &a, &b].iter().all(|operand| operand.count() == 1);
        if *self == Self::ByRows && are_single {
            conditions.shape.clear();
        } else if *self == Self::ByRows {
            b.expect_shape(&a.shape)?;
            let leads = conditions.rank() <= 1 && a.shape.starts_with(&conditions.shape);
            ensure!(leads || conditions.shape == a.shape, "{conditions} does not fit {a}");
            conditions.shape.resize(a.rank(), 1);
        }
        if conditions.count() == 1
            && conditions.rank() <= a.rank()
            && a.shape == b.shape
            && is_small(&a)
        {
            let output = node.output(0, a.element, &a.shape)?;
            let inputs = [conditions.storage, a.storage, b.storage];
            return node.emit(kernel!(steps::copy::either), &(), &inputs, &[output.storage]);
        }
        let kernel = match a.element.size() {
            1 => kernel!(steps::elementwise::select::<u8>),
            2 => kernel!(steps::elementwise::select::<u16>),
            4 => kernel!(steps::elementwise::select::<u32>),
            8 => kernel!(steps::elementwise::select::<[u32; 2]>),
            16 => kernel!(steps::elementwise::select::<[u32; 4]>),
            _ => return Err(Error::unsupported_type(a.element)),
        };
        emit(node, kernel, &(), &[&conditions, &a, &b], Destination::Output(a.element)).map(drop)
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        table::tabulate(node)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
