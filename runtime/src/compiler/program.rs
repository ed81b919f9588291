//! A compiled model, and the ways into it.

use alloc::{string::String, sync::Arc, vec::Vec};

use crate::{ElementType, Quantization, Routine, shape::Shape};

/// A compiled model. It never changes, so any number of interpreters can share it.
pub struct Program {
    /// The first subgraph, with operands in the file's order and under its tensors' names.
    pub main: Entry,
    /// The model's signatures.
    pub signatures: Vec<Entry>,
}

/// A subgraph that callers can invoke.
pub struct Entry {
    /// The signature's key; empty for the main subgraph.
    pub key: String,
    /// The subgraph's index in the file.
    pub subgraph: usize,
    /// Its code.
    pub routine: Arc<Routine>,
    /// Its inputs.
    pub inputs: Vec<Port>,
    /// Its outputs.
    pub outputs: Vec<Port>,
    /// The tensor of the file for each output of the routine: those of the subgraph, and then any
    /// intermediates that were asked for.
    pub results: Vec<usize>,
}

/// An input or output, as the model describes it.
#[derive(Clone, Debug)]
pub struct Port {
    /// Its name in the signature, or else its tensor's name.
    pub name: String,
    /// Its position among the subgraph's inputs or outputs.
    pub position: usize,
    /// The index of its tensor in the subgraph.
    pub tensor: usize,
    /// The type of its elements.
    pub element: ElementType,
    /// The shape that the file states.
    pub shape: Shape,
    /// The same, with -1 for each size that the model is meant to take any value of.
    pub shape_signature: Vec<i32>,
    /// What its integers stand for, if it is quantised.
    pub quantization: Option<Arc<Quantization>>,
}
