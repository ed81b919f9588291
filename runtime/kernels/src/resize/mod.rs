//! Resizes images, with the sampling rules and the arithmetic of LiteRT and of TensorFlow.

pub mod bilinear;
pub mod weight;

use bytemuck::{Pod, Zeroable};

pub use self::weight::{Blended, Lerp, Weight};
use crate::{Cpu, math};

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
        (position as u32 as f32 + self.offset()) * (input as f32 / output as f32)
    }

    fn offset(&self) -> f32 {
        self.has_half_pixel_centers as f32 / 2.0
    }

    /// The position inside the input that is closest to this one.
    pub fn clamp(&self, position: i64) -> usize {
        position.clamp(0, i64::from(self.input) - 1) as usize
    }

    /// The input position that nearest-neighbour resizing copies.
    pub fn nearest(&self, position: usize) -> usize {
        let distance = self.distance(position);
        self.clamp(if self.aligns_corners == 1 { math::round(distance) } else { distance } as i64)
    }

    /// Where an output position lies among the positions of the input.
    pub fn center(&self, position: usize) -> f32 {
        self.distance(position) - self.offset()
    }

    #[inline]
    fn around(&self, center: f32) -> [usize; 2] {
        let whole = center as i64;
        let (is_below, is_above) = (center < whole as f32, center > whole as f32);
        [self.clamp(whole - i64::from(is_below)), self.clamp(whole + i64::from(is_above))]
    }

    /// The input positions that bilinear resizing blends.
    pub fn blend(&self, position: usize) -> Blend<f32> {
        let center = self.center(position);
        let positions = self.around(center);
        let weight = center - positions[0] as f32;
        Blend { positions, weights: [1.0 - weight, weight] }
    }

    /// Whether [`blend`](Self::blend) gives whole 128ths, which weigh bytes with no rounding at all.
    pub fn is_exact(&self) -> bool {
        let (input, output) = self.ratio();
        input < 1 << 16 && (64 * input).is_multiple_of(output)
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
    #[inline]
    pub fn row_lengths(&self) -> [usize; 2] {
        [self.columns.input, self.columns.output].map(|width| (width * self.channels) as usize)
    }

    /// Row `source` of the input image that output row `row`, counted across the batch, comes from.
    pub fn input_row<'a, T>(&self, input: &'a [T], row: usize, source: usize) -> &'a [T] {
        let (image, length) = (row / self.rows.output as usize, self.row_lengths()[0]);
        &input[(image * self.rows.input as usize + source) * length..][..length]
    }
}

/// Copies the nearest pixel. Elements are bytes, so `channels` is the size of a pixel.
pub fn nearest(cpu: Cpu, resize: &Resize, input: &[u8], output: &mut [u8]) {
    /// The columns whose sources are worked out at once, for all rows.
    const STRIP: usize = 256;
    let (pixel, length) = (resize.channels as usize, resize.row_lengths()[1]);
    let width = resize.columns.output as usize;
    cpu.split(output, length, width + length / 16, |first, output| {
        for left in (0..width).step_by(STRIP) {
            let columns = &mut [0; STRIP][..STRIP.min(width - left)];
            for (source, column) in columns.iter_mut().zip(left..) {
                *source = resize.columns.nearest(column) as u32;
            }
            let mut previous: Option<(&[u8], &[u8])> = None;
            for (output, row) in output.chunks_mut(length).zip(first..) {
                let output = &mut output[left * pixel..][..columns.len() * pixel];
                let source = resize.rows.nearest(row % resize.rows.output as usize);
                let source = resize.input_row(input, row, source);
                match previous {
                    Some((from, to)) if core::ptr::eq(from, source) => output.copy_from_slice(to),
                    _ => pick_pixels(source, columns, pixel, output),
                }
                previous = Some((source, output));
            }
        }
    });
}

/// Copies the pixels at `positions`, of `pixel` bytes each. A position past the end is skipped.
pub fn pick_pixels(input: &[u8], positions: &[u32], pixel: usize, output: &mut [u8]) {
    #[inline(always)]
    fn pick(input: &[u8], positions: &[u32], pixel: usize, output: &mut [u8]) {
        for (output, &position) in output.chunks_exact_mut(pixel).zip(positions) {
            let start = (position as usize).saturating_mul(pixel);
            if let Some(found) = input.get(start..).and_then(|rest| rest.get(..pixel)) {
                output.copy_from_slice(found);
            }
        }
    }
    // A copy of a known size is a move or two, not a call.
    macro_rules! by_size {
        ($($size:literal)*) => {
            match pixel {
                $($size => pick(input, positions, $size, output),)*
                _ => pick(input, positions, pixel, output),
            }
        };
    }
    by_size!(1 2 3 4 8 12 16 32 64)
}
