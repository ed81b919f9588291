//! What the programs of all boards share: counting, measuring memory, and the demo.
#![no_std]

mod counter;
#[cfg(feature = "demo")]
pub mod demo;
pub mod memory;

pub use counter::{Counter, Reading};
/// Ends QEMU or probe-rs with this status.
pub use semihosting::process::exit;
