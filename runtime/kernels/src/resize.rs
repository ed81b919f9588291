//! Resizes images, with the sampling rules and the arithmetic of LiteRT's reference kernels.

use core::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable};
use num_traits::AsPrimitive;

use crate::Cpu;

/// The values that are blended at once. Rows in scratch have this many to spare.
const BLOCK: usize = 8;
/// Fixed-point positions and weights have this many bits after the point.
const FRACTION_BITS: u32 = 10;

/// How the positions of a resized axis map to those of the original.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    /// The length before: at least 1.
    pub input: u32,
    /// The length after: at least 1.
    pub output: u32,
    /// 1 if the first and last positions of both coincide.
    pub aligns_corners: u32,
    /// 1 if a pixel lies at the middle of its cell, not at the start.
    pub has_half_pixel_centers: u32,
}

/// Two neighbouring positions and their weights.
#[derive(Clone, Copy, Debug)]
pub struct Blend<W> {
    /// The lower and the upper position.
    pub positions: [usize; 2],
    /// The weight of each.
    pub weights: [W; 2],
}

impl Stretch {
    fn ratio(&self) -> (u32, u32) {
        let ends = u32::from(self.aligns_corners == 1 && self.output > 1);
        (self.input - ends, self.output - ends)
    }

    /// The distance in the input from its edge to an output position.
    fn distance(&self, position: usize) -> f32 {
        let (input, output) = self.ratio();
        (position as f32 + self.offset()) * (input as f32 / output as f32)
    }

    fn offset(&self) -> f32 {
        self.has_half_pixel_centers as f32 / 2.0
    }

    fn clamp(&self, position: i64) -> usize {
        position.clamp(0, i64::from(self.input) - 1) as usize
    }

    /// The input position that nearest-neighbour resizing copies.
    pub fn nearest(&self, position: usize) -> usize {
        let distance = self.distance(position);
        self.clamp(if self.aligns_corners == 1 { libm::roundf(distance) } else { distance } as i64)
    }

    /// The input positions that bilinear resizing blends.
    pub fn blend(&self, position: usize) -> Blend<f32> {
        let center = self.distance(position) - self.offset();
        let positions = [libm::floorf(center), libm::ceilf(center)].map(|at| self.clamp(at as i64));
        let weight = center - positions[0] as f32;
        Blend { positions, weights: [1.0 - weight, weight] }
    }

    /// [`blend`](Self::blend) in fixed point, where the error of the step adds up along the axis.
    fn fixed_blend<W: From<i16>>(&self, position: usize) -> Blend<W> {
        const ONE: i64 = 1 << FRACTION_BITS;
        let (input, output) = self.ratio();
        let step = (ONE * i64::from(input) + i64::from(output / 2)) / i64::from(output);
        let offset = i64::from(self.has_half_pixel_centers) * (step / 2 - ONE / 2);
        let center = position as i64 * step + offset;
        let positions = [center, center + ONE - 1].map(|at| self.clamp(at >> FRACTION_BITS));
        let weight = center & (ONE - 1);
        Blend { positions, weights: [ONE - weight, weight].map(|weight| (weight as i16).into()) }
    }
}

/// The resizing of images that are laid out as `[batch, height, width, channels]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Resize {
    /// Along the height.
    pub rows: Stretch,
    /// Along the width.
    pub columns: Stretch,
    /// The elements in a pixel.
    pub channels: u32,
}

impl Resize {
    /// The elements in a row of the input, and in one of the output.
    fn row_lengths(&self) -> [usize; 2] {
        [self.columns.input, self.columns.output].map(|width| (width * self.channels) as usize)
    }

    /// Row `source` of the input image that output row `row`, counted across the batch, comes from.
    fn input_row<'a, T>(&self, input: &'a [T], row: usize, source: usize) -> &'a [T] {
        let (image, length) = (row / self.rows.output as usize, self.row_lengths()[0]);
        &input[(image * self.rows.input as usize + source) * length..][..length]
    }

    /// The bytes of scratch that [`bilinear`] needs for each thread.
    pub fn scratch_len<T: Interpolated>(&self) -> u64 {
        let [input, output] = self.row_lengths().map(|length| (length + BLOCK) as u64);
        let table = u64::from(self.columns.output) * size_of::<Column>() as u64;
        (table + (2 * input + output) * size_of::<T::Wide>() as u64).next_multiple_of(64)
    }
}

