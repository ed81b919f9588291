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
pub use flexlite_device::tensorflow::proto::{GraphDef, NodeDef};
pub use flexlite_runtime as runtime;

pub use crate::graph::{Optimizer, Rewrite};
pub use crate::plugin::Plugin;

/// Defines the entry points of a plugin.
///
/// `export_plugin!(plugin)` takes an expression that makes a [`Plugin`], which is evaluated once, when
/// the library is first loaded. `export_plugin!(plugin, optimizer = function)` adds an [`Optimizer`].
///
/// ```
/// # use flexlite_sdk::{Plugin, device::{CpuPlatform, KernelRegistry}, export_plugin};
/// # const PLATFORM: CpuPlatform = CpuPlatform(KernelRegistry(&[]));
/// export_plugin!(Plugin::new(PLATFORM), optimizer = |graph| {
///     graph.fuse(&["Conv2D", "BiasAdd", "Relu"]);
///     Ok(())
/// });
/// ```
#[macro_export]
macro_rules! export_plugin {
    ($plugin:expr $(,)?) => {
        $crate::export_plugin!(@entries $plugin, None;);
    };
    ($plugin:expr, optimizer = $optimizer:expr $(,)?) => {
        $crate::export_plugin!(
            @entries $plugin, Some::<$crate::Optimizer>($optimizer);
            TF_InitGraph init_graph TP_OptimizerRegistrationParams
        );
    };
    (@entries $plugin:expr, $optimizer:expr; $($more:ident)*) => {
        const _: () = {
            fn make_exported_plugin() -> $crate::ffi::Made {
                ($plugin, $optimizer)
            }

            #[allow(unsafe_code)]
            #[unsafe(no_mangle)]
            extern "C" fn TF_InitKernel() {
                $crate::ffi::init_kernels(make_exported_plugin)
            }

            $crate::export_plugin!(
                @define SE_InitPlugin init_platform SE_PlatformRegistrationParams
                TF_InitProfiler init_profiler TF_ProfilerRegistrationParams $($more)*
            );
        };
    };
    (@define $($name:ident $init:ident $params:ident)*) => {$(
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            params: *mut $crate::ffi::abi::$params,
            status: *mut $crate::ffi::abi::TF_Status,
        ) {
            // SAFETY: only a host calls this, and it follows the ABI.
            unsafe { $crate::ffi::$init(make_exported_plugin, params, status) }
        }
    )*};
}

/// What these locks guard is whole at every point, so a panic in a driver does not matter to it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
