//! Runs TFLite models in firmware.
//!
//! A build script compiles a model with `flexlite::firmware::Build`, and [`include_model!`] makes a
//! module of the result. With the `heap` feature, an `Interpreter` loads any model at run time.
//!
//! ```ignore
//! flexlite_embedded::include_model!(keywords);
//!
//! let mut arena = keywords::Arena::new();
//! let mut model = keywords::Model::new(&mut arena)?;
//! model.input_0().copy_from_slice(features);
//! model.invoke()?;
//! let scores: &[i8; 12] = model.output_0();
//! ```
#![no_std]

#[cfg(all(feature = "heap", target_has_atomic = "ptr"))]
extern crate alloc;
#[cfg(all(feature = "heap", not(target_has_atomic = "ptr")))]
extern crate flexlite_alloc as alloc;

#[cfg(feature = "heap")]
mod error;
#[cfg(feature = "heap")]
mod escape;
#[cfg(feature = "heap")]
mod heap;
#[cfg(feature = "heap")]
mod interpreter;
#[cfg(feature = "heap")]
mod loaded;
#[cfg(feature = "heap")]
#[doc(hidden)]
pub mod rows;

use bytemuck::Pod;
pub use flexlite_runtime as runtime;
use runtime::executor::Aligned;
#[cfg(feature = "heap")]
pub use {
    error::Error,
    flexlite_delegate as delegate, flexlite_device as device,
    heap::{Allocator, NoHeap},
    interpreter::{Interpreter, Operand, Step},
    rows::Ops,
};

/// Declares a module for the model of this name, which the build script has compiled.
#[macro_export]
macro_rules! include_model {
    ($visibility:vis $name:ident) => {
        #[allow(clippy::all, non_camel_case_types, non_snake_case, missing_docs, unused)]
        $visibility mod $name {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));
        }
    };
}

/// The memory of one model. It starts as zeros, so a static one takes no flash.
pub struct Arena<const SIZE: usize>(Aligned<[u8; SIZE]>);

impl<const SIZE: usize> Arena<SIZE> {
    /// An arena that no model uses yet.
    #[expect(clippy::new_without_default, reason = "a large one belongs in a static")]
    pub const fn new() -> Self {
        Self(Aligned([0; SIZE]))
    }
}

impl<const SIZE: usize> AsMut<[u8]> for Arena<SIZE> {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0.0
    }
}

/// What an input or an output is like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Port {
    /// The sizes of its axes, outermost first.
    pub shape: &'static [usize],
    /// What one step of its integers stands for; 1 if it is not quantised.
    pub scale: f32,
    /// The integer that stands for zero.
    pub zero_point: i32,
}

impl Port {
    /// The integer that stands for a real. Cast it to the element type, which saturates.
    pub fn quantize(&self, real: f32) -> f32 {
        libm::roundf(real / self.scale) + self.zero_point as f32
    }

    /// The real that an element stands for.
    pub fn dequantize(&self, element: impl Into<f32>) -> f32 {
        (element.into() - self.zero_point as f32) * self.scale
    }
}

// Generated code gives these the bytes of a tensor of that very type. Empty ones need not be aligned.

#[doc(hidden)]
pub fn slice<T: Pod>(bytes: &[u8]) -> &[T] {
    bytemuck::try_cast_slice(bytes).unwrap_or_default()
}

#[doc(hidden)]
pub fn slice_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    bytemuck::try_cast_slice_mut(bytes).unwrap_or_default()
}

#[doc(hidden)]
pub fn array<T: Pod, const N: usize>(bytes: &[u8]) -> &[T; N] {
    slice(bytes).as_array().expect("the tensor has this size")
}

#[doc(hidden)]
pub fn array_mut<T: Pod, const N: usize>(bytes: &mut [u8]) -> &mut [T; N] {
    slice_mut(bytes).as_mut_array().expect("the tensor has this size")
}
