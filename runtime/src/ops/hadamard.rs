//! The rotation that spreads outliers before activations are quantised.

use crate::{ElementType, Op, Planner, Result, ensure, kernel, steps};

/// Multiplies each run along the last axis by the orthonormal Hadamard matrix.
pub struct HadamardRotation {
    /// The length of a run: a power of two.
    pub size: usize,
}

impl Op for HadamardRotation {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, size) = (node.input(0)?, self.size);
        input.expect_element(ElementType::F32)?;
        ensure!(size.is_power_of_two(), "size {size} is not a power of two");
        let fits = input.shape.last().is_some_and(|len| len.is_multiple_of(size));
        ensure!(fits, "{input} does not divide into runs of {size}");
        let output = node.output(0, input.element, &input.shape)?;
        node.emit(
            kernel!(steps::hadamard::rotate),
            &(size as u32),
            &[input.storage],
            &[output.storage],
        )
    }
}
