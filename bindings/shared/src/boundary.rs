//! Keeps panics on Rust's side.

use std::panic::{AssertUnwindSafe, catch_unwind};

use flexlite::{Error, ErrorKind, Result};

/// Does some work, and turns a panic into an error.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
        Err(Error::new(ErrorKind::Invalid, format_args!("a fault in flexlite: {cause}")))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = super::caught::<()>(|| panic!("at {}", std::hint::black_box(7))).unwrap_err();
        assert_eq!(error.to_string(), "a fault in flexlite: at 7");
    }
}