/// Copies the nearest pixel. Elements are bytes, so `channels` is the size of a pixel.
pub fn nearest(cpu: Cpu, resize: &Resize, input: &[u8], output: &mut [u8]) {
    let (pixel, length) = (resize.channels as usize, resize.row_lengths()[1]);
    cpu.split(output, length, length / 4, |first, output| {
        let mut previous: Option<(&[u8], &[u8])> = None;
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let source = resize.rows.nearest(row % resize.rows.output as usize);
            let source = resize.input_row(input, row, source);
            match previous {
                Some((from, copy)) if core::ptr::eq(from, source) => output.copy_from_slice(copy),
                _ => output.chunks_mut(pixel).enumerate().for_each(|(column, output)| {
                    output.copy_from_slice(
                        &source[resize.columns.nearest(column) * pixel..][..pixel],
                    );
                }),
            }
            previous = Some((source, output));
        }
    });
}

/// An element that bilinear resizing can blend.
pub trait Interpolated: Pod + Send + Sync + AsPrimitive<Self::Wide> {
    /// The type of weights and weighted sums.
    type Wide: Pod + Add<Output = Self::Wide> + Mul<Output = Self::Wide>;

    /// The positions and weights for an output position.
    fn blend(stretch: &Stretch, position: usize) -> Blend<Self::Wide>;

    /// The element for a weighted sum.
    fn narrow(sum: Self::Wide) -> Self;
}

impl Interpolated for f32 {
    type Wide = f32;

    fn blend(stretch: &Stretch, position: usize) -> Blend<f32> {
        stretch.blend(position)
    }

    #[inline(always)]
    fn narrow(sum: f32) -> f32 {
        sum
    }
}

impl Interpolated for u8 {
    type Wide = f32;

    fn blend(stretch: &Stretch, position: usize) -> Blend<f32> {
        stretch.blend(position)
    }

    /// `(sum + 0.5) as u8`, in operations that vectorise: adding 2^23 leaves the nearest integer in
    /// the low bits.
    #[inline(always)]
    fn narrow(sum: f32) -> u8 {
        const SHIFTER: f32 = (1 << 23) as f32;
        let value = sum + 0.5;
        let nearest = value + SHIFTER;
        nearest.to_bits().wrapping_sub(u32::from(nearest - SHIFTER > value)) as u8
    }
}

macro_rules! interpolated_in_fixed_point {
    ($($integer:ty => $wide:ty),*) => {$(
        impl Interpolated for $integer {
            type Wide = $wide;

            fn blend(stretch: &Stretch, position: usize) -> Blend<$wide> {
                stretch.fixed_blend(position)
            }

            /// Ties go away from zero.
            #[inline(always)]
            fn narrow(sum: $wide) -> Self {
                const SHIFT: u32 = 2 * FRACTION_BITS;
                ((sum + (1 << (SHIFT - 1)) - <$wide>::from(sum < 0)) >> SHIFT) as Self
            }
        }
    )*};
}

interpolated_in_fixed_point!(i8 => i32, i16 => i64);

/// A [`Blend`] as it is kept for each output column, with room for weights of any type.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Column {
    starts: [u32; 2],
    weights: [u64; 2],
}

impl Column {
    #[inline(always)]
    fn weights<W: Pod>(&self) -> [W; 2] {
        let weights = bytemuck::cast_slice(&self.weights);
        [weights[0], weights[1]]
    }
}

/// Blends the four nearest pixels. Each is weighted by row and then by column, and they are added
/// in LiteRT's order, so floats too have its bits.
pub fn bilinear<T: Interpolated>(
    cpu: Cpu,
    resize: &Resize,
    input: &[T],
    output: &mut [T],
    scratch: &mut [u8],
) {
    let (channels, [input_length, length]) = (resize.channels as usize, resize.row_lengths());
    let parts = cpu.parts(output.len() / length, length);
    cpu.split_with_scratch(parts, output, length, scratch, &|first, output, scratch| {
        let table_len = resize.columns.output as usize * size_of::<Column>();
        let (columns, rows) = scratch.split_at_mut(table_len);
        let columns: &mut [Column] = bytemuck::cast_slice_mut(columns);
        for (position, column) in columns.iter_mut().enumerate() {
            let Blend { positions, weights } = T::blend(&resize.columns, position);
            column.starts = positions.map(|position| (position * channels) as u32);
            bytemuck::cast_slice_mut(&mut column.weights)[..2].copy_from_slice(&weights);
        }
        let (upper, rows) = bytemuck::cast_slice_mut(rows).split_at_mut(input_length + BLOCK);
        let (lower, sums) = rows.split_at_mut(input_length + BLOCK);
        // Lanes past a row's end are computed and dropped: they must not overflow or be subnormal.
        upper[input_length..].fill(T::Wide::zeroed());
        lower[input_length..].fill(T::Wide::zeroed());
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let blend = T::blend(&resize.rows, row % resize.rows.output as usize);
            let sources = blend.positions.map(|source| resize.input_row(input, row, source));
            cpu.vectorized(
                #[inline(always)]
                || {
                    weigh(sources[0], blend.weights[0], upper);
                    weigh(sources[1], blend.weights[1], lower);
                    blend_columns(columns, channels, upper, lower, sums);
                    for (output, &sum) in output.iter_mut().zip(&*sums) {
                        *output = T::narrow(sum);
                    }
                },
            );
        }
    });
}

