//! Turns errors and panics into statuses and messages.

use std::ffi::{CString, c_char, c_void};
use std::io::{self, Write};

use flexlite::{ErrorKind, Result};
use flexlite_bindings::abi::{CANCELLED, ERROR, OK, TfLiteStatus};
use flexlite_bindings::caught;

/// It takes a `va_list`, so only C calls it.
pub type Callback = Option<unsafe extern "C" fn()>;

unsafe extern "C" {
    fn flexlite_report(callback: Callback, user_data: *mut c_void, format: *const c_char, ...);
}

/// Where messages go: by default to standard error, as in TFLite.
#[derive(Clone, Copy, Default)]
pub struct Reporter {
    pub callback: Callback,
    pub user_data: *mut c_void,
}

impl Reporter {
    /// Does some work, and reports why it failed.
    pub fn attempt<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        caught(work).inspect_err(|error| self.report(&error.to_string()))
    }

    /// [`attempt`](Self::attempt), for a function that returns a status.
    pub fn status(self, work: impl FnOnce() -> Result<()>) -> TfLiteStatus {
        match self.attempt(work).map_err(|error| error.kind()) {
            Ok(()) => OK,
            Err(ErrorKind::Cancelled | ErrorKind::TimedOut) => CANCELLED,
            Err(_) => ERROR,
        }
    }

    fn report(self, message: &str) {
        if self.callback.is_none() {
            _ = writeln!(io::stderr(), "flexlite: {message}");
            return;
        }
        // An error's text has its control characters escaped, zero among them.
        let message = CString::new(message).unwrap_or_default();
        // SAFETY: the format takes one string, and the callback is the caller's, with its own data.
        unsafe { flexlite_report(self.callback, self.user_data, c"%s".as_ptr(), message.as_ptr()) }
    }
}
