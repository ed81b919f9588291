//! The form of a layer with constant weights on a microcontroller.

use alloc::{vec, vec::Vec};

use flexlite_kernels::InstructionSet;
use flexlite_kernels::conv::{Filter, Rounding, Scale, WideQuantized, WideRounding};
use flexlite_kernels::micro::{self, Core, Format, Layer, Numbers, Weights};
use flexlite_kernels::micro::{dsp::Dsp, floats, helium::Helium, plain, tuned};

use super::packed::{constant_filter, filter_count};
use super::tail::absorb_table;
use super::{Arithmetic, Convolution, Sweep};
use crate::ElementType::{self, F32, I8, I16, I32, I64, U8};
use crate::ops::micro::{clamping, with_core};
use crate::planner::RowWise;
use crate::shape::Shape;
use crate::steps::micro as steps;
use crate::{Kernel, Op, Planner, Result, Rewriter, Tensor, kernel, unsupported};

/// A step, and how its weights are packed.
#[derive(Clone, Copy)]
struct Method(Kernel, micro::Shape);

impl Method {
    fn of<K: micro::Kernel>() -> Self {
        Self(kernel!(steps::convolve::<K>), K::SHAPE)
    }

    /// The tuned methods to try, best first.
    fn tuned<C: tuned::Tuned>(filter: &Filter, pixels: usize) -> Vec<Self> {
        // Few outputs would leave much of a vector's panel empty.
        let is_narrow =
            C::VECTOR.channels > 4 && filter.outputs < 32 && matches!(filter.outputs % 8, 1..=4);
        if filter.groups > 1 {
            vec![Self::of::<tuned::Depthwise<C>>()]
        } else if pixels > 1 || is_narrow {
            vec![Self::of::<tuned::Tile<C>>()]
        } else {
            vec![Self::of::<tuned::UniformVector<C>>(), Self::of::<tuned::Vector<C>>()]
        }
    }

    fn plain<C: Core>(is_depthwise: bool, element: ElementType) -> Self {
        match (is_depthwise, element) {
            (true, I8) => Self::of::<plain::Depthwise<C, i8>>(),
            (true, U8) => Self::of::<plain::Depthwise<C, u8>>(),
            (true, I16) => Self::of::<plain::Depthwise<C, i16>>(),
            (true, _) => Self::of::<floats::Depthwise<C>>(),
            (false, I8) => Self::of::<plain::Dense<C, i8>>(),
            (false, U8) => Self::of::<plain::Dense<C, u8>>(),
            (false, I16) => Self::of::<plain::Dense<C, i16>>(),
            (false, _) => Self::of::<floats::Dense<C>>(),
        }
    }
}

/// Inputs: the input and the packed weights.
struct Packed {
    sweep: Sweep,
    filter: Filter,
    filter_shape: Shape,
    method: Method,
    numbers: Numbers,
    table: Option<[u8; 256]>,
}

/// [`tune`] for a layer whose operands have one type.
pub(super) fn tune_plain(layer: &Convolution, node: &mut Rewriter) -> Result<bool> {
    tune(layer, node, |node, filter| {
        let infos = [node.input_info(0).ok()?, node.input_info(1).ok()?, node.output_info(0).ok()?];
        let Arithmetic { finish, scales, .. } =
            Arithmetic::new(layer, infos, filter.outputs as usize).ok()?;
        let stated = finish.quantized;
        let quantized = WideQuantized {
            filter_zero: stated.filter_zero,
            output_zero: stated.output_zero,
            bounds: stated.bounds,
            rounding: if stated.rounding == Rounding::ONCE {
                WideRounding::ONCE
            } else {
                WideRounding::TWICE
            },
        };
        Some((
            Numbers {
                input_zero: stated.input_zero,
                quantized,
                activation: layer.activation,
                factors: [0; 3],
            },
            scales,
        ))
    })
}

