//! Steps that find the greatest element of each window, and that move values to or from there.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::number::{Convert, Number, Real};
use flexlite_runtime::kernels::pooling;
use flexlite_runtime::{Call, Fault};

use super::vectorized;
use super::windows::{Run, Walk, Windows, pixel, pixel_mut};

/// [`pooling::dilate`].
pub fn small_dilate(call: &mut Call) -> Result<(), Fault> {
    pooling::dilate(call.cpu, call.params(), [call.input(0), call.input(1)], call.output(0));
    Ok(())
}

/// [`pooling::winners`].
pub fn small_winners(call: &mut Call) -> Result<(), Fault> {
    let (Contest { windows, names_taps }, inputs) = (call.params(), [call.input(0), call.input(1)]);
    pooling::winners(call.cpu, windows, inputs, *names_taps == 1, call.output(0));
    Ok(())
}

/// Gives the greatest sum of an element of each window and its weight in input 1.
pub fn dilate<T: Real>(call: &mut Call) -> Result<(), Fault> {
    let (windows, input, filter) =
        (call.params::<Windows>(), call.input::<T>(0), call.input::<T>(1));
    let (row_len, channels) = (windows.row_len(), windows.channels as usize);
    let len = filter.len() / windows.taps();
    call.cpu.split(call.output::<T>(0), row_len, windows.row_cost(), |first, rows| {
        for (row, maxima) in (first..).zip(rows.chunks_mut(row_len)) {
            maxima.fill(T::LEAST_FINITE);
            for Run { tap, columns, source, stride } in windows.runs(row) {
                // Neighbouring pixels meet the repeats of the filter.
                let (weights, len) =
                    (pixel(filter, tap, len), if stride == 1 { len } else { channels });
                let maxima =
                    maxima[columns.start * channels..columns.end * channels].chunks_mut(len);
                let values = input[source * channels..].chunks(len.saturating_mul(stride));
                for (maxima, values) in maxima.zip(values) {
                    for ((max, value), &weight) in maxima.iter_mut().zip(values).zip(weights) {
                        let sum = value.plus(weight);
                        *max = if sum > *max { sum } else { *max };
                    }
                }
            }
        }
    });
    Ok(())
}

/// The parameters of [`winners`] and [`small_winners`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Contest {
    /// The windows.
    pub windows: Windows,
    /// 1 to give offsets into the filter, and 0 for the input.
    pub names_taps: u32,
}

/// Gives the offset of the first greatest element of each window. Input 1 may hold weights to add.
/// Output 1 is scratch, with a row for each thread.
pub fn winners<T: Real>(call: &mut Call) -> Result<(), Fault> {
    let (&Contest { ref windows, names_taps }, cpu) = (call.params(), call.cpu);
    let (input, filter) = (call.input::<T>(0), call.input::<T>(1));
    let (offsets, scratch) = (call.output::<u32>(0), call.output::<u8>(1));
    let (row_len, channels) = (windows.row_len(), windows.channels as usize);
    let start =
        |tap: usize, source: usize| (if names_taps == 1 { tap } else { source } * channels) as u32;
    let parts = cpu.parts(offsets.len() / row_len, windows.row_cost());
    cpu.split_with_scratch(parts, offsets, row_len, scratch, &|first, rows, scratch| {
        let maxima: &mut [T] = bytemuck::cast_slice_mut(&mut scratch[..row_len * size_of::<T>()]);
        for (row, offsets) in (first..).zip(rows.chunks_mut(row_len)) {
            vectorized::<T, 4>(
                cpu,
                #[inline(always)]
                || {
                    // The corner wins if nothing else does. In a pool it does so even if it is NaN.
                    for (column, corner) in windows.corners(row).enumerate() {
                        let maxima = pixel_mut(maxima, column, channels).iter_mut();
                        let bests = maxima.zip(pixel_mut(offsets, column, channels));
                        let values = pixel(input, corner, channels).iter().zip(start(0, corner)..);
                        for ((max, best), (&value, offset)) in bests.zip(values) {
                            (*max, *best) =
                                (if filter.is_empty() { value } else { T::LEAST_FINITE }, offset);
                        }
                    }
                    for run in windows.runs(row) {
                        let weights =
                            (!filter.is_empty()).then(|| pixel(filter, run.tap, channels));
                        for (column, source) in run.pixels() {
                            let maxima = pixel_mut(maxima, column, channels);
                            let offsets = pixel_mut(offsets, column, channels);
                            challenge(
                                maxima,
                                offsets,
                                pixel(input, source, channels),
                                weights,
                                start(run.tap, source),
                            );
                        }
                    }
                },
            );
        }
    });
    Ok(())
}

