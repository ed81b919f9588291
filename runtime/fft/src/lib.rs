//! Fourier transforms of any length and rank, on `rustfft` where there is `std`.
//!
//! `rustfft` is compiled wherever its generic planner is used. This crate exports nothing generic,
//! so that this happens once, and not with each build of the runtime.
#![cfg_attr(not(any(test, feature = "std")), no_std)]
#![forbid(unsafe_code)]

extern crate alloc;

#[cfg(feature = "std")]
mod algorithms;
#[cfg(any(test, not(feature = "std")))]
#[cfg_attr(feature = "std", allow(unused))]
mod plain;
mod real;

use alloc::{boxed::Box, vec::Vec};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_complex::Complex;
use num_traits::Zero;

use algorithms::{Algorithm, FftDirection, FftNum};
#[cfg(not(feature = "std"))]
use plain as algorithms;
use real::RealFft;

/// How many lines along an outer axis are gathered at once, so that whole cache lines are used.
const LINES: usize = 8;

/// Which transform to compute. The inverse ones divide by the number of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// From complex points to their spectrum.
    Forward,
    /// From a spectrum to complex points.
    Inverse,
    /// From real points to the first `length / 2 + 1` bins along the last axis.
    RealForward,
    /// From the first `length / 2 + 1` bins along the last axis to real points.
    RealInverse,
}

/// A planned transform. Its operands are bytes, aligned for its float type.
pub trait Transform: Send + Sync {
    /// The bytes of scratch that [`run`](Self::run) needs.
    fn scratch_size(&self) -> u64;

    /// Transforms one array of these `sizes`, cut or padded with zeros to fit the planned lengths.
    fn run(&self, sizes: &[usize], input: &[u8], output: &mut [u8], scratch: &mut [u8]);
}

/// Plans a transform in `f32` over axes of these lengths. There is at least one, and none is 0.
pub fn plan_f32(kind: Kind, lengths: &[usize]) -> Box<dyn Transform> {
    Box::new(Planned::<f32>::new(kind, lengths, algorithms::vectorized))
}

/// [`plan_f32`], in `f64`.
pub fn plan_f64(kind: Kind, lengths: &[usize]) -> Box<dyn Transform> {
    Box::new(Planned::<f64>::new(kind, lengths, algorithms::scalar))
}

enum LastAxis<T> {
    Complex(Algorithm<T>),
    FromReal(RealFft<T>),
    ToReal(RealFft<T>),
}

struct Planned<T> {
    outer: Vec<Algorithm<T>>,
    last: LastAxis<T>,
    lengths: Vec<usize>,
    direction: FftDirection,
}

impl<T: FftNum + Pod> Planned<T> {
    fn new(kind: Kind, lengths: &[usize], plan: fn(usize, FftDirection) -> Algorithm<T>) -> Self {
        let direction = match kind {
            Kind::Forward | Kind::RealForward => FftDirection::Forward,
            Kind::Inverse | Kind::RealInverse => FftDirection::Inverse,
        };
        let plan = |len| plan(len, direction);
        let (&len, outer) = lengths.split_last().expect("a transform has an axis");
        let last = match kind {
            Kind::Forward | Kind::Inverse => LastAxis::Complex(plan(len)),
            Kind::RealForward => LastAxis::FromReal(RealFft::new(len, plan)),
            Kind::RealInverse => LastAxis::ToReal(RealFft::new(len, plan)),
        };
        let outer = outer.iter().map(|&len| plan(len)).collect();
        Self { outer, last, lengths: lengths.into(), direction }
    }

    /// The length of the last axis, and the bins along it.
    fn row(&self) -> (usize, usize) {
        let len = self.lengths[self.outer.len()];
        (len, if matches!(self.last, LastAxis::Complex(_)) { len } else { len / 2 + 1 })
    }

