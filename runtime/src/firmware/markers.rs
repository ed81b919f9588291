//! The ops that let one stage stand for a model with inputs, outputs, variables and control flow.
//!
//! A marker's step never runs. It makes the planner keep a tensor in the arena up to that point,
//! and then tells the image where that is. Loops and branches become jumps between markers.

use super::Test;
use crate::shape::Shape;
use crate::{Call, Fault, Op, Planner, Result, ensure, kernel, steps};

/// A place among the steps. All but the first two kinds take at most one input and give nothing.
#[derive(Clone)]
pub enum Marker {
    /// Gives a tensor that the firmware fills.
    Arrive(Shape),
    /// Gives its input in a place of its own in the arena, which [`Store`] may overwrite.
    Own,
    /// Its input is the entry's next input.
    Input,
    /// Its input is the entry's next output.
    Output,
    /// Its input must last until here.
    Keep,
    /// Where the jumps to this label arrive.
    Label(usize),
    /// Tests its input, and jumps to a label.
    Jump(Test, usize),
}

/// Fails, so that constant folding leaves a marker where it is.
pub fn mark(_: &mut Call) -> Result<(), Fault> {
    Err(Fault::new("a marker cannot run"))
}

impl Op for Marker {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.optional_input(0)?;
        let marked = match (self, input) {
            (Self::Arrive(shape), _) => {
                let output = node.output(0, node.output_info(0)?.element, shape)?;
                return node.emit(kernel!(mark), &(), &[], &[output.storage]);
            }
            (Self::Own, Some(input)) => Some(node.output_as_copy(0, &input)?),
            // The alias is there for its shape, which the stage notes.
            (Self::Output, Some(input)) => {
                node.alias(0, input.element, &input.shape, &input)?;
                Some(input)
            }
            (Self::Jump(..), Some(input)) if input.count() != 1 => {
                return Err(crate::invalid!("expected one value, not {input}"));
            }
            (_, input) => input,
        };
        node.emit(kernel!(mark), &(), marked.map(|marked| marked.storage).as_slice(), &[])
    }
}

/// Overwrites input 0, which is state or comes from [`Marker::Own`], with input 1.
pub struct Store;

impl Op for Store {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (old, new) = (node.input(0)?, node.input(1)?);
        ensure!(
            (old.element, &old.shape) == (new.element, &new.shape),
            "a value that was {old} becomes {new}"
        );
        node.emit(kernel!(steps::copy::bytes), &(), &[new.storage], &[old.storage])
    }
}
