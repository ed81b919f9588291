//! Chooses the token for a processor.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use super::arm::{NEON, Neon};
#[cfg(target_arch = "x86_64")]
use super::x86::{Avx2, Avx512Vnni};
use super::{Array, Portable, Simd};
use crate::Cpu;

/// Evaluates `$body` with `$simd` bound to the token of `$cpu`, where that token's instructions are enabled.
/// The reference target gets the portable token.
///
/// ```
/// use flexlite_kernels::{Cpu, InstructionSet, dispatch, simd::Simd};
///
/// #[inline(always)]
/// fn double<S: Simd>(simd: S, values: &mut [f32]) {
///     for chunk in values.chunks_mut(S::LANES) {
///         let vector = simd.load_f32(chunk);
///         simd.store_f32(simd.add_f32(vector, vector), chunk);
///     }
/// }
///
/// let (cpu, mut values) = (Cpu::serial(InstructionSet::best()).unwrap(), [1.0; 11]);
/// dispatch!(cpu, |simd| double(simd, &mut values));
/// assert_eq!(values, [2.0; 11]);
/// ```
#[macro_export]
macro_rules! dispatch {
    ($cpu:expr, |$simd:ident| $body:expr) => {
        match $crate::simd::Token::of($cpu) {
            $crate::simd::Token::Portable($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            $crate::simd::Token::Neon($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512Vnni($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
        }
    };
}

/// [`dispatch!`](crate::dispatch) for kernels that multiply bytes, which alone gain from the sets that only add a dot product.
/// It chooses the token and does not [`enter`](Simd::enter) it.
#[macro_export]
macro_rules! with_dot_token {
    ($cpu:expr, |$simd:ident| $body:expr) => {
        match $cpu {
            #[cfg(target_arch = "x86_64")]
            cpu if let Some($simd) = $crate::simd::AvxVnni::of(cpu) => $body,
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            cpu if let Some($simd) = $crate::simd::Dotprod::of(cpu) => $body,
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            cpu if let Some($simd) = $crate::simd::I8mm::of(cpu) => $body,
            cpu => $crate::dispatch!(cpu, |$simd| $body),
        }
    };
}
pub(crate) use with_dot_token;

/// [`dispatch!`](crate::dispatch) for kernels that only targets [with vectors](crate::InstructionSet::has_vectors) are given.
/// The portable token has no copy of `$body`, and panics.
macro_rules! dispatch_vectors {
    ($cpu:expr, |$simd:ident| $body:expr) => {
        $crate::dispatch!($cpu, |$simd| {
            assert!($crate::simd::is_native($simd));
            $body
        })
    };
}
pub(crate) use dispatch_vectors;

/// One of the tokens that this build has.
#[derive(Clone, Copy)]
pub enum Token {
    /// Any processor.
    Portable(Portable),
    /// NEON.
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon(Neon),
    /// AVX2 and FMA.
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    /// AVX-512 with VNNI.
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(Avx512Vnni),
}

impl Token {
    /// The token for the instruction set of `cpu`.
    #[inline(always)]
    pub fn of(cpu: Cpu<'_>) -> Self {
        match cpu.instruction_set() {
            #[cfg(target_arch = "x86_64")]
            crate::InstructionSet::Avx2 | crate::InstructionSet::AvxVnni => Self::Avx2(Avx2(())),
            #[cfg(target_arch = "x86_64")]
            crate::InstructionSet::Avx512Vnni => Self::Avx512Vnni(Avx512Vnni(())),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            crate::InstructionSet::Neon
            | crate::InstructionSet::Dotprod
            | crate::InstructionSet::I8mm => Self::Neon(NEON),
            _ => Self::Portable(Array),
        }
    }
}

/// Whether a token's vectors are registers. Testing this leaves no code for emulated ones.
#[inline(always)]
pub(crate) fn is_native<S: Simd>(_: S) -> bool {
    core::any::TypeId::of::<S>() != core::any::TypeId::of::<Portable>()
}