    /// The points of scratch for lines along outer axes, for a copy of the spectrum, and for `rustfft`.
    fn scratch_parts(&self) -> [usize; 3] {
        let lengths = self.outer.iter().map(|axis| axis.len());
        let (spectrum, inner) = match &self.last {
            LastAxis::Complex(last) => (0, last.get_inplace_scratch_len()),
            LastAxis::FromReal(last) => (0, last.scratch_len()),
            LastAxis::ToReal(last) => {
                (lengths.clone().product::<usize>() * self.row().1, last.scratch_len())
            }
        };
        let inner =
            self.outer.iter().map(|axis| axis.get_inplace_scratch_len()).fold(inner, usize::max);
        [LINES * lengths.fold(0, usize::max), spectrum, inner]
    }

    /// Copies the part of `input` that belongs in row `number` of the transform, and pads it.
    fn read_row<E: Copy + Zero>(&self, sizes: &[usize], input: &[E], number: usize, row: &mut [E]) {
        let width = sizes[self.outer.len()];
        let (mut rest, mut start, mut stride, mut len) = (number, 0, width, width.min(row.len()));
        for (&size, axis) in sizes.iter().zip(&self.outer).rev() {
            match rest % axis.len() {
                position if position < size => start += position * stride,
                _ => len = 0,
            }
            (rest, stride) = (rest / axis.len(), stride * size);
        }
        if len > 0 {
            row[..len].copy_from_slice(&input[start..][..len]);
        }
        row[len..].fill(E::zero());
    }

    fn transform_outer_axes(
        &self,
        points: &mut [Complex<T>],
        lines: &mut [Complex<T>],
        scratch: &mut [Complex<T>],
    ) {
        let mut stride = self.row().1;
        for axis in self.outer.iter().rev().filter(|axis| axis.len() > 1) {
            let len = axis.len();
            for block in points.chunks_exact_mut(len * stride) {
                for first in (0..stride).step_by(LINES) {
                    let columns = first..stride.min(first + LINES);
                    let lines = &mut lines[..columns.len() * len];
                    for (position, row) in block.chunks_exact(stride).enumerate() {
                        for (line, point) in row[columns.clone()].iter().enumerate() {
                            lines[line * len + position] = *point;
                        }
                    }
                    axis.process_with_scratch(lines, scratch);
                    for (position, row) in block.chunks_exact_mut(stride).enumerate() {
                        for (line, point) in row[columns.clone()].iter_mut().enumerate() {
                            *point = lines[line * len + position];
                        }
                    }
                }
            }
            stride *= len;
        }
    }
}

impl<T: FftNum + Pod> Transform for Planned<T> {
    fn scratch_size(&self) -> u64 {
        self.scratch_parts().iter().map(|&len| len as u64 * size_of::<Complex<T>>() as u64).sum()
    }

