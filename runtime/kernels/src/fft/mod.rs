//! Fourier transforms of many short rows at once, with a row in each lane of a vector.

mod passes;
mod spectrogram;
#[cfg(test)]
mod tests;

use core::f64::consts::TAU;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use num_traits::Float;

pub use self::spectrogram::Spectrogram;
use crate::lanes::{MOST_LANES, Rows, zip};
use crate::simd::{Simd, is_native};
use crate::{Cpu, dispatch};

/// A transform along rows. The inverse ones divide by the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowFft {
    /// The samples in a row.
    pub length: usize,
    /// Whether they are real, so that the spectrum has only `length / 2 + 1` bins.
    pub is_real: bool,
    /// Whether it goes from the spectrum to the samples.
    pub is_inverse: bool,
    /// Whether numbers are `f64`, not `f32`.
    pub is_double: bool,
}

impl RowFft {
    /// Whether the length has no prime factor above 5, is even for real samples, and keeps the work in cache.
    pub fn is_supported(&self) -> bool {
        let points = self.points();
        (1..=2048).contains(&points)
            && passes::radices(points).product::<usize>() == points
            && (!self.is_real || self.length.is_multiple_of(2))
    }

    /// The length of the complex transform. Real samples make a point of each pair.
    fn points(&self) -> usize {
        self.length >> u32::from(self.is_real)
    }

    /// The 32-bit words in a number. Each has a plane of scratch.
    fn planes(&self) -> usize {
        1 + usize::from(self.is_double)
    }

    /// The vectors in a plane, which has room for the extra bin of a real transform.
    fn plane_len(&self) -> usize {
        2 * (self.points() + 1)
    }

    /// The words in a row of the input, and in one of the output.
    fn widths(&self) -> [usize; 2] {
        [self.is_inverse, !self.is_inverse].map(|is_spectrum| {
            2 * (self.points() + usize::from(self.is_real && is_spectrum)) * self.planes()
        })
    }

    /// The words in the tables of twiddles, of the input's places and of the output's.
    fn table_lens(&self) -> [usize; 3] {
        let twiddles = self.points() + if self.is_real { self.points() / 2 + 1 } else { 0 };
        [2 * twiddles * self.planes(), self.widths()[0], self.widths()[1]]
    }

    /// The bytes that [`write_tables`](Self::write_tables) fills.
    pub fn tables_size(&self) -> usize {
        4 * self.table_lens().iter().sum::<usize>()
    }

    /// The bytes of scratch that [`run`](Self::run) needs, aligned for vectors.
    pub fn scratch_size(&self) -> usize {
        4 * MOST_LANES * self.planes() * self.plane_len()
    }

    /// What [`passes::recombine`] multiplies the sum of two mirrored bins by.
    fn scale(&self) -> f64 {
        if self.is_inverse { 1.0 / self.length as f64 } else { 0.5 }
    }

    /// Writes the twiddles, and which vector each word of a row goes to or comes from.
    pub fn write_tables(&self, tables: &mut [u8]) {
        let (points, planes, lens) = (self.points(), self.planes(), self.table_lens());
        let (twiddles, places) = cast_slice_mut::<_, u32>(tables).split_at_mut(lens[0]);
        for (number, words) in twiddles.chunks_exact_mut(2 * planes).enumerate() {
            let bin = number.checked_sub(points);
            let (step, steps) = bin.map_or((number, points), |bin| (bin, self.length));
            let (sine, cosine) = libm::sincos(TAU * step as f64 / steps as f64);
            let twiddle = match (bin, self.is_inverse) {
                (None, _) => [cosine, -sine],
                (_, true) => [-sine, cosine].map(|part| part * self.scale()),
                (_, false) => [-sine, -cosine].map(|part| part * self.scale()),
            };
            match self.is_double {
                true => words.copy_from_slice(cast_slice(&twiddle)),
                false => words.copy_from_slice(cast_slice(&twiddle.map(|part| part as f32))),
            }
        }
        let (inputs, outputs) = places.split_at_mut(lens[1]);
        for (places, is_input) in [(inputs, true), (outputs, false)] {
            for (point, places) in places.chunks_exact_mut(2 * planes).enumerate() {
                let point = if is_input && point < points { self.reversed(point) } else { point };
                for (word, place) in places.iter_mut().enumerate() {
                    *place = (word % planes * self.plane_len() + 2 * point + word / planes) as u32;
                }
            }
        }
    }

