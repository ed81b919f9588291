//! Packs filters into a [`Layout`].

use super::bytes::PLAIN_SCALES;
use super::layout::{Dot, Layout, Method, Panel};
use super::source::Bytes;
use super::{Quantized, Rounding, Scale, octets, of_channel, thin, winograd};
use crate::activation::Bounds;
use crate::cpu::{Disjoint, share};
use crate::lanes::{MOST_LANES, transposed};
use crate::rescale::Multiplier;
use crate::simd::{Simd, rescale_factors, step_factors};
use crate::{Cpu, dispatch};
use bytemuck::{cast, cast_slice, cast_slice_mut};

/// Fills the header and the rows of weights of a panel.
type PackPanel<'a> = dyn Fn(&Panel, &mut [u8], &mut [u8]) + Sync + 'a;

/// Packs each panel, on the threads of `cpu`.
fn each_panel(cpu: Cpu, layout: &Layout, packed: &mut [u8], pack: &PackPanel) {
    let (count, parts) =
        (layout.panel_count(), cpu.parts(layout.panel_count(), layout.vector_bytes() as usize));
    assert!(layout.bytes() <= packed.len() as u64);
    let packed = Disjoint::new(packed);
    cpu.fork(parts, &mut [], 0, &|part, parts, _| {
        for panel in share(count, part, parts).map(|index| layout.panel(index)) {
            // SAFETY: panels do not overlap, and each is in one part.
            let bytes = unsafe { packed.slice(panel.bytes.clone()) };
            let lanes = panel.vectors * layout.lanes as usize;
            let (header, rows) = bytes.split_at_mut(4 * layout.dot.header_words() * lanes);
            if layout.step_words == 1 {
                pack(&panel, header, rows);
            } else {
                let plain = 4 * lanes * layout.runs as usize * layout.run_steps as usize;
                pack(&panel, header, &mut rows[..plain]);
                thin::regroup(layout, rows);
            }
        }
    });
}

/// Packs a float filter and its bias, which may be empty. `packed` has [`Layout::bytes`] bytes, aligned to four.
pub fn pack_f32(cpu: Cpu, layout: &Layout, weights: &[f32], bias: &[f32], packed: &mut [u8]) {
    each_panel(cpu, layout, packed, &|panel, header, rows| {
        let (filter, starts): (_, &mut [f32]) = (&layout.filter, cast_slice_mut(header));
        let (width, taps) = (starts.len(), filter.height as usize * filter.width as usize);
        starts.fill(0.0);
        for (start, channel) in starts.iter_mut().zip(panel.channels.clone()) {
            *start = of_channel(bias, channel);
        }
        let (rows, depth): (&mut [f32], _) = (cast_slice_mut(rows), filter.depth as usize);
        dispatch!(cpu, |simd| {
            if filter.output_stride == 1 {
                // Channels lie side by side already.
                let stride = filter.depth_stride as usize;
                for (step, row) in rows.chunks_exact_mut(width).take(taps * depth).enumerate() {
                    let from = &weights[step * stride..][panel.channels.clone()];
                    copy_padded(simd, from, row);
                }
            } else {
                let from = cast_slice(
                    &weights[filter.start(panel.channels.start, 0).min(weights.len())..],
                );
                let lines = Lines {
                    from,
                    count: panel.channels.len(),
                    pitch: 4 * filter.output_stride as usize,
                    flip: 0,
                };
                lines.transpose(simd, 4 * taps * depth, cast_slice_mut(rows), width);
            }
            if let Some(side) = layout.method.winograd_side() {
                winograd::transform_panel(simd, side, rows);
            }
        });
    });
}

#[inline(always)]
fn copy_padded<S: Simd>(simd: S, from: &[f32], to: &mut [f32]) {
    for (index, to) in to.chunks_mut(S::LANES).enumerate() {
        simd.store_f32(simd.load_f32(from.get(index * S::LANES..).unwrap_or_default()), to);
    }
}

