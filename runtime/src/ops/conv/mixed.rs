//! Layers whose operands differ in type: floats or 16-bit values with 8-bit weights, and bytes with
//! wider results.

use alloc::{sync::Arc, vec::Vec};

use bytemuck::Zeroable;
use flexlite_kernels::conv::{
    Filter, Geometry, Layout, Numbers, Scale, Schedule, WideQuantized, WideRounding,
};
use flexlite_kernels::dynamic_range::{RowScale, Symmetry};
use flexlite_kernels::{InstructionSet, micro};

use super::fusion;
use super::packed::{constant_filter, filter_count};
use super::tail::{Ending, Tail};
use super::{Convolution, Problem, Sweep, checked_bias, filter_quantization};
use crate::ElementType::{self, F32, I8, I16, I32, I64, U8};
use crate::shape::Shape;
use crate::steps::mixed::{self as steps, Params};
use crate::{
    Affine, Form, Kernel, Op, Operand, Planner, Result, Rewriter, Storage, TensorInfo, ensure,
    invalid, kernel, unsupported,
};

/// The arithmetic of a [`Mixed`] layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// Floats are quantised by image or by row, and meet `int8` weights. The bias and the results are floats.
    DynamicRange(Symmetry),
    /// Sums and the bias have 64 bits, and the results are `int16`.
    Wide(WideRounding),
    /// The sums of the stored values are the `int32` results. Quantisation plays no part.
    Raw,
}

/// A [`Convolution`] in another arithmetic, with the same inputs.
#[derive(Clone, Copy, Debug)]
pub struct Mixed {
    /// The layer. Its rescaling is not used.
    pub layer: Convolution,
    /// The arithmetic.
    pub products: Products,
}

/// Packs a filter, and remembers what it was.
struct Pack {
    layout: Layout,
    kernel: Kernel,
    shape: Shape,
    info: TensorInfo,
    bytes: u64,
}

/// A [`Mixed`] layer whose second input comes from a [`Pack`]. Those of the [`Tail`] follow the bias.
struct Packed(Mixed, Arc<Pack>, Tail);

impl Op for Mixed {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let filter = node.input(1)?;
        let info = filter.info.ok_or_else(|| invalid!("the filter has no description"))?;
        let problem = self.layer.sweep.problem(&node.input(0)?.shape, &filter.shape)?;
        let target = node.target().instruction_set;
        let (mut weights, mut layout) = (filter.storage, None);
        if let Some(pack) = self.pack(&problem.geometry, &filter.shape, info, target)? {
            (weights, layout) = (node.scratch(pack.bytes), Some(pack.layout));
            node.emit(pack.kernel, &pack.layout, &[filter.storage], &[weights])?;
        }
        let output = node.output(0, node.output_info(0)?.element, &problem.output_shape)?;
        self.emit(
            node,
            &problem,
            (info, weights, layout),
            &Ending::plain(self.layer.activation, output.storage),
        )
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        match self.products {
            Products::DynamicRange(_) => {
                fusion::fuse(self.layer, node, |layer| Self { layer, ..*self }.into())
            }
            _ => Ok(()),
        }
    }

    fn tune(&self, node: &mut Rewriter) -> Result<()> {
        if super::micro::tune(&self.layer, node, |node, filter| {
            self.micro_arithmetic(node, filter)
        })? || InstructionSet::HERE_IS_MICRO
        {
            return Ok(());
        }
        let constant_pack = || {
            let (usual, shape) = constant_filter(self.layer.sweep, node)?;
            self.pack(&usual, shape, node.input_info(1).ok()?, node.target().instruction_set)
                .ok()?
        };
        // Whatever is wrong with the layer is reported if it is ever planned.
        let Some(pack) = constant_pack().map(Arc::new) else { return Ok(()) };
        let [input, filter, bias] = [0, 1, 2].map(|position| node.optional_input(position));
        let packed = node.compute(Form::Planned(crate::widen!(pack.clone())), [filter], U8);
        let (outputs, count) =
            (pack.layout.filter.outputs as usize, filter_count(self.layer.sweep, &pack.shape));
        let (tail, [residual, slopes]) = Tail::absorb(&self.layer, outputs, count, node)?;
        node.lower_with(Packed(*self, pack, tail), [input, Some(packed), bias, residual, slopes])
    }
}

impl Op for Pack {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let filter = node.input(0)?;
        let packed = node.output(0, U8, &[self.bytes.try_into().unwrap_or(usize::MAX)])?;
        node.emit(self.kernel, &self.layout, &[filter.storage], &[packed.storage])
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

impl Op for Packed {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (Self(mixed, pack, tail), input, packed) = (self, node.input(0)?, node.input(1)?);
        let layout = pack.layout;
        let problem = mixed.layer.sweep.packed_problem(&input.shape, &pack.shape, layout.filter)?;
        tail.plan(node, 3, &problem.output_shape, |node, ending| {
            mixed.emit(node, &problem, (&pack.info, packed.storage, Some(layout)), ending)
        })
    }
}

