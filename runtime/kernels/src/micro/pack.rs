//! Packs weights into panels of output channels, on any host.
//!
//! A panel has a bias for each channel, then blocks of weights in which the channels take turns, and then what rescales
//! each channel. A window's values are in the strip's order: column by column, and in each row by row.

use super::rescale::{Channel, Fitter};
use super::{Numbers, plain};
use crate::conv::{Filter, Scale, of_channel};

/// What a kernel's panels hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Two weights `a` and `b` are the 16 bits `256 * a + b`, which `SMLAD` takes with no unpacking. Sums count 256ths.
    Folded,
    /// Weights are 16 bits, times 256, with the second and third channel swapped.
    Scaled,
    /// Weights are bytes, and factors come in vectors.
    Lanes,
    /// Weights are bytes, or 16 bits if depthwise. A 64-bit bias and the scale come last.
    Plain,
    /// All is floats.
    Floats,
}

/// What must be known of a kernel to pack and plan for it.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// What its panels hold.
    pub format: Format,
    /// Whether it is for depthwise layers.
    pub is_depthwise: bool,
    /// Whether all channels have the same factors, which are then not in the panels.
    pub shares_factors: bool,
    /// The bytes of one value of its images.
    pub size: usize,
    /// The pixels of a tile.
    pub pixels: usize,
    /// The channels of a panel.
    pub channels: usize,
    /// The weights of one channel in a block.
    pub depth: usize,
}

/// A filter and what goes with it, as the model has them.
pub struct Weights<'a> {
    /// The sizes.
    pub filter: Filter,
    /// Floats or bytes.
    pub values: &'a [u8],
    /// Whether the bytes are `u8`.
    pub is_unsigned: bool,
    /// A value for each channel, or none. Floats are given as their bits.
    pub bias: &'a [i64],
    /// A factor for each channel, or one for all.
    pub scales: &'a [Scale],
    /// The rest of the quantisation.
    pub numbers: Numbers,
}

impl Weights<'_> {
    /// A channel's weights in the order of a window: the bits of floats, or integers less their zero point.
    fn of(&self, channel: usize, format: Format) -> impl Iterator<Item = i32> {
        let Filter { height, width, depth, depth_stride, .. } = self.filter;
        let taps = (0..width).flat_map(move |x| (0..height).map(move |y| (y * width + x) as usize));
        let starts = taps.map(move |tap| self.filter.start(channel, tap));
        let places = starts
            .flat_map(move |start| (0..depth).map(move |at| start + (at * depth_stride) as usize));
        places.map(move |place| match (format, self.is_unsigned) {
            (Format::Floats, _) => bytemuck::pod_read_unaligned(&self.values[4 * place..][..4]),
            (_, true) => i32::from(self.values[place]) - self.numbers.quantized.filter_zero,
            (_, false) => i32::from(self.values[place] as i8) - self.numbers.quantized.filter_zero,
        })
    }

    /// A channel's sums, over all `int8` inputs.
    fn channel(&self, channel: usize) -> Channel {
        let (mut total, mut positive) = (0i64, 0i64);
        for weight in self.of(channel, Format::Plain) {
            total += i64::from(weight);
            positive += i64::from(weight.max(0));
        }
        let bias =
            of_channel(self.bias, channel).wrapping_sub(i64::from(self.numbers.input_zero) * total);
        let least = bias.saturating_add(127 * total - 255 * positive);
        let most = bias.saturating_add(255 * positive - 128 * total);
        Channel { bias, least, most, scale: of_channel(self.scales, channel) }
    }
}

impl Shape {
    /// The bytes for each channel before the weights, in one weight, and for each channel after the weights.
    #[inline(always)]
    pub(super) const fn parts(&self) -> [usize; 3] {
        match self.format {
            _ if self.shares_factors => [4, 1, 0],
            Format::Folded => [4, 1, 12],
            Format::Scaled => [4, 2, 12],
            Format::Lanes => [4, 1, 8],
            Format::Plain => [0, if self.is_depthwise { 2 } else { 1 }, 16],
            Format::Floats => [4, 4, 0],
        }
    }

    /// For windows of `depth` values, which is whole blocks.
    #[inline(always)]
    pub(super) const fn panel_bytes(&self, depth: usize) -> usize {
        let [head, weight, tail] = self.parts();
        self.channels * (head + depth * weight + tail)
    }

    /// Where a channel's weight is in its panel.
    pub(super) const fn weight_at(&self, channel: usize, index: usize) -> usize {
        let [head, weight, _] = self.parts();
        let channel =
            if matches!(self.format, Format::Scaled) { [0, 2, 1, 3][channel] } else { channel };
        let block = index / self.depth * self.channels + channel;
        self.channels * head + (block * self.depth + index % self.depth) * weight
    }