/// Packs a filter of `i8` values, or of `u8` values if `unsigned`, with its bias and scales.
pub fn pack_bytes(
    cpu: Cpu,
    layout: &Layout,
    (quantized, unsigned): (&Quantized, bool),
    weights: &[u8],
    (bias, scales): (&[i32], &[Scale]),
    packed: &mut [u8],
) {
    // Flipping the top bit moves a byte between the two types.
    let flip = if unsigned { 0x80 } else { 0 };
    let filter_zero = i32::from((quantized.filter_zero as u8 ^ flip) as i8);
    let input_zero = quantized.input_zero + <Bytes>::staging_offset(layout.dot, unsigned);
    let products = layout.filter.products();
    let reach = products as u64 * 255 * (128 + u64::from(filter_zero.unsigned_abs()));
    each_panel(cpu, layout, packed, &|panel, header, rows| {
        let (starts, factors) =
            cast_slice_mut::<u8, i32>(header).split_at_mut(panel.vectors * layout.lanes as usize);
        starts.fill(0);
        if layout.method == Method::DEPTHWISE {
            stack_weights(layout, panel, (weights, flip, filter_zero), rows, starts);
        } else {
            interleave_weights(cpu, layout, panel, (weights, flip), rows, starts);
        }
        let width = starts.len();
        let channel = |lane: usize| (panel.channels.start + lane).min(panel.channels.end - 1);
        let mut biases = [0; 64];
        let mut set = |lane: usize, bias: i32, words: [i32; 3]| {
            biases[lane] = bias;
            [factors[lane], factors[width + lane], factors[2 * width + lane]] = words;
        };
        let factors_of = |channel: usize| {
            let (scale, bias) = (of_channel(scales, channel), of_channel(bias, channel));
            vector_factors(scale.multiplier(), bias, reach, layout.rescales_floats != 0)
        };
        // The operands of a matrix product are packed at each run, and have one scale.
        let common = (scales.len() == 1 && bias.is_empty()).then(|| factors_of(0));
        let has_vector_factors = quantized.rounding == Rounding::TWICE
            && (0..width).all(|lane| {
                let found = common.unwrap_or_else(|| factors_of(channel(lane)));
                found.map(|(bias, words)| set(lane, bias, words)).is_some()
            });
        for lane in (0..width).filter(|_| !has_vector_factors) {
            let Scale([first, second]) = of_channel(scales, channel(lane));
            set(lane, of_channel(bias, channel(lane)), [first, second, PLAIN_SCALES]);
        }
        for (start, bias) in starts.iter_mut().zip(biases) {
            let sum = start.wrapping_sub(filter_zero.wrapping_mul(products as i32));
            *start = bias.wrapping_sub(sum.wrapping_mul(input_zero));
        }
    });
}

/// Packs `i8` weights for a finish that has its own scales. Sums start at minus `input_zero` times that of their weights.
pub(super) fn pack_unscaled(
    cpu: Cpu,
    layout: &Layout,
    (weights, input_zero): (&[i8], i32),
    packed: &mut [u8],
) {
    let (bounds, rounding) = (Bounds::signed(8), Rounding::ONCE);
    let quantized = Quantized { input_zero, filter_zero: 0, output_zero: 0, bounds, rounding };
    pack_bytes(cpu, layout, (&quantized, false), cast_slice(weights), (&[], &[]), packed);
}

