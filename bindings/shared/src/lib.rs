//! What the C, Python and LiteRT bindings share.

pub mod abi;
mod boundary;

pub use crate::boundary::caught;
