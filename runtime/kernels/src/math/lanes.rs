//! What lets a function be written once for one float and for vectors of them.

use core::ops::{Add, Div, Mul, Sub};

use crate::simd::Simd;

/// One `f32`, or several that are worked on alike.
pub trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// `value` in every lane of another like this.
    fn splat(self, value: f32) -> Self;
    /// `self * factor + term`. Only vectors may round it once.
    fn times_plus(self, factor: Self, term: Self) -> Self;
    /// Unlike `f32::max`, this keeps a NaN and is one instruction.
    fn at_least(self, bound: Self) -> Self;
    /// The opposite of [`at_least`](Self::at_least).
    fn at_most(self, bound: Self) -> Self;
    /// The distance from zero.
    fn magnitude(self) -> Self;
    /// This size with the sign of `other`.
    fn signed_as(self, other: Self) -> Self;
    /// `negative` where this is below zero and `other` where it is above. NaN and -0 give either.
    fn if_negative(self, negative: Self, other: Self) -> Self;
    /// The float whose exponent field is the low bits of this one.
    fn low_bits_as_exponent(self) -> Self;

    /// The polynomial with these coefficients, lowest power first.
    #[inline(always)]
    fn polynomial<const TERMS: usize>(self, coefficients: [f32; TERMS]) -> Self {
        let mut sum = self.splat(coefficients[TERMS - 1]);
        for power in (0..TERMS - 1).rev() {
            sum = sum.times_plus(self, self.splat(coefficients[power]));
        }
        sum
    }
}

impl Lanes for f32 {
    #[inline(always)]
    fn splat(self, value: f32) -> f32 {
        value
    }

    #[inline(always)]
    fn times_plus(self, factor: f32, term: f32) -> f32 {
        self * factor + term
    }

    #[inline(always)]
    fn at_least(self, bound: f32) -> f32 {
        if self < bound { bound } else { self }
    }

    #[inline(always)]
    fn at_most(self, bound: f32) -> f32 {
        if self > bound { bound } else { self }
    }

    #[inline(always)]
    fn magnitude(self) -> f32 {
        self.abs()
    }

    #[inline(always)]
    fn signed_as(self, other: f32) -> f32 {
        self.copysign(other)
    }

    #[inline(always)]
    fn if_negative(self, negative: f32, other: f32) -> f32 {
        if self < 0.0 { negative } else { other }
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> f32 {
        f32::from_bits(self.to_bits() << 23)
    }
}

/// `N` vectors that advance together, since each step of a function waits for the one before.
#[derive(Clone, Copy)]
pub struct Floats<S: Simd, const N: usize = 1> {
    /// The token.
    pub simd: S,
    /// The vectors.
    pub vectors: [S::Float; N],
}

/// A copy of `$floats` with `$body` as each vector. Closures would not always be inlined.
macro_rules! each {
    ($floats:expr, |$simd:ident, $index:ident| $body:expr) => {{
        let (mut result, $simd) = ($floats, $floats.simd);
        #[allow(clippy::needless_range_loop, reason = "the body indexes several arrays")]
        for $index in 0..N {
            result.vectors[$index] = $body;
        }
        result
    }};
}

impl<S: Simd, const N: usize> Floats<S, N> {
    /// The front of `values`. Only the last vector may be short.
    #[inline(always)]
    pub fn load(simd: S, values: &[f32]) -> Self {
        let zeros = Self { simd, vectors: [simd.splat_f32(0.0); N] };
        each!(zeros, |simd, i| simd.load_f32(&values[i * S::LANES..]))
    }

    /// The floats at the front of `values`, however few, and then zeros.
    #[inline(always)]
    pub fn load_padded<T: bytemuck::Pod>(simd: S, values: &[T]) -> Self {
        let zeros = Self { simd, vectors: [simd.splat_f32(0.0); N] };
        let width = size_of::<S::Float>() / size_of::<T>();
        match values.get(..N * width) {
            Some(whole) => each!(zeros, |simd, i| simd.read(&whole[i * width..])),
            None => each!(zeros, |simd, i| simd.read(values.get(i * width..).unwrap_or_default())),
        }
    }

    /// Stores them at the front of `values`. Only the last vector may be cut short.
    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        for i in 0..N {
            self.simd.store_f32(self.vectors[i], &mut values[i * S::LANES..]);
        }
    }

    /// `function` of each lane, which the compiler vectorises if it is short.
    #[inline(always)]
    pub fn map(mut self, function: impl Fn(f32) -> f32) -> Self {
        for lane in bytemuck::cast_slice_mut::<_, f32>(&mut self.vectors) {
            *lane = function(*lane);
        }
        self
    }

    #[inline(always)]
    fn bits(self, index: usize) -> S::Int {
        self.simd.to_bits(self.vectors[index])
    }
}

impl<S: Simd> Floats<S> {
    /// The vector with these bits.
    #[inline(always)]
    pub fn from_bits(simd: S, bits: S::Int) -> Self {
        Self { simd, vectors: [simd.with_bits(bits)] }
    }

    /// The bits of the vector.
    #[inline(always)]
    pub fn to_bits(self) -> S::Int {
        self.bits(0)
    }

    /// One of its lanes, in every lane.
    #[inline(always)]
    pub fn lane(&self, index: usize) -> Self {
        self.splat(bytemuck::cast_slice::<_, f32>(&self.vectors)[index])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $operation:ident;)*) => {$(
        impl<S: Simd, const N: usize> $operator for Floats<S, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(self, |simd, i| simd.$operation(self.vectors[i], other.vectors[i]))
            }
        }
    )*};
}

operators! { Add add add_f32; Sub sub sub_f32; Mul mul mul_f32; Div div div_f32; }

impl<S: Simd, const N: usize> Lanes for Floats<S, N> {
    #[inline(always)]
    fn splat(self, value: f32) -> Self {
        Self { vectors: [self.simd.splat_f32(value); N], ..self }
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        each!(self, |simd, i| simd.mul_add_f32(self.vectors[i], factor.vectors[i], term.vectors[i]))
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        each!(self, |simd, i| simd.max_f32(bound.vectors[i], self.vectors[i]))
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        each!(self, |simd, i| simd.min_f32(bound.vectors[i], self.vectors[i]))
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        each!(self, |simd, i| simd.with_bits(simd.and(self.bits(i), simd.splat(i32::MAX))))
    }

    #[inline(always)]
    fn signed_as(self, other: Self) -> Self {
        let size = self.magnitude();
        each!(self, |simd, i| {
            simd.with_bits(simd.or(size.bits(i), simd.and(other.bits(i), simd.splat(i32::MIN))))
        })
    }

    #[inline(always)]
    fn if_negative(self, negative: Self, other: Self) -> Self {
        each!(self, |simd, i| {
            simd.with_bits(simd.select_by_sign(self.bits(i), negative.bits(i), other.bits(i)))
        })
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        each!(self, |simd, i| simd.with_bits(simd.shift_left(self.bits(i), simd.splat(23))))
    }
}
