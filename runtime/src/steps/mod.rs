//! The kernels that plans name. Each unpacks a [`Call`](crate::Call) and needs no heap.

pub mod copy;
pub mod lsh;
pub mod normalize;
pub mod pool;
pub mod rank;
pub mod reduce;
pub mod reduce_window;
pub mod resize;
pub mod segment;