/// Packs the weights and replaces the node, if the target is a microcontroller with a kernel for it. Tells whether it is.
/// `arithmetic` checks the operands of a layer with this filter.
pub(super) fn tune(
    layer: &Convolution,
    node: &mut Rewriter,
    arithmetic: impl FnOnce(&Rewriter, Filter) -> Option<(Numbers, Vec<Scale>)>,
) -> Result<bool> {
    let set = node.target().instruction_set;
    // Whatever is wrong with the layer is reported if it is ever planned.
    let Some((usual, shape)) = set.is_micro().then(|| constant_filter(layer.sweep, node)).flatten()
    else {
        return Ok(false);
    };
    let (filter, filter_shape, input) =
        (usual.filter, Shape::from_slice(shape), node.input_info(0)?);
    let (element, is_depthwise) = (input.element, filter.groups > 1);
    let is_too_long = element == I16 && filter.products() > plain::MOST_WIDE_PRODUCTS;
    if filter_count(layer.sweep, shape) != 1 || is_depthwise && (filter.depth > 1 || is_too_long) {
        return Ok(false);
    }
    let (Some((numbers, scales)), Some(bias)) =
        (arithmetic(node, filter), constant_bias(node, element, filter.outputs as usize))
    else {
        return Ok(false);
    };
    let stated =
        layer.sweep.problem(&input.stated_shape, shape).map_or(usual, |problem| problem.geometry);
    let mut methods = match (set, element) {
        (InstructionSet::Dsp, I8) => Method::tuned::<Dsp>(&filter, stated.pixels()),
        (InstructionSet::Helium, I8) => Method::tuned::<Helium>(&filter, stated.pixels()),
        _ => Vec::new(),
    };
    methods.push(with_core!(set, |C| Method::plain::<C>(is_depthwise, element)));
    let values = node.input_info(1)?.constant.clone().expect("the filter is a constant");
    let (values, is_unsigned) = (values.bytes(), element == U8);
    let weights = Weights { filter, values, is_unsigned, bias: &bias, scales: &scales, numbers };
    for method in methods {
        if stated.output_count() == 0 || Layer::new(&stated, &method.1, numbers).is_none() {
            continue;
        }
        let mut packed =
            Tensor::zeros(U8, &[method.1.packed_bytes(&filter) as usize], node.budget)?;
        let Some(numbers) = method.1.pack(&weights, packed.bytes_mut()?) else { continue };
        let mut table = absorb_table(layer, node)?;
        if !matches!(method.1.format, Format::Plain | Format::Floats) {
            table = clamping(numbers.quantized.bounds, table);
        }
        let inputs = [node.input(0)?, node.constant(packed)];
        node.lower_with(
            Packed { sweep: layer.sweep, filter, filter_shape, method, numbers, table },
            inputs,
        )?;
        return Ok(true);
    }
    Ok(false)
}

/// The bias as [`Weights`] has it, if it is absent or a constant that suits the layer.
fn constant_bias(node: &Rewriter, input: ElementType, outputs: usize) -> Option<Vec<i64>> {
    let Some(bias) = node.optional_input(2) else { return Some(Vec::new()) };
    let bias =
        node.info(bias).constant.as_ref().filter(|bias| [0, outputs].contains(&bias.count()))?;
    let words = bias.bytes().as_chunks().0.iter().map(|&word| i64::from(i32::from_ne_bytes(word)));
    match (input, bias.element()) {
        (F32, F32) | (I8 | U8, I32) => Some(words.collect()),
        (I16, I64) => Some(bias.as_slice().ok()?.to_vec()),
        _ => None,
    }
}

impl Op for Packed {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, packed, Method(kernel, shape)) = (node.input(0)?, node.input(1)?, self.method);
        let problem = self.sweep.packed_problem(&input.shape, &self.filter_shape, self.filter)?;
        let input = self.sweep.arranged(node, &input, &self.filter)?.storage;
        let output = node.output(0, node.output_info(0)?.element, &problem.output_shape)?;
        if output.count() == 0 {
            return Ok(());
        }
        let layer = Layer::new(&problem.geometry, &shape, self.numbers)
            .ok_or_else(|| unsupported!("the window spans too much memory"))?;
        node.emit_rows(
            (kernel, bytemuck::bytes_of(&layer)),
            RowWise { rows: layer.bands_along(), may_overwrite: layer.may_overwrite() },
            &[input],
            (packed.storage, self.table),
            (output.storage, layer.scratch_bytes()),
        )
    }
}
