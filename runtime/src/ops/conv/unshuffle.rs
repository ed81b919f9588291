//! The shuffled weights of early converters.

use crate::ElementType::{I8, U8};
use crate::steps::mixed as steps;
use crate::{Op, Planner, Result, ensure, kernel};

/// Reads the `uint8` weights of the shuffled format, which are `int8` values in tiles of 4 by 16.
pub struct Unshuffle;

impl Op for Unshuffle {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let weights = node.input(0)?;
        let [rows, columns] = weights.sizes()?;
        weights.expect_element(U8)?;
        ensure!(
            rows.is_multiple_of(4) && columns.is_multiple_of(16),
            "{weights} is not whole tiles of 4 by 16"
        );
        let output = node.output(0, I8, &weights.shape)?;
        node.emit(
            kernel!(steps::unshuffle),
            &(columns as u32),
            &[weights.storage],
            &[output.storage],
        )
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}
