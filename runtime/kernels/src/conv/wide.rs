//! Convolutions of 16-bit values, whose sums have 64 bits.

use bytemuck::{Pod, Zeroable};

use super::finish::{Finish, Place, Sums};
use super::pack::pack_unscaled;
use super::source::Shorts;
use super::{Geometry, Layout, Rounding, Scale, Schedule};
use super::{drive, of_channel, reference};
use crate::activation::Bounds;
use crate::number::Convert;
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
            _ => super::round_to_i32(sum as f64 * scale.real()),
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

impl WideQuantized {
    #[inline(always)]
    pub(crate) fn apply(&self, rounding: WideRounding, scale: Scale, sum: i64) -> i32 {
        self.bounds.apply(rounding.apply(scale, sum).saturating_add(self.output_zero))
    }
}

/// Images without a zero point, and all that turns their sums into outputs.
#[derive(Clone, Copy)]
pub struct Wide<'a> {
    /// The images.
    pub input: &'a [i16],
    /// A factor for each channel.
    pub scales: &'a [Scale],
    /// A value for each channel, or none.
    pub bias: &'a [i64],
    /// The rest of the quantisation.
    pub quantized: WideQuantized,
}

impl Wide<'_> {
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
        let finish = |sum: i64, _, channel| {
            let sum = sum.wrapping_add(of_channel(self.bias, channel));
            self.quantized.apply(self.quantized.rounding, self.scales[channel], sum).convert()
        };
        reference::convolve(geometry, (self.input, weights), output, accumulate, finish);
    }

    /// Packs a filter with no zero point.
    pub fn pack(cpu: Cpu, layout: &Layout, weights: &[i8], packed: &mut [u8]) {
        pack_unscaled(cpu, layout, (weights, 0), packed);
    }

    /// Convolves with weights that were [packed](Self::pack) for the instruction set of `cpu`.
    pub fn convolve(
        &self,
        cpu: Cpu,
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [i16],
        scratch: &mut [u8],
    ) {
        dispatch!(cpu, |simd| self.convolve_with((cpu, simd), schedule, packed, output, scratch));
    }

    pub(super) fn convolve_with<S: Simd>(
        &self,
        processor: (Cpu, S),
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [i16],
        scratch: &mut [u8],
    ) {
        drive(processor, schedule, (Shorts(self.input), packed, self), output, scratch);
    }
}

impl<S: Simd> Finish<S, S::Int> for Wide<'_> {
    type Output = i16;

    #[inline(always)]
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        Sums { low, high }: Sums<S::Int, PIXELS, VECTORS>,
        _: &[u8],
        place: Place<'_, i16>,
    ) {
        let halves = [low, high.unwrap_or([[simd.splat(0); VECTORS]; PIXELS])];
        self.finish_rows(
            simd,
            bytemuck::cast_slice(halves.as_flattened().as_flattened()),
            VECTORS,
            place,
        );
    }
}

impl Wide<'_> {
    /// `halves` has the low parts of all sums, and then their high parts.
    #[inline(never)]
    fn finish_rows<S: Simd>(
        &self,
        simd: S,
        halves: &[i32],
        vectors: usize,
        mut place: Place<'_, i16>,
    ) {
        let (low, high) = halves.split_at(halves.len() / 2);
        simd.enter(
            #[inline(always)]
            move || {
                for lane in (0..place.width()).step_by(S::LANES) {
                    let channel = place.channel + lane;
                    let scales: [Scale; 16] = front(&self.scales[channel..]);
                    let bias: [i64; 16] = front(self.bias.get(channel..).unwrap_or_default());
                    macro_rules! finish {
                        ($rounding:expr) => {
                            for pixel in 0..place.count() {
                                let at = pixel * vectors * S::LANES + lane;
                                let (low, high) = (&low[at..][..S::LANES], &high[at..][..S::LANES]);
                                let mut results = [0; 32];
                                for index in 0..S::LANES {
                                    let sum =
                                        i64::from(low[index]) + (i64::from(high[index]) << 16);
                                    let sum = sum.wrapping_add(bias[index]);
                                    results[index] =
                                        self.quantized.apply($rounding, scales[index], sum) as i16;
                                }
                                let row =
                                    &mut place.row(pixel).expect("it is below the count")[lane..];
                                simd.store_part(
                                    simd.load(&results),
                                    0,
                                    2,
                                    bytemuck::cast_slice_mut(row),
                                );
                            }
                        };
                    }
                    match self.quantized.rounding {
                        WideRounding::TWICE => finish!(WideRounding::TWICE),
                        WideRounding::SHORT => finish!(WideRounding::SHORT),
                        _ => finish!(WideRounding::ONCE),
                    }
                }
            },
        );
    }
}

/// The first values, filled up with zeros.
#[inline(always)]
fn front<T: Pod, const N: usize>(values: &[T]) -> [T; N] {
    values.first_chunk().copied().unwrap_or_else(|| {
        core::array::from_fn(|index| values.get(index).copied().unwrap_or(T::zeroed()))
    })
}
