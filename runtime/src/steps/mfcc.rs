//! The step that turns a spectrogram into mel-frequency cepstral coefficients.

use bytemuck::{Pod, Zeroable};

use crate::{Call, Fault};

/// How one frequency bin is shared between two neighbouring bands.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Share {
    /// The lower of the two, where band 0 lies below the first that counts.
    pub band: u64,
    /// The part that the lower one gets.
    pub weight: f64,
}

/// The parameters of [`mfcc`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bins {
    /// The bins in a frame.
    pub count: u32,
    /// The bin that the first [`Share`] is for.
    pub first: u32,
}

/// Reads squared magnitudes, the bins' shares and a cosine matrix. Writes coefficients, and needs an
/// `f64` of scratch for each band and for one more at either end.
pub fn mfcc(call: &mut Call) -> Result<(), Fault> {
    const LEAST_ENERGY: f64 = 1e-12;
    let (bins, shares, cosines) =
        (call.params::<Bins>(), call.input::<Share>(1), call.input::<f64>(2));
    let (output, energies) = (call.output::<f32>(0), call.output::<f64>(1));
    let bands = energies.len() - 2;
    let frames = call.input::<f32>(0).chunks_exact(bins.count as usize);
    for (frame, coefficients) in frames.zip(output.chunks_exact_mut(cosines.len() / bands)) {
        energies.fill(0.0);
        for (&power, share) in frame.iter().skip(bins.first as usize).zip(shares) {
            let magnitude = libm::sqrt(power.into());
            energies[share.band as usize] += magnitude * share.weight;
            energies[share.band as usize + 1] += magnitude - magnitude * share.weight;
        }
        let logs = &mut energies[1..=bands];
        logs.iter_mut()
            .for_each(|energy| *energy = libm::log(energy.clamp(LEAST_ENERGY, f64::INFINITY)));
        for (coefficient, row) in coefficients.iter_mut().zip(cosines.chunks_exact(bands)) {
            *coefficient =
                row.iter().zip(&*logs).map(|(cosine, log)| cosine * log).sum::<f64>() as f32;
        }
    }
    Ok(())
}