#[inline(always)]
fn challenge<T: Real>(
    maxima: &mut [T],
    offsets: &mut [u32],
    values: &[T],
    weights: Option<&[T]>,
    start: u32,
) {
    for channel in 0..values.len() {
        let value =
            weights.map_or(values[channel], |weights| values[channel].plus(weights[channel]));
        let (max, offset) = (maxima[channel], offsets[channel]);
        maxima[channel] = if value > max { value } else { max };
        offsets[channel] = if value > max { start + channel as u32 } else { offset };
    }
}

/// Makes offsets into a tensor count from the start of their part of it. The parameters are the
/// number of parts, and of the tensor's elements.
pub fn rebase<I: Convert>(call: &mut Call) -> Result<(), Fault> {
    let (&[parts, count], offsets) = (call.params::<[u32; 2]>(), call.input::<u32>(0));
    let len = offsets.len() / parts as usize;
    for ((indices, offsets), part) in
        call.output::<I>(0).chunks_mut(len).zip(offsets.chunks(len)).zip(0..)
    {
        let start = part * (count / parts);
        indices
            .iter_mut()
            .zip(offsets)
            .for_each(|(index, offset)| *index = (offset - start).convert());
    }
    Ok(())
}

/// Sums the values of input 0 at the offsets of input 1. The parameter is the number of parts, in
/// each of which the offsets start anew.
pub fn route<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let (values, offsets, output) = (call.input::<T>(0), call.input::<u32>(1), call.output::<T>(0));
    let parts = *call.params::<u32>() as usize;
    let (count, len) = (values.len() / parts, output.len() / parts);
    for (part, sums) in output.chunks_mut(len).enumerate() {
        sums.fill(T::ZERO);
        for (&value, &offset) in pixel(values, part, count).iter().zip(pixel(offsets, part, count))
        {
            sums[offset as usize] = sums[offset as usize].plus(value);
        }
    }
    Ok(())
}

/// Inputs: a tensor, its maxima, and values in its shape. Gives the value at the first element of
/// each window that equals its maximum, or zero.
pub fn pick_at_maxima<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let windows = call.params::<Windows>();
    let [input, maxima, values] = [0, 1, 2].map(|position| call.input::<T>(position));
    let (row_len, channels) = (windows.row_len(), windows.channels as usize);
    let cpu = call.cpu;
    cpu.split(call.output::<T>(0), row_len, windows.row_cost(), |first, rows| {
        for (row, picks) in (first..).zip(rows.chunks_mut(row_len)) {
            picks.fill(T::ZERO);
            let maxima = pixel(maxima, row, row_len);
            for run in windows.runs(row).reversed() {
                vectorized::<T, 4>(
                    cpu,
                    #[inline(always)]
                    || {
                        for (column, source) in run.pixels() {
                            let found =
                                [pixel(input, source, channels), pixel(values, source, channels)];
                            pick(
                                pixel_mut(picks, column, channels),
                                pixel(maxima, column, channels),
                                found,
                            );
                        }
                    },
                );
            }
        }
    });
    Ok(())
}

#[inline(always)]
fn pick<T: Number>(picks: &mut [T], maxima: &[T], [elements, values]: [&[T]; 2]) {
    for channel in 0..picks.len() {
        let is_max = elements[channel] == maxima[channel];
        picks[channel] = core::hint::select_unpredictable(is_max, values[channel], picks[channel]);
    }
}
