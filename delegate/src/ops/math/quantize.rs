//! Quantisation by ranges of floats, real and fake.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{self, *};
use flexlite_runtime::kernels::window::Axis;
use flexlite_runtime::ops::elementwise::{Apply, Cast};
use flexlite_runtime::ops::fold::{Folding, Reduction};
use flexlite_runtime::{Kernel, Op, Planner, Result, TensorId, TypedBy, Types};
use flexlite_runtime::{ensure, functions, kernel, shape, unsupported};

use super::element;
use super::levels::{self, *};
use crate::ops::compose::{Compose, lower_through};

const SINGLE: Types = Types::of(&[F32]);
const QUANTIZED: Types = Types::of(&[I8, I16, I32, U8, U16]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("FakeQuantWithMinMaxArgs", SINGLE, |node| fake(node, None, kernel!(prepare::<Fake>))),
    KernelRow::new("FakeQuantWithMinMaxVars", SINGLE, |node| fake(node, None, kernel!(prepare::<FakeByDivision>))),
    KernelRow::new("FakeQuantWithMinMaxVarsPerChannel", SINGLE, |node| fake(node, Some(-1), kernel!(prepare::<Fake>))),
    KernelRow::new("FakeQuantWithMinMaxArgsGradient", SINGLE, |node| fake_gradient(node, None)),
    KernelRow::new("FakeQuantWithMinMaxVarsGradient", SINGLE, |node| fake_gradient(node, None)),
    KernelRow::new("FakeQuantWithMinMaxVarsPerChannelGradient", SINGLE, |node| fake_gradient(node, Some(-1))),
    KernelRow::new("QuantizeV2", QUANTIZED, quantize).typed_by(TypedBy::Output(0)),
    KernelRow::new("Dequantize", QUANTIZED, dequantize),
];

/// The axis along which each position has a range of its own, if any does.
type Channels = Option<i64>;

/// Inputs: where each range starts, and ends. Outputs: their [`Levels`], and the same of the ranges
/// that those cover.
struct Prepare {
    kernel: Kernel,
    integers: Integers,
    channels: Channels,
}

impl Op for Prepare {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (min, max) = (node.input(0)?, node.input(1)?);
        let shape = &[min.count()][..usize::from(self.channels.is_some())];
        for end in [&min, &max].into_iter().filter(|end| !shape.is_empty() || end.count() != 1) {
            end.expect_shape(shape)?;
        }
        let outputs = [
            node.output(0, F32, &[min.count(), size_of::<Levels>() / size_of::<f32>()])?.storage,
            node.output(1, F32, shape)?.storage,
            node.output(2, F32, shape)?.storage,
        ];
        node.emit(self.kernel, &self.integers, &[min.storage, max.storage], &outputs)
    }
}

impl Prepare {
    fn add_to(self, node: &mut KernelNode, ends: [TensorId; 2]) -> [TensorId; 3] {
        let outputs = [F32; 3].map(|element| node.tensor(element));
        node.add(self, ends, outputs);
        outputs
    }
}

/// Inputs: floats, and the [`Levels`] of each channel.
struct ToLevels(Channels, Rounding);

impl Op for ToLevels {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, table) = (node.input(0)?, node.input(1)?);
        let mut inner = input.count();
        if let Some(axis) = self.0 {
            let (axis, [count, _]) = (shape::axis(axis, input.rank())?, table.sizes()?);
            ensure!(input.shape[axis] == count, "{count} ranges do not fit axis {axis} of {input}");
            inner = input.shape[axis + 1..].iter().product();
        }
        let (output, params) = (node.output(0, F32, &input.shape)?, [inner as u32, self.1 as u32]);
        node.emit(
            kernel!(levels::apply),
            &params,
            &[input.storage, table.storage],
            &[output.storage],
        )
    }
}

/// The ends of the ranges are the inputs from this position on, or else attributes.
fn fake_levels(
    node: &mut KernelNode,
    position: usize,
    channels: Channels,
    kernel: Kernel,
) -> Result<[TensorId; 3]> {
    let bits: i64 = node.op.get("num_bits")?;
    ensure!((2..=16).contains(&bits), "{bits} bits are not between 2 and 16");
    let ends = if node.inputs.len() > position {
        [node.input(position)?, node.input(position + 1)?]
    } else {
        let (min, max): (f32, f32) = (node.op.get("min")?, node.op.get("max")?);
        ensure!(min < max, "the range from {min} to {max} is empty");
        [node.scalar(min)?, node.scalar(max)?]
    };
    let integers = integers(node, bits as usize, false)?;
    Ok(Prepare { kernel, integers, channels }.add_to(node, ends))
}

fn fake(node: &mut KernelNode, channels: Channels, kernel: Kernel) -> Result<()> {
    let inputs = [node.input(0)?, fake_levels(node, 1, channels, kernel)?[0]];
    node.lower_with(ToLevels(channels, Rounding::Up), inputs)
}

functions! {
    /// `value` where `a <= b`, and 0 times it elsewhere.
    IfAtMost(value, a, b) { [f32] => value * f32::from(a <= b) }
    /// `value` where `a < b`, and 0 times it elsewhere.
    IfBelow(value, a, b) { [f32] => value * f32::from(a < b) }
}

