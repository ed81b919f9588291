//! Blends the four pixels around each position.

use core::ops::{Add, Mul};

use bytemuck::Zeroable;

use super::{Blend, Blended, Resize, Weight};
use crate::Cpu;

/// The values that are blended at once. Rows in scratch have this many to spare.
const BLOCK: usize = 8;

/// Output rows that blend the same two input rows are written together, so many at most, in strips
/// of so many values. The stretched rows then stay in the first cache.
const TILE: [usize; 2] = [16, 2048];

/// The specification. Each pixel is weighted by row and then by column, and they are added in
/// LiteRT's order, which decides how bytes with float weights round.
pub fn plainly<T, W>(cpu: Cpu, resize: &Resize, input: &[T], output: &mut [T::Output])
where
    T: Blended<W>,
    W: Weight + Add<Output = W> + Mul<Output = W>,
{
    let (channels, length) = (resize.channels as usize, resize.row_lengths()[1]);
    cpu.split(output, length, length.saturating_mul(2), |first, output| {
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let rows = W::blend(&resize.rows, row % resize.rows.output as usize);
            let sources = rows.positions.map(|source| resize.input_row(input, row, source));
            for (column, output) in output.chunks_mut(channels).enumerate() {
                let columns = W::blend(&resize.columns, column);
                let pixels = columns.positions.map(|position| {
                    sources.map(|source| &source[position * channels..][..output.len()])
                });
                for (channel, output) in output.iter_mut().enumerate() {
                    let term = |x: usize, y: usize| {
                        pixels[x][y][channel].widen() * rows.weights[y] * columns.weights[x]
                    };
                    *output = T::narrow(term(0, 0) + term(0, 1) + term(1, 0) + term(1, 1));
                }
            }
        }
    });
}

/// The bytes of scratch that [`separably`] or [`in_order`] needs for each thread.
pub fn scratch_len<W: Weight>(resize: &Resize) -> u64 {
    let [input, output] = resize.row_lengths().map(|length| (length + BLOCK) as u64);
    let columns = u64::from(resize.columns.output);
    let values = 2 * columns + 2 * input + 2 * output;
    (columns * size_of::<[u32; 2]>() as u64 + values * size_of::<W>() as u64).next_multiple_of(64)
}

/// [`plainly`], but each input row is stretched once, and then serves all the output rows near it.
pub fn separably<T: Blended<W>, W: Weight>(
    cpu: Cpu,
    resize: &Resize,
    input: &[T],
    output: &mut [T::Output],
    scratch: &mut [u8],
) {
    let length = resize.row_lengths()[1];
    let parts = cpu.parts(output.len() / length, length / 2);
    cpu.split_with_scratch(parts, output, length, scratch, &|first, output, scratch| {
        let (mut stretcher, rows) = Stretcher::<W>::new(resize, scratch);
        let (upper, lower) = rows.split_at_mut(length + BLOCK);
        // Each stretched row, with the address of the input row that it holds.
        let mut held = [(None, upper), (None, lower)];
        let blends = (first..first + output.len() / length).map(|row| {
            let Blend { positions, weights } =
                W::blend(&resize.rows, row % resize.rows.output as usize);
            (positions.map(|source| resize.input_row(input, row, source)), weights)
        });
        let (mut blends, mut rest) = (blends.peekable(), output);
        while let Some((sources, weights)) = blends.next() {
            let addresses = sources.map(|source| Some(source.as_ptr()));
            let (mut weights, mut count) = ([weights; TILE[0]], 1);
            while count < TILE[0]
                && let Some(next) =
                    blends.next_if(|next| next.0.map(|row| Some(row.as_ptr())) == addresses)
            {
                (weights[count], count) = (next.1, count + 1);
            }
            let output;
            (output, rest) = rest.split_at_mut(count * length);
            if held[0].0 != addresses[0] {
                held.swap(0, 1);
            }
            cpu.vectorized(
                #[inline(always)]
                || {
                    for (side, (address, stretched)) in held.iter_mut().enumerate() {
                        if core::mem::replace(address, addresses[side]) != addresses[side] {
                            stretcher.stretch(sources[side], stretched);
                        }
                    }
                    for start in (0..length).step_by(TILE[1]) {
                        let strip = start..length.min(start + TILE[1]);
                        let (upper, lower) = (&held[0].1[strip.clone()], &held[1].1[strip]);
                        for (row, &weights) in weights[..count].iter().enumerate() {
                            let output = output[row * length + start..].iter_mut();
                            for ((output, &upper), &lower) in output.zip(upper).zip(lower) {
                                *output = T::narrow(W::mix([upper, lower], weights));
                            }
                        }
                    }
                },
            );
        }
    });
}

