//! A small real FFT that needs no heap, in fixed point or in floats.
//!
//! In fixed point every stage divides by its radix, so either direction scales by `1 / length`.
//! Each rounding is where TFLite Micro has it, since trained models depend on the exact bits.

use core::{array, f64::consts::PI, num::Wrapping, ops::Neg};

use bytemuck::Pod;
use num_complex::Complex;
use num_traits::{Num, Zero};

/// The arithmetic of one element type. Integers are fractions between -1 and 1, and wrap.
pub trait Sample: Pod + Num + Neg<Output = Self> {
    /// The nearest value to a sine or a cosine.
    fn from_unit(value: f64) -> Self;
    /// `a * b + c * d`, with one rounding.
    fn dot(a: Self, b: Self, c: Self, d: Self) -> Self;
    /// Makes room for a sum of `terms` values, if this type needs it.
    fn shrink(self, terms: usize) -> Self;
    /// Half the sum and half the difference.
    fn halves(self, other: Self) -> (Self, Self);
    /// Gives a result of the inverse transform its scale of `1 / length`.
    fn normalize(self, length: usize) -> Self;
}

macro_rules! fixed_point {
    ($($int:ty => $wide:ty),*) => {$(
        impl Sample for Wrapping<$int> {
            fn from_unit(value: f64) -> Self {
                Self(libm::floor(0.5 + f64::from(<$int>::MAX) * value) as $int)
            }

            #[inline(always)]
            fn dot(a: Self, b: Self, c: Self, d: Self) -> Self {
                const FRACTION_BITS: usize = <$int>::BITS as usize - 1;
                let wide = |value: Self| Wrapping(<$wide>::from(value.0));
                let sum = wide(a) * wide(b) + wide(c) * wide(d) + Wrapping(1 << (FRACTION_BITS - 1));
                Self((sum >> FRACTION_BITS).0 as $int)
            }

            #[inline(always)]
            fn shrink(self, terms: usize) -> Self {
                times(self, Self(<$int>::MAX / terms as $int))
            }

            #[inline(always)]
            fn halves(self, other: Self) -> (Self, Self) {
                let [a, b] = [self, other].map(|value| Wrapping(i32::from(value.0)));
                (Self(((a + b).0 >> 1) as $int), Self(((a - b).0 >> 1) as $int))
            }

            fn normalize(self, _length: usize) -> Self {
                self
            }
        }
    )*};
}

fixed_point!(i16 => i32, i32 => i64);

