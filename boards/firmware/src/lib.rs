//! What the programs of all boards share: counting, measuring memory, and the demo.
#![no_std]

mod counter;
#[cfg(feature = "demo")]
pub mod demo;
pub mod memory;
mod peripheral;

pub use counter::{Counter, Reading};
pub use peripheral::{Register, sleep_until};
/// Ends QEMU or probe-rs with this status.
pub use semihosting::process::exit;
