//! The eager context: devices, placement, and the movement of tensors between devices.

mod cache;
mod context;
mod manager;
mod options;
mod reason;
mod rendezvous;

pub use cache::KernelCache;
pub use context::{Context, Kernel, KernelState};
pub use manager::{DeviceId, DeviceManager, ManagedDevice};
pub use options::{ContextOptions, Mirroring, PlacementPolicy};
pub use reason::Reason;
pub use rendezvous::{Handle, Traffic};
