//! The kernels that plans name. Each unpacks a [`Call`](crate::Call) and needs no heap.

pub mod bands;
pub mod blockwise;
pub mod conv;
pub mod copy;
pub mod detection;
pub mod elementwise;
pub mod embedding;
pub mod frontend;
pub mod generate;
pub mod hadamard;
pub mod locate;
pub mod lsh;
pub mod mfcc;
pub mod micro;
pub mod mixed;
pub mod normalize;
pub mod pool;
pub mod product;
pub mod random;
pub mod rank;
pub mod recurrent;
pub mod reduce;

pub mod resize;
pub mod rows;
pub mod segment;
pub mod streaming;
pub mod verify;
