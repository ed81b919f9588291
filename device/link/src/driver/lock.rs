//! A lock that sleeps where there is an operating system, since a plan may run for seconds.

#[cfg(not(feature = "std"))]
pub use spin::mutex::SpinMutex as Lock;

#[cfg(feature = "std")]
#[derive(Default)]
pub struct Lock<T>(std::sync::Mutex<T>);

#[cfg(feature = "std")]
impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    /// What these locks guard is whole at every point, so a panic elsewhere does not matter.
    pub fn lock(&self) -> std::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
