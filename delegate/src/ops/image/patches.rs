//! Copies the window at each position of an image into one pixel.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{Bf16, Complex64, Complex128, U32, U64};
use flexlite_runtime::kernels::window::Padding;
use flexlite_runtime::ops::{pad, pool::Window, view::View};
use flexlite_runtime::{Op, Planner, Result, ensure, shape};

use super::PIXELS;

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[KernelRow::new(
    "ExtractImagePatches",
    PIXELS.and(&[Bf16, U32, U64, Complex64, Complex128]),
    lower,
)];

fn lower(node: &mut KernelNode) -> Result<()> {
    let spatial = |name| {
        let [batch, height, width, channels]: [i64; 4] = node.op.get(name)?;
        ensure!(batch == 1 && channels == 1, "{name} must be 1 for the batch and the channels");
        Ok([height, width])
    };
    let (sizes, strides, rates) = (spatial("ksizes")?, spatial("strides")?, spatial("rates")?);
    let padding =
        if node.op.get::<&str>("padding")? == "SAME" { Padding::Same } else { Padding::Valid };
    node.lower_to(Patches([0, 1].map(|axis| Window {
        size: sizes[axis],
        stride: strides[axis],
        dilation: rates[axis],
        padding,
    })))
}

/// The window down an image, and the one across it. Taps outside the image are zeros.
struct Patches([Window; 2]);

impl Op for Patches {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let [batch, height, width, channels] = input.sizes()?;
        let (rows, columns) = (self.0[0].over(height)?, self.0[1].over(width)?);
        let depth = shape::element_count(&[rows.size as usize, columns.size as usize, channels])?;
        let shape = [batch, rows.output as usize, columns.output as usize, depth];
        let zero = View::zero(node, input.element);
        pad::patches(node, &input, &[rows, columns], &zero)?.into_output(node, 0, &shape)
    }
}
