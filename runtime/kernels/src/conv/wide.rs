//! Convolutions of 16-bit values, whose sums have 64 bits.

use bytemuck::{Pod, Zeroable};

use super::driver::{Kind, Work, drive};
use super::layout::Panel;
use super::schedule::{Block, Schedule};
use super::stage::WIDEST;
use super::tile::{Product, Rows, WidePairs};
use super::{
    Geometry, Layout, Numbers, Quantized, Rounding, Scale, of_channel, pack_bytes, reference, stage,
};
use crate::activation::Bounds;
use crate::number::{Convert, Real};
use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// How 64-bit sums are scaled to output values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct WideRounding(u32);

impl WideRounding {
    /// Cut to 32 bits, then as [`Rounding::TWICE`].
    pub const TWICE: Self = Self(0);
    /// As [`Rounding::ONCE`].
    pub const ONCE: Self = Self(1);
    /// By [`Multiplier::apply_i64`](crate::rescale::Multiplier::apply_i64).
    pub const SHORT: Self = Self(2);

    /// The factor `real`, in the form that this rule takes.
    pub fn scale(self, real: f64) -> Scale {
        Scale::new(real, if self == Self::ONCE { Rounding::ONCE } else { Rounding::TWICE })
    }

    #[inline(always)]
    fn apply(self, scale: Scale, sum: i64) -> i32 {
        match self {
            Self::TWICE => scale.multiplier().apply(sum as i32),
            Self::SHORT => scale.multiplier().apply_i64(sum),
            _ => libm::round(sum as f64 * scale.real()) as i32,
        }
    }
}

/// The zero points, the clamp and the rounding of a [`Wide`] convolution.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WideQuantized {
    /// The filter's zero point, in the range of its type.
    pub filter_zero: i32,
    /// The output's zero point.
    pub output_zero: i32,
    /// The clamp on the output.
    pub bounds: Bounds,
    /// What the [`Scale`]s hold.
    pub rounding: WideRounding,
}

/// Images without a zero point, and all that turns their sums into outputs.
#[derive(Clone, Copy)]
pub struct Wide<'a> {
    /// The images.
    pub input: &'a [i16],
    /// One factor for each channel, or one for all.
    pub scales: &'a [Scale],
    /// A value for each channel, or none.
    pub bias: &'a [i64],
    /// The rest of the quantisation.
    pub quantized: WideQuantized,
}

impl Wide<'_> {
    /// What to lay the filter out for: 16-bit products on every instruction set.
    pub const NUMBERS: Numbers = Numbers::Bytes { centered_filter: false };

    /// Convolves plainly, which specifies the results.
    pub fn convolve_plainly<Weight: Convert, Output: Convert>(
        &self,
        geometry: &Geometry,
        weights: &[Weight],
        output: &mut [Output],
    ) {
        let zero = i64::from(self.quantized.filter_zero);
        let accumulate = |sum: i64, value: i16, weight: Weight, _| {
            sum + i64::from(value) * (weight.convert::<i64>() - zero)
        };
        let finish = |sum, _, channel| self.finish(sum, channel).convert();
        reference::convolve(geometry, (self.input, weights), output, accumulate, finish);
    }

    /// Packs a filter of `i8` values, or of `u8` values if `unsigned`.
    pub fn pack(
        layout: &Layout,
        (filter_zero, unsigned): (i32, bool),
        weights: &[u8],
        packed: &mut [u8],
    ) {
        // With the lowest byte as the input's zero point, sums start from zero.
        let bounds = if unsigned { Bounds::unsigned(8) } else { Bounds::signed(8) };
        let quantized = Quantized {
            input_zero: bounds.min,
            filter_zero,
            output_zero: 0,
            bounds,
            rounding: Rounding::ONCE,
        };
        pack_bytes(layout, (&quantized, unsigned), weights, (&[], &[]), packed);
    }

    /// Convolves with weights that were [packed](Self::pack) for the instruction set of `cpu`.
    pub fn convolve<Output: Convert>(
        &self,
        cpu: Cpu,
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [Output],
        scratch: &mut [u8],
    ) {
        dispatch!(cpu, |simd| drive(
            cpu,
            schedule,
            &WideKind::new(simd, schedule, self),
            packed,
            output,
            scratch
        ));
    }

    #[inline(always)]
    fn finish(&self, sum: i64, channel: usize) -> i32 {
        let WideQuantized { output_zero, bounds, rounding, .. } = self.quantized;
        let sum = sum.wrapping_add(of_channel(self.bias, channel));
        bounds.apply(
            rounding.apply(of_channel(self.scales, channel), sum).saturating_add(output_zero),
        )
    }
}

/// The most steps, of two products of 16 bits by 9, whose sum is sure to fit 32 bits.
const SAFE_STEPS: usize = 128;
/// The pixels whose 64-bit sums wait on the stack.
const STRIP: usize = 12;

pub(super) struct WideKind<'a, S, Output> {
    simd: S,
    schedule: &'a Schedule,
    layer: &'a Wide<'a>,
    output: core::marker::PhantomData<Output>,
}

/// The scaling of a panel as `(sum + bias) * factor + nudge` in doubles, rounded to nearest.
struct Terms {
    biases: [f64; WIDEST],
    factors: [f64; WIDEST],
    nudges: [f64; WIDEST],
}

impl<'a, S: Simd, Output: Convert> WideKind<'a, S, Output> {
    pub fn new(simd: S, schedule: &'a Schedule, layer: &'a Wide<'a>) -> Self {
        Self { simd, schedule, layer, output: core::marker::PhantomData }
    }

