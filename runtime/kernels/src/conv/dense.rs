//! Dense layers walk the output in blocks. The input of a block is staged with its padding, and then meets each panel.

use super::finish::{Finish, Place};
use super::layout::Layout;
use super::schedule::{Block, Schedule};
use super::source::Source;
use super::thin;
use super::tile::{Product, opaque};
use crate::cpu::{Disjoint, share};
use crate::simd::Simd;
use bytemuck::{cast, cast_slice, cast_slice_mut};
use core::ops::Range;

/// Computes one thread's part of the output.
///
/// # Safety
/// `output` has the schedule's size, and each part of it runs only once.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, I: Source<S>, F: Finish<S, I::Vector>>(
    simd: S,
    schedule: &Schedule,
    (source, packed, finish): (I, &[u8], &F),
    output: &Disjoint<F::Output>,
    (part, parts, scratch): (usize, usize, &mut [u8]),
) {
    let (layout, [space, pixels, runs, corrections]) = (&schedule.layout, schedule.cut(scratch));
    let (height, width) = (schedule.rows.output as usize, schedule.columns.output as usize);
    assert!(schedule.block_rows == 1 || schedule.block_columns as usize >= width);
    let [pixels, runs] = schedule.offsets(simd, cast_slice_mut(pixels), cast_slice_mut(runs));
    let (blocks, panels) = match schedule.shares_panels {
        0 => (share(schedule.block_count(), part, parts), 0..layout.panel_count()),
        _ => (0..schedule.block_count(), share(layout.panel_count(), part, parts)),
    };
    let corrections: &mut [i32] = cast_slice_mut(corrections);
    for block in blocks.map(|index| schedule.block(index)) {
        let first = (block.image * height + block.rows.start) * width + block.columns.start;
        let count = block.rows.len() * block.columns.len();
        let input = match space.is_empty() {
            true => unstaged(schedule, &block, cast_slice(source.values())),
            false => stage(simd, schedule, &block, source, space),
        };
        let mut corrected_group = None;
        for panel in panels.clone().map(|index| layout.panel(index)) {
            let header_bytes = 4 * I::DOT.header_words() * panel.vectors * S::LANES;
            let (header, weights) = packed[panel.bytes].split_at(header_bytes);
            let mut product = Product {
                input: &input[panel.group * layout.filter.depth as usize * (4 / I::DOT.depth())..],
                pixels: pixels.first(count),
                runs,
                steps: layout.run_steps as usize,
                vectors: panel.vectors,
                header,
                weights,
                corrections: &[],
            };
            if const { I::DOT.header_words() > 1 } && layout.weight_offset != 0 {
                if corrected_group.replace(panel.group) != Some(panel.group) {
                    correct::<S, I>(simd, layout, &product, corrections);
                }
                product.corrections = corrections;
            }
            let channels =
                [panel.channels.start, panel.channels.len(), layout.filter.outputs as usize];
            // SAFETY: blocks cover different pixels of the output and panels different channels, and only one part
            // has both this block and this panel.
            let place = unsafe { Place::new(output, [first, 1, count], channels) };
            match layout.step_words as usize {
                words @ 2.. if const { thin::exist(I::DOT, S::LANES) } => {
                    thin::multiply::<S, I, F>(&product, (simd, words), finish, place);
                }
                _ => product.multiply::<S, I, F>(simd, finish, place),
            }
        }
    }
}

/// The input from the first window of a block on.
fn unstaged<'a>(schedule: &Schedule, block: &Block, input: &'a [u8]) -> &'a [u8] {
    let Schedule { rows, columns, .. } = schedule;
    let row = block.image * rows.input as usize + block.rows.start * rows.stride as usize;
    let pixel = row * columns.input as usize + block.columns.start * columns.stride as usize;
    &input[pixel * schedule.pixel_pitch as usize..]
}

