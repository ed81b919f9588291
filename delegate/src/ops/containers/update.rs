//! Ops that update part of a variable in place.

use flexlite_device::KernelRow;

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[];
