//! The steps of TFLite Micro's fixed-point audio front end. Integers wrap where its own do.

use core::num::Wrapping;

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::real_fft::{self, Sample};

use crate::{Call, Fault};

/// Multiplies rows by weights, and shifts right by the `u32` parameter.
pub fn window(call: &mut Call) -> Result<(), Fault> {
    let (shift, weights) = (*call.params::<u32>(), call.input::<i16>(1));
    let rows = call.input::<i16>(0).chunks_exact(weights.len());
    for (output, row) in call.output::<i16>(0).chunks_exact_mut(weights.len()).zip(rows) {
        for (output, (&sample, &weight)) in output.iter_mut().zip(row.iter().zip(weights)) {
            let product = (i32::from(sample) * i32::from(weight)) >> shift;
            *output = product.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        }
    }
    Ok(())
}

/// Shifts samples as far left as they all can go, and writes how far that was.
pub fn auto_scale(call: &mut Call) -> Result<(), Fault> {
    let input = call.input::<i16>(0);
    let shift = match input.iter().fold(0, |bits, sample| bits | sample.unsigned_abs()) {
        0 => 0,
        bits => bits.leading_zeros().saturating_sub(1),
    };
    call.output::<i16>(0)
        .iter_mut()
        .zip(input)
        .for_each(|(output, sample)| *output = sample << shift);
    call.output::<u32>(1)[0] = shift;
    Ok(())
}

/// An element type that [`rfft`] and [`irfft`] take.
pub trait Transformed {
    /// The type with the transform's arithmetic.
    type Sample: Sample;
}

impl Transformed for i16 {
    type Sample = Wrapping<i16>;
}

impl Transformed for i32 {
    type Sample = Wrapping<i32>;
}

impl Transformed for f32 {
    type Sample = f32;
}

/// Reads rows of samples and the twiddles, and writes rows of bins. The `u32` parameter is the
/// transform's length.
pub fn rfft<T: Transformed>(call: &mut Call) -> Result<(), Fault> {
    let (input, twiddles) = (call.input::<T::Sample>(0), call.input(1));
    let spectra = call.output(0).chunks_exact_mut(*call.params::<u32>() as usize / 2 + 1);
    let len = input.len() / spectra.len();
    for (row, spectrum) in spectra.enumerate() {
        real_fft::forward(twiddles, &input[row * len..][..len], spectrum);
    }
    Ok(())
}

/// Reads rows of bins and the twiddles, and writes rows of samples. It needs one row of scratch.
pub fn irfft<T: Transformed>(call: &mut Call) -> Result<(), Fault> {
    let (output, room) = (call.output::<T::Sample>(0), call.output(1));
    let spectra = call.input(0).chunks_exact(room.len() + 1);
    for (samples, spectrum) in output.chunks_exact_mut(2 * room.len()).zip(spectra) {
        real_fft::inverse(call.input(1), spectrum, room, samples);
    }
    Ok(())
}

/// Writes the squared magnitudes of the bins from one `u32` parameter up to the other, and zeros.
pub fn energy(call: &mut Call) -> Result<(), Fault> {
    let [start, end] = call.params::<[u32; 2]>().map(|bin| bin as usize);
    let (bins, output) = (call.input::<i16>(0).as_chunks::<2>().0, call.output::<u32>(0));
    output.fill(0);
    for (energy, bin) in output[start..end].iter_mut().zip(&bins[start..]) {
        *energy = bin.iter().map(|part| u32::from(part.unsigned_abs()).pow(2)).sum();
    }
    Ok(())
}

/// Reads energies, falling weights and rising weights; then for each slope its first energy, its
/// first weight and its width. A channel sums one slope's rise and the next one's fall.
pub fn filter_bank(call: &mut Call) -> Result<(), Fault> {
    let energies = call.input::<u32>(0);
    let [falling, rising, first_energies, first_weights, widths] =
        [1, 2, 3, 4, 5].map(|position| call.input::<i16>(position));
    let sum = |weights: &[i16], slope: usize| {
        let width = usize::try_from(widths[slope]).unwrap_or(0);
        let span = |first: i16| usize::try_from(first).ok().map(|first| first..first + width);
        let weights = weights.get(span(first_weights[slope])?)?;
        let terms = energies.get(span(first_energies[slope])?)?.iter().zip(weights);
        Some(terms.map(|(&energy, &weight)| i64::from(energy) * i64::from(weight)).sum::<i64>())
    };
    for (channel, output) in call.output::<i64>(0).iter_mut().enumerate() {
        let sums = sum(rising, channel).zip(sum(falling, channel + 1));
        let (rise, fall) = sums.ok_or(Fault::at("a channel is out of range", channel as i64))?;
        *output = rise + fall;
    }
    Ok(())
}

/// Writes the nearest integers to square roots, shifted right by the second input.
pub fn square_root(call: &mut Call) -> Result<(), Fault> {
    let shift = call.input::<i32>(1)[0];
    if !(0..32).contains(&shift) {
        return Err(Fault::at("the shift is not between 0 and 31", shift.into()));
    }
    for (output, &value) in call.output::<u32>(0).iter_mut().zip(call.input::<u64>(0)) {
        let root = value.isqrt();
        // A root never rounds up out of half the width that its square fits in.
        let rounds_up = value - root * root > root && root != 0xFFFF && root != 0xFFFF_FFFF;
        *output = (root as u32 + u32::from(rounds_up)) >> shift;
    }
    Ok(())
}

