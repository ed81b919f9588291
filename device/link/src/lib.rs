//! A device that is another processor, and is sent plans.
//!
//! The accelerator runs a [`Server`], which needs no heap. The host, with the `driver` feature,
//! registers a `LinkPlatform`. Between them is a [`Transport`]: a [`Serial`] line, or a [`Mailbox`]
//! in shared memory.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "driver")]
extern crate alloc;
#[cfg(any(test, feature = "std"))]
extern crate std;

#[cfg(feature = "driver")]
mod driver;
mod mailbox;
pub mod protocol;
mod serial;
mod server;
mod transport;
#[cfg(all(feature = "std", unix))]
mod tty;

#[cfg(feature = "driver")]
pub use driver::{Counters, LinkPlatform, Repertoire};
pub use mailbox::{Doorbell, Letterbox, Mailbox};
pub use serial::{Line, Serial};
pub use server::{Firmware, Server};
pub use transport::{Transport, Trouble};
#[cfg(all(feature = "std", unix))]
pub use tty::Tty;
