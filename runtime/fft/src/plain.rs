//! A small complex transform with the interface of `rustfft`'s, which needs `std`.

use alloc::{vec, vec::Vec};
use core::f64::consts::TAU;

use num_complex::Complex;
use num_traits::{Float, FromPrimitive, Zero};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FftDirection {
    Forward,
    Inverse,
}

pub trait FftNum: Float + FromPrimitive + Send + Sync + 'static {}

impl FftNum for f32 {}
impl FftNum for f64 {}

/// Radix 2, through Bluestein's convolution if the length is not a power of two.
pub struct Algorithm<T> {
    len: usize,
    direction: FftDirection,
    /// The first half of the roots of unity, for the length of the radix-2 transform.
    roots: Vec<Complex<T>>,
    /// What the points are multiplied by, before and after the convolution.
    chirp: Vec<Complex<T>>,
    /// The spectrum of what they are convolved with, divided by its length.
    filter: Vec<Complex<T>>,
}

pub use scalar as vectorized;

pub fn scalar<T: FftNum>(len: usize, direction: FftDirection) -> Algorithm<T> {
    let sign = if direction == FftDirection::Forward { -1.0 } else { 1.0 };
    let float = |value| T::from_f64(value).expect("floats convert");
    let root = |step: u64, steps: usize| {
        let (sine, cosine) = libm::sincos(sign * TAU * step as f64 / steps as f64);
        Complex::new(float(cosine), float(sine))
    };
    let size = if len.is_power_of_two() { len } else { (2 * len).next_power_of_two() };
    let roots: Vec<_> = (0..size as u64 / 2).map(|step| root(step, size)).collect();
    let (mut chirp, mut filter) = (Vec::new(), Vec::new());
    if size != len {
        chirp.extend((0..len as u64).map(|at| root(at * at % (2 * len as u64), 2 * len)));
        filter = vec![Complex::zero(); size];
        for (at, point) in chirp.iter().enumerate() {
            filter[at] = point.conj() / float(size as f64);
            filter[(size - at) % size] = filter[at];
        }
        radix_2(&mut filter, &roots);
    }
    Algorithm { len, direction, roots, chirp, filter }
}

impl<T: FftNum> Algorithm<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn fft_direction(&self) -> FftDirection {
        self.direction
    }

    pub fn get_inplace_scratch_len(&self) -> usize {
        self.filter.len()
    }

    /// Transforms each run of [`len`](Self::len) points.
    pub fn process_with_scratch(&self, points: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let Self { len, roots, chirp, filter, .. } = self;
        for points in points.chunks_exact_mut(*len) {
            if filter.is_empty() {
                radix_2(points, roots);
                continue;
            }
            let padded = &mut scratch[..filter.len()];
            padded[*len..].fill(Complex::zero());
            (0..*len).for_each(|at| padded[at] = points[at] * chirp[at]);
            radix_2(padded, roots);
            // Between two conjugations, a transform runs the other way.
            padded.iter_mut().zip(filter).for_each(|(bin, gain)| *bin = (*bin * gain).conj());
            radix_2(padded, roots);
            (0..*len).for_each(|at| points[at] = padded[at].conj() * chirp[at]);
        }
    }
}

fn radix_2<T: FftNum>(points: &mut [Complex<T>], roots: &[Complex<T>]) {
    let (len, bits) = (points.len(), points.len().ilog2());
    for at in 1..len {
        let mirrored = at.reverse_bits() >> (usize::BITS - bits);
        if at < mirrored {
            points.swap(at, mirrored);
        }
    }
    for half in (0..bits).map(|pass| 1 << pass) {
        for block in points.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            let roots = roots.iter().step_by(len / (2 * half));
            for ((low, high), root) in low.iter_mut().zip(high).zip(roots) {
                let turned = *high * root;
                (*low, *high) = (*low + turned, *low - turned);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;

    #[test]
    fn any_length_follows_the_definition() {
        for (direction, sign) in [(FftDirection::Forward, -1.0), (FftDirection::Inverse, 1.0)] {
            for len in (1..20).chain([64, 97]) {
                let point = |at: usize| Complex64::new(((at * at) as f64).sin(), (at as f64).cos());
                let (fft, mut points) =
                    (scalar(len, direction), Vec::from_iter((0..len).map(point)));
                let mut scratch = vec![Complex64::from(f64::NAN); fft.get_inplace_scratch_len()];
                fft.process_with_scratch(&mut points, &mut scratch);
                for (bin, found) in points.iter().enumerate() {
                    let turn = |at| Complex64::cis(sign * TAU * (bin * at) as f64 / len as f64);
                    let expected: Complex64 = (0..len).map(|at| point(at) * turn(at)).sum();
                    assert!((found - expected).norm() < 1e-9, "bin {bin} of {len}");
                }
            }
        }
    }
}
