//! The native part of the Python package. `flexlite/_native.pyi` describes it.

mod arrays;
mod details;
mod errors;
mod interpreter;
mod lock;
mod signals;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::errors::{Cancelled, TimedOut};
    #[pymodule_export]
    use crate::interpreter::Core;
    #[pymodule_export]
    use crate::lock::note_fork;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python, command_line: Vec<OsString>, restart: Vec<OsString>) -> u8 {
        py.detach(|| flexlite::cli::main(command_line, &restart))
    }
}