    /// Where the passes want a point. The inverse is the forward transform of points read backwards.
    fn reversed(&self, point: usize) -> usize {
        let points = self.points() as u32;
        let mut rest =
            if self.is_inverse { (points - point as u32) % points } else { point as u32 };
        let (mut place, mut len, mut unit) = (0, 1, points);
        for radix in passes::radices(self.points()).map(|radix| radix as u32) {
            unit /= radix;
            (place, rest, len) = (place + rest / unit * len, rest % unit, len * radix);
        }
        place as usize
    }

    /// Fills the rows of `output` from as many of `input`, which are cut or padded with zeros to fit.
    pub fn run(
        &self,
        cpu: Cpu,
        tables: &[u8],
        input: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let ([twiddles, wanted, width], lanes) = (self.table_lens(), cpu.lanes());
        let (twiddles, places) = cast_slice::<_, u32>(tables).split_at(twiddles);
        let (inputs, outputs) = places.split_at(wanted);
        let (input, output) = (cast_slice::<_, u32>(input), cast_slice_mut::<_, u32>(output));
        let stride = input.len() / (output.len() / width).max(1);
        let vectors = &mut cast_slice_mut(scratch)[..lanes * self.planes() * self.plane_len()];
        for (group, output) in output.chunks_mut(lanes * width).enumerate() {
            if stride < wanted {
                vectors.fill(0);
            }
            let count = output.len() / width;
            let rows = Rows { count, stride, width: stride.min(wanted), places: inputs };
            rows.spread(cpu, &input[group * lanes * stride..], vectors);
            self.exchange_halves(cpu, vectors);
            for plane in vectors.chunks_exact_mut(lanes * self.plane_len()) {
                self.transform_plane(cpu, twiddles, inputs, plane);
            }
            self.exchange_halves(cpu, vectors);
            Rows { count, stride: width, width, places: outputs }.collect(cpu, vectors, output);
        }
    }

    /// Turns a plane of low words and one of high words into two planes of whole `f64`s, or back.
    #[inline(never)]
    fn exchange_halves(&self, cpu: Cpu, vectors: &mut [u32]) {
        let (first, second) =
            cast_slice_mut::<_, u64>(vectors).split_at_mut(cpu.lanes() / 2 * self.plane_len());
        cpu.vectorized(
            #[inline(always)]
            || {
                for (a, b) in first.iter_mut().zip(second) {
                    (*a, *b) = (*a & 0xffff_ffff | *b << 32, *a >> 32 | *b & !0xffff_ffff);
                }
            },
        );
    }

    #[inline(never)]
    fn transform_plane(&self, cpu: Cpu, twiddles: &[u32], places: &[u32], plane: &mut [u32]) {
        match self.is_double {
            // Doubles that lie across an array of singles would be put together at each use.
            true => dispatch!(cpu, |simd| match is_native(simd) {
                true => self.transform::<_, f64>(twiddles, places, points(simd, plane)),
                false => self.transform::<[f64; 2], f64>(twiddles, places, cast_slice_mut(plane)),
            }),
            false => dispatch!(cpu, |simd| self.transform::<_, f32>(
                twiddles,
                places,
                points(simd, plane)
            )),
        }
    }

    #[inline(always)]
    fn transform<V: Pod, T: Pod + Float>(
        &self,
        twiddles: &[u32],
        places: &[u32],
        points: &mut [[V; 2]],
    ) {
        let last = self.points();
        let (circle, separating) = cast_slice::<_, [T; 2]>(twiddles).split_at(last);
        let separating = (T::from(self.scale()).unwrap_or_else(T::nan), separating);
        if self.is_inverse && self.is_real {
            // Bins that are their own mirror images count only with their real parts.
            [points[0][1], points[last][1]] = Zeroable::zeroed();
            let words = 2 * self.planes();
            passes::recombine(points, separating, |bin| places[bin * words] as usize / 2);
        } else if self.is_inverse {
            for vector in points[..last].as_flattened_mut() {
                *vector = zip(*vector, *vector, |value: T, _| value * separating.0);
            }
        }
        passes::transform(&mut points[..last], circle);
        if self.is_real && !self.is_inverse {
            points[last] = points[0];
            passes::recombine(points, separating, |bin| bin);
            [points[0][1], points[last][1]] = Zeroable::zeroed();
        }
    }
}

/// A plane as complex numbers in a token's vectors.
#[inline(always)]
fn points<S: Simd>(_: S, plane: &mut [u32]) -> &mut [[S::Float; 2]] {
    cast_slice_mut(plane)
}
