//! Spectrograms of `f32` samples in `f64`. Numbers are widened only once they are in their lanes.

use bytemuck::{cast_slice, cast_slice_mut};

use super::RowFft;
use crate::lanes::{MOST_LANES, Rows};
use crate::simd::Simd;
use crate::{Cpu, dispatch, math};

/// The magnitudes of the spectra of overlapping frames.
pub struct Spectrogram<'a> {
    /// A real forward transform in `f64`.
    pub fft: RowFft,
    /// Its tables.
    pub tables: &'a [u8],
    /// The weight of each sample in a frame, which is then padded with zeros.
    pub window: &'a [f64],
    /// The samples from one frame to the next.
    pub stride: usize,
    /// Whether to give the squares of the magnitudes.
    pub is_squared: bool,
}

impl Spectrogram<'_> {
    /// Fills the rows of `output`. The scratch is that of the transform.
    pub fn run(&self, cpu: Cpu, samples: &[f32], output: &mut [f32], scratch: &mut [u8]) {
        let (fft, lanes, bins) = (&self.fft, cpu.lanes(), self.fft.points() + 1);
        let (twiddles, places) = cast_slice::<_, u32>(self.tables).split_at(fft.table_lens()[0]);
        let (plane, singles) = cast_slice_mut(scratch).split_at_mut(MOST_LANES * fft.plane_len());
        let plane = &mut plane[..lanes * fft.plane_len()];
        for (group, output) in output.chunks_mut(lanes * bins).enumerate() {
            let (count, width) = (output.len() / bins, self.window.len());
            let frames = cast_slice(&samples[group * lanes * self.stride..]);
            Rows { count, stride: self.stride, width, places: &[] }.spread(cpu, frames, singles);
            // Each half of the lanes fills a plane, and its results take the place of its samples.
            let halves = count.div_ceil(lanes / 2);
            for half in 0..halves {
                dispatch!(cpu, |simd| self.weigh(simd, half, places, singles, plane));
                fft.transform_plane(cpu, twiddles, places, plane);
                dispatch!(cpu, |simd| self.measure(simd, half, plane, singles));
            }
            let rows = Rows { count, stride: bins, width: bins, places: &[] };
            rows.collect(cpu, singles, cast_slice_mut(output));
        }
    }

    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        _: S,
        half: usize,
        places: &[u32],
        singles: &[u32],
        plane: &mut [u32],
    ) {
        let (len, singles, plane) =
            (S::LANES / 2, cast_slice(singles), cast_slice_mut::<_, f64>(plane));
        let mut frames = singles.chunks_exact(S::LANES).zip(self.window);
        for &[place, _] in &places.as_chunks().0[..self.fft.length] {
            let mut weighted = [0.0; MOST_LANES / 2];
            if let Some((samples, weight)) = frames.next() {
                let samples: &[f32] = &samples[half * len..][..len];
                for lane in 0..len {
                    weighted[lane] = f64::from(samples[lane]) * weight;
                }
            }
            plane[place as usize * len..][..len].copy_from_slice(&weighted[..len]);
        }
    }

    #[inline(always)]
    fn measure<S: Simd>(&self, _: S, half: usize, plane: &[u32], singles: &mut [u32]) {
        let (len, bins) = (S::LANES / 2, cast_slice::<_, f64>(plane).chunks_exact(S::LANES));
        for (bin, results) in bins.zip(cast_slice_mut::<_, f32>(singles).chunks_exact_mut(S::LANES))
        {
            let mut powers = [0.0; MOST_LANES / 2];
            for lane in 0..len {
                powers[lane] = (bin[lane] * bin[lane] + bin[len + lane] * bin[len + lane]) as f32;
            }
            if !self.is_squared {
                powers[..len].iter_mut().for_each(|power| *power = math::sqrt(*power));
            }
            results[half * len..][..len].copy_from_slice(&powers[..len]);
            // Keeps the compiler from gathering its vectors across bins.
            core::hint::black_box(());
        }
    }
}
