//! The kernels that plans name. Each unpacks a [`Call`](crate::Call) and needs no heap.

pub mod blockwise;
pub mod conv;
pub mod copy;
pub mod detection;
pub mod elementwise;
pub mod frontend;
pub mod hadamard;
pub mod lsh;
pub mod mfcc;
pub mod mixed;
pub mod normalize;
pub mod pool;
pub mod random;
pub mod rank;
pub mod reduce;
pub mod reduce_window;
pub mod regroup;
pub mod resize;
pub mod segment;
pub mod streaming;
pub mod verify;
