//! The `alloc` crate with an `Arc`, for processors that have no atomic instructions.
//!
//! There, the other crates use this one under the name `alloc`.
#![no_std]
#![cfg(not(target_has_atomic = "ptr"))]

extern crate alloc as original;

pub use original::*;
pub use portable_atomic::AtomicUsize;
pub use portable_atomic_util as sync;

/// Turns an `Arc` into one of a trait object, which only the standard one does by itself.
#[macro_export]
macro_rules! widen {
    ($arc:expr) => {{
        let raw = $crate::sync::Arc::into_raw($arc);
        // SAFETY: the pointer has just come from an `Arc`, and has at most been given a vtable.
        unsafe { $crate::sync::Arc::from_raw(raw) }
    }};
}
