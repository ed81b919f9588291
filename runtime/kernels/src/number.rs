//! What generic code needs of an element type.

use core::ops::{Add, Mul, Sub};

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;

/// A value of any numeric type, on its way to another. Conversions through it compile to direct ones.
#[derive(Clone, Copy, Debug)]
pub enum Wide {
    /// A signed integer.
    Signed(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// A float of at most 32 bits.
    Single(f32),
    /// A 64-bit float.
    Double(f64),
    /// A complex number.
    Complex(Complex<f64>),
}

/// A type that converts to and from every other: integers wrap, floats saturate as they become
/// integers (NaN gives 0), and a complex number loses its imaginary part.
pub trait Convert: Pod + Send + Sync {
    /// This value, exactly.
    fn widen(self) -> Wide;

    /// The value in this type.
    fn narrow(value: Wide) -> Self;

    /// This value in another type.
    #[inline(always)]
    fn convert<T: Convert>(self) -> T {
        T::narrow(self.widen())
    }
}

/// An integer, a float or a complex number. Integer arithmetic wraps.
pub trait Number: Convert + PartialEq {
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// Whether it is an integer type.
    const IS_INTEGER: bool;

    /// `self + other`.
    fn plus(self, other: Self) -> Self;
    /// `self - other`.
    fn minus(self, other: Self) -> Self;
    /// `self * other`.
    fn times(self, other: Self) -> Self;
}

/// A number that has an order.
pub trait Real: Number + PartialOrd {
    /// The least value: minus infinity for floats.
    const LEAST: Self;
    /// The greatest value: infinity for floats.
    const GREATEST: Self;
    /// The least finite value.
    const LEAST_FINITE: Self;
    /// The greatest finite value.
    const GREATEST_FINITE: Self;

    /// This value within `min..=max`. A NaN is kept.
    #[inline(always)]
    fn within(self, min: Self, max: Self) -> Self {
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }
}

macro_rules! primitives {
    ($wide:ident: $($rust:ty),*) => {$(
        impl Convert for $rust {
            #[inline(always)]
            fn widen(self) -> Wide {
                Wide::$wide(self as _)
            }

            #[inline(always)]
            fn narrow(value: Wide) -> Self {
                match value {
                    Wide::Signed(value) => value as Self,
                    Wide::Unsigned(value) => value as Self,
                    Wide::Single(value) => value as Self,
                    Wide::Double(value) => value as Self,
                    Wide::Complex(value) => value.re as Self,
                }
            }
        }
    )*};
}

primitives!(Signed: i8, i16, i32, i64);
primitives!(Unsigned: u8, u16, u32, u64);
primitives!(Single: f32);
primitives!(Double: f64);

macro_rules! halves {
    ($($rust:ty),*) => {$(
        impl Convert for $rust {
            #[inline(always)]
            fn widen(self) -> Wide {
                Wide::Single(self.to_f32())
            }

            #[inline(always)]
            fn narrow(value: Wide) -> Self {
                Self::from_f32(f32::narrow(value))
            }
        }
    )*};
}

halves!(f16, bf16);

impl<T: Number> Convert for Complex<T> {
    #[inline(always)]
    fn widen(self) -> Wide {
        Wide::Complex(Complex::new(self.re.convert(), self.im.convert()))
    }

    #[inline(always)]
    fn narrow(value: Wide) -> Self {
        match value {
            Wide::Complex(value) => Self::new(value.re.convert(), value.im.convert()),
            real => Self::new(T::narrow(real), T::ZERO),
        }
    }
}

macro_rules! numbers {
    ($is_integer:literal $plus:ident $minus:ident $times:ident: $($rust:ty = [$zero:expr, $one:expr]),*) => {$(
        impl Number for $rust {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const IS_INTEGER: bool = $is_integer;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

macro_rules! reals {
    ($least:ident $greatest:ident: $($rust:ty),*) => {$(
        impl Real for $rust {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
            const LEAST_FINITE: Self = Self::MIN;
            const GREATEST_FINITE: Self = Self::MAX;
        }
    )*};
}

numbers!(true wrapping_add wrapping_sub wrapping_mul:
    i8 = [0, 1], i16 = [0, 1], i32 = [0, 1], i64 = [0, 1],
    u8 = [0, 1], u16 = [0, 1], u32 = [0, 1], u64 = [0, 1]);
numbers!(false add sub mul:
    f32 = [0.0, 1.0], f64 = [0.0, 1.0], f16 = [f16::ZERO, f16::ONE], bf16 = [bf16::ZERO, bf16::ONE],
    Complex<f32> = [Self::new(0.0, 0.0), Self::new(1.0, 0.0)],
    Complex<f64> = [Self::new(0.0, 0.0), Self::new(1.0, 0.0)]);
reals!(MIN MAX: i8, i16, i32, i64, u8, u16, u32, u64);
reals!(NEG_INFINITY INFINITY: f16, bf16, f32, f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_and_floats_saturate() {
        assert_eq!(300i32.convert::<u8>(), 44);
        assert_eq!([300.0f32, -1.9, f32::NAN].map(f32::convert::<i8>), [127, -1, 0]);
        assert_eq!(u64::MAX.convert::<f32>(), 2f32.powi(64));
        assert_eq!(Complex::new(2.5f32, 1.0).convert::<f16>(), f16::from_f32(2.5));
        assert_eq!(i8::MAX.plus(1), i8::MIN);
    }
}
