//! The gradient of a float filter, summed straight from the input with no copy of its windows.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::{dispatch, simd::Simd};
use flexlite_runtime::{Call, Fault};

use super::Windows;

/// The rows of the filter whose sums are kept in registers together.
const ROWS: usize = 6;
/// The pixels that are added at a time, so that their gradients stay in cache.
const BAND: usize = 128;

/// The parameters of [`filter_gradient`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FilterGradient {
    /// The windows, which lie wholly inside the input.
    pub windows: Windows,
    /// The images.
    pub batch: u32,
    /// The groups of channels.
    pub groups: u32,
    /// The output channels of all groups.
    pub outputs: u32,
}

/// Inputs: the padded input of a convolution, and the gradient of its output.
pub fn filter_gradient(call: &mut Call) -> Result<(), Fault> {
    let &FilterGradient { windows: Windows { axes, channels }, batch, groups, outputs } =
        call.params();
    let (cpu, input, gradient) = (call.cpu, call.input::<f32>(0), call.input::<f32>(1));
    let [channels, groups, outputs] = [channels, groups, outputs].map(|size| size as usize);
    let (inputs, group_outputs) = (channels / groups, outputs / groups);
    let (mut pixels, mut rows, mut pitch) = ([[0; 2]; 4], [[inputs, 1]; 4], channels);
    for (position, axis) in axes.iter().enumerate().rev() {
        pixels[1 + position] = [axis.output as usize, pitch.wrapping_mul(axis.stride as usize)];
        rows[position] = [axis.size as usize, pitch.wrapping_mul(axis.dilation as usize)];
        pitch = pitch.wrapping_mul(axis.input as usize);
    }
    pixels[0] = [batch as usize, pitch];
    cpu.split(
        call.output::<f32>(0),
        ROWS.saturating_mul(outputs),
        gradient.len(),
        |first, sums| {
            sums.fill(0.0);
            let (mut pixels, mut rows, mut band) =
                (Counter::new(pixels), Counter::new(rows), [0; BAND]);
            (0..first * ROWS).for_each(|_| _ = rows.next());
            for gradient in gradient.chunks(BAND.saturating_mul(outputs)) {
                let (band, mut rows) = (&mut band[..gradient.len() / outputs], rows);
                band.fill_with(|| pixels.next());
                for sums in sums.chunks_mut(ROWS.saturating_mul(outputs)) {
                    let starts: [usize; ROWS] = core::array::from_fn(|_| rows.next());
                    for group in 0..groups {
                        let length = band[band.len() - 1] + 1;
                        let rows = starts.map(|start| &input[start + group * inputs..][..length]);
                        let tile = Tile {
                            rows,
                            band,
                            gradient,
                            outputs,
                            end: (group + 1) * group_outputs,
                        };
                        dispatch!(cpu, |simd| tile.add_from(simd, group * group_outputs, sums));
                    }
                }
            }
        },
    );
    Ok(())
}

/// Goes round and round nested loops, each of which has a size and a stride.
#[derive(Clone, Copy)]
struct Counter {
    loops: [[usize; 2]; 4],
    rounds: [usize; 4],
    offset: usize,
}

impl Counter {
    fn new(loops: [[usize; 2]; 4]) -> Self {
        Self { loops, rounds: [0; 4], offset: 0 }
    }

    #[inline(always)]
    fn next(&mut self) -> usize {
        let offset = self.offset;
        for (round, [size, stride]) in self.rounds.iter_mut().zip(self.loops).rev() {
            if *round + 1 < size {
                (*round, self.offset) = (*round + 1, self.offset + stride);
                break;
            }
            (*round, self.offset) = (0, self.offset - *round * stride);
        }
        offset
    }
}

/// What one band of pixels adds to some rows of the filter, up to the output channel `end`.
struct Tile<'a> {
    /// For each row, the input as its first pixel sees it.
    rows: [&'a [f32]; ROWS],
    /// Where each pixel is in those.
    band: &'a [usize],
    gradient: &'a [f32],
    outputs: usize,
    end: usize,
}

impl Tile<'_> {
    #[inline(always)]
    fn add_from<S: Simd>(&self, simd: S, mut output: usize, sums: &mut [f32]) {
        while output + S::LANES < self.end {
            self.add::<S, 2>(simd, output, sums);
            output += 2 * S::LANES;
        }
        if output < self.end {
            self.add::<S, 1>(simd, output, sums);
        }
    }

    #[inline(always)]
    fn add<S: Simd, const WIDE: usize>(&self, simd: S, output: usize, sums: &mut [f32]) {
        // Equal lengths leave one bounds check for each pixel.
        let (mut rows, length) = (self.rows, self.rows[0].len());
        for row in &mut rows {
            *row = &row[..length];
        }
        let (mut totals, mut at) = ([[simd.splat_f32(0.0); WIDE]; ROWS], output);
        for &pixel in self.band {
            let mut shares = [simd.splat_f32(0.0); WIDE];
            for (part, share) in shares.iter_mut().enumerate() {
                *share = simd.load_f32(&self.gradient[at + part * S::LANES..]);
            }
            for (row, totals) in rows.iter().zip(&mut totals) {
                let value = simd.splat_f32(row[pixel]);
                for (total, share) in totals.iter_mut().zip(shares) {
                    *total = simd.mul_add_f32(value, share, *total);
                }
            }
            at += self.outputs;
        }
        // A copy for the loops below to index, so that the totals above stay in registers.
        let totals = core::hint::black_box(totals);
        for (sums, totals) in sums.chunks_mut(self.outputs).zip(&totals) {
            for (sums, &total) in sums[output..self.end].chunks_mut(S::LANES).zip(totals) {
                simd.store_f32(simd.add_f32(simd.load_f32(sums), total), sums);
            }
        }
    }
}