#[inline(always)]
fn weigh<T: Interpolated>(row: &[T], weight: T::Wide, weighted: &mut [T::Wide]) {
    for (weighted, value) in weighted.iter_mut().zip(row) {
        *weighted = value.as_() * weight;
    }
}

/// Works in whole blocks: what spills past a pixel is overwritten by the next.
#[inline(always)]
fn blend_columns<W: Pod + Add<Output = W> + Mul<Output = W>>(
    columns: &[Column],
    channels: usize,
    upper: &[W],
    lower: &[W],
    sums: &mut [W],
) {
    let (padded, lower) = (channels.next_multiple_of(BLOCK), &lower[..upper.len()]);
    for (position, column) in columns.iter().enumerate() {
        let [left_weight, right_weight] = column.weights::<W>();
        let (left, right) = (column.starts[0] as usize, column.starts[1] as usize);
        let (left, right) = (left..left + padded, right..right + padded);
        let (upper_left, lower_left) = (&upper[left.clone()], &lower[left]);
        let (upper_right, lower_right) = (&upper[right.clone()], &lower[right]);
        let sums = sums[position * channels..][..padded].as_chunks_mut::<BLOCK>().0;
        for (index, sums) in sums.iter_mut().enumerate() {
            let block = |pixel: &[W]| pixel.as_chunks::<BLOCK>().0[index];
            let corners =
                [block(upper_left), block(lower_left), block(upper_right), block(lower_right)];
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum = corners[0][lane] * left_weight
                    + corners[1][lane] * left_weight
                    + corners[2][lane] * right_weight
                    + corners[3][lane] * right_weight;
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

    fn one_element<T: Interpolated>(resize: &Resize, input: &[T], index: usize) -> T {
        let (channels, length) = (resize.channels as usize, resize.row_lengths()[1]);
        let rows = T::blend(&resize.rows, index / length % resize.rows.output as usize);
        let columns = T::blend(&resize.columns, index % length / channels);
        let term = |y: usize, x: usize| {
            let row = resize.input_row(input, index / length, rows.positions[y]);
            let value = row[columns.positions[x] * channels + index % channels];
            value.as_() * rows.weights[y] * columns.weights[x]
        };
        T::narrow(term(0, 0) + term(1, 0) + term(0, 1) + term(1, 1))
    }

    fn agrees_with_the_definition<T: Interpolated + PartialEq>(draw: fn(i16) -> T) {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (aligns_corners, has_half_pixel_centers) =
                (seed as u32 % 3 / 2, seed as u32 % 3 % 2);
            let [rows, columns] = [(); 2].map(|()| {
                let (input, output) = (rng.u32(1..20), rng.u32(1..60));
                Stretch { input, output, aligns_corners, has_half_pixel_centers }
            });
            let resize = Resize { rows, columns, channels: rng.u32(1..40) };
            let [input_length, length] = resize.row_lengths();
            let input: Vec<T> =
                (0..2 * rows.input as usize * input_length).map(|_| draw(rng.i16(..))).collect();
            let expected: Vec<T> = (0..2 * rows.output as usize * length)
                .map(|index| one_element(&resize, &input, index))
                .collect();
            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                let mut output = vec![draw(1); expected.len()];
                let mut scratch = vec![u64::MAX >> 1; 3 * resize.scratch_len::<T>() as usize / 8];
                bilinear(cpu, &resize, &input, &mut output, bytemuck::cast_slice_mut(&mut scratch));
                assert!(output == expected, "seed {seed}, {cpu:?}, {resize:?}");
            }
        }
    }

    #[test]
    fn bilinear_rows_agree_with_the_definition() {
        agrees_with_the_definition(f32::from);
        agrees_with_the_definition(|value| value);
        agrees_with_the_definition(|value| value as i8);
        agrees_with_the_definition(|value| value as u8);
    }

    #[test]
    fn bytes_are_rounded_half_up() {
        for sum in (0..255 * 8).map(|eighths| eighths as f32 / 8.0) {
            for sum in [sum.next_down(), sum, sum.next_up()] {
                assert_eq!(u8::narrow(sum), (sum + 0.5) as u8, "{sum}");
            }
        }
    }
}
