//! The arithmetic that update rules are written in.

use core::cmp::Ordering;
use core::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::Complex;
use flexlite_runtime::kernels::number::{Convert, Number};
use flexlite_runtime::kernels::{Cpu, math};
use half::{bf16, f16};

/// A real or complex number.
pub trait Field:
    Pod
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    /// Whether small code counts for more than speed.
    const IS_RARE: bool = false;

    fn sqrt(self) -> Self;

    /// Runs a loop with vector instructions, if the type is worth a copy of it for each set.
    #[inline(always)]
    fn vectorized(_: Cpu, work: impl FnOnce()) {
        work()
    }
}

/// A real number. Every function passes a NaN on.
pub trait Real: Field + PartialOrd {
    fn of(value: f64) -> Self;

    fn to_f64(self) -> f64;

    #[inline(always)]
    fn negated(self) -> Self {
        Self::ZERO - self
    }

    #[inline(always)]
    fn abs(self) -> Self {
        if self < Self::ZERO { self.negated() } else { self }
    }

    #[inline(always)]
    fn sign(self) -> Self {
        let not_positive = if self < Self::ZERO { Self::ONE.negated() } else { self };
        if self > Self::ZERO { Self::ONE } else { not_positive }
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        if self < bound { bound } else { self }
    }

    fn exp(self) -> Self {
        Self::of(libm::exp(self.to_f64()))
    }

    fn pow(self, power: Self) -> Self {
        Self::of(libm::pow(self.to_f64(), power.to_f64()))
    }
}

/// An element type, and the number with the same bits that rules work on.
pub trait Stored: Number {
    type Number: Field;
    /// What each operation is done in.
    type Wide: Field + Convert;
}

macro_rules! stored {
    ($($rust:ty: $number:ty, $wide:ty;)*) => {$(
        impl Stored for $rust {
            type Number = $number;
            type Wide = $wide;
        }
    )*};
}

stored! {
    f32: f32, f32;
    f64: f64, f64;
    f16: Rounded<f16>, f32;
    bf16: Rounded<bf16>, f32;
    Complex<f32>: Rounded<Complex<f32>>, Complex<f64>;
    Complex<f64>: Rounded<Complex<f64>>, Complex<f64>;
}

impl Field for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline(always)]
    fn sqrt(self) -> Self {
        math::sqrt(self)
    }

    #[inline(always)]
    fn vectorized(cpu: Cpu, work: impl FnOnce()) {
        cpu.vectorized(work)
    }
}

impl Field for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline(always)]
    fn sqrt(self) -> Self {
        num_traits::Float::sqrt(self)
    }
}

impl Field for Complex<f64> {
    const ZERO: Self = Self::new(0.0, 0.0);
    const ONE: Self = Self::new(1.0, 0.0);

    fn sqrt(self) -> Self {
        Complex::sqrt(self)
    }
}

impl Real for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }

    fn to_f64(self) -> f64 {
        self.into()
    }

    fn pow(self, power: Self) -> Self {
        libm::powf(self, power)
    }
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn to_f64(self) -> f64 {
        self
    }
}

/// A number that is rounded after each operation, as in TensorFlow. These types are rare in
/// training, so each operation is a call, which keeps the code small.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rounded<T>(T);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Stored> $operator for Rounded<T> {
            type Output = Self;

            #[inline(never)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.convert::<T::Wide>().$method(other.0.convert()).convert())
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Stored> Field for Rounded<T> {
    const ZERO: Self = Self(T::ZERO);
    const ONE: Self = Self(T::ONE);
    const IS_RARE: bool = true;

    #[inline(never)]
    fn sqrt(self) -> Self {
        Self(self.0.convert::<T::Wide>().sqrt().convert())
    }
}

impl<T: PartialOrd> PartialOrd for Rounded<T> {
    #[inline(never)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }
}

impl<T: Stored + PartialOrd> Real for Rounded<T> {
    #[inline(never)]
    fn of(value: f64) -> Self {
        Self(value.convert())
    }

    #[inline(never)]
    fn to_f64(self) -> f64 {
        self.0.convert()
    }
}
