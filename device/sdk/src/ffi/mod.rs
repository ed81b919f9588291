//! The C side of a plugin. Only [`export_plugin!`](crate::export_plugin) may use it.
//!
//! Every callback here relies on the same thing, called *the ABI* below: the host passes pointers
//! that are valid for the call, and handles that this plugin made and has not yet destroyed.
#![allow(unsafe_code, clippy::missing_safety_doc, reason = "the contract is stated once, above")]

mod executor;
mod host;
mod kernels;
mod optimizer;
mod platform;
mod profiler;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

pub use flexlite_plugin_abi as abi;
use flexlite_runtime::{Error, ErrorKind, Result};

use self::host::host;
pub use self::{
    kernels::init_kernels, optimizer::init_graph, platform::init_platform, profiler::init_profiler,
};
use crate::plugin::c_string;
use crate::{Optimizer, Plugin};

/// What the macro's caller supplies.
pub type Made = (Plugin, Option<Optimizer>);

/// Each plugin links a copy of this crate, and so has its own.
static MADE: OnceLock<Made> = OnceLock::new();

fn plugin() -> &'static Plugin {
    &MADE.get().expect("an entry point comes before every callback").0
}

/// A panic must not unwind into the host.
fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::new(ErrorKind::Io, format_args!("the driver panicked: {text}")))
    })
}

/// Does some work, and sets the status if it fails.
unsafe fn report(status: *mut abi::TF_Status, work: impl FnOnce() -> Result<()>) {
    let Err(error) = caught(work) else { return };
    let code = match error.kind() {
        ErrorKind::Invalid | ErrorKind::Usage => abi::TF_INVALID_ARGUMENT,
        ErrorKind::Unsupported => abi::TF_UNIMPLEMENTED,
        ErrorKind::OutOfMemory => abi::TF_RESOURCE_EXHAUSTED,
        ErrorKind::Cancelled | ErrorKind::TimedOut => abi::TF_CANCELLED,
        _ => abi::TF_INTERNAL,
    };
    // SAFETY: the caller's status is valid, and the host copies the message.
    unsafe { (host().TF_SetStatus)(status, code, c_string(&error.to_string()).as_ptr()) }
}

/// Makes the plugin if it is new, and does an entry point's work.
unsafe fn enter(make: fn() -> Made, status: *mut abi::TF_Status, work: impl FnOnce(&'static Made)) {
    if host::is_present() {
        // SAFETY: the caller's status is valid.
        unsafe {
            report(status, || {
                work(MADE.get_or_init(make));
                Ok(())
            });
        }
    }
}

/// For destructors that have nothing to do.
unsafe extern "C" fn keep<T>(_: *mut T) {}
