//! Layers in which each output channel reads its own input channel.
//!
//! Each panel of channels has a strip of its own. A pass takes as many panels down the image as the scratch holds.

use super::strip::Walk;
use super::{Core, Images, Job, Kernel, Layer};

/// Computes the rows of `images` with weights that were packed for the kernel.
#[inline(always)]
pub fn depthwise<K: Kernel>(layer: &Layer, packed: &[u8], images: &Images, scratch: &mut [u8]) {
    let shape = K::SHAPE;
    assert!(K::Core::IS_BUILT && shape.is_depthwise);
    let scratch = layer.prepare(&shape, packed, scratch);
    let [padding, strip] =
        [layer.padding, layer.windows].map(|at| scratch.wrapping_add(at as usize));
    let (rows, count) = (images.rows(layer.rows.output), layer.columns.output as usize);
    let (size, cell, outputs) = (shape.size, shape.cell_bytes(), layer.outputs as usize);
    let (pitch, strip_bytes) = (outputs * size, shape.strip_bytes(layer.strip.cells as usize));
    let (output, _) = images.output(layer.batches as usize * rows.len() * count * pitch, size);
    let mut first = 0;
    while first < outputs {
        let channels = (outputs - first).min(layer.at_once as usize * shape.channels);
        let mut job = Job {
            layer,
            weights: packed[first / shape.channels * shape.panel_bytes(layer.depth as usize)..]
                .as_ptr(),
            panels: channels.div_ceil(shape.channels),
            windows: strip,
            step: layer.strip.window_step as usize * cell,
            count,
            output: output.wrapping_add(first * size),
            pitch,
            work: scratch,
            strip_bytes,
            channels,
        };
        for image in 0..layer.batches as usize {
            Walk { layer, images, size, skipped: first * size, padding, strip, cell }.run(
                image,
                rows.clone(),
                // SAFETY: the walk keeps to rows that it has checked and to the strips, which the layer has made room for.
                |cells| unsafe { K::spread(cells, channels, strip_bytes) },
                |windows| {
                    job.windows = windows;
                    // SAFETY: the strips have a row of windows, and the weights and the output are checked above.
                    unsafe { K::run(&job) };
                    job.output = job.output.wrapping_add(count * pitch);
                },
            );
        }
        first += channels;
    }
}
