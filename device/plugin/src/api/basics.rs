//! Statuses, buffers and logs.

use std::ffi::{c_char, c_int, c_void};
use std::io::{self, Write};
use std::{env, process, ptr, sync::LazyLock};

use flexlite_device::tensorflow::proto::Message;
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Error, ErrorKind};

use super::spare::Reused;
use crate::status::{Status, Text};
use crate::value::items;

/// A `TF_Buffer` that frees its data.
#[derive(Default)]
#[repr(transparent)]
pub struct Buffer(pub abi::TF_Buffer);

impl Buffer {
    pub fn new(bytes: Vec<u8>) -> Self {
        unsafe extern "C" fn free(data: *mut c_void, length: usize) {
            // SAFETY: these are the parts of the box below.
            drop(unsafe {
                Box::from_raw(ptr::slice_from_raw_parts_mut(data.cast::<u8>(), length))
            });
        }
        let bytes = Box::into_raw(bytes.into_boxed_slice());
        Self(abi::TF_Buffer {
            data: bytes.cast(),
            length: bytes.len(),
            data_deallocator: Some(free),
        })
    }

    pub fn of(message: &impl Message) -> Self {
        Self::new(message.encode_to_vec())
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a buffer's data has its length, whoever filled it.
        unsafe { items(self.0.data.cast(), self.0.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(free) = self.0.data_deallocator {
            // SAFETY: it came with the data.
            unsafe { free(self.0.data.cast_mut(), self.0.length) };
        }
    }
}

listed! {
    TF_Version TF_NewStatus TF_DeleteStatus TF_SetStatus TF_GetCode TF_Message TF_NewBuffer
    TF_NewBufferFromString TF_DeleteBuffer log
}

/// The release whose headers and op definitions these are.
extern "C" fn TF_Version() -> *const c_char {
    c"2.18.1".as_ptr()
}

extern "C" fn TF_NewStatus() -> Box<Status> {
    Status::default().boxed()
}

extern "C" fn TF_DeleteStatus(status: Option<Box<Status>>) {
    status.into_iter().for_each(Reused::delete);
}

/// The message may be the status's own.
unsafe extern "C" fn TF_SetStatus(status: *mut Status, code: abi::TF_Code, message: Text) {
    let message = (code != abi::TF_OK).then(|| message.c_str().into());
    // SAFETY: it is a status of ours.
    if let Some(status) = unsafe { status.as_mut() } {
        *status = Status { code, message };
    }
}

extern "C" fn TF_GetCode(status: Option<&Status>) -> abi::TF_Code {
    status.map_or(abi::TF_OK, |status| status.code)
}

extern "C" fn TF_Message(status: Option<&Status>) -> *const c_char {
    status.and_then(|status| status.message.as_deref()).unwrap_or_default().as_ptr()
}

extern "C" fn TF_NewBuffer() -> Box<Buffer> {
    Box::default()
}

unsafe extern "C" fn TF_NewBufferFromString(bytes: *const u8, length: usize) -> Box<Buffer> {
    // SAFETY: the plugin gives that many bytes.
    Box::new(Buffer::new(unsafe { items(bytes, length) }.into()))
}

extern "C" fn TF_DeleteBuffer(_: Option<Box<Buffer>>) {}

/// What the variadic functions call. The code after a fatal message counts on not being reached.
extern "C" fn log(level: c_int, text: Text) {
    static LEAST: LazyLock<c_int> = LazyLock::new(|| {
        let setting = |name| env::var(name).ok()?.parse::<c_int>().ok();
        let verbose = setting("TF_CPP_MAX_VLOG_LEVEL").map(c_int::saturating_neg);
        verbose.or(setting("TF_CPP_MIN_LOG_LEVEL")).unwrap_or(abi::TF_WARNING as c_int)
    });
    let is_fatal = level == abi::TF_FATAL as c_int;
    if is_fatal || level >= *LEAST {
        // An error is shown with its control characters escaped.
        _ = writeln!(io::stderr(), "plugin: {}", Error::new(ErrorKind::Io, text.get().trim_end()));
    }
    if is_fatal {
        process::abort();
    }
}
