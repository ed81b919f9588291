//! TensorFlow's PluggableDevice ABI. `include/flexlite_plugin.h` describes it, and
//! `tools/generate_plugin_abi.py` writes these types from that header.
//!
//! The functions are declared only: the process that loads a plugin provides them.
#![no_std]

#[allow(
    missing_docs,
    nonstandard_style,
    unsafe_code,
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    reason = "it is generated"
)]
mod generated;

pub use generated::*;

/// The folder of `flexlite_plugin.h`, for compiling a plugin in C.
pub const INCLUDE_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include");

/// The major, minor and patch version that hosts pass to each entry point.
pub const VERSION: [i32; 3] = [0, 0, 1];

/// The `struct_size` of a struct: the end of its last field, without padding.
///
/// `end_of!(SP_Platform, force_memory_growth)` is 35 where pointers have 64 bits.
#[macro_export]
macro_rules! end_of {
    ($struct:ty, $field:ident) => {
        ::core::mem::offset_of!($struct, $field) + $crate::field_size(|it: &$struct| &it.$field)
    };
}

#[doc(hidden)]
pub const fn field_size<S, F>(_: fn(&S) -> &F) -> usize {
    size_of::<F>()
}