impl Mixed {
    /// How to pack the filter, unless it goes to a reference kernel.
    fn pack(
        &self,
        usual: &Geometry,
        shape: &[usize],
        info: &TensorInfo,
        target: InstructionSet,
    ) -> Result<Option<Pack>> {
        let (_, zero_point) = self.filter_quantization(info, usual.filter)?;
        let is_plain = target == InstructionSet::Reference || InstructionSet::HERE_IS_MICRO;
        if is_plain || info.element != I8 || zero_point != 0 {
            return Ok(None);
        }
        let (numbers, kernel) = match self.products {
            Products::DynamicRange(_) => (Numbers::Bytes(0), kernel!(steps::pack_dynamic_range)),
            Products::Wide(_) => (Numbers::Shorts, kernel!(steps::pack_wide)),
            Products::Raw => return Ok(None),
        };
        let layout = Layout::new(usual, numbers, target.registers());
        let bytes = layout.bytes().saturating_mul(filter_count(self.layer.sweep, shape) as u64);
        Ok(Some(Pack { layout, kernel, shape: shape.into(), info: info.like(), bytes }))
    }

    fn filter_quantization<'a>(
        &self,
        info: &'a TensorInfo,
        filter: Filter,
    ) -> Result<(&'a [f32], i32)> {
        if self.products == Products::Raw {
            return Ok((&[1.0], 0));
        }
        let (scales, zero_point) = filter_quantization(info, filter.outputs as usize)?;
        let takes_zero_point =
            matches!((self.products, self.layer.sweep), (Products::Wide(_), Sweep::Rows { .. }));
        ensure!(
            takes_zero_point || zero_point == 0,
            "the filter's zero point must be 0, not {zero_point}"
        );
        Ok((scales, zero_point))
    }

    /// Emits the steps for a filter that is packed if there is a `layout`.
    fn emit(
        &self,
        node: &mut Planner,
        problem: &Problem,
        (info, filter, layout): (&TensorInfo, Storage, Option<Layout>),
        ending: &Ending,
    ) -> Result<()> {
        let (geometry, input) = (problem.geometry, node.input(0)?);
        let (kernel, output_type) = self.kernel([input.element, info.element], layout.is_some())?;
        let (outputs, bias_type) =
            (geometry.filter.outputs as usize, if output_type == F32 { F32 } else { I64 });
        let bias = checked_bias(node.optional_input(2)?, bias_type, outputs)?;
        let (filter_scales, filter_zero) = self.filter_quantization(info, geometry.filter)?;
        let output = node.output_info(0)?;
        ensure!(
            output.element == output_type,
            "output 0 must be {output_type}, not {}",
            output.element
        );
        if problem.output_shape.contains(&0) {
            return Ok(());
        }

        let input = self.layer.sweep.arranged(node, &input, &geometry.filter)?;
        let mut params = Params { geometry, afterwards: ending.afterwards, ..Params::zeroed() };
        let mut scales = node.budget().vec(outputs)?;
        scales.extend(filter_scales.iter().cycle().take(outputs));
        let ([input, images], scales) = if let Products::DynamicRange(symmetry) = self.products {
            let matrices = problem.stacks.iter().filter(|stack| stack.input_stride != 0);
            let images = matrices
                .fold(geometry.batches as usize, |images, stack| images * stack.size as usize);
            (quantize_rows(node, &input, images, symmetry)?, node.data::<f32>(&scales))
        } else {
            let (input, scales) = self.widen(node, &input, &scales, &mut params.quantized)?;
            params.quantized.filter_zero = filter_zero;
            ([input, Storage::NONE], scales)
        };
        let mut scratch = Storage::NONE;
        if let Some(layout) = layout {
            let threads = node.threads_for(Schedule::cost(&geometry, &layout));
            let schedule = Schedule::new(&geometry, layout, threads);
            params.schedule =
                schedule.ok_or_else(|| unsupported!("the window spans too much memory"))?;
            scratch = node.thread_scratch(params.schedule.scratch_bytes());
        }
        let stacks = node.data(&problem.stacks);
        node.emit(
            kernel,
            &params,
            &[input, filter, stacks, bias, scales, images, ending.inputs[0], ending.inputs[1]],
            &[ending.output, scratch],
        )
    }

    /// The step for an input and a filter of these types, and the type of its results.
    fn kernel(
        &self,
        types @ [input, filter]: [ElementType; 2],
        is_packed: bool,
    ) -> Result<(Kernel, ElementType)> {
        Ok(match (self.products, types) {
            (Products::DynamicRange(_), [F32, I8]) if is_packed => {
                (kernel!(steps::dynamic_range), F32)
            }
            (Products::DynamicRange(_), [F32, I8]) => {
                (kernel!(steps::reference_dynamic_range), F32)
            }
            (Products::Wide(_), [I16 | U8, I8]) if is_packed => (kernel!(steps::wide), I16),
            (Products::Wide(_), [I16 | U8, I8]) => (kernel!(steps::reference_wide::<i8, i16>), I16),
            (Products::Wide(_), [I16 | U8, U8]) => (kernel!(steps::reference_wide::<u8, i16>), I16),
            (Products::Wide(_), [I16, I16]) => (kernel!(steps::reference_wide::<i16, i16>), I16),
            (Products::Raw, [I8, I8]) => (kernel!(steps::reference_wide::<i8, i32>), I32),
            _ => return Err(unsupported!("{input} input with {filter} weights is not supported")),
        })
    }

    /// Fills in `quantized`, and gives the input as 16-bit values without a zero point, and the scales.
    fn widen(
        &self,
        node: &mut Planner,
        input: &Operand,
        filter_scales: &[f32],
        quantized: &mut WideQuantized,
    ) -> Result<(Storage, Storage)> {
        let Products::Wide(rounding) = self.products else {
            (quantized.rounding, quantized.bounds) = (WideRounding::ONCE, I32.limits()?);
            let mut ones = node.budget().vec(filter_scales.len())?;
            ones.resize(filter_scales.len(), WideRounding::ONCE.scale(1.0));
            return Ok((centered(node, input, 0)?, node.data(&ones)));
        };
        let (from, to, scales) = (input.affine()?, node.output_info(0)?.affine()?, filter_scales);
        let (stated, scales) = self.wide_quantization(rounding, [from, to], scales)?;
        *quantized = stated;
        Ok((centered(node, input, from.zero_point)?, node.data(&scales)))
    }

    /// What turns 64-bit sums into results, but for the filter's zero point.
    fn wide_quantization(
        &self,
        rounding: WideRounding,
        [from, to]: [Affine; 2],
        filter_scales: &[f32],
    ) -> Result<(WideQuantized, Vec<Scale>)> {
        let bounds = self.layer.activation.quantized(to.scale, to.zero_point, I16.limits()?);
        let product = |filter: f32| f64::from(from.scale) * f64::from(filter);
        let scale = |&filter: &f32| rounding.scale(product(filter) / f64::from(to.scale));
        let quantized =
            WideQuantized { filter_zero: 0, output_zero: to.zero_point, bounds, rounding };
        Ok((quantized, filter_scales.iter().map(scale).collect()))
    }

    /// The arithmetic on a microcontroller, if the layer has 16-bit values and `int8` weights.
    fn micro_arithmetic(
        &self,
        node: &Rewriter,
        filter: Filter,
    ) -> Option<(micro::Numbers, Vec<Scale>)> {
        let Products::Wide(rounding) = self.products else { return None };
        let infos = [node.input_info(0).ok()?, node.input_info(1).ok()?, node.output_info(0).ok()?];
        let (from, to) = (infos[0].affine().ok()?, infos[2].affine().ok()?);
        (infos.map(|info| info.element) == [I16, I8, I16] && from.zero_point == 0).then_some(())?;
        let (scales, filter_zero) = self.filter_quantization(infos[1], filter).ok()?;
        let (quantized, scales) = self.wide_quantization(rounding, [from, to], scales).ok()?;
        let (quantized, activation) =
            (WideQuantized { filter_zero, ..quantized }, self.layer.activation);
        Some((micro::Numbers { input_zero: 0, quantized, activation, factors: [0; 3] }, scales))
    }
}

