//! The sets of element types that rows of many families take.

use crate::ElementType::*;
use crate::Types;

/// Floats of 16 to 64 bits.
pub const FLOATS: Types = Types::of(&[F16, Bf16, F32, F64]);
/// Integers of 8 to 64 bits.
pub const INTEGERS: Types = Types::of(&[I8, I16, I32, I64, U8, U16, U32, U64]);
/// Floats and integers.
pub const REALS: Types = INTEGERS.and(&[F16, Bf16, F32, F64]);
/// Complex numbers.
pub const COMPLEX: Types = Types::of(&[Complex64, Complex128]);
/// Real and complex numbers.
pub const NUMBERS: Types = REALS.and(&[Complex64, Complex128]);
/// The integers that indices and sizes come in.
pub const INDICES: Types = Types::of(&[I32, I64]);
/// Booleans.
pub const TRUTHS: Types = Types::of(&[Bool]);
/// Strings.
pub const STRING: Types = Types::of(&[String]);
