//! What a driver tells about a device and its work.

use alloc::string::String;
use core::time::Duration;

use crate::allocator::AllocatorStats;

/// A device as it is at one moment. A driver leaves out what it does not know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// The hardware's name.
    pub name: String,
    /// Whether the host's processor only imitates the hardware, so that its times say nothing of it.
    pub is_software: bool,
    /// The bytes of its own memory.
    pub memory: Option<u64>,
    /// Its allocator.
    pub allocator: Option<AllocatorStats>,
    /// How many kernels it has, if not one for each of its [`ops`](crate::Device::ops).
    pub kernels: Option<usize>,
    /// What the driver has copied since the device was opened, weights included.
    pub copied: Option<Copied>,
}

/// Bytes that have crossed between the host and a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copied {
    /// From the host.
    pub to_device: u64,
    /// To the host.
    pub to_host: u64,
}

/// Something that a device did while it was profiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileEvent {
    /// The row of a trace that it belongs in, such as a stream.
    pub track: String,
    /// What was done, such as a kernel's name.
    pub name: String,
    /// When it began, counted from the start of profiling.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
}
