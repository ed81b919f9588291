//! Steps that pool or finish pooling, and those that remember where each maximum was.

use core::ops::Div;

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::number::{Convert, Number, Real};
use flexlite_kernels::pooling;
use flexlite_kernels::window::Axis;

use crate::{Call, Fault};

/// [`pooling::max`].
pub fn small_max(call: &mut Call) -> Result<(), Fault> {
    pooling::max(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// [`pooling::max_bytes`].
pub fn small_max_bytes<const IS_SIGNED: bool>(call: &mut Call) -> Result<(), Fault> {
    pooling::max_bytes(call.cpu, call.params(), IS_SIGNED, call.input(0), call.output(0));
    Ok(())
}

/// [`pooling::average`].
pub fn small_average(call: &mut Call) -> Result<(), Fault> {
    pooling::average(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Calls `work(taps, sums, means)` for each run of results whose windows have equally many taps.
/// Input 1 holds the windows of the leading axes; along the others, they all have `params` taps.
#[inline(always)]
fn for_each_run<S: Pod, T: Pod>(call: &mut Call, mut work: impl FnMut(u32, &[S], &mut [T])) {
    const ONE: Axis = Axis::pointwise(1);
    let (windows, trailing_taps) = (call.input::<Axis>(1), *call.params::<u32>());
    let (sums, means) = (call.input::<S>(0), call.output::<T>(0));
    let run = sums.len() / windows.iter().map(|axis| axis.output as usize).product::<usize>();
    let (&last, outer) = windows.split_last().unwrap_or((&ONE, &[]));
    let line = run * last.output as usize;
    for ((sums, means), mut index) in sums.chunks(line).zip(means.chunks_mut(line)).zip(0u32..) {
        let mut taps = trailing_taps;
        for axis in outer.iter().rev() {
            taps *= axis.taps((index % axis.output) as usize).len() as u32;
            index /= axis.output;
        }
        for (position, (sums, means)) in sums.chunks(run).zip(means.chunks_mut(run)).enumerate() {
            work(taps * last.taps(position).len() as u32, sums, means);
        }
    }
}

/// Divides the sum of each window by the number of its taps that are inside the input.
pub fn average<S: Number + Div<Output = S>, T: Convert>(call: &mut Call) -> Result<(), Fault> {
    #[inline(always)]
    fn divide<S: Number + Div<Output = S>, T: Convert>(taps: u32, sums: &[S], means: &mut [T]) {
        let taps: S = taps.convert();
        means.iter_mut().zip(sums).for_each(|(mean, &sum)| *mean = (sum / taps).convert());
    }
    if const { !S::IS_INTEGER && size_of::<S>() == 4 && size_of::<T>() == 4 } {
        call.cpu.vectorized(
            #[inline(always)]
            || for_each_run::<S, T>(call, divide),
        );
    } else {
        for_each_run::<S, T>(call, divide);
    }
    Ok(())
}

/// `sum / taps` to nearest with ties away from zero, given what divides a size by `taps`.
#[inline(always)]
pub(super) fn rounded_quotient(sum: i32, taps: u32, divide: impl Fn(u32) -> u32) -> i32 {
    let size = divide(sum.unsigned_abs() + taps / 2) as i32;
    if sum < 0 { size.wrapping_neg() } else { size }
}

/// [`average`] for integers, to nearest with ties away from zero.
pub fn rounded_average<T: Convert>(call: &mut Call) -> Result<(), Fault> {
    call.cpu.vectorized(
        #[inline(always)]
        || {
            for_each_run::<i32, T>(
                call,
                #[inline(always)]
                |taps, sums, means| {
                    // Multiplying by this reciprocal divides exactly any number below 2^31.
                    let shift = 31 + taps.next_power_of_two().ilog2();
                    let reciprocal = (1u64 << shift).div_ceil(taps.max(1).into()) as u32;
                    for (mean, &sum) in means.iter_mut().zip(sums) {
                        let divide =
                            |size| ((u64::from(size) * u64::from(reciprocal)) >> shift) as u32;
                        *mean = rounded_quotient(sum, taps, divide).convert();
                    }
                },
            );
        },
    );
    Ok(())
}

/// Replaces each element of the output by its square root.
pub fn square_root(call: &mut Call) -> Result<(), Fault> {
    call.output::<f32>(0).iter_mut().for_each(|value| *value = libm::sqrtf(*value));
    Ok(())
}

/// Clamps the output between the two parameters.
pub fn clamp<T: Real>(call: &mut Call) -> Result<(), Fault> {
    let [min, max] = call.params::<[f32; 2]>().map(f32::convert);
    call.output::<T>(0).iter_mut().for_each(|value| *value = value.within(min, max));
    Ok(())
}

/// Windows over images that are laid out as `[batch, height, width, channels]`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ImageWindows {
    /// Along the height.
    pub rows: Axis,
    /// Along the width.
    pub columns: Axis,
    /// The elements in a pixel.
    pub channels: u32,
}

/// One position of [`ImageWindows`].
struct Window<'a> {
    windows: &'a ImageWindows,
    image: usize,
    row: usize,
    column: usize,
}

impl ImageWindows {
    fn at(&self, pixel: usize) -> Window<'_> {
        let (height, width) = (self.rows.output as usize, self.columns.output as usize);
        let (image, row, column) = (pixel / width / height, pixel / width % height, pixel % width);
        Window { windows: self, image, row, column }
    }
}

impl Window<'_> {
    /// Where the pixel under a tap starts.
    fn start(&self, down: usize, across: usize) -> usize {
        let ImageWindows { rows, columns, channels } = self.windows;
        let row = self.image * rows.input as usize + rows.source(self.row, down);
        (row * columns.input as usize + columns.source(self.column, across)) * *channels as usize
    }
}

