//! Arithmetic on slices. Nothing here allocates or knows a model format.
#![no_std]

#[cfg(any(test, feature = "std"))]
extern crate std;

pub mod activation;
pub mod cell;
#[allow(unsafe_code, reason = "tiles check their bounds once, not at each load")]
pub mod conv;
#[allow(unsafe_code, reason = "threads write disjoint parts of one slice")]
mod cpu;
pub mod dynamic_range;
pub mod elementwise;
pub mod farmhash;
pub mod fft;
pub mod fixed_point;
pub mod fold;
mod instruction_set;
pub mod lanes;
pub mod math;
pub mod matvec;
#[allow(unsafe_code, reason = "assembly, and windows that may lie in their own output")]
pub mod micro;
pub mod number;
pub mod packed;
#[allow(unsafe_code, reason = "advice on pages is a system call")]
pub mod pages;
#[cfg(any(test, feature = "std"))]
#[allow(unsafe_code, reason = "workers borrow a job from the caller's stack")]
pub mod pool;
pub mod pooling;
#[allow(unsafe_code, reason = "tiles check their bounds once, not at each load")]
pub mod product;
pub mod q15;
pub mod random;
pub mod rank;
pub mod real_fft;
pub mod rescale;
pub mod resize;
mod rows;
#[allow(unsafe_code, reason = "intrinsics")]
pub mod simd;
pub mod softmax;
pub mod standardize;
pub mod strided;
pub mod suppression;
pub mod window;

pub use cpu::{Cpu, Threads, share};
pub use instruction_set::InstructionSet;