/// The parameters of [`subtract_noise`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Subtraction {
    /// For even and for odd channels, the weights of the signal and of the old estimate.
    pub smoothing: [[u32; 2]; 2],
    /// The part of the signal that always remains.
    pub floor: u32,
    /// The fraction bits of the above: less than 64.
    pub weight_bits: u32,
    /// The fraction bits of the estimate: less than 32.
    pub noise_bits: u32,
    /// 1 if the estimate may not exceed the signal.
    pub clamps: u32,
}

/// Takes a running estimate of noise from each channel. Writes the rest, the estimate, and the
/// estimate again as state.
pub fn subtract_noise(call: &mut Call) -> Result<(), Fault> {
    let Subtraction { smoothing, floor, weight_bits, noise_bits, clamps } = *call.params();
    let (output, estimates) = (call.output::<u32>(0), call.output::<u32>(2));
    let product = |value: u32, weight: u32| u64::from(value) * u64::from(weight);
    for (channel, &signal) in call.input::<u32>(0).iter().enumerate() {
        let (scaled, [new, old]) = (signal << noise_bits, smoothing[channel % 2]);
        let sum = product(scaled, new).wrapping_add(product(estimates[channel], old));
        let estimate = (sum >> weight_bits) as u32;
        estimates[channel] = if clamps == 1 { estimate.min(scaled) } else { estimate };
        let least = (product(signal, floor) >> weight_bits) as u32;
        output[channel] = (scaled.saturating_sub(estimate) >> noise_bits).max(least);
    }
    call.output::<u32>(1).copy_from_slice(estimates);
    Ok(())
}

/// The entries in the table of [`control_gain`]: three for the least noise, then a parabola for
/// each octave.
pub const GAINS: usize = 125;

/// Per-channel amplitude normalisation. Reads signals, noise estimates and a table of gains, and
/// shifts the ratio of signal to noise right by the `u32` parameter before it is compressed.
pub fn control_gain(call: &mut Call) -> Result<(), Fault> {
    const RATIO_BITS: u32 = 12;
    const OUTPUT_BITS: u32 = 6;
    let (shift, gains) = (*call.params::<u32>(), call.input::<i16>(2));
    let channels = call.input::<u32>(0).iter().zip(call.input::<u32>(1));
    for (output, (&signal, &noise)) in call.output::<u32>(0).iter_mut().zip(channels) {
        let ratio = ((u64::from(signal) * u64::from(gain(noise, gains) as u32)) >> shift) as u32;
        *output = match ratio < 2 << RATIO_BITS {
            true => (ratio * ratio) >> (2 + 2 * RATIO_BITS - OUTPUT_BITS),
            false => (ratio >> (RATIO_BITS - OUTPUT_BITS)) - (1 << OUTPUT_BITS),
        };
    }
    Ok(())
}

fn gain(noise: u32, gains: &[i16]) -> i16 {
    if noise <= 2 {
        return gains[noise as usize];
    }
    let first = 4 * noise.ilog2() as usize - 2;
    let [constant, linear, square] = [0, 1, 2].map(|i| Wrapping(i32::from(gains[first + i])));
    let fraction = Wrapping(fraction_of_octave(noise, 10) as i32);
    let rise = (((square * fraction) >> 5) + (linear << 5)) * fraction;
    (constant + ((rise + Wrapping(1 << 14)) >> 15)).0 as i16
}

/// The `bits` that follow the leading one of a value other than 0.
fn fraction_of_octave(value: u32, bits: u32) -> u32 {
    value << value.leading_zeros() << 1 >> (32 - bits)
}

/// Into how many parts the table of [`log`] cuts an octave.
pub const LOG_SEGMENTS: usize = 128;

/// Writes scaled natural logarithms. Its `u32` parameters are a left shift of the input and the
/// scale. The second input holds `log2(1 + x) - x` in 16 bits at both ends of each segment.
pub fn log(call: &mut Call) -> Result<(), Fault> {
    const LN_2: u64 = 45426;
    const SEGMENT: u32 = (1 << 16) / LOG_SEGMENTS as u32;
    let ([shift, scale], corrections) = (*call.params::<[u32; 2]>(), call.input::<u16>(1));
    for (output, value) in call.output::<i16>(0).iter_mut().zip(call.input::<u32>(0)) {
        let value = (value << shift).max(1);
        let fraction = fraction_of_octave(value, 16);
        let [low, high] = [0, 1].map(|i| i32::from(corrections[(fraction / SEGMENT) as usize + i]));
        let correction = low + (((high - low) * (fraction % SEGMENT) as i32) >> 16);
        let log2 = (value.ilog2() << 16) + fraction + correction as u32;
        let ln = ((LN_2 * u64::from(log2) + (1 << 15)) >> 16) as u32;
        *output = (scale.wrapping_mul(ln).wrapping_add(1 << 15) >> 16).min(i16::MAX as u32) as i16;
    }
    Ok(())
}