/// A bias and factors that give a channel's results, if its products add up to at most `reach` in size.
fn vector_factors(
    scale: Multiplier,
    bias: i32,
    reach: u64,
    in_floats: bool,
) -> Option<(i32, [i32; 3])> {
    if let Some(words) = rescale_factors(scale, reach + u64::from(bias.unsigned_abs()), in_floats) {
        return Some((bias, words));
    }
    // Training leaves dead channels, with a tiny scale and a huge bias. Their results take one or two values.
    let reach = i32::try_from(reach).ok().filter(|_| scale.shift <= 0)?;
    let (mut low, mut high) = (bias.checked_sub(reach)?, bias.checked_add(reach)?);
    let result = |sum: i32| scale.apply(sum).clamp(-512, 512) as i16;
    let (below, rise) = (result(low), result(high) - result(low));
    let bits = ((2 * reach as u32) | 1).ilog2() + 1;
    let words = step_factors(below, rise == 1, bits, in_floats).filter(|_| rise <= 1)?;
    while rise == 1 && low + 1 < high {
        let middle = low.midpoint(high);
        *if result(middle) == below { &mut low } else { &mut high } = middle;
    }
    Some((bias - high + (1 << bits), words))
}

/// Fills a dense panel, and adds up the weights of each lane as it has them.
fn interleave_weights(
    cpu: Cpu,
    layout: &Layout,
    panel: &Panel,
    (weights, flip): (&[u8], u8),
    rows: &mut [u8],
    sums: &mut [i32],
) {
    let (filter, width, word) = (&layout.filter, sums.len(), layout.dot.depth());
    let (length, pitch) =
        (layout.run_taps() * filter.depth as usize, filter.output_stride as usize);
    dispatch!(cpu, |simd| {
        let runs = rows.chunks_exact_mut((layout.run_steps as usize * width * word).max(1));
        for (run, rows) in runs.enumerate() {
            let from = &weights[filter.start(panel.channels.start, run * layout.run_taps())..];
            let lines = Lines { from, count: panel.channels.len(), pitch, flip };
            let (rows, spare) = rows.split_at_mut(length.div_ceil(word) * width * word);
            spare.fill(0);
            match (filter.depth_stride as usize, word) {
                (1, 4) => lines.transpose(simd, length, cast_slice_mut(rows), width),
                (stride, 4) if pitch == 1 => lines.stack(simd, length, stride, rows, width),
                (stride, 4) => lines.gather::<4>(length, stride, rows, width),
                (stride, _) => lines.gather::<2>(length, stride, rows, width),
            }
        }
        add_up(simd, layout.dot, rows, sums);
    });
    if layout.dot == Dot::OCTETS {
        octets::pair_rows(rows, width);
    }
}

#[inline(always)]
fn add_up<S: Simd>(simd: S, dot: Dot, rows: &[u8], sums: &mut [i32]) {
    let row_bytes = sums.len() * dot.depth();
    for (vector, sums) in sums.chunks_mut(S::LANES).enumerate() {
        let mut total = simd.splat(0);
        for row in rows.chunks_exact(row_bytes) {
            let weights = &row[vector * S::LANES * dot.depth()..];
            total = match dot.depth() {
                4 => simd.dot_quads(total, simd.splat(cast([1u8; 4])), simd.load(weights)),
                _ => simd.dot_pairs(
                    total,
                    simd.splat(cast([1i16; 2])),
                    simd.load_i8_as_i16(cast_slice(weights)),
                ),
            };
        }
        simd.store(total, sums);
    }
}

/// Fills a depthwise panel, and adds up the weights of each lane with their zero point left in. A weight that is too far
/// from that point for a byte leaves its remainder to the next pass.
fn stack_weights(
    layout: &Layout,
    panel: &Panel,
    (weights, flip, zero): (&[u8], u8, i32),
    rows: &mut [u8],
    sums: &mut [i32],
) {
    let (filter, stacked, word) = (&layout.filter, layout.dot.stacked_rows(), layout.dot.depth());
    let (width, row_bytes) = (layout.run_steps as usize, sums.len() * word);
    let pass_bytes = (layout.runs as usize * width + 1) * row_bytes;
    rows.fill(0);
    for (y, x) in (0..filter.products() / width).flat_map(|y| (0..width).map(move |x| (y, x))) {
        let first = (y / stacked * width + x) * row_bytes + y % stacked;
        for (lane, (sum, channel)) in sums.iter_mut().zip(panel.channels.clone()).enumerate() {
            let weight = i32::from((weights[filter.start(channel, y * width + x)] ^ flip) as i8);
            let (mut rest, mut pass) = (weight - zero, 0);
            *sum += weight;
            loop {
                let part = rest.clamp(i8::MIN.into(), i8::MAX.into());
                rows[pass + first + lane * word] = part as u8;
                (rest, pass) = (rest - part, pass + pass_bytes);
                if rest == 0 {
                    break;
                }
                rows[pass - row_bytes] = 1;
            }
        }
    }
}

