//! The steps that only TensorFlow's layers need.

mod classify;
mod filter_gradient;
mod maxima;
mod product;
mod sums;
mod windows;

use flexlite_runtime::kernels::{Cpu, number::Number};

pub use self::{classify::*, filter_gradient::*, maxima::*, product::*, sums::*, windows::*};

/// [`Cpu::vectorized`] for floats of `SIZE` bytes. Other types are too rare to compile that often.
#[inline(always)]
fn vectorized<T: Number, const SIZE: usize>(cpu: Cpu, work: impl FnOnce()) {
    if const { !T::IS_INTEGER && size_of::<T>() == SIZE } { cpu.vectorized(work) } else { work() }
}