    fn run(&self, sizes: &[usize], input: &[u8], output: &mut [u8], scratch: &mut [u8]) {
        let ((len, bins), [lines, spectrum, _]) = (self.row(), self.scratch_parts());
        let (lines, scratch) = cast_slice_mut::<u8, Complex<T>>(scratch).split_at_mut(lines);
        let (spectrum, scratch) = scratch.split_at_mut(spectrum);
        let read_all = |points: &mut [Complex<T>]| {
            for (number, row) in points.chunks_exact_mut(bins).enumerate() {
                self.read_row(sizes, cast_slice(input), number, row);
            }
        };
        match &self.last {
            LastAxis::Complex(last) => {
                let points = cast_slice_mut(output);
                read_all(points);
                last.process_with_scratch(points, scratch);
                self.transform_outer_axes(points, lines, scratch);
            }
            LastAxis::FromReal(last) => {
                let points = cast_slice_mut(output);
                for (number, row) in points.chunks_exact_mut(bins).enumerate() {
                    let samples = &mut cast_slice_mut(row)[..len];
                    self.read_row::<T>(sizes, cast_slice(input), number, samples);
                    last.forward(row, scratch);
                }
                self.transform_outer_axes(points, lines, scratch);
            }
            LastAxis::ToReal(last) => {
                read_all(spectrum);
                self.transform_outer_axes(spectrum, lines, scratch);
                let rows = cast_slice_mut::<_, T>(output).chunks_exact_mut(len);
                for (row, samples) in spectrum.chunks_exact_mut(bins).zip(rows) {
                    last.inverse(row, scratch);
                    samples.copy_from_slice(&cast_slice(row)[..len]);
                }
            }
        }
        if self.direction == FftDirection::Inverse {
            let count = T::from_usize(self.lengths.iter().product()).expect("floats hold any size");
            let scale = T::one() / count;
            cast_slice_mut::<u8, T>(output).iter_mut().for_each(|value| *value = *value * scale);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use num_complex::Complex64;

    use super::*;

    /// Every position in an array of these sizes, in order.
    fn positions(sizes: &[usize]) -> Vec<Vec<usize>> {
        sizes.iter().fold(vec![vec![]], |all, &size| {
            all.iter().flat_map(|outer| (0..size).map(|i| [&outer[..], &[i]].concat())).collect()
        })
    }

    fn run(kind: Kind, lengths: &[usize], sizes: &[usize], input: &[f64], len: usize) -> Vec<f64> {
        let transform = plan_f64(kind, lengths);
        let mut scratch = vec![f64::NAN; transform.scratch_size() as usize / 8];
        let mut output = vec![f64::NAN; len];
        transform.run(
            sizes,
            cast_slice(input),
            cast_slice_mut(&mut output),
            cast_slice_mut(&mut scratch),
        );
        output
    }

    fn assert_close(found: &[f64], expected: &[f64], lengths: &[usize]) {
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{lengths:?}");
    }

    #[test]
    fn every_kind_follows_the_definition() {
        #[rustfmt::skip]
        let cases: [(&[usize], &[usize]); 12] = [
            (&[1], &[1]), (&[2], &[2]), (&[37], &[37]), (&[12], &[5]), (&[6], &[0]),
            (&[128], &[128]), (&[210], &[200]), (&[44], &[44]), (&[5, 22], &[5, 22]),
            (&[4, 6], &[7, 3]), (&[1, 9], &[2, 11]), (&[3, 5, 4], &[2, 6, 4]),
        ];
        for (lengths, sizes) in cases {
            let places = positions(sizes);
            let samples: Vec<f64> = (0..places.len()).map(|i| ((i * i) as f64).sin()).collect();
            let at = |place: &Vec<usize>| {
                places.iter().position(|own| own == place).map_or(0.0, |i| samples[i])
            };
            let all = positions(lengths);
            let fitted: Vec<f64> = all.iter().map(at).collect();
            let bin = |bin: &Vec<usize>| -> Complex64 {
                let turns = |place: &[usize]| -> f64 {
                    (0..bin.len()).map(|i| (bin[i] * place[i]) as f64 / lengths[i] as f64).sum()
                };
                all.iter().map(|place| Complex64::cis(-TAU * turns(place)) * at(place)).sum()
            };
            let mut kept = lengths.to_vec();
            kept[lengths.len() - 1] = lengths[lengths.len() - 1] / 2 + 1;
            let complex = |values: &[f64]| values.iter().flat_map(|&re| [re, 0.0]).collect();
            for (forward, inverse, bins, input, back) in [
                (Kind::Forward, Kind::Inverse, lengths, complex(&samples), complex(&fitted)),
                (Kind::RealForward, Kind::RealInverse, &kept, samples.clone(), fitted.clone()),
            ] {
                let spectrum: Vec<Complex64> = positions(bins).iter().map(bin).collect();
                let spectrum: &[f64] = cast_slice(&spectrum);
                assert_close(
                    &run(forward, lengths, sizes, &input, spectrum.len()),
                    spectrum,
                    lengths,
                );
                assert_close(&run(inverse, lengths, bins, spectrum, back.len()), &back, lengths);
            }
        }
    }
}
