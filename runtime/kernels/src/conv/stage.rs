//! Copies the input of a block to where tiles read it, with its padding.

use super::layout::{Panel, widest_panel};
use super::schedule::{Block, Schedule, reach};
use crate::simd::Simd;
use bytemuck::Pod;

/// The most lanes in a panel.
pub(super) const WIDEST: usize = 64;

/// Where in the input each row under `block` starts, or `None` for a row of padding. Rows that no tap reads are left
/// out.
#[inline(always)]
fn rows(schedule: &Schedule, block: &Block) -> impl Iterator<Item = (usize, Option<usize>)> {
    let (axis, image) = (schedule.rows, block.image);
    let first = (block.rows.start * axis.stride as usize).wrapping_sub(axis.padding as usize);
    let length = schedule.columns.input as usize * schedule.layout.filter.inputs();
    let step = if axis.size == 1 { axis.stride as usize } else { 1 };
    (0..reach(&axis, block.rows.len())).step_by(step).map(move |staged| {
        let row = first.wrapping_add(staged);
        (staged, (row < axis.input as usize).then(|| (image * axis.input as usize + row) * length))
    })
}

/// Stages all channels of a block, each value through `convert`.
#[inline(always)]
pub(super) fn dense<From: Copy, To: Pod>(
    (schedule, block): (&Schedule, &Block),
    (input, padding): (&[From], From),
    space: &mut [u8],
    convert: impl Fn(From) -> To,
) {
    let (axis, channels) = (&schedule.columns, schedule.layout.filter.inputs());
    let (start, width) =
        (block.columns.start * axis.stride as usize, reach(axis, block.columns.len()));
    let before = (axis.padding as usize).saturating_sub(start).min(width);
    let skipped = start.saturating_sub(axis.padding as usize).min(axis.input as usize);
    let inside = (axis.input as usize - skipped).min(width - before);
    let (space, padding) = (bytemuck::cast_slice_mut::<u8, To>(space), convert(padding));
    for (staged, source) in rows(schedule, block) {
        let row = &mut space[staged * schedule.row_pitch as usize / size_of::<To>()..]
            [..width * channels];
        let Some(source) = source else {
            row.fill(padding);
            continue;
        };
        let (left, row) = row.split_at_mut(before * channels);
        let (middle, right) = row.split_at_mut(inside * channels);
        left.fill(padding);
        for (to, &from) in middle.iter_mut().zip(&input[source + skipped * channels..]) {
            *to = convert(from);
        }
        right.fill(padding);
    }
}

/// Stages the channels of one panel as words of `DEPTH` horizontally neighbouring taps. `word` makes a vector of them
/// from `LANES` channels of each tap.
#[inline(always)]
pub(super) fn depthwise<S: Simd, T: Pod, const DEPTH: usize>(
    (schedule, block, panel): (&Schedule, &Block, &Panel),
    source: (&[T], T),
    space: &mut [u8],
    word: impl Fn([&[T]; DEPTH]) -> S::Int,
) {
    let place = (schedule, block, panel);
    match panel.vectors {
        1 => words::<S, T, DEPTH, 1>(place, source, space, word),
        4 if const { widest_panel(S::LANES) == 4 } => {
            words::<S, T, DEPTH, 4>(place, source, space, word)
        }
        _ => words::<S, T, DEPTH, 2>(place, source, space, word),
    }
}

