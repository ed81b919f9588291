//! Every error type, for `defmt`.

use defmt::{Display2Format, Format, Formatter, write};

use crate::Fault;
use crate::model::{ModelError, flexbuffer::FlexBufferError};

/// This one links no formatting code, since firmware with no heap has no other use for any.
impl Format for Fault {
    fn format(&self, f: Formatter) {
        match self.parts() {
            (cause, None) => write!(f, "{=str}", cause),
            (cause, Some(value)) => write!(f, "{=str} ({=i64})", cause, value),
        }
    }
}

macro_rules! as_displayed {
    ($($error:ty),*) => {$(
        impl Format for $error {
            fn format(&self, f: Formatter) {
                write!(f, "{}", Display2Format(self));
            }
        }
    )*};
}

as_displayed!(ModelError, FlexBufferError);
#[cfg(feature = "alloc")]
as_displayed!(crate::Error);

#[cfg(feature = "alloc")]
impl Format for crate::ErrorKind {
    fn format(&self, f: Formatter) {
        write!(f, "{}", defmt::Debug2Format(self));
    }
}
