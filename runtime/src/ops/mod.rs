//! Op forms, by family. They know nothing of how a file spells an op.

pub mod control;
pub mod conv;
pub mod detection;
pub mod elementwise;
#[cfg(feature = "fft")]
pub mod fft;
pub mod fold;
pub mod frontend;
pub mod hadamard;
pub mod identity;
pub mod list;
pub mod lsh;
pub mod mfcc;
pub mod normalize;
pub mod pool;
pub mod random;
pub mod rank;
pub mod reduce;
pub mod reduce_window;
pub mod reshape;
pub mod resize;
pub mod segment;
pub mod skip_gram;
pub mod streaming;
pub mod table;
pub mod variable;