#[inline(always)]
fn words<S: Simd, T: Pod, const DEPTH: usize, const VECTORS: usize>(
    (schedule, block, panel): (&Schedule, &Block, &Panel),
    (input, padding): (&[T], T),
    space: &mut [u8],
    word: impl Fn([&[T]; DEPTH]) -> S::Int,
) {
    let (axis, filter) = (&schedule.columns, &schedule.layout.filter);
    let (channels, multiplier, lanes) =
        (filter.inputs(), filter.group_outputs(), VECTORS * S::LANES);
    let (step, dilation, width) =
        (schedule.step as usize, axis.dilation as usize, axis.input as usize);
    let (count, pitch) =
        (schedule.staged_columns(block.columns.len()), schedule.pixel_pitch as usize);
    let first = (block.columns.start * axis.stride as usize).wrapping_sub(axis.padding as usize);
    let (padding, mut gathered) = ([padding; WIDEST], [[padding; WIDEST]; DEPTH]);
    assert!(pitch >= 4 * lanes);
    macro_rules! store {
        ($taps:expr, $to:expr) => {
            for (vector, to) in $to[..4 * lanes].chunks_exact_mut(4 * S::LANES).enumerate() {
                let mut taps: [&[T]; DEPTH] = $taps;
                for tap in &mut taps {
                    *tap = &tap[vector * S::LANES..][..S::LANES];
                }
                to.copy_from_slice(bytemuck::bytes_of(&word(taps)));
            }
        };
    }
    // The words whose taps are all inside the row.
    let words_before = |edge: usize| {
        edge.saturating_sub(first.wrapping_add(axis.padding as usize)).div_ceil(step).min(count)
    };
    let inner_start = words_before(axis.padding as usize);
    let inner_end =
        words_before((axis.padding as usize + width).saturating_sub((DEPTH - 1) * dilation))
            .max(inner_start);
    for (staged, source) in rows(schedule, block) {
        let row = &mut space[staged * schedule.row_pitch as usize..][..count * pitch];
        let Some(source) = source else {
            for index in 0..count {
                store!([&padding; DEPTH], row[index * pitch..]);
            }
            continue;
        };
        // Lanes past the last channel may read the next pixel, but not past the input.
        let is_direct = multiplier == 1
            && source + width * channels + panel.channels.start + lanes <= input.len() + channels;
        let inner = if is_direct { inner_start..inner_end } else { 0..0 };
        for index in (0..inner.start).chain(inner.end..count) {
            let mut taps = [&padding[..lanes]; DEPTH];
            for (tap, (values, gathered)) in taps.iter_mut().zip(&mut gathered).enumerate() {
                let column =
                    first.wrapping_add(index * step).wrapping_add(tap.wrapping_mul(dilation));
                if column >= width {
                    continue;
                }
                let pixel = &input[source + column * channels..];
                *values = match pixel.get(panel.channels.start..panel.channels.start + lanes) {
                    Some(values) if multiplier == 1 => values,
                    _ => gather(pixel, panel, multiplier, &mut gathered[..lanes]),
                };
            }
            store!(taps, row[index * pitch..]);
        }
        for index in inner {
            let start = source + first.wrapping_add(index * step) * channels + panel.channels.start;
            let mut taps = [&padding[..lanes]; DEPTH];
            for (tap, values) in taps.iter_mut().enumerate() {
                let start = start + tap * dilation * channels;
                // SAFETY: every tap of an inner word is in a column of the row, whose last one `is_direct` has checked.
                *values = unsafe { input.get_unchecked(start..start + lanes) };
            }
            // SAFETY: `row` has `count` words, each at least `4 * lanes` bytes.
            let to = unsafe { row.get_unchecked_mut(index * pitch..index * pitch + 4 * lanes) };
            store!(taps, to);
        }
    }
}

/// Copies out the input channel of each output channel of a panel.
#[inline(never)]
fn gather<'a, T: Copy>(
    pixel: &[T],
    panel: &Panel,
    multiplier: usize,
    lanes: &'a mut [T],
) -> &'a [T] {
    let (mut channel, mut copies) =
        (panel.channels.start / multiplier, panel.channels.start % multiplier);
    for lane in &mut lanes[..panel.channels.len()] {
        *lane = pixel[channel];
        copies += 1;
        if copies == multiplier {
            (channel, copies) = (channel + 1, 0);
        }
    }
    lanes
}