/// Copies the input of a block, padded and in the form that the dot instruction takes. Each write is a whole vector,
/// whose excess the next one covers.
#[inline(always)]
fn stage<'a, S: Simd, I: Source<S>>(
    simd: S,
    schedule: &Schedule,
    block: &Block,
    source: I,
    space: &'a mut [u8],
) -> &'a [u8] {
    let Schedule { rows, columns, layout, .. } = schedule;
    let (channels, pitch) = (layout.filter.inputs(), schedule.pixel_pitch as usize);
    let (size, step) = (4 * S::LANES, S::LANES * I::DOT.depth());
    let (start, width) =
        (block.columns.start * columns.stride as usize, columns.extent(block.columns.len()));
    let before = (columns.padding as usize).saturating_sub(start).min(width);
    let skipped = start.saturating_sub(columns.padding as usize).min(columns.input as usize);
    let inside = (columns.input as usize - skipped).min(width - before);
    let padding = source.staged(simd, &[source.zero(block.image); 64]);
    let first = (block.rows.start * rows.stride as usize).wrapping_sub(rows.padding as usize);
    // No tap reads the rows that a stride jumps over.
    let jump = if rows.size == 1 { rows.stride as usize } else { 1 };
    let (height, row_length) = (rows.extent(block.rows.len()), columns.input as usize * channels);
    let image = block.image * rows.input as usize * row_length + skipped * channels;
    let [left, right, end] = [before, before + inside, width].map(|pixels| pixels * pitch);
    let mut staged = 0;
    while staged < height {
        let (to, row) =
            (&mut space[staged * schedule.row_pitch as usize..], first.wrapping_add(staged));
        let mut done = 0;
        if row < rows.input as usize && inside > 0 {
            fill(simd, to, 0..left, padding);
            let (mut values, mut at) = (&source.values()[image + row * row_length..], left);
            while at < right
                && let Some((whole, rest)) = values.split_at_checked(step)
            {
                simd.store(source.staged(simd, whole), &mut to[at..at + size]);
                (values, at) = (rest, opaque(at + size));
            }
            if at < right {
                simd.store(source.staged(simd, values), &mut to[at..at + size]);
            }
            done = right;
        }
        fill(simd, to, done..end, padding);
        staged += jump;
    }
    space
}

/// Rows are short, so this and their other loops are kept from being unrolled.
#[inline(always)]
fn fill<S: Simd>(
    simd: S,
    space: &mut [u8],
    Range { start: mut at, end }: Range<usize>,
    vector: S::Int,
) {
    while at < end {
        simd.store(vector, &mut space[at..at + 4 * S::LANES]);
        at = opaque(at + 4 * S::LANES);
    }
}

/// Writes for each pixel the sum of its window, times what the packed weights lack.
#[inline(always)]
fn correct<S: Simd, I: Source<S>>(
    simd: S,
    layout: &Layout,
    product: &Product,
    corrections: &mut [i32],
) {
    static ONES: [[u8; 64]; 2] = [[1; 64], [0; 64]];
    let (size, step) = (4 * S::LANES, S::LANES * I::DOT.depth());
    let length = layout.run_taps() * layout.filter.depth as usize;
    let (whole, rest) = (length.saturating_sub(1) / step, (length + step - 1) % step + 1);
    let ones = |count: usize| &ONES.as_flattened()[64 - count..][..step];
    let (all, last) = (I::weights(simd, ones(step)), I::weights(simd, ones(rest.min(length))));
    for (correction, &pixel) in corrections.iter_mut().zip(product.pixels.values()) {
        let mut sums = cast(simd.splat(0));
        for &run in product.runs.values() {
            let values = &product.input[(pixel + run) as usize..][..(whole + 1) * size];
            let (front, back) = values.split_at(whole * size);
            for values in front.chunks_exact(size) {
                sums = I::dot(simd, sums, simd.read(values), all);
            }
            sums = I::dot(simd, sums, simd.read(&back[..size]), last);
        }
        *correction = simd.sum(cast(sums)).wrapping_mul(layout.weight_offset);
    }
}
