//! The function that LiteRT looks for in the process when a model has a Flex op.
//!
//! It returns a C++ `unique_ptr`. Such a value is never returned in registers, however small: the
//! caller passes the place for it.
#![cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "arm"))]

use std::ffi::c_void;

use crate::delegate::{from_environment, tflite_plugin_destroy_delegate};

/// In the layout of libstdc++.
#[repr(C)]
struct UniquePtr {
    deleter: unsafe extern "C" fn(*mut c_void),
    delegate: *mut c_void,
}

/// # Safety
/// The place must have room for the value.
#[cfg_attr(not(target_arch = "aarch64"), unsafe(export_name = "TF_AcquireFlexDelegate"))]
unsafe extern "C" fn acquire(place: *mut UniquePtr) -> *mut UniquePtr {
    let owner = UniquePtr { deleter: tflite_plugin_destroy_delegate, delegate: from_environment() };
    // SAFETY: the caller has made room.
    unsafe { place.write(owner) };
    place
}

/// Here the place comes in `x8`, and not as the first argument.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn TF_AcquireFlexDelegate() {
    std::arch::naked_asm!("bti c", "mov x0, x8", "b {}", sym acquire)
}
