//! Resizing, and its gradients.

mod bicubic;
mod fused;
mod gradient;
mod taps;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::*;
use flexlite_runtime::ops::resize::{Method, Resize, Sampling};
use flexlite_runtime::{Result, TypedBy, Types};

use self::{bicubic::Bicubic, gradient::Gradient, taps::Filter};
use super::{FLOATS, PIXELS};
use crate::ops::compose::{cast_input, lower_in};

const RESIZED: Types = PIXELS.and(&[Bf16]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("FusedResizeAndPadConv2D", Types::of(&[F16, F32, F64]), fused::lower),
    KernelRow::new("ResizeBicubic", RESIZED, |node| {
        cast_input(node, 0, &[F32, U8])?;
        let sampling = sampling(node)?;
        node.lower_to(Bicubic { sampling })
    }),
    KernelRow::new("ResizeBicubicGrad", Types::of(&[F32, F64]), |node| gradient(node, Filter::Cubic))
        .typed_by(TypedBy::Input(1)),
    KernelRow::new("ResizeBilinear", RESIZED, |node| {
        cast_input(node, 0, &[F32, U8])?;
        resize(node, Method::BilinearToFloat)
    }),
    KernelRow::new("ResizeBilinearGrad", FLOATS, |node| gradient(node, Filter::Linear))
        .typed_by(TypedBy::Input(1)),
    KernelRow::new("ResizeNearestNeighbor", RESIZED, |node| resize(node, Method::Nearest)),
    KernelRow::new("ResizeNearestNeighborGrad", FLOATS.and(&[I8, I32, U8]), |node| gradient(node, Filter::Nearest)),
];

fn sampling(node: &KernelNode) -> Result<Sampling> {
    let align_corners = node.op.get("align_corners")?;
    Sampling { align_corners, half_pixel_centers: node.op.get("half_pixel_centers")? }.exclusive()
}

fn resize(node: &mut KernelNode, method: Method) -> Result<()> {
    let sampling = sampling(node)?;
    node.lower_to(Resize { method, sampling })
}

fn gradient(node: &mut KernelNode, filter: Filter) -> Result<()> {
    let sums = match node.output_info(0)?.element {
        F64 => F64,
        element if element.is_integer() => I32,
        _ => F32,
    };
    if filter == Filter::Nearest {
        cast_input(node, 0, &[sums])?;
    }
    let form = Gradient { filter, sampling: sampling(node)? };
    lower_in(node, form.into(), sums)
}