fn centered(node: &mut Planner, input: &Operand, zero_point: i32) -> Result<Storage> {
    let kernel = match input.element {
        I8 => kernel!(steps::center::<i8>),
        U8 => kernel!(steps::center::<u8>),
        _ if zero_point == 0 => return Ok(input.storage),
        _ => return Err(invalid!("the zero point of {input} must be 0, not {zero_point}")),
    };
    let centered = node.temporary(I16, &input.shape)?.storage;
    node.emit(kernel, &(zero_point as i16), &[input.storage], &[centered])?;
    Ok(centered)
}

/// Quantises floats as `rows` rows of equal length. Gives the bytes, and a [`RowScale`] for each row.
pub fn quantize_rows(
    node: &mut Planner,
    input: &Operand,
    rows: usize,
    symmetry: Symmetry,
) -> Result<[Storage; 2]> {
    input.expect_element(F32)?;
    let outputs = [
        node.temporary(I8, &input.shape)?.storage,
        node.scratch(rows as u64 * size_of::<RowScale>() as u64),
    ];
    let kernel = match symmetry {
        Symmetry::Symmetric => kernel!(steps::quantize_rows::<true>),
        Symmetry::Asymmetric => kernel!(steps::quantize_rows::<false>),
    };
    node.emit(kernel, &(), &[input.storage], &outputs)?;
    Ok(outputs)
}
