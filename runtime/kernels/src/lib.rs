//! Arithmetic on slices. Nothing here allocates or knows a model format.
#![no_std]

#[cfg(any(test, feature = "std"))]
extern crate std;