/// Each gradient goes to its input if that is within the range, and else to the end that it is past.
fn fake_gradient(node: &mut KernelNode, channels: Channels) -> Result<()> {
    let (dy, x, outputs) = (node.input(0)?, node.input(1)?, node.outputs.clone());
    let [_, min, max] = fake_levels(node, 2, channels, kernel!(prepare::<Fake>))?;
    let dy = node.compute(CheckGradient, [dy, x, min], F32);
    let not_below = node.compute(Apply::new(&IfAtMost), [dy, min, x], F32);
    node.add(Apply::new(&IfAtMost), [not_below, x, max], [outputs[0]]);
    for (&output, [a, b]) in outputs[1..].iter().zip([[x, min], [max, x]]) {
        let past = node.compute(Apply::new(&IfBelow), [dy, a, b], F32);
        node.add(SumOfChannels, [past, min], [output]);
    }
    Ok(())
}

/// Inputs: gradients, which it passes on; floats of the same shape; and a value for each channel.
struct CheckGradient;

impl Op for CheckGradient {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (gradients, input, ends) = (node.input(0)?, node.input(1)?, node.input(2)?);
        gradients.expect_shape(&input.shape)?;
        ensure!(input.shape.ends_with(&ends.shape), "{} ranges do not fit {input}", ends.count());
        node.alias(0, F32, &input.shape, &gradients)
    }
}

/// Sums its first input over leading axes, to the shape of its second.
struct SumOfChannels;

impl Op for SumOfChannels {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, like) = (node.input(0)?, node.input(1)?);
        let (sums, count) = (node.output(0, F32, &like.shape)?, like.count() as u32);
        let windows = &[Axis::whole(input.count() as u32 / count.max(1)), Axis::pointwise(count)];
        Folding { reduction: Reduction::Sum, windows, is_finite: false }.emit(node, &input, &sums)
    }
}

fn integers(node: &KernelNode, bits: usize, is_signed: bool) -> Result<Integers> {
    let count = (1u64 << bits) as f64;
    let least = if is_signed { -count / 2.0 } else { 0.0 };
    Ok(Integers {
        least,
        greatest: least + count - 1.0,
        narrowing: node.op.get::<bool>("narrow_range")?.into(),
        least_width: node.op.get_or("ensure_minimum_range", 0.0)?,
    })
}

/// Prepares the ranges of a real quantisation to this type, by the kernel of the op's mode.
fn real_levels(
    node: &mut KernelNode,
    element: ElementType,
    kernels: [Kernel; 3],
) -> Result<(Channels, [TensorId; 3])> {
    let (axis, [combined, first, scaled]): (i64, _) = (node.op.get("axis")?, kernels);
    ensure!(axis >= -1, "axis {axis} is below -1");
    let kernel = match node.op.get("mode")? {
        "MIN_COMBINED" => combined,
        "SCALED" => scaled,
        _ if axis == -1 => first,
        _ => return Err(unsupported!("MIN_FIRST takes no axis")),
    };
    let integers = integers(node, element.bits(), element == element.signed())?;
    let (channels, ends) = ((axis >= 0).then_some(axis), [node.input(1)?, node.input(2)?]);
    Ok((channels, Prepare { kernel, integers, channels }.add_to(node, ends)))
}

fn quantize(node: &mut KernelNode) -> Result<()> {
    let (input, outputs, element) =
        (node.input(0)?, node.outputs.clone(), node.output_info(0)?.element);
    let rounding = match (node.op.get("mode")?, node.op.get("round_mode")?) {
        ("SCALED", "HALF_TO_EVEN") => Rounding::Even,
        (mode, "HALF_TO_EVEN") => return Err(unsupported!("{mode} cannot round to even")),
        ("MIN_COMBINED", _) if element != element.signed() => Rounding::Up,
        _ => Rounding::Away,
    };
    let kernels = [
        kernel!(prepare::<QuantizeCombined>),
        kernel!(prepare::<QuantizeFirst>),
        kernel!(prepare::<QuantizeScaled>),
    ];
    let (channels, [table, min, max]) = real_levels(node, element, kernels)?;
    let rounded = node.compute(ToLevels(channels, rounding), [input, table], F32);
    node.add(Cast, [rounded], [outputs[0]]);
    node.add(ScalarIfSingle, [min], [outputs[1]]);
    node.add(ScalarIfSingle, [max], [outputs[2]]);
    Ok(())
}

/// Passes floats on. TensorFlow gives the range of an axis of size 1 as scalars.
struct ScalarIfSingle;

impl Op for ScalarIfSingle {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        node.alias(0, F32, if input.count() == 1 { &[] } else { &input.shape }, &input)
    }
}

fn dequantize(node: &mut KernelNode) -> Result<()> {
    let kernels = [
        kernel!(prepare::<DequantizeCombined>),
        kernel!(prepare::<DequantizeFirst>),
        kernel!(prepare::<DequantizeScaled>),
    ];
    let (channels, [table, ..]) = real_levels(node, element(node)?, kernels)?;
    let input = node.input(0)?;
    let floats = node.cast(input, F32);
    lower_through(node, ToLevels(channels, Rounding::None).into(), &[floats, table], F32)
}
