//! Chooses the form of a layer by the types of its operands and the format of its weights.

use alloc::{sync::Arc, vec};

use flexlite_kernels::conv::WideRounding;
use flexlite_kernels::dynamic_range::Symmetry;

use super::activation::fused;
use crate::ElementType::{self, Bf16, Bool, F16, F32, I2, I4, I8, I16, I32, I64, U8};
use crate::model::flexbuffer::Value;
use crate::model::schema::{
    ActivationFunctionType as Stated, BatchMatMulOptions, Conv2DOptions, FullyConnectedOptions,
    FullyConnectedOptionsWeightsFormat as Format, TensorType,
};
use crate::ops::conv::{
    BlockwiseProduct, Convolution, FilterOrder, InputRounding, Mixed, Products, Sweep, Unshuffle,
    filter_quantization,
};
use crate::ops::elementwise::functions::{Less, Tanh};
use crate::ops::elementwise::{Binary, Cast, Unary};
use crate::ops::reshape::Reshape;
use crate::{
    Blocks, Builder, Form, Lowering, Quantization, Result, Tensor, TensorId, TensorInfo, ensure,
    invalid, unsupported,
};

/// Lowers an op whose inputs are an input, weights and perhaps a bias.
pub(super) fn layer(node: &mut Lowering, sweep: Sweep, stated: Stated) -> Result<()> {
    let (input, weights) = (node.input(0)?, node.input(1)?);
    let is_dense = matches!(sweep, Sweep::Rows { .. });
    if is_dense
        && matches!(stated, Stated::TANH | Stated::SIGN_BIT)
        && node.info(input).element == F32
    {
        return with_curve(node, sweep, stated);
    }
    let layer = Convolution { activation: fused(stated)?, ..sweep.into() };
    if is_dense && special_format(node, layer)? {
        return Ok(());
    }

    let stored = node.info(weights);
    let scales_differ = stored
        .quantization
        .as_ref()
        .is_some_and(|stated| stated.scales.windows(2).any(|pair| pair[0] != pair[1]));
    let (is_asymmetric, rounding) = match sweep {
        Sweep::Image { order: FilterOrder::OutputsFirst, .. } => (
            scales_differ,
            image_rounding(node, 2, node.options::<Conv2DOptions>().quantized_bias_type()),
        ),
        Sweep::Image { .. } => (true, image_rounding(node, 2, TensorType::default())),
        Sweep::Rows { .. } => {
            let is_wide = stored.element == I16;
            let rounding = if is_wide { WideRounding::SHORT } else { WideRounding::ONCE };
            (node.options::<FullyConnectedOptions>().asymmetric_quantize_inputs(), rounding)
        }
        Sweep::Matrices { .. } => {
            (node.options::<BatchMatMulOptions>().asymmetric_quantize_inputs(), WideRounding::SHORT)
        }
    };
    let bias = node.optional_input(2);
    let operands =
        Operands::prepare(node, [input, weights], bias, (symmetry(is_asymmetric), rounding))?;
    node.lower_with(operands.form(layer), [Some(input), Some(operands.weights), operands.bias])
}

/// How a convolution of 16-bit values rounds: its sums have the type of its bias.
pub(super) fn image_rounding(node: &Builder, bias: usize, stated: TensorType) -> WideRounding {
    let is_narrow =
        node.input_info(bias).map_or(stated == TensorType::INT32, |bias| bias.element == I32);
    if is_narrow { WideRounding::TWICE } else { WideRounding::SHORT }
}

fn symmetry(is_asymmetric: bool) -> Symmetry {
    if is_asymmetric { Symmetry::Asymmetric } else { Symmetry::Symmetric }
}

/// Weights and a bias in the types that a form takes.
pub(super) struct Operands {
    pub weights: TensorId,
    pub bias: Option<TensorId>,
    products: Option<Products>,
}