    /// Sums in pieces that cannot overflow, and adds those up as doubles, which hold them exactly.
    #[inline(always)]
    fn multiply(&self, product: &Product, sums: &mut [i32], totals: &mut [f64]) {
        let (steps, width) = (product.steps.unwrap_or(1), product.width());
        let runs_at_once = (SAFE_STEPS / steps.max(1)).max(1);
        totals.fill(0.0);
        for run in (0..product.runs.len()).step_by(runs_at_once) {
            for step in (0..steps).step_by(SAFE_STEPS) {
                let piece = Product {
                    input: &product.input[4 * step..],
                    runs: product.runs.slice(run..product.runs.len().min(run + runs_at_once)),
                    steps: product.steps.map(|steps| SAFE_STEPS.min(steps - step)),
                    weights: &product.weights[4 * width * (run * steps + step)..],
                    ..*product
                };
                piece.multiply::<S, WidePairs, _>(
                    self.simd,
                    (),
                    Rows::new(sums, product.pixels.len(), width),
                );
                totals.iter_mut().zip(&*sums).for_each(|(total, &sum)| *total += f64::from(sum));
            }
        }
    }

    /// The terms for some channels, if doubles give the bits of the rounding rule for any input.
    #[inline(always)]
    fn terms(&self, first: usize, count: usize) -> Option<Terms> {
        let (layer, zeros) = (self.layer, [0.0; WIDEST]);
        let largest_sum = self.schedule.layout.filter.products() as f64 * f64::from(255 << 15);
        let mut terms = Terms { biases: zeros, factors: zeros, nudges: zeros };
        for lane in 0..count {
            let (scale, bias) = (
                of_channel(layer.scales, first + lane),
                of_channel(layer.bias, first + lane) as f64,
            );
            let largest = largest_sum + bias.abs();
            let (factor, nudge, is_exact) = match layer.quantized.rounding {
                WideRounding::ONCE => (scale.real(), 0.0, largest < (1u64 << 53) as f64),
                WideRounding::SHORT => {
                    // Half of the product's last place sends ties up, and moves nothing else.
                    let (multiplier, shift) = scale.multiplier().shortened();
                    let unit = f64::from_bits((1023 - shift as u64) << 52);
                    let factor = multiplier as f64 * unit;
                    let fits =
                        largest < (1u64 << 36) as f64 && largest * factor < f64::from(i32::MAX);
                    (factor, unit / 2.0, fits)
                }
                _ => return None,
            };
            is_exact.then_some(())?;
            (terms.biases[lane], terms.factors[lane], terms.nudges[lane]) = (bias, factor, nudge);
        }
        Some(terms)
    }

    #[inline(always)]
    fn finish(&self, terms: &Terms, totals: &[f64], output: &mut [Output]) {
        let WideQuantized { output_zero, bounds, .. } = self.layer.quantized;
        let zero = f64::from(output_zero);
        let (min, max) = (f64::from(bounds.min) - zero, f64::from(bounds.max) - zero);
        // A sum with this has its integer part in its low bits.
        let shifter = (3u64 << 51) as f64 + zero;
        let terms = terms.biases.iter().zip(&terms.factors).zip(&terms.nudges);
        for ((value, total), ((bias, factor), nudge)) in output.iter_mut().zip(totals).zip(terms) {
            let real = ((total + bias) * factor + nudge).within(min, max);
            // Setting the last bit sends ties away from zero.
            *value = ((f64::from_bits(real.to_bits() | 1) + shifter).to_bits() as i32).convert();
        }
    }
}

impl<S: Simd, Output: Convert> Kind for WideKind<'_, S, Output> {
    type Output = Output;

    fn stage_block<'a>(&'a self, block: &Block, space: &'a mut [u8]) -> &'a [u8] {
        stage::dense((self.schedule, block), (self.layer.input, 0), space, |value| value);
        space
    }

    fn stage_panel(&self, block: &Block, panel: &Panel, space: &mut [u8]) {
        let (simd, place) = (self.simd, (self.schedule, block, panel));
        simd.enter(
            #[inline(always)]
            || {
                stage::depthwise::<S, _, 2>(
                    place,
                    (self.layer.input, 0),
                    space,
                    #[inline(always)]
                    |[low, high]| {
                        let low = simd.and(simd.load_i16(low), simd.splat(0xffff));
                        simd.or(low, simd.shift_left(simd.load_i16(high), simd.splat(16)))
                    },
                );
            },
        );
    }

    fn compute(&self, Work { product, sums, mut output, channel, .. }: Work<'_, Output>) {
        self.simd.enter(
            #[inline(always)]
            || {
                let (width, terms) = (product.width(), self.terms(channel, output.width));
                let mut totals = [0.0; STRIP * WIDEST];
                for first in (0..output.count).step_by(STRIP) {
                    let pixels = first..output.count.min(first + STRIP);
                    let totals = &mut totals[..pixels.len() * width];
                    self.multiply(&product.of_pixels(pixels.clone()), sums, totals);
                    for (pixel, totals) in pixels.zip(totals.chunks_exact(width)) {
                        match &terms {
                            Some(terms) => self.finish(terms, totals, output.row(pixel)),
                            None => {
                                for ((value, &total), channel) in
                                    output.row(pixel).iter_mut().zip(totals).zip(channel..)
                                {
                                    *value = self.layer.finish(total as i64, channel).convert();
                                }
                            }
                        }
                    }
                }
            },
        );
    }
}