    /// Where a word of a channel's factors is in its panel.
    pub(super) const fn factor_at(&self, depth: usize, channel: usize, word: usize) -> usize {
        let (tail, lanes) =
            (self.parts()[2], if matches!(self.format, Format::Lanes) { 4 } else { 1 });
        let start = self.panel_bytes(depth) - self.channels * tail;
        start + channel / lanes * lanes * tail + 4 * (word * lanes + channel % lanes)
    }

    /// The bytes from one cell of a depthwise strip to the next. With [`Format::Lanes`] each channel has its own plane.
    #[inline(always)]
    pub(super) const fn cell_bytes(&self) -> usize {
        match self.format {
            Format::Scaled => 2 * self.channels,
            Format::Lanes => 1,
            _ => self.size * self.channels,
        }
    }

    /// The bytes of one panel's depthwise strip.
    #[inline(always)]
    pub(super) const fn strip_bytes(&self, cells: usize) -> usize {
        cells.saturating_mul(if matches!(self.format, Format::Lanes) {
            self.channels
        } else {
            self.cell_bytes()
        })
    }

    /// The bytes of a packed filter.
    pub fn packed_bytes(&self, filter: &Filter) -> u64 {
        let [head, weight, tail] = self.parts().map(|bytes| bytes as u64);
        let depth = (filter.products() as u64).next_multiple_of(self.depth as u64);
        u64::from(filter.outputs).next_multiple_of(self.channels as u64)
            * (head + depth * weight + tail)
    }

    /// Fills `packed`, which holds zeros, and completes the numbers. `None` if the format cannot give this layer's exact results.
    pub fn pack(&self, weights: &Weights, packed: &mut [u8]) -> Option<Numbers> {
        let (depth, format) = (weights.filter.products().next_multiple_of(self.depth), self.format);
        let (panel_bytes, mut fitter) = (self.panel_bytes(depth), Fitter::new(weights.numbers));
        let (mut numbers, filter_zero) = (weights.numbers, weights.numbers.quantized.filter_zero);
        let is_tuned = !matches!(format, Format::Plain | Format::Floats);
        let is_whole =
            !self.is_depthwise || (weights.filter.outputs as usize).is_multiple_of(self.channels);
        (!is_tuned || is_whole && filter_zero == 0).then_some(())?;
        // Bytes keep their zero point, moved to the signed range.
        let byte_zero = filter_zero - if weights.is_unsigned { 128 } else { 0 };
        for output in 0..weights.filter.outputs as usize {
            let panel = &mut packed[output / self.channels * panel_bytes..][..panel_bytes];
            let (channel, mut first_of_pairs) = (output % self.channels, 0i32);
            let mut put =
                |at: usize, bytes: &[u8]| panel[at..][..bytes.len()].copy_from_slice(bytes);
            let mut pair = 0;
            for (index, weight) in weights.of(output, format).enumerate() {
                let at = self.weight_at(channel, index);
                match (format, self.parts()[1]) {
                    (Format::Folded, _) => {
                        if index % 2 == 0 {
                            first_of_pairs = first_of_pairs.wrapping_add(weight);
                        }
                        pair = if index % 2 == 0 { 256 * weight } else { pair + weight };
                        put(at & !1, &i16::try_from(pair).ok()?.to_le_bytes());
                    }
                    (Format::Scaled, _) => put(at, &(256 * weight as i16).to_le_bytes()),
                    (_, 1) => put(at, &[(weight + byte_zero) as u8]),
                    (_, bytes) => put(at, &weight.to_le_bytes()[..bytes]),
                }
            }
            let (bias, factors): (i32, &[i32]) = match format {
                Format::Floats => (of_channel(weights.bias, output) as i32, &[]),
                Format::Plain => {
                    let Channel { bias, scale, .. } = weights.channel(output);
                    (0, &plain::tail(numbers.quantized.rounding, bias, scale)?)
                }
                Format::Lanes => {
                    let sums = weights.channel(output);
                    (sums.bias as i32, &fitter.for_helium(&sums)?)
                }
                Format::Folded | Format::Scaled => {
                    let (bias, factors) = fitter.for_dsp(&weights.channel(output))?;
                    // The kernel takes 127 from the first value of each pair.
                    (bias.wrapping_add(first_of_pairs.wrapping_mul(127 * 256)), &{ factors })
                }
            };
            put(4 * channel, &bias.to_le_bytes()[..self.parts()[0]]);
            if self.shares_factors {
                let shared = &mut numbers.factors[..factors.len()];
                (output == 0 || shared == factors).then(|| shared.copy_from_slice(factors))?;
                continue;
            }
            for (word, factor) in factors.iter().enumerate() {
                put(self.factor_at(depth, channel, word), &factor.to_le_bytes());
            }
        }
        Some(numbers)
    }
}
