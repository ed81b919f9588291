//! The kernels that plans name. Each unpacks a [`Call`](crate::Call) and needs no heap.

pub mod copy;
pub mod lsh;
