//! A convolution of images that are first resized and mirrored at their edges.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{F32, F64};
use flexlite_runtime::kernels::resize::{self, Lerp, Weight};
use flexlite_runtime::ops::resize::{Method, Resize, Sampling, image_size};
use flexlite_runtime::{Call, Fault, Op, Planner, Result, kernel};

use crate::ops::compose::Compose;
use crate::ops::nn::conv::convolve_mirrored;

pub fn lower(node: &mut KernelNode) -> Result<()> {
    let align_corners = node.op.get("resize_align_corners")?;
    let sampling = Sampling { align_corners, half_pixel_centers: false };
    let (element, inputs) = (node.input_info(0)?.element, [node.wide_input(0)?, node.input(1)?]);
    let resized = match element {
        F64 => node.compute(DoubleResize(sampling), inputs, F64),
        _ => node.compute(Resize { method: Method::BilinearToFloat, sampling }, inputs, F32),
    };
    let resized = node.cast(resized, element);
    convolve_mirrored(node, resized, node.input(2)?, node.input(3)?)
}

/// Bilinear resizing that stays in float64, which no op does on its own.
struct DoubleResize(Sampling);

impl Op for DoubleResize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, size) = (node.input(0)?, image_size(node, 1)?);
        let [batch, height, width, channels] = input.sizes()?;
        let resize = self.0.between([height, width], size, channels as u64)?;
        let output = node.output(0, F64, &[batch, size[0], size[1], channels])?;
        node.emit(kernel!(resize_doubles), &resize, &[input.storage], &[output.storage])
    }
}

fn resize_doubles(call: &mut Call) -> Result<(), Fault> {
    let (resize, input) = (call.params::<resize::Resize>(), call.input::<f64>(0));
    let between = |[from, to]: [f64; 2], share: Lerp| from + (to - from) * f64::from(share.0);
    let channels = resize.channels as usize;
    for (row, output) in call.output::<f64>(0).chunks_mut(resize.row_lengths()[1]).enumerate() {
        let y = Lerp::blend(&resize.rows, row % resize.rows.output as usize);
        let sources = y.positions.map(|source| resize.input_row(input, row, source));
        for (column, pixel) in output.chunks_mut(channels).enumerate() {
            let x = Lerp::blend(&resize.columns, column);
            for (channel, value) in pixel.iter_mut().enumerate() {
                let pair = |source: &[f64]| x.positions.map(|at| source[at * channels + channel]);
                *value = between(
                    sources.map(|source| between(pair(source), x.weights[1])),
                    y.weights[1],
                );
            }
        }
    }
    Ok(())
}
