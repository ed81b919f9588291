//! Ops in which each result depends on one element of each operand.

pub mod broadcast;
pub mod bytes;
pub mod formula;
pub mod quantized;
mod short;
pub mod table;
pub mod tiles;
