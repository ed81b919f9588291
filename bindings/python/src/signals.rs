//! Runs Python's signal handlers during a long invoke, so that Ctrl-C ends it.
#![allow(unsafe_code, reason = "the standard library has no cheap clock")]

use std::cell::Cell;

use pyo3::prelude::*;

/// Taking the GIL can cost 5 ms while other threads are busy.
const INTERVAL_MS: i64 = 200;

#[derive(Default)]
pub struct Signals {
    due: Cell<Option<i64>>,
    raised: Cell<Option<PyErr>>,
}

impl Signals {
    /// Whether the invoke may go on.
    pub fn poll(&self) -> bool {
        let now = milliseconds();
        match self.due.get() {
            Some(due) if now < due => return true,
            // Only the main thread runs handlers.
            Some(_) if is_main_thread() => {
                if let Err(error) = Python::attach(|py| py.check_signals()) {
                    self.raised.set(Some(error));
                    return false;
                }
            }
            _ => {}
        }
        self.due.set(Some(now + INTERVAL_MS));
        true
    }

    /// What a handler raised.
    pub fn finish(self) -> PyResult<()> {
        self.raised.into_inner().map_or(Ok(()), Err)
    }
}

/// This is read before each step, and the exact clock takes longer than some steps do.
#[allow(clippy::useless_conversion, reason = "the fields are narrower on some targets")]
fn milliseconds() -> i64 {
    #[cfg(not(target_os = "linux"))]
    use libc::CLOCK_MONOTONIC as CLOCK;
    #[cfg(target_os = "linux")]
    use libc::CLOCK_MONOTONIC_COARSE as CLOCK;
    // SAFETY: a time has only numbers, and the call writes nothing else.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(CLOCK, &mut time);
        time
    };
    i64::from(time.tv_sec) * 1000 + i64::from(time.tv_nsec) / 1_000_000
}

fn is_main_thread() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no arguments.
    return unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id();
    #[cfg(not(target_os = "linux"))]
    true
}
