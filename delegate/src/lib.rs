//! The Flex delegate: runs a model's TensorFlow ops through an eager context, with no TensorFlow.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(target_has_atomic = "ptr")]
extern crate alloc;
#[cfg(not(target_has_atomic = "ptr"))]
extern crate flexlite_alloc as alloc;
#[cfg(feature = "drafts")]
extern crate std;

#[cfg(feature = "files")]
mod checkpoint;
#[cfg(feature = "drafts")]
pub mod draft;
pub mod eager;
#[cfg(feature = "files")]
pub mod files;
mod flex;
pub mod host;
mod node_def;
pub mod ops;
mod partition;
mod wire;

pub use flex::{Fallback, FlexDelegate, PREFIX, Placement};