impl Operands {
    /// Adds the casts, given the op's rules for dynamic range and for 16-bit values.
    pub fn prepare(
        node: &mut Builder,
        [input, weights]: [TensorId; 2],
        bias: Option<TensorId>,
        (symmetry, rounding): (Symmetry, WideRounding),
    ) -> Result<Self> {
        let input = node.info(input).element;
        let weight_type = match (input, node.info(weights).element) {
            // Old converters stored signed dynamic-range weights as uint8.
            (F32, U8) | (_, I2 | I4) => I8,
            (F32, F16 | Bf16) => F32,
            (_, stored) => stored,
        };
        let (products, bias_type) = match (input, weight_type, node.output_info(0)?.element) {
            (F32, I8, _) => (Some(Products::DynamicRange(symmetry)), F32),
            (I16 | U8, _, I16) => (Some(Products::Wide(rounding)), I64),
            (I8, I8, I32) => (Some(Products::Raw), I64),
            _ => (None, F32),
        };
        let bias = bias.map(|bias| match (node.info(bias).element, bias_type) {
            (F16 | Bf16, F32) | (I32, I64) => cast(node, bias, bias_type),
            _ => bias,
        });
        Ok(Self { weights: cast(node, weights, weight_type), bias, products })
    }

    pub fn form(&self, layer: Convolution) -> Form {
        self.products.map_or_else(|| layer.into(), |products| Mixed { layer, products }.into())
    }
}

/// The tensor's values, quantisation and stated shape in another type.
fn cast(node: &mut Builder, tensor: TensorId, element: ElementType) -> TensorId {
    let info = node.info(tensor);
    if info.element == element {
        return tensor;
    }
    let info = TensorInfo { element, stated_shape: info.stated_shape.clone(), ..info.like() };
    node.compute(Cast, [tensor], info)
}

/// Lets `lower` write a tensor of floats in place of the op's output, and gives that tensor.
fn to_floats(
    node: &mut Lowering,
    lower: impl FnOnce(&mut Lowering) -> Result<()>,
) -> Result<TensorId> {
    let floats = node.tensor(F32);
    let outputs = core::mem::replace(&mut node.outputs, vec![floats]);
    lower(node)?;
    node.outputs = outputs;
    Ok(floats)
}

/// A layer whose activation is no clamp.
fn with_curve(node: &mut Lowering, sweep: Sweep, stated: Stated) -> Result<()> {
    let sums = to_floats(node, |node| layer(node, sweep, Stated::NONE))?;
    if stated == Stated::TANH {
        return node.lower_with(Unary::new(&Tanh), [sums]);
    }
    let zero = node.scalar(0.0f32)?;
    let is_negative = node.compute(Binary::new(&Less), [sums, zero], Bool);
    node.lower_with(Cast, [is_negative])
}

/// Lowers a fully connected layer if its weights need more than a cast, and tells whether they do.
fn special_format(node: &mut Lowering, layer: Convolution) -> Result<bool> {
    let options: FullyConnectedOptions = node.options();
    let blocks = node.input_info(1)?.quantization.as_ref().and_then(|stated| stated.blocks.clone());
    match (options.weights_format(), blocks, options.quant_spec()) {
        (Format::DEFAULT, None, []) => return Ok(false),
        (Format::DEFAULT, None, spec) => four_bit_inputs(node, layer, spec)?,
        (Format::DEFAULT, Some(blocks), []) => {
            in_blocks(node, layer, blocks, options.asymmetric_quantize_inputs())?
        }
        (Format::SHUFFLED4X16INT8, None, []) => shuffled(node, layer)?,
        (format, ..) => {
            return Err(unsupported!(
                "weights format {format:?} is not supported with this quantisation"
            ));
        }
    }
    Ok(true)
}

