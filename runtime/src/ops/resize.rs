//! Resizes images.

use flexlite_kernels::resize::{self, Stretch};

use crate::steps::resize as steps;
use crate::{Op, Planner, Result, ensure, invalid, kernel, shape, with_element};

/// How an output pixel comes from the input pixels around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// It is a copy of the nearest.
    Nearest,
    /// It is a blend of the nearest four.
    Bilinear,
}

/// Inputs: images as `[batch, height, width, channels]`, and their new height and width.
pub struct Resize {
    /// How pixels are sampled.
    pub method: Method,
    /// Whether the corner pixels of the input and the output coincide.
    pub align_corners: bool,
    /// Whether a pixel lies at the middle of its cell, not at the start.
    pub half_pixel_centers: bool,
}

impl Op for Resize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let is_bilinear = self.method == Method::Bilinear;
        ensure!(
            !(is_bilinear && self.align_corners && self.half_pixel_centers),
            "align_corners and half_pixel_centers exclude each other"
        );
        let input = node.input(0)?;
        let [batch, input_height, input_width, channels] = input.sizes()?;
        let [height, width] = match shape::from_ints(node.ints(1)?)?[..] {
            [height, width] if height > 0 && width > 0 => [height, width],
            ref size => return Err(invalid!("size {size:?} must be a positive height and width")),
        };
        let shape = [batch, height, width, channels];
        if input.shape[..] == shape && !(self.align_corners && self.half_pixel_centers) {
            return node.alias(0, input.element, &shape, &input);
        }
        ensure!(input_height * input_width > 0, "{input} has no pixels to resize");
        let output = node.output(0, input.element, &shape)?;
        let stretch = |input: usize, output: usize| Stretch {
            input: input as u32,
            output: output as u32,
            aligns_corners: self.align_corners.into(),
            has_half_pixel_centers: self.half_pixel_centers.into(),
        };
        let (rows, columns) = (stretch(input_height, height), stretch(input_width, width));
        // The nearest pixel is moved as bytes, whatever its type.
        let channels = channels as u64 * if is_bilinear { 1 } else { input.element.size() as u64 };
        ensure!(channels * width.max(input_width) as u64 <= u32::MAX.into(), "a row is too long");
        let resize = resize::Resize { rows, columns, channels: channels as u32 };
        if !is_bilinear {
            ensure!(input.element.size() > 0, "{input} is not made of whole bytes");
            return node.emit(
                kernel!(steps::nearest),
                &resize,
                &[input.storage],
                &[output.storage],
            );
        }
        let (kernel, scratch) = with_element!(input.element, [f32, i8, u8, i16], |T| {
            (kernel!(steps::bilinear::<T>), resize.scratch_len::<T>())
        })?;
        if output.count() == 0 {
            return Ok(());
        }
        let scratch = node.scratch(scratch.saturating_mul(node.target().threads as u64));
        node.emit(kernel, &resize, &[input.storage], &[output.storage, scratch])
    }
}
