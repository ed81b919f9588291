//! The C functions of one model. `runner/src/library.rs` writes the header that explains them.
//!
//! `FLEXLITE_MODEL` is the folder of the model's generated module, and `FLEXLITE_NAME` is what the
//! functions' names start with. The header forbids calls that overlap.
#![no_std]

use core::ffi::{CStr, c_char, c_int, c_void};
use core::{fmt::Write, ptr, slice};

#[allow(clippy::all, non_camel_case_types, non_snake_case, unused)]
mod model {
    include!(concat!(env!("FLEXLITE_MODEL"), "/model.rs"));
}

use model::{Engine, Error};

const OK: c_int = 0;
const FAILED: c_int = 1;
const NOT_READY: c_int = 2;

#[cfg(feature = "heap")]
#[global_allocator]
// SAFETY: C code does not allocate through this, and calls into the library do not overlap.
static ALLOCATOR: flexlite_embedded::Allocator =
    unsafe { flexlite_embedded::Allocator::new(flexlite_embedded::NoHeap) };

static mut ENGINE: Option<Engine> = None;
static mut MESSAGE: [u8; 168] = [0; _];

/// Keeps the message of a failure, and gives its status.
fn failure(cause: &dyn core::fmt::Display) -> c_int {
    let mut text = heapless::String::<167>::new();
    _ = write!(text, "{cause}");
    let mut message = [0; _];
    message[..text.len()].copy_from_slice(text.as_bytes());
    // SAFETY: calls do not overlap.
    unsafe { MESSAGE = message };
    FAILED
}

fn status(error: Error) -> c_int {
    #[cfg(feature = "heap")]
    let is_waiting = error.kind() == flexlite_embedded::runtime::ErrorKind::NotReady;
    #[cfg(not(feature = "heap"))]
    let is_waiting = error == Error::NOT_READY;
    let failed = failure(&error);
    if is_waiting { NOT_READY } else { failed }
}

fn with_engine<T>(work: impl FnOnce(&'static mut Engine) -> Result<T, Error>) -> Result<T, c_int> {
    // SAFETY: calls do not overlap.
    let engine = unsafe { (&raw mut ENGINE).as_mut_unchecked() }.as_mut();
    work(engine.ok_or_else(|| failure(&"the model has not been started"))?).map_err(status)
}

/// Gives a tensor's address, and its size if that is asked for.
///
/// # Safety
/// `size` must be null or writable.
unsafe fn located(bytes: Result<*mut [u8], c_int>, size: *mut usize) -> *mut c_void {
    // SAFETY: the caller's promise.
    if let Some(size) = unsafe { size.as_mut() } {
        *size = bytes.map_or(0, <*mut [u8]>::len);
    }
    bytes.map_or(ptr::null_mut(), <*mut [u8]>::cast)
}

#[unsafe(export_name = concat!(env!("FLEXLITE_NAME"), "_start"))]
unsafe extern "C" fn start(arena: *mut u8, size: usize) -> c_int {
    // SAFETY: calls do not overlap, and the caller lends the arena until the next start.
    unsafe {
        ENGINE = None;
        if arena.is_null() {
            return failure(&"the arena is null");
        }
        let started = model::engine(slice::from_raw_parts_mut(arena, size));
        started.map(|engine| ENGINE = Some(engine)).map_or_else(status, |()| OK)
    }
}

#[unsafe(export_name = concat!(env!("FLEXLITE_NAME"), "_use_signature"))]
unsafe extern "C" fn use_signature(key: *const c_char) -> c_int {
    // SAFETY: the caller gives a C string.
    let key = (!key.is_null()).then(|| unsafe { CStr::from_ptr(key) });
    let Some(key) = key.and_then(|key| key.to_str().ok()) else {
        return failure(&"the key is not UTF-8 text");
    };
    with_engine(|engine| engine.use_signature(key)).err().unwrap_or(OK)
}

#[unsafe(export_name = concat!(env!("FLEXLITE_NAME"), "_input"))]
unsafe extern "C" fn input(position: usize, size: *mut usize) -> *mut c_void {
    let bytes = with_engine(|engine| engine.input_bytes_mut(position).map(ptr::from_mut));
    // SAFETY: the header asks for that.
    unsafe { located(bytes, size) }
}

#[unsafe(export_name = concat!(env!("FLEXLITE_NAME"), "_invoke"))]
extern "C" fn invoke() -> c_int {
    with_engine(|engine| engine.invoke()).err().unwrap_or(OK)
}

#[unsafe(export_name = concat!(env!("FLEXLITE_NAME"), "_output"))]
unsafe extern "C" fn output(position: usize, size: *mut usize) -> *const c_void {
    let bytes = with_engine(|engine| engine.output_bytes(position).map(ptr::from_ref));
    // SAFETY: the header asks for that.
    unsafe { located(bytes.map(<*const [u8]>::cast_mut), size) }
}

#[unsafe(export_name = concat!(env!("FLEXLITE_NAME"), "_error"))]
extern "C" fn error() -> *const c_char {
    (&raw const MESSAGE).cast()
}

/// Only a bug in flexlite gets here. It faults, as C's `abort` does on such a core.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction is undefined on purpose, and so never returns.
    unsafe { core::arch::asm!("udf #0", options(noreturn)) }
}
