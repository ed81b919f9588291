//! An op that changes nothing.

use crate::{Op, Planner, Result};

/// Gives its input back. The compiler removes it wherever it can.
pub struct Identity;

impl Op for Identity {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        node.alias(0, input.element, &input.shape, &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
