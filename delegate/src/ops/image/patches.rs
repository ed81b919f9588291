//! Copies the window at each position of an image into one pixel.

use bytemuck::{Pod, Zeroable};
use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{Bf16, Complex64, Complex128, U32, U64};
use flexlite_runtime::kernels::window::{Axis, Padding};
use flexlite_runtime::ops::pool::Window;
use flexlite_runtime::{Call, Fault, Op, Planner, Result, ensure, kernel, shape};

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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    rows: Axis,
    columns: Axis,
    /// The bytes of an input pixel.
    pixel: u64,
}

impl Op for Patches {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let [batch, height, width, channels] = input.sizes()?;
        let (rows, columns) = (self.0[0].over(height)?, self.0[1].over(width)?);
        let depth = shape::element_count(&[rows.size as usize, columns.size as usize, channels])?;
        let shape = [batch, rows.output as usize, columns.output as usize, depth];
        let output = node.output(0, input.element, &shape)?;
        let layout = Layout { rows, columns, pixel: input.element.bytes_for(channels) };
        node.emit(kernel!(patches), &layout, &[input.storage], &[output.storage])
    }
}

fn patches(call: &mut Call) -> Result<(), Fault> {
    let (&Layout { rows, columns, pixel }, input) = (call.params(), call.input::<u8>(0));
    let (pixel, height) = (pixel as usize, rows.output as usize);
    let (line, input_length) = (columns.size as usize * pixel, columns.input as usize * pixel);
    let patch = rows.size as usize * line;
    let length = columns.output as usize * patch;
    call.cpu.split(call.output::<u8>(0), length, length / 8, |first, output| {
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let (image, y) = (row / height * rows.input as usize, row % height);
            let down = rows.taps(y);
            for (x, output) in output.chunks_mut(patch).enumerate() {
                let across = columns.taps(x);
                if down.len() * across.len() * pixel < patch {
                    output.fill(0);
                }
                // Taps that are neighbours in the image are one copy.
                let run = if columns.dilation == 1 { across.len().max(1) } else { 1 };
                for i in down.clone() {
                    let source = &input[(image + rows.source(y, i)) * input_length..];
                    for j in across.clone().step_by(run) {
                        let source = &source[columns.source(x, j) * pixel..][..run * pixel];
                        output[i * line + j * pixel..][..run * pixel].copy_from_slice(source);
                    }
                }
            }
        }
    });
    Ok(())
}