/// [`plainly`] for bytes with float weights, in vectors and with the very same roundings.
pub fn in_order(cpu: Cpu, resize: &Resize, input: &[u8], output: &mut [u8], scratch: &mut [u8]) {
    let [input_length, length] = resize.row_lengths();
    let parts = cpu.parts(output.len() / length, length);
    cpu.split_with_scratch(parts, output, length, scratch, &|first, output, scratch| {
        let (stretcher, rest) = Stretcher::<f32>::new(resize, scratch);
        let Stretcher { channels, starts, weights, widened: upper } = stretcher;
        let (lower, sums) = rest.split_at_mut(input_length + BLOCK);
        lower.fill(0.0);
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let rows = resize.rows.blend(row % resize.rows.output as usize);
            cpu.vectorized(
                #[inline(always)]
                || {
                    for (side, weighted) in [&mut *upper, lower].into_iter().enumerate() {
                        let source = resize.input_row(input, row, rows.positions[side]);
                        for (weighted, &value) in weighted.iter_mut().zip(source) {
                            *weighted = f32::from(value) * rows.weights[side];
                        }
                    }
                    for (column, (&[left, right], &[a, b])) in
                        starts.iter().zip(weights).enumerate()
                    {
                        for offset in (0..channels).step_by(BLOCK) {
                            let (left, right) = (left as usize + offset, right as usize + offset);
                            let [upper_left, upper_right]: [[f32; BLOCK]; 2] =
                                [block(upper, left), block(upper, right)];
                            let [lower_left, lower_right]: [[f32; BLOCK]; 2] =
                                [block(lower, left), block(lower, right)];
                            let sums = &mut sums[column * channels + offset..][..BLOCK];
                            for (lane, sum) in sums.iter_mut().enumerate() {
                                let left = upper_left[lane] * a + lower_left[lane] * a;
                                *sum = left + upper_right[lane] * b + lower_right[lane] * b;
                            }
                        }
                    }
                    for (output, &sum) in output.iter_mut().zip(&*sums) {
                        *output = <u8 as Blended<f32>>::narrow(sum);
                    }
                },
            );
        }
    });
}

#[inline(always)]
fn block<W: Copy, const N: usize>(row: &[W], start: usize) -> [W; N] {
    *row[start..start + N].first_chunk().expect("it has that length")
}

/// Resizes rows along their width.
struct Stretcher<'a, W> {
    channels: usize,
    /// For each output column, where its two pixels start.
    starts: &'a [[u32; 2]],
    weights: &'a [[W; 2]],
    widened: &'a mut [W],
}

impl<'a, W: Weight> Stretcher<'a, W> {
    /// Sets one up in `scratch`, and gives what is left of that.
    fn new(resize: &Resize, scratch: &'a mut [u8]) -> (Self, &'a mut [W]) {
        let (channels, columns) = (resize.channels as usize, resize.columns.output as usize);
        let (starts, rest) = scratch.split_at_mut(columns * size_of::<[u32; 2]>());
        let (weights, rest) = bytemuck::cast_slice_mut::<u8, W>(rest).split_at_mut(2 * columns);
        let (starts, weights) = (bytemuck::cast_slice_mut(starts), weights.as_chunks_mut().0);
        for (column, (starts, weights)) in starts.iter_mut().zip(&mut *weights).enumerate() {
            let blend = W::blend(&resize.columns, column);
            (*starts, *weights) = (blend.positions.map(|at| (at * channels) as u32), blend.weights);
        }
        let (widened, rest) = rest.split_at_mut(resize.row_lengths()[0] + BLOCK);
        // Lanes past the row's end are computed and dropped: they must not overflow.
        widened.fill(Zeroable::zeroed());
        (Self { channels, starts, weights, widened }, rest)
    }

