//! The step that turns a spectrogram into mel-frequency cepstral coefficients.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_kernels::lanes::{Rows, zip};
use flexlite_kernels::simd::Simd;
use flexlite_kernels::{dispatch, math};

use crate::{Call, Fault};

/// How one frequency bin is shared between two neighbouring bands.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Share {
    /// The lower of the two, where band 0 lies below the first that counts.
    pub band: u32,
    /// The part that each gets.
    pub weights: [f32; 2],
}

/// The parameters of [`mfcc`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bins {
    /// The bins in a frame.
    pub count: u32,
    /// The bin that the first [`Share`] is for.
    pub first: u32,
    /// How many bands count.
    pub bands: u32,
}

/// Reads squared magnitudes, the bins' shares and a cosine matrix. Writes coefficients, with a frame in
/// each lane. It needs a vector of scratch for each share or coefficient, and two more than the bands.
pub fn mfcc(call: &mut Call) -> Result<(), Fault> {
    let (cpu, bins, shares) = (call.cpu, call.params::<Bins>(), call.input::<Share>(1));
    let (cosines, lanes, bands) = (call.input::<f32>(2), cpu.lanes(), bins.bands as usize);
    let (output, scratch) = (call.output::<u32>(0), call.output::<u32>(1));
    let (energies, values) = scratch.split_at_mut((bands + 2) * lanes);
    let (stride, width) = (bins.count as usize, cosines.len() / bands);
    let groups = call.input::<u32>(0).chunks(lanes * stride);
    for (frames, output) in groups.zip(output.chunks_mut(lanes * width)) {
        let (count, frames) = (output.len() / width, frames.get(bins.first as usize..));
        let rows = Rows { count, stride, width: shares.len(), places: &[] };
        rows.spread(cpu, frames.unwrap_or_default(), values);
        dispatch!(cpu, |simd| cepstrum(simd, shares, cosines, energies, values));
        Rows { count, stride: width, width, places: &[] }.collect(cpu, values, output);
    }
    Ok(())
}

/// Replaces the squared magnitudes in `values` by coefficients.
#[inline(always)]
fn cepstrum<S: Simd>(
    simd: S,
    shares: &[Share],
    cosines: &[f32],
    energies: &mut [u32],
    values: &mut [u32],
) {
    const LEAST_ENERGY: f32 = 1e-12;
    let energies: &mut [S::Float] = cast_slice_mut(energies);
    energies.fill(simd.splat_f32(0.0));
    for (&power, share) in cast_slice::<_, S::Float>(values).iter().zip(shares) {
        let magnitude = zip(power, power, |power, _| math::sqrt(power));
        for (energy, weight) in energies[share.band as usize..][..2].iter_mut().zip(share.weights) {
            *energy = simd.mul_add_f32(magnitude, simd.splat_f32(weight), *energy);
        }
    }
    let bands = energies.len() - 2;
    let logs = &mut energies[1..=bands];
    for energy in cast_slice_mut::<_, f32>(logs) {
        *energy = math::log(energy.clamp(LEAST_ENERGY, f32::INFINITY));
    }
    for (sum, row) in cast_slice_mut::<_, S::Float>(values).iter_mut().zip(cosines.chunks(bands)) {
        let mut total = simd.splat_f32(0.0);
        for (&cosine, &log) in row.iter().zip(&*logs) {
            total = simd.mul_add_f32(simd.splat_f32(cosine), log, total);
        }
        *sum = total;
    }
}
