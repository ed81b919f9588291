//! Tensors of a caller's own values, which no memory limit counts.

use crate::{Budget, Element, Error, ErrorKind, Result, Tensor};

impl Tensor {
    /// A copy of these values, with the last axis varying fastest.
    pub fn of<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        Self::from_slice(shape, values, &Budget::default()).map_err(of_caller)
    }

    /// A copy of these strings.
    pub fn of_strings(shape: &[usize], strings: &[impl AsRef<[u8]>]) -> Result<Self> {
        Self::from_strings(shape, strings, &Budget::default()).map_err(of_caller)
    }
}

fn of_caller(error: Error) -> Error {
    if error.kind() == ErrorKind::Invalid { Error::new(ErrorKind::Usage, error) } else { error }
}
