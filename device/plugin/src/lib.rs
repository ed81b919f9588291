//! Loads TensorFlow's PluggableDevice libraries, unmodified, as drivers. `docs/using-plugins.md` is
//! the manual.
//!
//! A plugin is native code, and is trusted to keep the ABI's rules on pointers and threads. All else
//! that it hands back is checked.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "this is the boundary to C")]

mod api;
mod device;
mod driver;
mod event;
mod graph_def;
mod kernel;
mod library;
mod memory;
mod offer;
mod optimizer;
mod plugin;
mod profiler;
mod program;
mod proto;
#[doc(hidden)]
pub mod replies;
mod set;
mod spec;
mod status;
mod stream;
mod task;
mod value;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use library::has_global_llvm;
pub use set::{PluginInfo, Plugins, libraries};

/// What these locks guard is whole at every point, so a panic elsewhere does not matter.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
