//! Pools with small windows in one pass, with a vector of channels at a time. The passes of
//! [`fold`](crate::fold) specify their results, and serve larger windows and targets with no vectors.

mod walk;

use bytemuck::{Pod, Zeroable};

use crate::Cpu;
use crate::lanes::LANE_NUMBERS;
use crate::simd::{Simd, dispatch_vectors};
use crate::window::Axis;

/// The most taps that a window may have.
const MOST_TAPS: usize = 32;

/// Windows over `[batch, depth, height, width, channels]`. Rows count through the batch.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Windows {
    /// Along the depth, the height and the width.
    pub axes: [Axis; 3],
    /// The elements in a pixel.
    pub channels: u32,
}

impl Windows {
    /// Whether these kernels can take them: they are small, and each has a tap inside the input.
    pub fn are_small(&self) -> bool {
        self.taps() <= MOST_TAPS && self.axes.iter().all(Axis::always_reaches)
    }

    /// The taps of a window.
    #[inline]
    pub fn taps(&self) -> usize {
        self.axes.iter().fold(1, |taps, axis| taps.saturating_mul(axis.size as usize))
    }

    /// The elements in a row of results.
    #[inline]
    pub fn row_len(&self) -> usize {
        self.axes[2].output as usize * self.channels as usize
    }

    /// The element operations for one row, if each tap takes one.
    #[inline]
    pub fn row_cost(&self) -> usize {
        self.row_len().saturating_mul(self.taps()) / 4 + 1
    }
}

/// Writes the largest element of each window that is not NaN, and at least the least finite float.
pub fn max(cpu: Cpu, windows: &Windows, input: &[f32], output: &mut [f32]) {
    cpu.split(output, windows.row_len(), windows.row_cost(), |first, rows| {
        dispatch_vectors!(cpu, |simd| windows.walk(
            simd,
            (first, rows),
            true,
            #[inline(always)]
            |place| {
                let (input, mut max) = (&input[place.start..], simd.splat_f32(f32::MIN));
                for tap in place.taps {
                    max = simd.max_f32(simd.load_f32(&input[tap.offset as usize..]), max);
                }
                simd.to_bits(max)
            }
        ));
    });
}

/// Writes the largest byte of each window.
pub fn max_bytes(cpu: Cpu, windows: &Windows, is_signed: bool, input: &[u8], output: &mut [u8]) {
    cpu.split(output, windows.row_len(), windows.row_cost() / 4 + 1, |first, rows| {
        dispatch_vectors!(cpu, |simd| {
            let least = simd.splat(bytemuck::cast([i8::MIN; 4]));
            let flip = if is_signed { simd.splat(0) } else { least };
            windows.walk(
                simd,
                (first, rows),
                true,
                #[inline(always)]
                |place| {
                    let (input, mut max) = (&input[place.start..], least);
                    for tap in place.taps {
                        max = simd
                            .max_i8(simd.xor(simd.load(&input[tap.offset as usize..]), flip), max);
                    }
                    simd.xor(max, flip)
                },
            );
        });
    });
}

/// Writes the mean of the taps of each window that are inside the input.
pub fn average(cpu: Cpu, windows: &Windows, input: &[f32], output: &mut [f32]) {
    cpu.split(output, windows.row_len(), windows.row_cost(), |first, rows| {
        dispatch_vectors!(cpu, |simd| windows.walk(
            simd,
            (first, rows),
            true,
            #[inline(always)]
            |place| {
                let (input, mut sum) = (&input[place.start..], simd.splat_f32(0.0));
                for tap in place.taps {
                    sum = simd.add_f32(sum, simd.load_f32(&input[tap.offset as usize..]));
                }
                simd.to_bits(simd.div_f32(sum, simd.splat_f32(place.taps.len() as i32 as f32)))
            }
        ));
    });
}

/// [`max`] of each element plus its weight. The `filter` repeats the channels of each tap, for
/// [`MOST_LANES`](crate::lanes::MOST_LANES) elements more at least.
pub fn dilate(cpu: Cpu, windows: &Windows, [input, filter]: [&[f32]; 2], output: &mut [f32]) {
    let pitch = filter.len() / windows.taps();
    cpu.split(output, windows.row_len(), windows.row_cost(), |first, rows| {
        dispatch_vectors!(cpu, |simd| windows.walk(
            simd,
            (first, rows),
            true,
            #[inline(always)]
            |place| {
                let (input, mut max) = (&input[place.start..], simd.splat_f32(f32::MIN));
                for tap in place.taps {
                    let weights =
                        simd.load_f32(&filter[tap.number as usize * pitch + place.channel..]);
                    let values = simd.load_f32(&input[tap.offset as usize..]);
                    max = simd.max_f32(simd.add_f32(values, weights), max);
                }
                simd.to_bits(max)
            }
        ));
    });
}

