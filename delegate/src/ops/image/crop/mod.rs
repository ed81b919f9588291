//! Cuts boxes out of images and brings them to one size, and the gradients of that.

mod grid;
mod steps;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::*;
use flexlite_runtime::ops::resize::image_size;
use flexlite_runtime::ops::view::shape_input;
use flexlite_runtime::{Op, Planner, Result, Storage, TypedBy, Types};
use flexlite_runtime::{ensure, invalid, kernel, with_element};

use self::grid::Cropping;
use super::PIXELS;
use crate::ops::compose::{cast_input, lower_in};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("CropAndResize", PIXELS, |node| {
        cast_input(node, 0, &[F32, U8])?;
        let form =
            Crop { is_nearest: is_nearest(node)?, fill: node.op.get("extrapolation_value")? };
        node.lower_to(form)
    }),
    KernelRow::new("CropAndResizeGradBoxes", PIXELS, |node| {
        cast_input(node, 1, &[F32])?;
        node.lower_to(BoxGradient)
    })
    .typed_by(TypedBy::Input(1)),
    KernelRow::new("CropAndResizeGradImage", Types::of(&[F16, F32, F64]), |node| {
        let sums = if node.output_info(0)?.element == F64 { F64 } else { F32 };
        let form = ImageGradient { is_nearest: is_nearest(node)? };
        lower_in(node, form.into(), sums)
    })
    .typed_by(TypedBy::Output(0)),
];

fn is_nearest(node: &KernelNode) -> Result<bool> {
    Ok(node.op.get::<&str>("method")? == "nearest")
}

/// Checks the boxes at this position and, after them, the number of each one's image.
fn boxes(node: &mut Planner, position: usize, count: usize) -> Result<[Storage; 2]> {
    let (boxes, owners) = (node.input(position)?, node.input(position + 1)?);
    if count > 0 || boxes.count() > 0 {
        boxes.expect_shape(&[count, 4])?;
    }
    owners.expect_shape(&[count])?;
    Ok([boxes.storage, owners.storage])
}

/// Inputs: images, boxes, the image of each box, and the height and width of the crops.
struct Crop {
    is_nearest: bool,
    /// The value of pixels outside the image.
    fill: f32,
}

impl Op for Crop {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (images, [count]) = (node.input(0)?, node.input(2)?.sizes()?);
        let ([boxes, owners], [height, width]) = (boxes(node, 1, count)?, image_size(node, 3)?);
        let shape = images.sizes()?;
        let crops = [count, height, width, shape[3]];
        let cropping =
            Cropping { fill: self.fill, ..Cropping::new(shape, crops, self.is_nearest)? };
        let output = node.output(0, F32, &crops)?;
        let kernel = with_element!(images.element, [f32, u8], |T| kernel!(steps::crop::<T>))?;
        node.emit(kernel, &cropping, &[boxes, owners, images.storage], &[output.storage])
    }
}

/// Inputs: the gradients of crops, boxes, the image of each box, and the shape of the images.
struct ImageGradient {
    is_nearest: bool,
}

impl Op for ImageGradient {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (gradients, shape) = (node.input(0)?, shape_input(node, 3)?);
        let shape: [usize; 4] =
            shape[..].try_into().map_err(|_| invalid!("image_size {shape:?} must have 4 axes"))?;
        let crops = gradients.sizes()?;
        let (cropping, [boxes, owners]) =
            (Cropping::new(shape, crops, self.is_nearest)?, boxes(node, 1, crops[0])?);
        let element = node.output_info(0)?.element;
        let output = node.output(0, element, &shape)?;
        let kernel = with_element!(element, [f32, f64], |T| kernel!(steps::image_gradient::<T>))?;
        node.emit(kernel, &cropping, &[boxes, owners, gradients.storage], &[output.storage])
    }
}

/// Inputs: the gradients of crops, images, boxes, and the image of each box.
struct BoxGradient;

impl Op for BoxGradient {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (gradients, images) = (node.input(0)?, node.input(1)?);
        let crops = gradients.sizes()?;
        ensure!(crops[3] > 0, "{gradients} has no channels");
        let (cropping, [boxes, owners]) =
            (Cropping::new(images.sizes()?, crops, false)?, boxes(node, 2, crops[0])?);
        let output = node.output(0, F32, &[crops[0], 4])?;
        let inputs = [boxes, owners, gradients.storage, images.storage];
        node.emit(kernel!(steps::box_gradient), &cropping, &inputs, &[output.storage])
    }
}