impl Sample for f32 {
    fn from_unit(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn dot(a: Self, b: Self, c: Self, d: Self) -> Self {
        a * b + c * d
    }

    #[inline(always)]
    fn shrink(self, _terms: usize) -> Self {
        self
    }

    #[inline(always)]
    fn halves(self, other: Self) -> (Self, Self) {
        ((self + other) * 0.5, (self - other) * 0.5)
    }

    fn normalize(self, length: usize) -> Self {
        self / length as Self
    }
}

#[inline(always)]
fn times<T: Sample>(a: T, b: T) -> T {
    T::dot(a, b, T::zero(), T::zero())
}

/// A twiddle's parts are never the least integer, so negating one is exact.
#[inline(always)]
fn rotate<T: Sample>(point: Complex<T>, by: Complex<T>) -> Complex<T> {
    Complex::new(
        T::dot(point.re, by.re, point.im, -by.im),
        T::dot(point.re, by.im, point.im, by.re),
    )
}

#[inline(always)]
fn shrink<T: Sample>(point: Complex<T>, terms: usize) -> Complex<T> {
    Complex::new(point.re.shrink(terms), point.im.shrink(terms))
}

#[inline(always)]
fn times_i<T: Sample>(point: Complex<T>) -> Complex<T> {
    Complex::new(-point.im, point.re)
}

fn radix_of(len: usize) -> Option<usize> {
    [4, 2, 3, 5].into_iter().find(|&radix| len.is_multiple_of(radix))
}

/// Whether there is a transform of this length: an even one with no prime factor above 5.
pub fn supports(length: usize) -> bool {
    let is_smooth = |mut len: usize| {
        while let Some(radix) = radix_of(len) {
            len /= radix;
        }
        len == 1
    };
    length > 0 && length.is_multiple_of(2) && is_smooth(length)
}

/// The table that [`forward`] or [`inverse`] needs for this length: the twiddles of the complex
/// transform of half the length, then those that separate the even samples from the odd.
pub fn twiddles<T: Sample>(length: usize, is_inverse: bool) -> impl Iterator<Item = Complex<T>> {
    let half = length / 2;
    let circle = (0..half).map(move |i| 2.0 * PI * i as f64 / half as f64);
    let separating = (1..=half / 2).map(move |i| PI * (i as f64 / half as f64 + 0.5));
    circle.chain(separating).map(move |angle| {
        let (sine, cosine) = libm::sincos(if is_inverse { angle } else { -angle });
        Complex::new(T::from_unit(cosine), T::from_unit(sine))
    })
}

/// Transforms `samples`, padded with zeros, into the `length / 2 + 1` bins of `spectrum`.
pub fn forward<T: Sample>(twiddles: &[Complex<T>], samples: &[T], spectrum: &mut [Complex<T>]) {
    let half = spectrum.len() - 1;
    let (circle, separating) = twiddles.split_at(half);
    Stages { circle, samples, is_inverse: false }.run(0, 1, &mut spectrum[..half]);
    let Complex { re: even, im: odd } = shrink(spectrum[0], 2);
    (spectrum[0], spectrum[half]) = ((even + odd).into(), (even - odd).into());
    for (&twiddle, bin) in separating.iter().zip(1..) {
        let (even, odd) = separate(spectrum[bin], spectrum[half - bin], twiddle);
        let (low_re, high_re) = even.re.halves(odd.re);
        let (low_im, high_im) = odd.im.halves(even.im);
        spectrum[bin] = Complex::new(low_re, low_im);
        spectrum[half - bin] = Complex::new(high_re, high_im);
    }
}

/// Transforms `length / 2 + 1` bins into `length` samples. `room` holds `length / 2` points.
pub fn inverse<T: Sample>(
    twiddles: &[Complex<T>],
    spectrum: &[Complex<T>],
    room: &mut [Complex<T>],
    samples: &mut [T],
) {
    let half = room.len();
    let (circle, separating) = twiddles.split_at(half);
    let (first, last) = (spectrum[0].re, spectrum[half].re);
    room[0] = shrink(Complex::new(first + last, first - last), 2);
    for (&twiddle, bin) in separating.iter().zip(1..) {
        let (even, odd) = separate(spectrum[bin], spectrum[half - bin], twiddle);
        room[bin] = even + odd;
        room[half - bin] = (even - odd).conj();
    }
    let stages = Stages { circle, samples: bytemuck::cast_slice(room), is_inverse: true };
    stages.run(0, 1, bytemuck::cast_slice_mut(samples));
    samples.iter_mut().for_each(|sample| *sample = sample.normalize(2 * half));
}

/// The parts that the even and the odd samples have in two mirrored bins.
fn separate<T: Sample>(
    low: Complex<T>,
    high: Complex<T>,
    twiddle: Complex<T>,
) -> (Complex<T>, Complex<T>) {
    let (low, high) = (shrink(low, 2), shrink(high.conj(), 2));
    (low + high, rotate(low - high, twiddle))
}

/// A complex transform, by decimation in time, of the points that pairs of samples make.
struct Stages<'a, T> {
    circle: &'a [Complex<T>],
    samples: &'a [T],
    is_inverse: bool,
}

