//! Resizes images.

use flexlite_kernels::InstructionSet;
use flexlite_kernels::resize::{self, Lerp, Stretch, Weight, bilinear};

use crate::ElementType::{F32, I8, I16, U8};
use crate::steps::resize as steps;
use crate::{Error, Kernel, Op, Operand, Planner, Result, ensure, invalid, kernel, shape};

/// How an output pixel comes from the input pixels around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// It is a copy of the nearest.
    Nearest,
    /// It is a blend of the nearest four.
    Bilinear,
    /// It is such a blend with TensorFlow's roundings, and float32 whatever the input is.
    BilinearToFloat,
}

/// Where the pixels of a resized image lie in the original.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// Whether the corner pixels of the input and the output coincide.
    pub align_corners: bool,
    /// Whether a pixel lies at the middle of its cell, not at the start.
    pub half_pixel_centers: bool,
}

impl Sampling {
    /// Refuses both options at once.
    pub fn exclusive(self) -> Result<Self> {
        ensure!(
            !(self.align_corners && self.half_pixel_centers),
            "align_corners and half_pixel_centers exclude each other"
        );
        Ok(self)
    }

    /// The resizing from one height and width to another, of pixels with `channels` elements.
    pub fn between(
        self,
        from: [usize; 2],
        to: [usize; 2],
        channels: u64,
    ) -> Result<resize::Resize> {
        ensure!(!from.contains(&0) && !to.contains(&0), "an image has no pixels to resize");
        let longest = channels.saturating_mul(from[1].max(to[1]) as u64);
        ensure!(longest <= u32::MAX.into(), "a row is too long");
        let [rows, columns] = [0, 1].map(|axis| Stretch {
            input: from[axis] as u32,
            output: to[axis] as u32,
            aligns_corners: self.align_corners.into(),
            has_half_pixel_centers: self.half_pixel_centers.into(),
        });
        Ok(resize::Resize { rows, columns, channels: channels as u32 })
    }
}

/// The input at this position as the height and the width of an image.
pub fn image_size(node: &mut Planner, position: usize) -> Result<[usize; 2]> {
    match shape::from_ints(node.ints(position)?)?[..] {
        [height, width] if height > 0 && width > 0 => Ok([height, width]),
        ref size => Err(invalid!("size {size:?} must be a positive height and width")),
    }
}

/// Inputs: images as `[batch, height, width, channels]`, and their new height and width.
pub struct Resize {
    /// How pixels are made.
    pub method: Method,
    /// Where they lie.
    pub sampling: Sampling,
}

impl Op for Resize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let Self { method, sampling } = *self;
        if method != Method::Nearest {
            sampling.exclusive()?;
        }
        let input = node.input(0)?;
        let [batch, height, width, channels] = input.sizes()?;
        let size = image_size(node, 1)?;
        let shape = [batch, size[0], size[1], channels];
        let element = if method == Method::BilinearToFloat { F32 } else { input.element };
        let is_shifted = sampling.align_corners && sampling.half_pixel_centers;
        if input.shape[..] == shape && element == input.element && !is_shifted {
            return node.alias(0, element, &shape, &input);
        }
        // The nearest pixel is moved as bytes, whatever its type.
        let unit = if method == Method::Nearest { element.size() } else { 1 };
        let resize = sampling.between([height, width], size, channels as u64 * unit as u64)?;
        let output = node.output(0, element, &shape)?;
        let job = Job { resize, input, output };
        macro_rules! blend {
            ($element:ty, $weight:ty) => {
                blend!($element, $weight, steps::bilinear::<$element, $weight>)
            };
            ($element:ty, $weight:ty, $tuned:expr) => {
                match node.target().instruction_set {
                    InstructionSet::Reference => {
                        job.emit(node, kernel!(steps::plain_bilinear::<$element, $weight>))
                    }
                    _ => job.emit_with_scratch::<$weight>(node, kernel!($tuned)),
                }
            };
        }
        match (method, job.input.element) {
            (Method::Nearest, _) if unit > 0 => job.emit(node, kernel!(steps::nearest)),
            (Method::BilinearToFloat, F32) => {
                job.emit_with_scratch::<Lerp>(node, kernel!(steps::bilinear::<f32, Lerp>))
            }
            (Method::BilinearToFloat, U8) => {
                job.emit_with_scratch::<Lerp>(node, kernel!(steps::bilinear::<u8, Lerp>))
            }
            (Method::Bilinear, F32) => blend!(f32, f32),
            (Method::Bilinear, I8) => blend!(i8, i32),
            (Method::Bilinear, I16) => blend!(i16, i64),
            // LiteRT weighs uint8 in floats, which integers can stand in for if they never round.
            (Method::Bilinear, U8) if resize.rows.is_exact() && resize.columns.is_exact() => {
                blend!(u8, i32)
            }
            (Method::Bilinear, U8) => blend!(u8, f32, steps::bilinear_in_order),
            (_, other) => Err(Error::unsupported_type(other)),
        }
    }
}

struct Job<'g> {
    resize: resize::Resize,
    input: Operand<'g>,
    output: Operand<'g>,
}

impl Job<'_> {
    fn emit(&self, node: &mut Planner, kernel: Kernel) -> Result<()> {
        node.emit(kernel, &self.resize, &[self.input.storage], &[self.output.storage])
    }

    fn emit_with_scratch<W: Weight>(&self, node: &mut Planner, kernel: Kernel) -> Result<()> {
        if self.output.count() == 0 {
            return Ok(());
        }
        let each = bilinear::scratch_len::<W>(&self.resize);
        let scratch = node.scratch(each.saturating_mul(node.target().threads as u64));
        node.emit(kernel, &self.resize, &[self.input.storage], &[self.output.storage, scratch])
    }
}