/// The weights of a panel's channels, each as a line of bytes.
#[derive(Clone, Copy)]
struct Lines<'a> {
    from: &'a [u8],
    count: usize,
    pitch: usize,
    /// What each byte is combined with by exclusive or.
    flip: u8,
}

impl Lines<'_> {
    /// Writes each word of the first `length` bytes as a row of `width` lanes.
    #[inline(always)]
    fn transpose<S: Simd>(self, simd: S, length: usize, rows: &mut [u32], width: usize) {
        let flips = [self.flip; 64];
        for (first, rows) in
            (0..length).step_by(4 * S::LANES).zip(rows.chunks_mut(S::LANES * width))
        {
            let size = (length - first).min(4 * S::LANES);
            let flips = simd.load(&flips[..size]);
            for lane in (0..width).step_by(S::LANES) {
                let mut square = [simd.splat(0); MOST_LANES];
                for (vector, line) in square[..S::LANES].iter_mut().zip(lane..self.count) {
                    *vector =
                        simd.xor(simd.load(&self.from[line * self.pitch + first..][..size]), flips);
                }
                let square = transposed(simd, square);
                for (&vector, row) in
                    square[..size.div_ceil(4)].iter().zip(rows.chunks_exact_mut(width))
                {
                    simd.store(vector, &mut row[lane..]);
                }
            }
        }
    }

    /// The same for lines that lie side by side, with `stride` between the bytes of each.
    #[inline(always)]
    fn stack<S: Simd>(self, simd: S, length: usize, stride: usize, rows: &mut [u8], width: usize) {
        for (first, row) in (0..length).step_by(4).zip(rows.chunks_exact_mut(4 * width)) {
            for (lane, to) in (0..self.count).step_by(S::LANES).zip(row.chunks_mut(4 * S::LANES)) {
                let (lanes, mut words) = (S::LANES.min(self.count - lane), simd.splat(0));
                for place in (first..length.min(first + 4)).rev() {
                    let bytes = simd.load_u8(&self.from[place * stride + lane..][..lanes]);
                    let flipped = simd.xor(bytes, simd.splat(self.flip.into()));
                    words = simd.or(simd.shift_left(words, simd.splat(8)), flipped);
                }
                simd.store(words, to);
            }
        }
    }

    /// The same for words of `N` bytes, which lie `stride` apart in a line.
    #[inline(never)]
    fn gather<const N: usize>(self, length: usize, stride: usize, rows: &mut [u8], width: usize) {
        rows.fill(0);
        for (step, row) in rows.as_chunks_mut::<N>().0.chunks_exact_mut(width).enumerate() {
            let (row, from) = (&mut row[..self.count], &self.from[step * N * stride..]);
            if stride == 1 && (step + 1) * N <= length {
                for (line, word) in row.iter_mut().enumerate() {
                    word.copy_from_slice(&from[line * self.pitch..][..N]);
                    word.iter_mut().for_each(|byte| *byte ^= self.flip);
                }
                continue;
            }
            for place in 0..N.min(length - step * N) {
                for (word, byte) in
                    row.iter_mut().zip(from[place * stride..].iter().step_by(self.pitch))
                {
                    word[place] = byte ^ self.flip;
                }
            }
        }
    }
}
