//! Lets threads take turns with an interpreter, and raises where waiting would never end.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::{prelude::*, sync::MutexExt};

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// To be called in the child of each fork.
#[pyfunction]
pub fn note_fork() {
    FORKS.fetch_add(1, Relaxed);
}

pub struct Lock<T> {
    value: Mutex<T>,
    /// The thread that holds it, or 0, and the number of forks when it was taken.
    holder: AtomicUsize,
    forks: AtomicUsize,
}

pub struct Guard<'a, T>(MutexGuard<'a, T>, &'a AtomicUsize);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), holder: AtomicUsize::new(0), forks: AtomicUsize::new(0) }
    }

    pub fn take(&self, py: Python) -> PyResult<Guard<'_, T>> {
        let guard = match self.value.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(error)) => error.into_inner(),
            Err(TryLockError::WouldBlock) => self.wait(py)?,
        };
        self.holder.store(this_thread(), Relaxed);
        self.forks.store(FORKS.load(Relaxed), Relaxed);
        Ok(Guard(guard, &self.holder))
    }

    #[cold]
    fn wait(&self, py: Python) -> PyResult<MutexGuard<'_, T>> {
        let refuse = |cause| Err(PyRuntimeError::new_err(cause));
        match self.holder.load(Relaxed) {
            0 => {}
            _ if self.forks.load(Relaxed) != FORKS.load(Relaxed) => {
                return refuse("another thread was using the interpreter when the process forked");
            }
            holder if holder == this_thread() => {
                return refuse(
                    "a signal handler cannot use the interpreter that it has interrupted",
                );
            }
            _ => {}
        }
        Ok(self.value.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner))
    }
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.1.store(0, Relaxed);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