fn shuffled(node: &mut Lowering, layer: Convolution) -> Result<()> {
    let (input, stored, output, workspace) =
        (node.input(0)?, node.input(1)?, node.output(0)?, node.output(1)?);
    let zero_point = node.info(input).affine()?.zero_point;
    ensure!(
        zero_point == 128,
        "shuffled weights need an input with a zero point of 128, not {zero_point}"
    );
    let scales = vec![node.info(stored).affine()?.scale];
    let quantization =
        Some(Arc::new(Quantization { scales, zero_points: vec![0], axis: 0, blocks: None }));
    let weights = node.compute(Unshuffle, [stored], TensorInfo { quantization, ..I8.into() });
    let bias = node.optional_input(2);
    let operands = Operands::prepare(
        node,
        [input, weights],
        bias,
        (Symmetry::Symmetric, WideRounding::TWICE),
    )?;
    let form = operands.form(layer);
    node.add(form, [Some(input), Some(operands.weights), operands.bias], [output]);
    // The second output is LiteRT's scratch, whose values mean nothing.
    node.forward(input, workspace)
}

fn in_blocks(
    node: &mut Lowering,
    layer: Convolution,
    blocks: Blocks,
    is_asymmetric: bool,
) -> Result<()> {
    let mut table = |values: Tensor| {
        let values = node.constant(values);
        cast(node, values, F32)
    };
    let mut tables = [Some(table(blocks.scales)), blocks.zero_points.map(table)];
    let (block, is_asymmetric) = match blocks.shape[..] {
        [channels, depth] => ([channels, depth], is_asymmetric),
        [] => {
            let channels = node.input_info(1)?.stated_shape.first().copied().unwrap_or(0);
            let by_channel = node.vector(&[channels as i32, -1])?;
            tables = tables.map(|table| Some(node.compute(Reshape, [table?, by_channel], F32)));
            ([1, blocks.size], true)
        }
        ref shape => return Err(invalid!("a matrix cannot have blocks of shape {shape:?}")),
    };
    let product =
        BlockwiseProduct { layer, block, rounding: InputRounding::Bytes(symmetry(is_asymmetric)) };
    let input = node.input(0)?;
    let operands = [Some(input), node.optional_input(2)];
    if node.info(input).element != F16 {
        return blockwise(node, product, operands, tables);
    }
    let operands = operands.map(|operand| Some(cast(node, operand?, F32)));
    let floats = to_floats(node, |node| blockwise(node, product, operands, tables))?;
    node.lower_with(Cast, [floats])
}

/// The one scheme that a `quant_spec` can name: 2-bit weights that lie halfway between the
/// integers, and inputs in blocks of 4-bit values.
fn four_bit_inputs(node: &mut Lowering, layer: Convolution, spec: &[u8]) -> Result<()> {
    let spec = Value::root(spec)?.as_map()?;
    let entry = |name| spec.get(name)?.ok_or_else(|| invalid!("its quant_spec has no {name}"));
    let name = entry("spec")?.as_str()?;
    if name != "cint2_fp32_int4_e8m0_drq" {
        return Err(unsupported!("quantisation scheme {name} is unknown"));
    }
    let dilation = entry("act_dilation")?.as_f64()? as f32;
    ensure!(dilation.is_finite() && dilation >= 0.0, "act_dilation cannot be {dilation}");
    let weights = node.input_info(1)?;
    ensure!(weights.element == I2, "{name} needs int2 weights, not {}", weights.element);
    let (scales, _) =
        filter_quantization(weights, weights.stated_shape.first().copied().unwrap_or(0))?;
    let scales = Tensor::from_slice(&[scales.len(), 1], scales, node.budget)?;
    let tables = [scales, Tensor::from_slice(&[1, 1], &[-0.5f32], node.budget)?]
        .map(|table| Some(node.constant(table)));
    let product = BlockwiseProduct {
        layer,
        block: [1, 32],
        rounding: InputRounding::Nibbles(7.0 + dilation),
    };
    let operands = [node.optional_input(0), node.optional_input(2)];
    blockwise(node, product, operands, tables)
}

fn blockwise(
    node: &mut Builder,
    product: BlockwiseProduct,
    [input, bias]: [Option<TensorId>; 2],
    [scales, zero_points]: [Option<TensorId>; 2],
) -> Result<()> {
    let weights = node.optional_input(1);
    node.lower_with(product, [input, weights, bias, scales, zero_points])
}
