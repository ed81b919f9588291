//! The error of everything that has a heap.

use alloc::{boxed::Box, string::String};
use core::fmt::{self, Write};

use crate::ElementType;

/// The result of compiling or running a model.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The model, or a shape or value given to it, breaks a rule of the format or of an op.
    Invalid,
    /// The model is sound but needs an op, type or attribute that flexlite lacks.
    Unsupported,
    /// The caller asked for something that the model or the machine does not have.
    Usage,
    /// The memory limit, or the machine's memory, ran out.
    OutOfMemory,
    /// The caller stopped the invoke.
    Cancelled,
    /// The invoke ran past its timeout.
    TimedOut,
    /// A streaming model has taken its input, and needs more before it has outputs. Invoke again.
    NotReady,
    /// A file or a device failed.
    Io,
    /// The model needs a file, or a copy between devices, that the caller has not allowed.
    Forbidden,
    /// A value is not known yet. The planner and rehearsals handle this; callers never see it.
    Undetermined,
}

/// An error with a message that names its cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    /// A thin pointer, so that a `Result<()>` comes back in two registers.
    #[expect(clippy::box_collection)]
    message: Option<Box<String>>,
}

impl Error {
    /// An error of this kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self::formatted(kind, format_args!("{message}"))
    }

    /// One copy of the code that builds a message, for all the places that can fail.
    #[cold]
    #[inline(never)]
    fn formatted(kind: ErrorKind, message: fmt::Arguments) -> Self {
        Self { kind, message: Some(Box::new(alloc::fmt::format(message))) }
    }

    /// Signals that a value is not known yet. This allocates nothing.
    pub fn undetermined() -> Self {
        Self { kind: ErrorKind::Undetermined, message: None }
    }

    /// The op has no kernel for this type.
    #[cold]
    pub fn unsupported_type(element: ElementType) -> Self {
        crate::unsupported!("type {element} is not supported")
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the place where the error arose before its message.
    #[cold]
    pub fn within(self, place: impl fmt::Display) -> Self {
        match &self.message {
            Some(message) => Self::formatted(self.kind, format_args!("{place}: {message}")),
            None => self,
        }
    }

    /// [`within`](Self::within) a part of the model. What an op asks wrongly of a tensor there is
    /// the model's fault, not the caller's.
    #[cold]
    pub fn in_model(self, place: impl fmt::Display) -> Self {
        let kind = if self.kind == ErrorKind::Usage { ErrorKind::Invalid } else { self.kind };
        Self { kind, ..self }.within(place)
    }
}

/// Whether a character of untrusted text must be shown as an escape: a control character, or one of
/// Unicode's that break a line or change the direction of writing.
pub fn steers_display(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl fmt::Display for Error {
    /// Messages quote names from the model, which must not be able to steer a terminal.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let message = self.message.as_deref().map_or("", String::as_str);
        message.chars().try_for_each(|letter| match steers_display(letter) {
            true => write!(f, "{}", letter.escape_default()),
            false => f.write_char(letter),
        })
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl core::error::Error for Error {}

impl From<crate::model::ModelError> for Error {
    fn from(error: crate::model::ModelError) -> Self {
        Self::new(ErrorKind::Invalid, error)
    }
}

impl From<crate::model::flexbuffer::FlexBufferError> for Error {
    fn from(error: crate::model::flexbuffer::FlexBufferError) -> Self {
        Self::new(ErrorKind::Invalid, error)
    }
}

impl From<crate::executor::Fault> for Error {
    fn from(fault: crate::executor::Fault) -> Self {
        let is_waiting = fault == crate::executor::Fault::NOT_READY;
        Self::new(if is_waiting { ErrorKind::NotReady } else { ErrorKind::Invalid }, fault)
    }
}

/// An [`ErrorKind::Invalid`] error with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::new($crate::ErrorKind::Invalid, format_args!($($message)+)) };
}

/// An [`ErrorKind::Unsupported`] error with a formatted message.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)+) => { $crate::Error::new($crate::ErrorKind::Unsupported, format_args!($($message)+)) };
}

/// Returns an [`ErrorKind::Invalid`] error unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::invalid!($($message)+));
        }
    };
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    #[test]
    fn names_from_a_model_cannot_steer_a_terminal() {
        let error = invalid!("no tensor {}", "\x1b[2Jé\u{202e}\n").within("node 3");
        assert_eq!(error.to_string(), "node 3: no tensor \\u{1b}[2Jé\\u{202e}\\n");
    }

    #[test]
    fn waiting_for_input_is_told_apart_from_a_fault() {
        use crate::{Error, ErrorKind, Fault};
        let kinds = [Fault::NOT_READY, Fault::new("other")].map(|fault| Error::from(fault).kind());
        assert_eq!(kinds, [ErrorKind::NotReady, ErrorKind::Invalid]);
    }
}
