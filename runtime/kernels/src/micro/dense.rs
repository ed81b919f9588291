//! Layers in which every output channel reads every input channel.

use super::images::copy;
use super::strip::Walk;
use super::{Cells, Core, Images, Job, Kernel, Layer};
use crate::window::Axis;

/// Computes the rows of `images` with weights that were packed for the kernel.
#[inline(always)]
pub fn dense<K: Kernel>(layer: &Layer, packed: &[u8], images: &Images, scratch: &mut [u8]) {
    assert!(K::Core::IS_BUILT && !K::SHAPE.is_depthwise);
    let (size, scratch) = (K::SHAPE.size, layer.prepare(&K::SHAPE, packed, scratch));
    let (rows, width) = (images.rows(layer.rows.output), layer.columns.output as usize);
    let (pixel, pitch) = (layer.inputs as usize * size, layer.outputs as usize * size);
    let mut job = Job {
        layer,
        weights: packed.as_ptr(),
        panels: (layer.outputs as usize).div_ceil(K::SHAPE.channels),
        windows: scratch,
        step: layer.strip.window_step as usize * pixel,
        count: width,
        output: images.output(layer.batches as usize * rows.len() * width * pitch, size).0,
        pitch,
        work: scratch,
        strip_bytes: 0,
        channels: 0,
    };
    for image in 0..layer.batches as usize {
        if layer.strip.cells > 0 {
            slide::<K>(&mut job, images, image);
            continue;
        }
        job.step = layer.step() * size;
        let row_bytes = layer.columns.input as usize * pixel;
        // Rows of windows that follow each other are as good as one.
        let is_flat = layer.rows.stride == 1 && layer.columns == Axis::pointwise(width as u32);
        let together = if is_flat { rows.len() } else { 1 };
        let mut row = rows.start;
        while row < rows.end {
            let offset =
                (image * layer.rows.input as usize + row * layer.rows.stride as usize) * row_bytes;
            read_directly::<K>(&mut job, images, offset, together * width);
            row += together;
        }
    }
}

/// Computes the rows of one image by way of the strip.
#[inline(never)]
fn slide<K: Kernel>(job: &mut Job, images: &Images, image: usize) {
    let (layer, size) = (job.layer, K::SHAPE.size);
    let [padding, strip] =
        [layer.padding, layer.windows].map(|at| job.work.wrapping_add(at as usize));
    let cell = layer.inputs as usize * size;
    Walk { layer, images, size, skipped: 0, padding, strip, cell }.run(
        image,
        images.rows(layer.rows.output),
        // SAFETY: the walk keeps to rows that it has checked and to the strip, which the layer has made room for.
        |cells| unsafe { cells.copy::<K::Core>(cell) },
        |windows| {
            job.windows = windows;
            // SAFETY: the strip has a row of windows, and `dense` has checked the rest.
            unsafe { multiply::<K>(job) }
        },
    );
}

/// Computes `count` pixels whose windows lie in the input from `offset` on.
#[inline(always)]
fn read_directly<K: Kernel>(job: &mut Job, images: &Images, mut offset: usize, mut count: usize) {
    let (layer, size, step) = (job.layer, K::SHAPE.size, job.step);
    let (window, read) = (layer.products as usize * size, layer.depth as usize * size);
    while count > 0 {
        let (start, available) = images.input(0, offset, window, size);
        if available >= read && !images.is_in_place() {
            (job.windows, job.count) = (start, count.min((available - read) / step + 1));
        } else {
            job.count = count.min((available - window) / step + 1).min(layer.at_once as usize);
            assert!(job.count > 0);
            let to = job.work.wrapping_add(layer.windows as usize);
            // SAFETY: the piece has these windows, and the layer has made room for that many.
            unsafe { copy::<K::Core>(start, to, (job.count - 1) * step + window) };
            job.windows = to;
        }
        // SAFETY: the windows can be read to their padded depth, and `dense` has checked the rest.
        unsafe { multiply::<K>(job) };
        (offset, count) = (offset + job.count * step, count - job.count);
    }
}

/// Runs a job, and moves its output on.
///
/// # Safety
/// As for [`Kernel::run`], but a pixel of the output need not be whole panels.
#[inline(always)]
unsafe fn multiply<K: Kernel>(job: &mut Job) {
    // SAFETY: the caller's promise.
    unsafe {
        if (job.layer.outputs as usize).is_multiple_of(K::SHAPE.channels) {
            K::run(job)
        } else {
            staged::<K>(job)
        }
    }
    job.output = job.output.wrapping_add(job.count * job.pitch);
}

/// Runs a job tile by tile into scratch that has room for whole panels.
#[inline(never)]
unsafe fn staged<K: Kernel>(job: &Job) {
    let output = job.work.wrapping_add(job.layer.staging as usize);
    let pitch = job.panels * K::SHAPE.channels * K::SHAPE.size;
    for first in (0..job.count).step_by(K::SHAPE.pixels) {
        let ([(windows, to)], count) = (job.tile(first), (job.count - first).min(K::SHAPE.pixels));
        // SAFETY: the layer has made room for one tile.
        unsafe {
            K::run(&Job { windows, count, output, pitch, ..*job });
            Cells { from: output, from_step: pitch, to, to_step: job.pitch, count }
                .copy::<K::Core>(job.pitch);
        }
    }
}
