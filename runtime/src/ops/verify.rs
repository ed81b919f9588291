//! The check that the quantisation debugger puts after each layer.

use crate::ElementType::F32;
use crate::{Op, Planner, Result, ensure, kernel, steps};

/// Takes floats and as many reference values, and gives their differences.
pub struct Verify {
    /// A larger difference fails the invoke.
    pub limit: f32,
}

impl Op for Verify {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (found, expected) = (node.input(0)?, node.input(1)?);
        found.expect_element(F32)?;
        expected.expect_element(F32)?;
        ensure!(found.count() == expected.count(), "{found} cannot be compared with {expected}");
        let output = node.output(0, F32, &found.shape)?;
        let inputs = [found.storage, expected.storage];
        node.emit(kernel!(steps::verify::difference), &self.limit, &inputs, &[output.storage])
    }
}
