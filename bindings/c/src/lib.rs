//! flexlite as a C library with the ABI of `libtensorflowlite_c`. `include/flexlite.h` documents it.
//!
//! An `Option` of a reference or a box stands for a pointer that may be null. Every `unsafe` function
//! asks of its caller what the header does, and no more.
#![allow(unsafe_code, non_snake_case, reason = "this is the boundary to C")]

mod arguments;
mod interpreter;
mod mirror;
mod model;
mod options;
mod report;
mod session;
mod signature;
mod tensor;

use std::ffi::{c_char, c_int};

/// The version of TFLite whose interface this follows.
#[unsafe(no_mangle)]
extern "C" fn TfLiteVersion() -> *const c_char {
    c"2.19.0".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExtensionApisVersion() -> *const c_char {
    TfLiteVersion()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSchemaVersion() -> c_int {
    3
}

#[unsafe(no_mangle)]
extern "C" fn FlexliteVersion() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
