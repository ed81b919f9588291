//! Transforms between real samples and half a spectrum, by way of complex ones.

use alloc::vec::Vec;
use core::f64::consts::TAU;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_complex::Complex;

use crate::{Algorithm, FftDirection, FftNum};

/// Works in a row of `len / 2 + 1` bins, whose first `len` floats are the samples. An even number
/// of samples is transformed as half as many complex points.
pub struct RealFft<T> {
    len: usize,
    complex: Algorithm<T>,
    /// What [`Self::recombine`] multiplies the sum of two mirrored bins by, and their differences.
    scale: T,
    twiddles: Vec<Complex<T>>,
}

impl<T: FftNum + Pod> RealFft<T> {
    pub fn new(len: usize, plan: impl Fn(usize) -> Algorithm<T>) -> Self {
        let (points, pairs) =
            if len.is_multiple_of(2) { (len / 2, (len - 1) / 4) } else { (len, 0) };
        let complex = plan(points);
        let (scale, sign) = match complex.fft_direction() {
            FftDirection::Forward => (0.5, -1.0),
            FftDirection::Inverse => (1.0, 1.0),
        };
        let float = |value| T::from_f64(value).expect("floats convert");
        let twiddles = (1..=pairs).map(|bin| {
            let (sine, cosine) = libm::sincos(TAU * bin as f64 / len as f64);
            Complex::new(float(-scale * sine), float(sign * scale * cosine))
        });
        Self { len, complex, scale: float(scale), twiddles: twiddles.collect() }
    }

    pub fn scratch_len(&self) -> usize {
        self.complex.get_inplace_scratch_len() + self.len % 2 * self.len
    }

    pub fn forward(&self, row: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let (half, real) = (self.len / 2, |re| Complex::new(re, T::zero()));
        if self.len % 2 == 1 {
            let (points, scratch) = scratch.split_at_mut(self.len);
            points.iter_mut().zip(cast_slice(row)).for_each(|(point, &re)| *point = real(re));
            self.complex.process_with_scratch(points, scratch);
            return row.copy_from_slice(&points[..=half]);
        }
        self.complex.process_with_scratch(&mut row[..half], scratch);
        self.recombine(&mut row[1..half]);
        let Complex { re, im } = row[0];
        (row[0], row[half]) = (real(re + im), real(re - im));
    }

    /// Bins that are their own mirror images count only with their real parts.
    pub fn inverse(&self, row: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let half = self.len / 2;
        if self.len % 2 == 1 {
            let (points, scratch) = scratch.split_at_mut(self.len);
            points[..=half].copy_from_slice(row);
            points[0].im = T::zero();
            points.iter_mut().rev().zip(&row[1..]).for_each(|(point, bin)| *point = bin.conj());
            self.complex.process_with_scratch(points, scratch);
            let samples = cast_slice_mut::<_, T>(row).iter_mut();
            return samples.zip(points).for_each(|(sample, point)| *sample = point.re);
        }
        row[0] = Complex::new(row[0].re + row[half].re, row[0].re - row[half].re);
        self.recombine(&mut row[1..half]);
        self.complex.process_with_scratch(&mut row[..half], scratch);
    }

    /// Turns the spectrum of paired samples into that of single ones, or back, apart from its ends.
    fn recombine(&self, bins: &mut [Complex<T>]) {
        let (low, rest) = bins.split_at_mut(self.twiddles.len());
        let (middle, high) = rest.split_at_mut(rest.len() - low.len());
        for ((low, high), twiddle) in low.iter_mut().zip(high.iter_mut().rev()).zip(&self.twiddles)
        {
            let (even, odd) = ((*low + high.conj()) * self.scale, (*low - high.conj()) * twiddle);
            (*low, *high) = (even + odd, (even - odd).conj());
        }
        middle.iter_mut().for_each(|bin| *bin = bin.conj() * (self.scale + self.scale));
    }
}
