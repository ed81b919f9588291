//! Ops in which each result depends on one element of each operand.

pub mod broadcast;
pub mod bytes;
pub mod quantized;
pub mod table;