/// Writes the offset of the first greatest element of each window. With no `filter`, the first tap
/// wins even if it is NaN. A filter has weights to add, and `names_taps` asks for offsets into it.
/// If no sum is above the least finite float, that offset is in its first tap.
pub fn winners(
    cpu: Cpu,
    windows: &Windows,
    [input, filter]: [&[f32]; 2],
    names_taps: bool,
    offsets: &mut [u32],
) {
    let (channels, is_plain) = (windows.channels, filter.is_empty());
    cpu.split(offsets, windows.row_len(), windows.row_cost(), |first, rows| {
        dispatch_vectors!(cpu, |simd| windows.walk(
            simd,
            (first, rows),
            is_plain,
            #[inline(always)]
            |place| {
                let (input, zero) = (&input[place.start..], simd.splat(0));
                let mut max =
                    if is_plain { simd.load_f32(input) } else { simd.splat_f32(f32::MIN) };
                let mut best = zero;
                for tap in &place.taps[usize::from(is_plain)..] {
                    let (mut values, in_filter) = (
                        simd.load_f32(&input[tap.offset as usize..]),
                        tap.number.wrapping_mul(channels),
                    );
                    if !is_plain {
                        values = simd.add_f32(
                            values,
                            simd.load_f32(&filter[in_filter as usize + place.channel..]),
                        );
                    }
                    let (new, offset) = (
                        simd.max_f32(values, max),
                        if names_taps { in_filter } else { tap.offset },
                    );
                    let change = simd.xor(simd.to_bits(new), simd.to_bits(max));
                    let has_changed = simd.or(change, simd.sub(zero, change));
                    (max, best) =
                        (new, simd.select_by_sign(has_changed, simd.splat(offset as i32), best));
                }
                let start = if names_taps { place.channel } else { place.start };
                simd.add(best, simd.add(simd.splat(start as i32), simd.load(&LANE_NUMBERS)))
            }
        ));
    });
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::{InstructionSet, lanes::MOST_LANES, pool::ThreadPool, window::Padding};

    /// For each result, the number of each tap inside the input with the offset that it reads.
    fn plain_taps(windows: &Windows, batch: usize) -> Vec<Vec<(usize, usize)>> {
        let mut results: Vec<_> = (0..batch).map(|image| vec![(0, image)]).collect();
        for axis in windows.axes.into_iter().chain([Axis::pointwise(windows.channels)]) {
            let along = |outer: &[(usize, usize)], at| {
                let pairs =
                    outer.iter().flat_map(|&pair| axis.taps(at).map(move |tap| (pair, tap)));
                let [size, input] = [axis.size as usize, axis.input as usize];
                pairs
                    .map(|((number, offset), tap)| {
                        (number * size + tap, offset * input + axis.source(at, tap))
                    })
                    .collect()
            };
            results = results
                .iter()
                .flat_map(|outer| (0..axis.output as usize).map(|at| along(outer, at)))
                .collect();
        }
        results
    }

    #[test]
    fn every_kernel_agrees_with_plain_loops() {
        let (threads, mut checked) = (ThreadPool::new(3).unwrap(), 0);
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let axes = [3, 7, 12].map(|most| {
                let padding = random.choice([Padding::Same, Padding::Valid]).unwrap();
                Axis::new(
                    random.u32(2..=most),
                    random.u32(1..4),
                    random.u32(1..3),
                    random.u32(1..3),
                    padding,
                )
                .unwrap()
            });
            let channels = random.choice([1, 3, 8, 21, 70]).unwrap();
            let windows = Windows { axes, channels: channels as u32 };
            if !windows.are_small() {
                continue;
            }
            let count = axes.iter().fold(2 * channels, |count, axis| count * axis.input as usize);
            let bytes: Vec<u8> = (0..count).map(|_| random.u8(..)).collect();
            let input: Vec<f32> = bytes.iter().map(|&byte| byte.into()).collect();
            let weight = |tap: usize, at: usize| (tap * 7 + at % channels * 3) as f32;
            let pitch = channels + MOST_LANES;
            let filter: Vec<_> =
                (0..windows.taps() * pitch).map(|at| weight(at / pitch, at % pitch)).collect();
            let results = plain_taps(&windows, 2);
            for cpu in InstructionSet::ALL
                .into_iter()
                .filter(|set| set.has_vectors())
                .filter_map(|set| Cpu::new(set, &threads))
            {
                let [mut maxima, mut means, mut dilated] =
                    [(); 3].map(|_| vec![0.0; results.len()]);
                let (mut greatest, mut offsets) = (vec![0; results.len()], vec![0; results.len()]);
                max(cpu, &windows, &input, &mut maxima);
                max_bytes(cpu, &windows, false, &bytes, &mut greatest);
                average(cpu, &windows, &input, &mut means);
                dilate(cpu, &windows, [&input, &filter], &mut dilated);
                winners(cpu, &windows, [&input, &[]], false, &mut offsets);
                let once: Vec<_> =
                    filter.chunks(pitch).flat_map(|tap| &tap[..channels]).copied().collect();
                let [mut sources, mut weights] = [(); 2].map(|_| offsets.clone());
                winners(cpu, &windows, [&input, &once], false, &mut sources);
                winners(cpu, &windows, [&input, &once], true, &mut weights);
                for (i, taps) in results.iter().enumerate() {
                    let best = taps.iter().rev().max_by_key(|tap| bytes[tap.1]).unwrap().1;
                    let mean = taps.iter().map(|tap| input[tap.1]).sum::<f32>() / taps.len() as f32;
                    let sums = taps.iter().map(|&(tap, at)| input[at] + weight(tap, at));
                    assert_eq!(
                        (maxima[i], greatest[i], means[i], dilated[i], offsets[i]),
                        (input[best], bytes[best], mean, sums.fold(0.0, f32::max), best as u32),
                        "seed {seed}, {cpu:?}, result {i}"
                    );
                    assert_eq!(input[sources[i] as usize] + once[weights[i] as usize], dilated[i]);
                    checked += 1;
                }
            }
        }
        assert!(checked > 10_000 || !InstructionSet::best().has_vectors());
    }
}
