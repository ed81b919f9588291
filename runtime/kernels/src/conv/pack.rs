//! Packs filters into a [`Layout`].

use super::layout::{Dot, Layout, Panel};
use super::{Quantized, Rounding, Scale, of_channel};
use crate::rescale::Multiplier;
use bytemuck::{Pod, cast_slice_mut};

/// Packs a float filter and its bias, which may be empty. `packed` has [`Layout::bytes`] bytes, aligned to four.
pub fn pack_f32(layout: &Layout, weights: &[f32], bias: &[f32], packed: &mut [u8]) {
    for panel in layout.panels() {
        let width = panel.vectors * layout.lanes as usize;
        let (starts, rows) =
            cast_slice_mut::<u8, f32>(&mut packed[panel.bytes.clone()]).split_at_mut(width);
        starts.fill(0.0);
        starts
            .iter_mut()
            .zip(panel.channels.clone())
            .for_each(|(start, channel)| *start = of_channel(bias, channel));
        if layout.filter.output_stride == 1 {
            copy_rows(layout, &panel, weights, rows);
        } else {
            interleave::<_, _, 1>(layout, &panel, weights, rows, |weight| weight, |_, _| {});
        }
    }
}

/// Packs a filter of `i8` values, or of `u8` values if `unsigned`, with its bias and scales.
pub fn pack_bytes(
    layout: &Layout,
    (quantized, unsigned): (&Quantized, bool),
    weights: &[u8],
    (bias, scales): (&[i32], &[Scale]),
    packed: &mut [u8],
) {
    // Flipping the top bit moves a byte between the two types. Inputs are staged as unsigned.
    let (flip, to_unsigned) = if unsigned { (0, 0) } else { (0x80, 128) };
    let (input_zero, filter_zero) =
        (quantized.input_zero + to_unsigned, (quantized.filter_zero + to_unsigned) as i16);
    let centered = move |weight: u8| i16::from(weight ^ flip) - filter_zero;
    for panel in layout.panels() {
        let width = panel.vectors * layout.lanes as usize;
        let (header, rows) =
            packed[panel.bytes.clone()].split_at_mut(width * layout.header_bytes());
        let (starts, factors) = cast_slice_mut::<u8, i32>(header).split_at_mut(width);
        for lane in 0..width {
            let channel = panel.channels.start + lane.min(panel.channels.len() - 1);
            let mut scale = of_channel(scales, channel);
            if quantized.rounding == Rounding::TWICE && scale.multiplier().multiplier == 0 {
                // Zero with a right shift keeps the panel on the fast path.
                scale = bytemuck::cast(Multiplier { multiplier: 0, shift: -1 });
            }
            starts[lane] = of_channel(bias, channel);
            [factors[lane], factors[width + lane]] = scale.0;
        }
        let subtract_zero = |lane: usize, weights: &[u8]| {
            let sum =
                weights.iter().fold(0i32, |sum, &weight| sum.wrapping_add(centered(weight).into()));
            starts[lane] = starts[lane].wrapping_sub(sum.wrapping_mul(input_zero));
        };
        let narrow = move |weight| centered(weight) as u8;
        match layout.dot {
            Dot::PAIRS => {
                interleave::<_, _, 2>(layout, &panel, weights, rows, narrow, subtract_zero)
            }
            Dot::QUADS => {
                interleave::<_, _, 4>(layout, &panel, weights, rows, narrow, subtract_zero)
            }
            _ => interleave::<_, _, 2>(
                layout,
                &panel,
                weights,
                cast_slice_mut(rows),
                centered,
                subtract_zero,
            ),
        }
    }
}

/// Fills a float panel from a filter whose output channels lie side by side already.
fn copy_rows(layout: &Layout, panel: &Panel, weights: &[f32], rows: &mut [f32]) {
    let (filter, width) = (&layout.filter, panel.vectors * layout.lanes as usize);
    let mut rows = rows.chunks_exact_mut(width);
    for tap in 0..filter.height as usize * filter.width as usize {
        for (index, row) in (0..filter.depth as usize).zip(&mut rows) {
            let start =
                filter.start(panel.channels.start, tap) + index * filter.depth_stride as usize;
            let source = &weights[start..][..panel.channels.len()];
            if let (Ok(row), Ok(source)) =
                (<&mut [f32; 16]>::try_from(&mut *row), source.try_into())
            {
                *row = source;
            } else {
                row[..source.len()].copy_from_slice(source);
                row[source.len()..].fill(0.0);
            }
        }
    }
}

/// Fills a panel with `DEPTH` weights per lane and step, and shows each lane's weights to `visit`, piece by piece.
fn interleave<From: Copy, To: Pod, const DEPTH: usize>(
    layout: &Layout,
    panel: &Panel,
    weights: &[From],
    rows: &mut [To],
    convert: impl Fn(From) -> To,
    mut visit: impl FnMut(usize, &[From]),
) {
    let (filter, width) = (&layout.filter, panel.vectors * layout.lanes as usize);
    let (depth, run_taps) = (filter.depth as usize, layout.run_taps as usize);
    let is_contiguous =
        filter.depth_stride == 1 && (run_taps == 1 || filter.tap_stride == filter.depth);
    rows.fill(To::zeroed());
    let runs =
        rows.as_chunks_mut::<DEPTH>().0.chunks_exact_mut((layout.run_steps() * width).max(1));
    for (run, steps) in runs.enumerate() {
        for (lane, channel) in panel.channels.clone().enumerate() {
            if is_contiguous {
                let source = &weights[filter.start(channel, run * run_taps)..][..run_taps * depth];
                visit(lane, source);
                let (whole, rest) = source.as_chunks::<DEPTH>();
                for (step, word) in steps.chunks_exact_mut(width).zip(whole) {
                    step[lane] = word.map(&convert);
                }
                for (place, &weight) in rest.iter().enumerate() {
                    steps[whole.len() * width + lane][place] = convert(weight);
                }
                continue;
            }
            for tap in 0..run_taps {
                let start = filter.start(channel, run * run_taps + tap);
                for (index, place) in (tap * depth..(tap + 1) * depth).enumerate() {
                    let weight = weights[start + index * filter.depth_stride as usize];
                    visit(lane, &[weight]);
                    steps[place / DEPTH * width + lane][place % DEPTH] = convert(weight);
                }
            }
        }
    }
}
