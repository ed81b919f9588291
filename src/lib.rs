//! A TFLite runtime for edge devices that runs Select TF (Flex) ops without TensorFlow.
//!
//! ```no_run
//! let model = flexlite::Model::open("model.tflite")?;
//! let mut interpreter = flexlite::Interpreter::new(&model)?;
//! interpreter.input_mut::<f32>(0)?.fill(0.5);
//! interpreter.invoke()?;
//! let scores: &[f32] = interpreter.output(0)?.as_slice()?;
//! # Ok::<(), flexlite::Error>(())
//! ```
//!
//! A [`Model`] is loaded once, with [`Options`], and shared. Each [`Interpreter`] of it has its own
//! [`Tensor`]s and state. An [`Error`] names its cause, and has an [`ErrorKind`] to match.
//! `docs/rust.md` is a guide, and `examples/` has whole programs.
//!
//! The crates [`runtime`], [`delegate`] and [`device`] are for those who write ops or drivers.

mod associated;
pub mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "flex")]
pub mod conformance;
#[cfg(feature = "flex")]
pub mod eager;
mod file;
#[cfg(feature = "flex")]
pub mod firmware;
#[doc(hidden)]
#[cfg(feature = "flex")]
pub mod guest;
mod interpreter;
mod interrupt;
mod model;
pub mod narrow;
mod options;
mod plugins;
mod port;
pub mod profile;
mod reals;
mod session;

pub use flexlite_delegate as delegate;
pub use flexlite_device as device;
#[cfg(feature = "gpu")]
pub use flexlite_gpu as gpu;
#[cfg(feature = "link")]
pub use flexlite_link as link;
pub use flexlite_runtime as runtime;
pub use runtime::builtins::named_options::NamedOptions;
pub use runtime::kernels::InstructionSet;
pub use runtime::{
    Bool, Budget, Element, ElementType, Entry, Error, ErrorKind, Port, Quantization, Result,
    Strings, Tensor,
};

pub use crate::file::ModelFile;
pub use crate::interpreter::{Interpreter, MemoryUse};
pub use crate::interrupt::Canceller;
pub use crate::model::Model;
pub use crate::options::Options;
pub use crate::port::PortKey;

#[cfg(doctest)]
mod guides {
    #[cfg(feature = "flex")]
    #[doc = include_str!("../docs/flex.md")]
    struct Flex;
    #[doc = include_str!("../docs/gpu.md")]
    struct Gpu;
    #[cfg(feature = "flex")]
    #[doc = include_str!("../docs/link.md")]
    struct Link;
    #[doc = include_str!("../docs/rust.md")]
    struct Rust;
    #[doc = include_str!("../docs/using-plugins.md")]
    struct UsingPlugins;
}
