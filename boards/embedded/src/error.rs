//! An error that owns no heap, so that it can tell of a heap that has run out.

use core::fmt::{self, Write};

use flexlite_runtime::ErrorKind;

/// Why a model could not be loaded or run. A long message is cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: heapless::String<124, u8>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments) -> Self {
        let mut error = Self { kind, message: heapless::String::new() };
        _ = error.message.write_fmt(message);
        error
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl From<flexlite_runtime::Error> for Error {
    fn from(error: flexlite_runtime::Error) -> Self {
        Self::new(error.kind(), format_args!("{error}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "defmt")]
impl defmt::Format for Error {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "{=str}", self.message());
    }
}