impl<T: Sample> Stages<'_, T> {
    /// Transforms every `stride`th point from `first` on.
    fn run(&self, first: usize, stride: usize, output: &mut [Complex<T>]) {
        let Some(radix) = radix_of(output.len()) else {
            let sample = |position| self.samples.get(position).copied().unwrap_or_else(T::zero);
            return output.fill(Complex::new(sample(2 * first), sample(2 * first + 1)));
        };
        for (position, part) in output.chunks_exact_mut(output.len() / radix).enumerate() {
            self.run(first + position * stride, stride * radix, part);
        }
        let root = |power: usize| self.circle[self.circle.len() / radix * power];
        match radix {
            2 => self.combine(stride, output, |[a, b]| [a + b, a - b]),
            3 => self.combine(stride, output, |points| three_points(points, root(1))),
            4 => self.combine(stride, output, |[a, b, c, d]| {
                let odd = times_i(if self.is_inverse { b - d } else { d - b });
                [(a + c) + (b + d), (a - c) + odd, (a + c) - (b + d), (a - c) - odd]
            }),
            _ => self.combine(stride, output, |points| five_points(points, root(1), root(2))),
        }
    }

    /// Merges the `RADIX` transforms that lie one after another in `points`.
    #[inline(always)]
    fn combine<const RADIX: usize>(
        &self,
        stride: usize,
        points: &mut [Complex<T>],
        butterfly: impl Fn([Complex<T>; RADIX]) -> [Complex<T>; RADIX],
    ) {
        let len = points.len() / RADIX;
        for bin in 0..len {
            let results = butterfly(array::from_fn(|part| {
                let point = shrink(points[part * len + bin], RADIX);
                if part == 0 { point } else { rotate(point, self.circle[part * bin * stride]) }
            }));
            for (part, result) in results.into_iter().enumerate() {
                points[part * len + bin] = result;
            }
        }
    }
}

fn scale<T: Sample>(point: Complex<T>, factor: T) -> Complex<T> {
    Complex::new(times(point.re, factor), times(point.im, factor))
}

fn three_points<T: Sample>([a, b, c]: [Complex<T>; 3], root: Complex<T>) -> [Complex<T>; 3] {
    let (sum, half) = (b + c, |value: T| value.halves(Zero::zero()).0);
    let middle = a - Complex::new(half(sum.re), half(sum.im));
    let offset = times_i(scale(b - c, root.im));
    [a + sum, middle + offset, middle - offset]
}

fn five_points<T: Sample>(
    [a, b, c, d, e]: [Complex<T>; 5],
    root: Complex<T>,
    square: Complex<T>,
) -> [Complex<T>; 5] {
    let near = a + scale(b + e, root.re) + scale(c + d, square.re);
    let far = a + scale(b + e, square.re) + scale(c + d, root.re);
    let near_offset = times_i(scale(b - e, root.im) + scale(c - d, square.im));
    let far_offset = times_i(scale(b - e, square.im) - scale(c - d, root.im));
    let sum = a + ((b + e) + (c + d));
    [sum, near + near_offset, far + far_offset, far - far_offset, near - near_offset]
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;

    #[test]
    fn floats_follow_the_definition_and_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..=120).filter(|&length| supports(length)) {
            let table = |is_inverse| twiddles::<f32>(length, is_inverse).collect::<Vec<_>>();
            let samples: Vec<f32> = (0..length).map(|_| random.f32() - 0.5).collect();
            let mut spectrum = vec![Complex::zero(); length / 2 + 1];
            forward(&table(false), &samples, &mut spectrum);
            for (bin, found) in spectrum.iter().enumerate() {
                let angle = |time| -2.0 * PI as f32 * (bin * time % length) as f32 / length as f32;
                let terms = (0..length).map(|time| Complex::cis(angle(time)) * samples[time]);
                assert!((terms.sum::<Complex<f32>>() - found).norm() < 1e-4, "{length}");
            }
            let (mut room, mut back) = (spectrum[1..].to_vec(), vec![0.0; length]);
            inverse(&table(true), &spectrum, &mut room, &mut back);
            assert!(back.iter().zip(&samples).all(|(a, b)| (a - b).abs() < 1e-5), "{length}");
        }
    }
}
