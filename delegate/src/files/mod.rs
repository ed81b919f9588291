//! The only way from an op to a file.
//!
//! [`FileAccess`] decides which paths a model may use, and hands out a [`Permit`] for each. An op
//! that calls it is a [`DynamicOp`](flexlite_runtime::DynamicOp) that is not pure and does not
//! rehearse, so that it is neither folded at load nor run before an invoke.

mod access;
mod pattern;
mod permit;

pub use access::{FileAccess, Naming};
use flexlite_runtime::{Buffer, DynamicCall, Result};
pub use permit::{Permit, Staged};

/// The contents of the file at a path that came from a model, if the model may read it.
pub fn read(call: &mut DynamicCall, path: &[u8]) -> Result<Buffer> {
    FileAccess::of(call)?.permit(path, Naming::Exact)?.read(call.budget())
}
