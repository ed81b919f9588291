//! Kernels for floats.

use core::marker::PhantomData;

use super::plain::{each_window, shape, spread};
use super::{Cells, Core, Format, Job, Kernel, Shape};

/// [`Core::float_sums`] for any number of windows.
#[inline(always)]
pub(super) unsafe fn float_sums<const PIXELS: usize>(
    windows: [*const f32; PIXELS],
    panel: *const [f32; 4],
    depth: usize,
) -> [[f32; 4]; PIXELS] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = [*panel; PIXELS];
        for index in 0..depth {
            let weights = *panel.add(1 + index);
            for pixel in 0..PIXELS {
                let value = *windows[pixel].add(index);
                for lane in 0..4 {
                    sums[pixel][lane] += value * weights[lane];
                }
            }
        }
        sums
    }
}

/// Dense layers of floats.
pub struct Dense<C>(PhantomData<C>);

impl<C: Core> Kernel for Dense<C> {
    type Core = C;
    const SHAPE: Shape = shape::<f32>(Format::Floats, false, 4, 1);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        let (activation, depth) = (job.layer.numbers.activation, job.layer.depth as usize);
        for first in (0..job.count).step_by(4) {
            let tile = job.tile::<4>(first);
            let windows = tile.map(|(window, _)| window.cast::<f32>());
            for number in 0..job.panels {
                // SAFETY: the job has these windows, this panel, and room for its results.
                unsafe {
                    let panel = job.weights.cast::<[f32; 4]>().add(number * (depth + 1));
                    let sums: &[_] = match job.count - first {
                        1 => &float_sums([windows[0]], panel, depth),
                        _ => &C::float_sums(windows, panel, depth),
                    };
                    for ((_, output), sums) in tile.iter().zip(sums) {
                        *output.cast::<[f32; 4]>().add(number) =
                            sums.map(|sum| activation.apply(sum));
                    }
                }
            }
        }
    }
}

/// Depthwise layers of floats.
pub struct Depthwise<C>(PhantomData<C>);

impl<C: Core> Kernel for Depthwise<C> {
    type Core = C;
    const SHAPE: Shape = shape::<f32>(Format::Floats, true, 1, 1);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        let activation = job.layer.numbers.activation;
        // SAFETY: the caller's promise. A panel has the bias, and then a row of weights for each cell.
        unsafe {
            each_window::<f32>(&Self::SHAPE, job, |cells, panel| {
                let mut weights = panel.cast::<[f32; 4]>();
                let mut sums = *weights;
                for cell in cells {
                    weights = weights.add(1);
                    for lane in 0..4 {
                        sums[lane] += cell[lane] * (*weights)[lane];
                    }
                }
                sums.map(|sum| activation.apply(sum))
            });
        }
    }

    #[inline(never)]
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { spread::<C, f32>(cells, channels, strip_bytes) }
    }
}
