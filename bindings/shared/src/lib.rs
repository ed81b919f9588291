//! What the C, Python and LiteRT bindings share: TFLite's view of a model, in which tensors have
//! indices, and a resize takes effect when tensors are allocated.

pub mod abi;
mod boundary;
mod description;
mod interpreter;
mod settings;
mod source;

pub use crate::boundary::caught;
pub use crate::description::{Description, Details, Kind, Signature, Subgraph};
pub use crate::interpreter::Interpreter;
pub use crate::settings::Settings;
pub use crate::source::Source;

/// An [`ErrorKind::Usage`](flexlite::ErrorKind::Usage) error with a formatted message.
#[macro_export]
macro_rules! misuse {
    ($($message:tt)+) => { ::flexlite::Error::new(::flexlite::ErrorKind::Usage, format_args!($($message)+)) };
}
