//! A compiled model, and the ways into it.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::fmt;

use crate::{ElementType, Error, ErrorKind, Quantization, Result, Routine, shape::Shape};

/// A compiled model. It never changes, so any number of interpreters can share it.
pub struct Program {
    /// The first subgraph, with operands in the file's order and under its tensors' names.
    pub main: Entry,
    /// The model's signatures.
    pub signatures: Vec<Entry>,
}

impl Program {
    /// The position of the signature with this key.
    pub fn signature(&self, key: &str) -> Result<usize> {
        let keys = || self.signatures.iter().map(|signature| signature.key.as_str());
        keys().position(|own| own == key).ok_or_else(|| {
            let keys = Vec::from_iter(keys());
            let cause = format_args!("there is no signature {key:?}; the model has {keys:?}");
            Error::new(ErrorKind::Usage, cause)
        })
    }

    /// The signature at this position, or else the main subgraph.
    #[inline]
    pub fn entry(&self, signature: Option<usize>) -> &Entry {
        signature.map_or(&self.main, |position| &self.signatures[position])
    }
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

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Entry")
            .field("key", &self.key)
            .field("inputs", &self.inputs)
            .field("outputs", &self.outputs)
            .finish_non_exhaustive()
    }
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
