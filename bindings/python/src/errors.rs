//! Gives errors the types that LiteRT raises.

use flexlite::{ErrorKind, Result};
use flexlite_bindings::caught;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult, create_exception};

create_exception!(
    flexlite.interpreter,
    Cancelled,
    PyRuntimeError,
    "Another thread cancelled the invoke."
);
create_exception!(
    flexlite.interpreter,
    TimedOut,
    PyRuntimeError,
    "The invoke ran past its timeout."
);

/// For opening a file, and for access to tensors.
pub fn accessing<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    caught(work).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// For resizing, allocating and invoking.
pub fn running<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    caught(work).map_err(|error| -> PyErr {
        match error.kind() {
            ErrorKind::Cancelled => Cancelled::new_err(error.to_string()),
            ErrorKind::TimedOut => TimedOut::new_err(error.to_string()),
            _ => PyRuntimeError::new_err(error.to_string()),
        }
    })
}
