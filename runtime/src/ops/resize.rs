//! Resizes images.

use flexlite_kernels::InstructionSet;
use flexlite_kernels::resize::bilinear::{self, Blended, Weight};
use flexlite_kernels::resize::{self, Stretch};

use crate::ElementType::{F32, I8, I16, U8};
use crate::steps::resize as steps;
use crate::{Error, Op, Operand, Planner, Result, Target, ensure, invalid, kernel, shape};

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
        match (self.method, input.element) {
            (Method::Nearest, element) if element.size() > 0 => {
                node.emit(kernel!(steps::nearest), &resize, &[input.storage], &[output.storage])
            }
            (_, F32) => blend::<f32, f32>(node, &resize, &input, &output),
            (_, I8) => blend::<i8, i32>(node, &resize, &input, &output),
            (_, I16) => blend::<i16, i64>(node, &resize, &input, &output),
            // LiteRT weighs uint8 in floats, whose roundings only the plain kernel can repeat.
            (_, U8) if rows.is_exact() && columns.is_exact() => {
                blend::<u8, i32>(node, &resize, &input, &output)
            }
            (_, U8) => {
                let kernel = kernel!(steps::plain_bilinear::<u8, f32>);
                node.emit(kernel, &resize, &[input.storage], &[output.storage])
            }
            (_, other) => Err(Error::unsupported_type(other)),
        }
    }
}

fn blend<T: Blended<W>, W: Weight>(
    node: &mut Planner,
    resize: &resize::Resize,
    input: &Operand,
    output: &Operand,
) -> Result<()> {
    let Target { instruction_set, threads } = node.target();
    if instruction_set == InstructionSet::Reference || output.count() == 0 {
        let kernel = kernel!(steps::plain_bilinear::<T, W>);
        return node.emit(kernel, resize, &[input.storage], &[output.storage]);
    }
    let scratch = node.scratch(bilinear::scratch_len::<W>(resize).saturating_mul(threads as u64));
    node.emit(
        kernel!(steps::bilinear::<T, W>),
        resize,
        &[input.storage],
        &[output.storage, scratch],
    )
}
