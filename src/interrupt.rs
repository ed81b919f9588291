//! What ends an invoke early: another thread, a timeout or the caller's own test.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::runtime::Interrupt;
use crate::{Error, ErrorKind};

/// Cancels an [interpreter's](crate::Interpreter::canceller) invokes from any thread.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Ends the invoke in progress before its next step, with [`ErrorKind::Cancelled`]. Later
    /// invokes run as usual. This only sets a flag, so a signal handler may call it.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }
}

/// One interpreter's reasons to stop.
#[derive(Default)]
pub struct Interrupts {
    pub canceller: Option<Canceller>,
    pub timeout: Option<Duration>,
}

impl Interrupts {
    /// Runs an invoke with the test for its steps. Most have none, and pay nothing.
    #[inline]
    pub fn watch<T>(
        &self,
        goes_on: Option<&dyn Fn() -> bool>,
        invoke: impl FnOnce(Option<&Interrupt>) -> T,
    ) -> T {
        let flag = self.canceller.as_ref().map(|canceller| &*canceller.0);
        flag.inspect(|flag| flag.store(false, Relaxed));
        let timer = self.timeout.map(|timeout| (Instant::now(), timeout));
        let test = || {
            if flag.is_some_and(|flag| flag.load(Relaxed)) || goes_on.is_some_and(|test| !test()) {
                return Err(Error::new(ErrorKind::Cancelled, "the invoke was cancelled"));
            }
            match timer {
                Some((start, timeout)) if start.elapsed() >= timeout => Err(Error::new(
                    ErrorKind::TimedOut,
                    format_args!("the invoke ran past its timeout of {timeout:?}"),
                )),
                _ => Ok(()),
            }
        };
        let is_watched = flag.is_some() || timer.is_some() || goes_on.is_some();
        invoke(is_watched.then_some(&test))
    }
}