    /// Works in whole blocks: what spills past a pixel is overwritten by the next.
    #[inline(always)]
    fn stretch<T: Blended<W>>(&mut self, row: &[T], stretched: &mut [W]) {
        for (wide, value) in self.widened.iter_mut().zip(row) {
            *wide = value.widen();
        }
        // The commonest pixels get loops of a known length.
        match self.channels.div_ceil(BLOCK) {
            1 if self.channels <= BLOCK / 2 => self.blend_columns::<{ BLOCK / 2 }>(1, stretched),
            1 => self.blend_columns::<BLOCK>(1, stretched),
            2 => self.blend_columns::<{ 2 * BLOCK }>(1, stretched),
            3 => self.blend_columns::<BLOCK>(3, stretched),
            blocks => self.blend_columns::<BLOCK>(blocks, stretched),
        }
    }

    #[inline(always)]
    fn blend_columns<const N: usize>(&self, blocks: usize, stretched: &mut [W]) {
        let (widened, channels) = (&*self.widened, self.channels);
        for (column, (starts, &weights)) in self.starts.iter().zip(self.weights).enumerate() {
            for offset in (0..blocks).map(|block| block * N) {
                let left: [W; N] = block(widened, starts[0] as usize + offset);
                let right: [W; N] = block(widened, starts[1] as usize + offset);
                let sums = &mut stretched[column * channels + offset..][..N];
                for lane in 0..N {
                    sums[lane] = W::mix([left[lane], right[lane]], weights);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::InstructionSet;
    use crate::pool::ThreadPool;
    use crate::resize::Stretch;

    type Tuned<T> = fn(Cpu, &Resize, &[T], &mut [T], &mut [u8]);

    /// Compares a kernel that has weights of type `W` with the reference's, of type `R`.
    fn agrees_with_the_reference<T, W: Weight, R>(
        tuned: Tuned<T>,
        draw: fn(i16) -> T,
        is_wanted: fn(&Stretch) -> bool,
        tolerance: f32,
    ) where
        T: Blended<R, Output = T> + Into<f32>,
        R: Weight + Add<Output = R> + Mul<Output = R>,
    {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..45 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (aligns_corners, has_half_pixel_centers) =
                [(0, 0), (0, 1), (1, 0)][seed as usize % 3];
            let mut stretches = core::iter::repeat_with(|| {
                let (input, output) = (rng.u32(1..20), rng.u32(1..70));
                Stretch { input, output, aligns_corners, has_half_pixel_centers }
            });
            let [rows, columns] = [(); 2].map(|()| stretches.find(is_wanted).unwrap());
            let resize = Resize { rows, columns, channels: rng.u32(1..40) };
            let [input_length, length] = resize.row_lengths();
            let input: Vec<T> =
                (0..2 * rows.input as usize * input_length).map(|_| draw(rng.i16(..))).collect();
            let mut expected = vec![draw(0); 2 * rows.output as usize * length];
            plainly::<T, R>(Cpu::REFERENCE, &resize, &input, &mut expected);
            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                let mut output = vec![draw(1); expected.len()];
                let mut scratch = vec![u64::MAX >> 1; 3 * scratch_len::<W>(&resize) as usize / 8];
                let scratch = bytemuck::cast_slice_mut(&mut scratch);
                tuned(cpu, &resize, &input, &mut output, scratch);
                let is_close = |(&a, &b): (&T, &T)| (a.into() - b.into()).abs() <= tolerance;
                assert!(
                    output.iter().zip(&expected).all(is_close),
                    "seed {seed}, {cpu:?}, {resize:?}"
                );
            }
        }
    }

    #[test]
    fn stretched_rows_agree_with_the_reference() {
        agrees_with_the_reference::<_, f32, f32>(
            separably::<f32, f32>,
            |value| f32::from(value) / 32768.0,
            |_| true,
            1e-6,
        );
        agrees_with_the_reference::<_, i64, i64>(
            separably::<i16, i64>,
            |value| value,
            |_| true,
            0.0,
        );
        agrees_with_the_reference::<_, i32, i32>(
            separably::<i8, i32>,
            |value| value as i8,
            |_| true,
            0.0,
        );
        agrees_with_the_reference::<_, i32, f32>(
            separably::<u8, i32>,
            |value| value as u8,
            Stretch::is_exact,
            0.0,
        );
        agrees_with_the_reference::<_, f32, f32>(in_order, |value| value as u8, |_| true, 0.0);
    }
}
