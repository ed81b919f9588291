//! The driver for GPUs, on Vulkan.
//!
//! The runtime plans a partition as it would for its reference kernels, and each step of that plan
//! becomes a dispatch of a compute shader. So shapes, checks, multipliers and tables are the CPU's.
#![forbid(unsafe_code)]

mod buffer;
mod dispatch;
mod flow;
mod gpu;
mod platform;
mod program;
mod source;
mod steps;
mod stream;
mod support;
mod task;
mod thresholds;
mod timer;
mod weights;

pub use platform::GpuPlatform;
