//! The one interface through which flexlite reaches every device, and what a driver needs to know
//! about TensorFlow's ops.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(target_has_atomic = "ptr")]
extern crate alloc;
#[cfg(not(target_has_atomic = "ptr"))]
extern crate flexlite_alloc as alloc;

pub mod allocator;
mod cpu;
mod description;
mod driver;
mod factory;
mod registry;
pub mod tensorflow;

pub use cpu::CpuPlatform;
pub use description::{Copied, Description, ProfileEvent};
pub use driver::{
    Device, DeviceTensor, Event, Executable, Memory, Platform, Reach, Stream, Task, Timer,
};
pub use factory::{Factory, FactoryRegistry};
pub use registry::{KernelNode, KernelRegistry, KernelRow};
