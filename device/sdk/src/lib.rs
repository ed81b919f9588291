//! Turns a driver in safe Rust into a device plugin for TensorFlow and flexlite.
//!
//! Implement the traits of [`device`] in a `cdylib`, and call [`export_plugin!`]. `docs/plugins.md`
//! is a tutorial.
#![cfg(unix)]

#[doc(hidden)]
pub mod ffi;
mod graph;
mod kernel;
mod memory;
mod plugin;
mod signature;
mod stream;

pub use flexlite_device as device;
pub use flexlite_runtime as runtime;

pub use crate::graph::{GraphDef, NodeDef, Optimizer, Rewrite};
pub use crate::plugin::Plugin;

/// Defines the entry points of a plugin.
///
/// `export_plugin!(plugin)` takes an expression that makes a [`Plugin`], which is evaluated once, when
/// the library is first loaded. `export_plugin!(plugin, optimizer = function)` adds an [`Optimizer`].
#[macro_export]
macro_rules! export_plugin {
    ($plugin:expr $(, optimizer = $optimizer:expr)? $(,)?) => {
        const _: () = {
            use $crate::ffi::{self, abi};

            fn make() -> ffi::Made {
                ($plugin, None $(.or(Some($optimizer as $crate::Optimizer)))?)
            }

            $crate::export_plugin!(@entry SE_InitPlugin, init_platform, SE_PlatformRegistrationParams);
            $crate::export_plugin!(@entry TF_InitProfiler, init_profiler, TF_ProfilerRegistrationParams);
            $(
                const _: $crate::Optimizer = $optimizer;
                $crate::export_plugin!(@entry TF_InitGraph, init_graph, TP_OptimizerRegistrationParams);
            )?

            #[allow(unsafe_code)]
            #[unsafe(no_mangle)]
            extern "C" fn TF_InitKernel() {
                ffi::init_kernels(make)
            }
        };
    };
    (@entry $name:ident, $init:ident, $params:ident) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(params: *mut abi::$params, status: *mut abi::TF_Status) {
            // SAFETY: only a host calls this, and it follows the ABI.
            unsafe { ffi::$init(make, params, status) }
        }
    };
}

/// What these locks guard is whole at every point, so a panic in a driver does not matter to it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
