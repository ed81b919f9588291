//! Tuned float convolutions, and what may happen to their results before they are stored.

use super::finish::{Finish, Place, Sums};
use super::source::Floats;
use super::{Schedule, drive};
use crate::activation::Activation;
use crate::simd::Simd;
use crate::{Cpu, dispatch};
use bytemuck::{Pod, Zeroable};

/// Convolves floats with a filter from [`pack_f32`](super::pack_f32), packed for the instruction set of `cpu`.
pub fn convolve_f32(
    cpu: Cpu,
    (schedule, finish): (&Schedule, &FloatFinish),
    (input, packed): (&[f32], &[u8]),
    output: &mut [f32],
    scratch: &mut [u8],
) {
    dispatch!(cpu, |simd| drive(
        (cpu, simd),
        schedule,
        (Floats(input), packed, finish),
        output,
        scratch
    ));
}

/// The numbers of a [`FloatFinish`].
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Afterwards {
    /// The clamp before the residual is added.
    pub first: Activation,
    /// The channels of the residual, which may be fewer than the output's.
    pub residual_channels: u32,
    /// The clamp after it.
    pub second: Activation,
    /// 1 if a hard swish comes last.
    pub has_hard_swish: u32,
}

impl From<Activation> for Afterwards {
    fn from(first: Activation) -> Self {
        Self { first, residual_channels: 0, second: Activation::NONE, has_hard_swish: 0 }
    }
}

/// What happens to float sums, in this order: a clamp, a residual, a clamp, slopes, a hard swish.
#[derive(Clone, Copy)]
pub struct FloatFinish<'a> {
    /// The clamps and the rest.
    pub afterwards: Afterwards,
    /// Values to add, for each pixel; or none.
    pub residual: &'a [f32],
    /// What negative results of each channel are multiplied by; or none.
    pub slopes: &'a [f32],
}

impl From<Activation> for FloatFinish<'_> {
    fn from(activation: Activation) -> Self {
        Self { afterwards: activation.into(), residual: &[], slopes: &[] }
    }
}

impl FloatFinish<'_> {
    /// Finishes pixels of this many channels one value at a time, which specifies the results.
    pub fn apply_plainly(&self, channels: usize, values: &mut [f32]) {
        let Afterwards { first, residual_channels, second, has_hard_swish } = self.afterwards;
        for (pixel, values) in values.chunks_exact_mut(channels.max(1)).enumerate() {
            let residual =
                &self.residual[pixel * residual_channels as usize..][..residual_channels as usize];
            for (channel, value) in values.iter_mut().enumerate() {
                let x = first.apply(*value);
                let x = second.apply(residual.get(channel).map_or(x, |term| x + term));
                let x = self.slopes.get(channel).filter(|_| x < 0.0).map_or(x, |slope| x * slope);
                *value =
                    if has_hard_swish == 0 { x } else { x * ((x + 3.0).clamp(0.0, 6.0) * SIXTH) };
            }
        }
    }
}

const SIXTH: f32 = 1.0 / 6.0;

#[inline(always)]
fn clamp<S: Simd>(simd: S, Activation { min, max }: Activation, value: S::Float) -> S::Float {
    simd.clamp_f32(value, simd.splat_f32(min), simd.splat_f32(max))
}

impl<S: Simd> Finish<S, S::Float> for FloatFinish<'_> {
    type Output = f32;

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices show the tile")]
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        Sums { low: mut sums, .. }: Sums<S::Float, PIXELS, VECTORS>,
        _: &[u8],
        mut place: Place<'_, f32>,
    ) {
        let Afterwards { first, residual_channels, second, has_hard_swish } = self.afterwards;
        macro_rules! change_all {
            (|$value:ident, $vector:tt| $change:expr) => {
                for vector in 0..VECTORS {
                    for pixel in 0..PIXELS {
                        let ($value, $vector) = (sums[pixel][vector], vector);
                        sums[pixel][vector] = $change;
                    }
                }
            };
        }
        if first != Activation::NONE {
            change_all!(|x, _| clamp(simd, first, x));
        }
        if residual_channels != 0 {
            let channels = residual_channels as usize;
            let first = place.pixel * channels + place.channel;
            for vector in 0..VECTORS {
                let lanes = channels.saturating_sub(place.channel + vector * S::LANES);
                macro_rules! add {
                    ($lanes:expr) => {
                        for pixel in 0..PIXELS {
                            let at = first + pixel * place.spacing * channels + vector * S::LANES;
                            // Only a pixel that the place lacks can lie past the end.
                            let Some(terms) = self.residual.get(at..at + $lanes) else { break };
                            sums[pixel][vector] =
                                simd.add_f32(sums[pixel][vector], simd.load_f32(terms));
                        }
                    };
                }
                if lanes >= S::LANES {
                    add!(S::LANES);
                } else if lanes > 0 {
                    add!(lanes);
                }
            }
            if second != Activation::NONE {
                change_all!(|x, _| clamp(simd, second, x));
            }
        }
        if !self.slopes.is_empty() {
            let mut slopes = sums[0];
            for vector in 0..VECTORS {
                slopes[vector] = simd.load_f32(&self.slopes[place.channel + vector * S::LANES..]);
            }
            change_all!(|x, vector| {
                let (x, sloped) = (simd.to_bits(x), simd.to_bits(simd.mul_f32(x, slopes[vector])));
                simd.with_bits(simd.select_by_sign(x, sloped, x))
            });
        }
        if has_hard_swish != 0 {
            change_all!(|x, _| {
                let gate = clamp(simd, Activation::RELU6, simd.add_f32(x, simd.splat_f32(3.0)));
                simd.mul_f32(x, simd.mul_f32(gate, simd.splat_f32(SIXTH)))
            });
        }
        store(simd, sums, &mut place);
    }
}

/// Only the last vector of a row may be short.
#[inline(always)]
pub(super) fn store<S: Simd, const PIXELS: usize, const VECTORS: usize>(
    simd: S,
    sums: [[S::Float; VECTORS]; PIXELS],
    place: &mut Place<'_, f32>,
) {
    macro_rules! store {
        () => {
            for pixel in 0..PIXELS {
                let Some(row) = place.row(pixel) else { break };
                for vector in 0..VECTORS {
                    simd.store_f32(sums[pixel][vector], &mut row[vector * S::LANES..]);
                }
            }
        };
    }
    if place.width() == VECTORS * S::LANES {
        store!();
    } else {
        assert!(place.width() > (VECTORS - 1) * S::LANES && place.width() < VECTORS * S::LANES);
        store!();
    }
}
