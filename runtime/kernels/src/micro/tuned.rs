//! The `int8` kernels that finish their sums in registers. They saturate, and leave any narrower clamp to a table.

use core::marker::PhantomData;

use super::{Cells, Core, Job, Kernel, Shape, emulation};

/// A core that has these kernels. Each method is one of a [`Kernel`], and is as unsafe.
#[expect(clippy::missing_safety_doc)]
pub trait Tuned: Core {
    /// The shape of [`Tile`].
    const TILE: Shape;
    /// The shape of [`Vector`].
    const VECTOR: Shape;
    /// The shape of [`Depthwise`].
    const DEPTHWISE: Shape;

    /// Runs [`Tile`].
    unsafe fn tile(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { emulation::run(&Self::TILE, job) }
    }

    /// Runs [`Vector`], or [`UniformVector`].
    unsafe fn vector<const SHARES_FACTORS: bool>(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { emulation::run(&Shape { shares_factors: SHARES_FACTORS, ..Self::VECTOR }, job) }
    }

    /// Runs [`Depthwise`].
    unsafe fn depthwise(job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { emulation::run(&Self::DEPTHWISE, job) }
    }

    /// Fills the strips of [`Depthwise`].
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { emulation::spread(&Self::DEPTHWISE, cells, channels, strip_bytes) }
    }
}

macro_rules! kernels {
    ($($(#[$doc:meta])* $name:ident: $shape:expr, $run:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name<C>(PhantomData<C>);

        impl<C: Tuned> Kernel for $name<C> {
            type Core = C;
            const SHAPE: Shape = $shape;

            #[inline(always)]
            unsafe fn run(job: &Job) {
                // SAFETY: the caller's promise.
                unsafe { $run(job) }
            }

            #[inline(always)]
            unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
                // SAFETY: the caller's promise.
                unsafe { C::spread(cells, channels, strip_bytes) }
            }
        }
    )*};
}

kernels! {
    /// Dense layers, a few pixels at a time.
    Tile: C::TILE, C::tile;
    /// Dense layers of one pixel.
    Vector: C::VECTOR, C::vector::<false>;
    /// The same with one scale for all channels, whose panels are smaller.
    UniformVector: Shape { shares_factors: true, ..C::VECTOR }, C::vector::<true>;
    /// Depthwise layers.
    Depthwise: C::DEPTHWISE, C::depthwise;
}

/// How a loop that is unrolled `times` over, each time in `bytes` of code, does `blocks`: its turns, and how far into the
/// first it starts, as a Thumb address.
#[cfg(all(target_arch = "arm", target_os = "none", any(feature = "dsp", feature = "helium")))]
#[inline(always)]
pub(super) fn unrolled(blocks: usize, times: usize, bytes: usize) -> (usize, usize) {
    (blocks.div_ceil(times), blocks.wrapping_neg() % times * bytes + 1)
}

/// Gives a core the provided methods alone, in a build for another processor.
#[allow(unused_macros, reason = "a build may have the instructions of both cores")]
macro_rules! emulate {
    ($core:ident) => {
        impl super::Core for $core {
            const IS_BUILT: bool = super::IS_EMULATED;
            const DEPTH: usize = DEPTH;
        }

        impl super::tuned::Tuned for $core {
            const TILE: Shape = TILE;
            const VECTOR: Shape = VECTOR;
            const DEPTHWISE: Shape = DEPTHWISE;
        }
    };
}
#[allow(unused_imports, reason = "the same")]
pub(super) use emulate;