/// Writes the maximum of each window, and as output 1 which tap it was, counted row by row.
pub fn max_with_tap(call: &mut Call) -> Result<(), Fault> {
    // MediaPipe adds this so that the index survives a trip through half floats and truncation.
    const MARGIN: f32 = 0.1;
    let (windows, input) = (call.params::<ImageWindows>(), call.input::<f32>(0));
    let channels = windows.channels as usize;
    let (maxima, taps) = (call.output::<f32>(0), call.output::<f32>(1));
    maxima.fill(f32::MIN);
    taps.fill(MARGIN);
    for (pixel, (maxima, taps)) in
        maxima.chunks_mut(channels).zip(taps.chunks_mut(channels)).enumerate()
    {
        let window = windows.at(pixel);
        for down in windows.rows.taps(window.row) {
            for across in windows.columns.taps(window.column) {
                let tap = down as f32 * windows.columns.size as f32 + across as f32 + MARGIN;
                let values = &input[window.start(down, across)..];
                for ((max, best), &value) in maxima.iter_mut().zip(&mut *taps).zip(values) {
                    (*max, *best) = if value > *max { (value, tap) } else { (*max, *best) };
                }
            }
        }
    }
    Ok(())
}

/// Puts each element at the tap of its window that input 1 names, with zeros elsewhere.
pub fn unpool(call: &mut Call) -> Result<(), Fault> {
    let (windows, output) = (call.params::<ImageWindows>(), call.output::<f32>(0));
    let (channels, width) = (windows.channels as usize, windows.columns.size as usize);
    let pixels = call.input::<f32>(0).chunks(channels).zip(call.input::<f32>(1).chunks(channels));
    output.fill(0.0);
    for (pixel, (values, taps)) in pixels.enumerate() {
        let window = windows.at(pixel);
        let (rows, columns) = (windows.rows.taps(window.row), windows.columns.taps(window.column));
        for (channel, (&value, &tap)) in values.iter().zip(taps).enumerate() {
            let (down, across) = (tap as usize / width, tap as usize % width);
            if !(tap > -1.0 && rows.contains(&down) && columns.contains(&across)) {
                return Err(Fault::at("an index is outside its window or the output", tap as i64));
            }
            output[window.start(down, across) + channel] = value;
        }
    }
    Ok(())
}
