//! Real and complex scalars, windows on matrices of them, and operations on rows.

use bytemuck::Pod;
use flexlite_runtime::kernels::{Cpu, number::Convert};
use flexlite_runtime::{Complex, Element};
use num_complex::ComplexFloat;

/// Shorter rows are done sooner than vector code is entered.
const SHORT_ROW: usize = 12;

/// An element of a matrix.
pub trait Scalar: Element + Convert + ComplexFloat<Real: Convert> {
    /// How many reals it is made of.
    const PARTS: usize = size_of::<Self>() / size_of::<Self::Real>();
    /// A cache line of reals.
    type Line: Pod + AsRef<[Self::Real]> + AsMut<[Self::Real]>;

    /// This times the imaginary unit, if it is complex.
    fn turned(self) -> Self;

    /// Divides each of `values` by this, with no needless overflow.
    fn divide(self, values: &mut [Self]);
}

macro_rules! scalars {
    ($($real:ty: $lanes:literal),*) => {$(
        impl Scalar for $real {
            type Line = [$real; $lanes];

            fn turned(self) -> Self {
                self
            }

            fn divide(self, values: &mut [Self]) {
                values.iter_mut().for_each(|value| *value /= self);
            }
        }

        impl Scalar for Complex<$real> {
            type Line = [$real; $lanes];

            #[inline(always)]
            fn turned(self) -> Self {
                Self::new(-self.im, self.re)
            }

            fn divide(self, values: &mut [Self]) {
                let size = self.l1_norm();
                let (turn, norm) = (self.conj() / size, (self / size).norm_sqr() * size);
                values.iter_mut().for_each(|value| *value = *value * turn / norm);
            }
        }
    )*};
}

scalars!(f32: 16, f64: 8);

/// A matrix to read, which may be transposed or conjugated. Its user knows its size.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub values: &'a [T],
    /// The distances to the next row and to the next column.
    pub strides: [usize; 2],
    pub is_conjugate: bool,
}

impl<'a, T: Scalar> View<'a, T> {
    /// Rows that start `stride` apart.
    pub fn new(values: &'a [T], stride: usize) -> Self {
        Self { values, strides: [stride, 1], is_conjugate: false }
    }

    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    pub fn conjugate(self) -> Self {
        Self { is_conjugate: !self.is_conjugate, ..self }
    }

    pub fn adjoint(self) -> Self {
        self.transposed().conjugate()
    }

    /// The part below and right of this element, itself included.
    pub fn corner(self, row: usize, column: usize) -> Self {
        let start = row * self.strides[0] + column * self.strides[1];
        Self { values: self.values.get(start..).unwrap_or_default(), ..self }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> T {
        let value = self.values[row * self.strides[0] + column * self.strides[1]];
        if self.is_conjugate { value.conj() } else { value }
    }
}

/// A matrix to change, whose rows start `stride` apart.
pub struct Rows<'a, T> {
    pub values: &'a mut [T],
    pub stride: usize,
    pub height: usize,
    pub width: usize,
}

impl<'a, T: Scalar> Rows<'a, T> {
    /// The dense matrix at the front of `values`.
    pub fn new(values: &'a mut [T], height: usize, width: usize) -> Self {
        Self { values, stride: width, height, width }
    }

    pub fn view(&self) -> View<'_, T> {
        View::new(self.values, self.stride)
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.stride..][..self.width]
    }

    /// Two different rows.
    #[inline(always)]
    pub fn pair(&mut self, first: usize, second: usize) -> [&mut [T]; 2] {
        let (front, back) = self.values.split_at_mut(first.max(second) * self.stride);
        let (low, high) =
            (&mut front[first.min(second) * self.stride..][..self.width], &mut back[..self.width]);
        if first < second { [low, high] } else { [high, low] }
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        let [first, second] = self.pair(first, second);
        first.swap_with_slice(second);
    }

    /// The part below and right of this element, itself included.
    pub fn corner(&mut self, row: usize, column: usize) -> Rows<'_, T> {
        let start = (row * self.stride + column).min(self.values.len());
        let (height, width) = (self.height - row, self.width - column);
        Rows { values: &mut self.values[start..], stride: self.stride, height, width }
    }

    /// The rows before this one, and the rest.
    pub fn split(self, row: usize) -> (Self, Self) {
        let (above, below) = self.values.split_at_mut((row * self.stride).min(self.values.len()));
        (
            Self { values: above, height: row, ..self },
            Self { values: below, height: self.height - row, ..self },
        )
    }

    pub fn copy_from(&mut self, source: View<T>) {
        for row in 0..self.height {
            self.row(row)
                .iter_mut()
                .enumerate()
                .for_each(|(column, to)| *to = source.at(row, column));
        }
    }

    pub fn set_identity(&mut self) {
        self.values.fill(T::zero());
        (0..self.height.min(self.width)).for_each(|row| self.row(row)[row] = T::one());
    }
}

/// `target -= factor * row`.
#[inline(always)]
pub fn subtract_multiple<T: Scalar>(cpu: Cpu, target: &mut [T], factor: T, row: &[T]) {
    #[inline(always)]
    fn plain<T: Scalar>(target: &mut [T], factor: T, row: &[T]) {
        for (to, &from) in target.iter_mut().zip(row) {
            *to = *to - factor * from;
        }
    }

    #[inline(never)]
    fn long<T: Scalar>(cpu: Cpu, target: &mut [T], factor: T, row: &[T]) {
        cpu.vectorized(
            #[inline(always)]
            || plain(target, factor, row),
        );
    }

    if target.len() < SHORT_ROW {
        plain(target, factor, row)
    } else {
        long(cpu, target, factor, row)
    }
}

/// The sum of the products of `left` and `right`, with `left` conjugated if asked.
pub fn dot<T: Scalar>(cpu: Cpu, left: &[T], right: &[T], conjugates: bool) -> T {
    const LANES: usize = 16;
    let term = |left: T, right: T| if conjugates { left.conj() * right } else { left * right };
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let rest = left_rest.iter().zip(right_rest).fold(T::zero(), |sum, (&a, &b)| sum + term(a, b));
    if left.is_empty() {
        return rest;
    }
    let sums = cpu.vectorized(
        #[inline(always)]
        || {
            let mut sums = [T::zero(); LANES];
            for (left, right) in left.iter().zip(right) {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    *sum = *sum + term(left[lane], right[lane]);
                }
            }
            sums
        },
    );
    sums.into_iter().fold(rest, |sum, part| sum + part)
}
