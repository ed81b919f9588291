//! What the assembly of the [tuned](super::tuned) kernels computes, on the same weights and strips.

use super::rescale::{on_dsp, on_helium};
use super::{Cells, Format, Job, Shape};

/// # Safety
/// As for [`Kernel::run`](super::Kernel::run).
pub(super) unsafe fn run(shape: &Shape, job: &Job) {
    let (depth, numbers) = (job.layer.depth as usize, &job.layer.numbers);
    let panel_bytes = shape.panel_bytes(depth);
    for (pixel, output) in
        (0..job.count).flat_map(|pixel| (0..job.panels * shape.channels).map(move |at| (pixel, at)))
    {
        let ([(window, results)], number, channel) =
            (job.tile(pixel), output / shape.channels, output % shape.channels);
        // SAFETY: the job has this panel.
        let panel = unsafe {
            core::slice::from_raw_parts(job.weights.add(number * panel_bytes), panel_bytes)
        };
        let word = |at: usize| bytemuck::pod_read_unaligned::<i32>(&panel[at..][..4]);
        let half = |at: usize| i32::from(bytemuck::pod_read_unaligned::<i16>(&panel[at..][..2]));
        // SAFETY: it is only given places in the window.
        let byte =
            |at: usize| i32::from(unsafe { *window.add(number * job.strip_bytes + at) } as i8);
        let product = |index: usize| {
            let at = shape.weight_at(channel, index);
            match shape.format {
                Format::Folded if index.is_multiple_of(2) => (byte(index) - 127) * half(at),
                Format::Folded => {
                    (256 * byte(index) + 127 - byte(index - 1)) * i32::from(half(at - 1) as i8)
                }
                Format::Scaled => byte(at - shape.weight_at(0, 0)) * half(at),
                _ => byte(channel * job.strip_bytes / 4 + index) * i32::from(panel[at] as i8),
            }
        };
        let sum = (0..depth).map(product).fold(word(4 * channel), i32::wrapping_add);
        let factor = |index: usize| match shape.shares_factors {
            true => numbers.factors[index],
            false => word(shape.factor_at(depth, channel, index)),
        };
        let result = match shape.format {
            Format::Lanes => on_helium(numbers, sum, core::array::from_fn(factor)),
            _ => on_dsp(numbers, sum, core::array::from_fn(factor)),
        };
        // SAFETY: the pixel has whole panels.
        unsafe { *results.add(output) = result as u8 };
    }
}

/// # Safety
/// As for [`Kernel::spread`](super::Kernel::spread).
pub(super) unsafe fn spread(shape: &Shape, cells: Cells, channels: usize, strip_bytes: usize) {
    for channel in 0..channels {
        // SAFETY: the caller's promise.
        unsafe {
            if shape.format == Format::Lanes {
                cells.after(channel, channel * strip_bytes / 4).copy_as::<i8>();
            } else {
                let place = shape.weight_at(channel % 4, 0) - shape.weight_at(0, 0);
                cells.after(channel, channel / 4 * strip_bytes + place).map::<i8, i16>(i16::from);
            }
        }
    }
}
