//! The tuned form of a layer: one node that packs its weights, and one that uses them.

use alloc::sync::Arc;

use flexlite_kernels::InstructionSet;
use flexlite_kernels::conv::{Filter, Layout, Schedule};

use super::sweep::grouped;
use super::{Arithmetic, Convolution, Problem, Sweep, checked_bias};
use crate::shape::Shape;
use crate::steps::conv as steps;
use crate::{
    ElementType, Form, Op, Planner, Result, Rewriter, Storage, ensure, kernel, unsupported,
};

/// Inputs: a filter, and perhaps a bias. The output is bytes.
pub(super) struct Pack {
    layout: Layout,
    filter_shape: Shape,
    /// How many filters are stacked.
    count: usize,
    arithmetic: Arithmetic,
}

/// Inputs: the input, and what [`Pack`] gave.
struct Packed {
    sweep: Sweep,
    pack: Arc<Pack>,
}

/// Gives a constant filter a node of its own to be packed by, which constant folding then evaluates.
pub(super) fn split_off_packing(layer: &Convolution, node: &mut Rewriter) -> Result<()> {
    // Whatever is wrong with the layer is reported if it is ever planned.
    let Some(pack) = constant_pack(layer, node).map(Arc::new) else { return Ok(()) };
    let weights = [node.optional_input(1), node.optional_input(2)];
    let packed = node.compute(Form::Planned(pack.clone()), weights, ElementType::U8);
    let input = node.input(0)?;
    node.lower_with(Packed { sweep: layer.sweep, pack }, [input, packed])
}

/// The filter of a node and its shape, if that is a constant.
pub(super) fn constant_filter<'a>(
    sweep: Sweep,
    node: &'a Rewriter,
) -> Option<(Filter, &'a [usize])> {
    let shape = node.input_info(1).ok()?.constant.as_ref()?.shape();
    let mut filter = sweep.filter(shape).ok()?;
    if let Sweep::Image { .. } = sweep {
        // Only the input tells the groups. If the file does not state its shape, packing waits for the plan.
        let &[_, _, _, channels] = &node.input_info(0).ok()?.stated_shape[..] else { return None };
        filter = grouped(filter, channels)?;
    }
    Some((filter, shape))
}

/// The horizontal distance between the taps of filters of this shape, and how many are stacked.
pub(super) fn dilation_and_count(sweep: Sweep, shape: &[usize]) -> (u32, usize) {
    match sweep {
        Sweep::Image { slides, .. } => (slides[1].dilation as u32, 1),
        _ => (1, shape[..shape.len() - 2].iter().product()),
    }
}

fn constant_pack(layer: &Convolution, node: &Rewriter) -> Option<Pack> {
    let infos = [node.input_info(0).ok()?, node.input_info(1).ok()?, node.output_info(0).ok()?];
    let (filter, shape) = constant_filter(layer.sweep, node)?;
    let arithmetic = Arithmetic::new(layer, infos, filter.outputs as usize).ok()?;
    Some(Pack::new(layer, filter, shape, arithmetic, node.target().instruction_set))
}

impl Pack {
    pub fn new(
        layer: &Convolution,
        filter: Filter,
        shape: &[usize],
        arithmetic: Arithmetic,
        target: InstructionSet,
    ) -> Self {
        let (dilation, count) = dilation_and_count(layer.sweep, shape);
        let layout = Layout::new(filter, dilation, arithmetic.numbers(), target);
        Self { layout, filter_shape: shape.into(), count, arithmetic }
    }

    pub fn bytes(&self) -> u64 {
        self.layout.bytes().saturating_mul(self.count as u64)
    }

    /// Emits the step that packs a filter and a bias.
    pub fn emit(
        &self,
        node: &mut Planner,
        [filter, bias]: [Storage; 2],
        packed: Storage,
    ) -> Result<()> {
        let is_float = self.arithmetic.element == ElementType::F32;
        let kernel = if is_float { kernel!(steps::pack_f32) } else { kernel!(steps::pack_bytes) };
        let scales = node.data(&self.arithmetic.scales);
        let params = steps::Packing { layout: self.layout, finish: self.arithmetic.finish };
        node.emit(kernel, &params, &[filter, bias, scales], &[packed])
    }

    /// Emits the step that convolves an input with the packed filter.
    pub fn emit_convolution(
        &self,
        node: &mut Planner,
        problem: &Problem,
        [input, packed]: [Storage; 2],
        output: Storage,
    ) -> Result<()> {
        if problem.output_shape.contains(&0) {
            return Ok(());
        }
        let (geometry, threads) = (&problem.geometry, node.target().threads);
        // Threads share out whole products where there are enough of them.
        let products: usize = problem.stacks.iter().map(|stack| stack.size as usize).product();
        let shares_products = products.is_multiple_of(threads) || products > 4 * threads;
        let schedule =
            Schedule::new(geometry, self.layout, if shares_products { 1 } else { threads })
                .ok_or_else(|| unsupported!("the window spans too much memory"))?;
        let scratch = node
            .scratch(schedule.scratch_bytes() * if shares_products { threads as u64 } else { 1 });
        let params = steps::Tuned {
            schedule,
            finish: self.arithmetic.finish,
            shares_products: shares_products.into(),
        };
        let is_float = self.arithmetic.element == ElementType::F32;
        let kernel =
            if is_float { kernel!(steps::convolve_f32) } else { kernel!(steps::convolve_bytes) };
        let stacks = node.data(&problem.stacks);
        node.emit(kernel, &params, &[input, packed, stacks], &[output, scratch])
    }
}

impl Op for Pack {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (filter, bias) = (node.input(0)?, node.optional_input(1)?);
        let bias = checked_bias(
            bias,
            self.arithmetic.bias_element(),
            self.layout.filter.outputs as usize,
        )?;
        let packed =
            node.output(0, ElementType::U8, &[self.bytes().try_into().unwrap_or(usize::MAX)])?;
        self.emit(node, [filter.storage, bias], packed.storage)
    }
}

impl Op for Packed {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, packed, filter) = (node.input(0)?, node.input(1)?, self.pack.layout.filter);
        let problem = self.sweep.problem(&input.shape, &self.pack.filter_shape)?;
        ensure!(
            problem.geometry.filter == filter,
            "the model states {} input channels, but has {input}",
            filter.inputs()
        );
        let input = self.sweep.arranged(node, &input)?;
        let output = node.output(0, input.element, &problem.output_shape)?;
        self.pack.emit_convolution(node, &problem, [input.storage, packed.storage], output.storage)
    }
}
