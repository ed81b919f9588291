//! The node that packs the weights of a layer, and the step that uses them.

use alloc::sync::Arc;

use flexlite_kernels::InstructionSet;
use flexlite_kernels::conv::{Geometry, Layout, Schedule};

use super::chain::{Chain, Layer};
use super::small::{self, Weights};
use super::tail::{Ending, Tail};
use super::{Arithmetic, Convolution, FilterOrder, Problem, Sweep, checked_bias};
use crate::shape::Shape;
use crate::steps::conv as steps;
use crate::{ElementType, Form, Op, Planner, Result, Rewriter, Storage, kernel, unsupported};

/// Inputs: a filter, and perhaps a bias. The output is bytes.
pub(super) struct Pack {
    pub layout: Layout,
    pub filter_shape: Shape,
    /// How many filters are stacked.
    count: usize,
    pub arithmetic: Arithmetic,
}

/// Gives a constant filter a node of its own to be packed by, which constant folding then evaluates.
pub(super) fn split_off_packing(layer: &Convolution, node: &mut Rewriter) -> Result<()> {
    // Whatever is wrong with the layer is reported if it is ever planned.
    let stated = constant_filter(layer.sweep, node);
    let is_presumed = stated.is_none();
    let found = stated.or_else(|| ungrouped_filter(layer.sweep, node));
    let pack = found.and_then(|(usual, shape)| constant_pack(layer, &usual, shape, node));
    let Some(pack) = pack.map(Arc::new) else { return Ok(()) };
    let weights = [node.optional_input(1), node.optional_input(2)];
    let packed = node.compute(Form::Planned(crate::widen!(pack.clone())), weights, ElementType::U8);
    if is_presumed {
        let inputs = [node.optional_input(0), weights[0], weights[1], Some(packed)];
        return node.lower_with(Presumed { layer: *layer, pack }, inputs);
    }
    let (tail, [residual, slopes]) =
        Tail::absorb(layer, pack.layout.filter.outputs as usize, pack.count, node)?;
    let layer = Layer { sweep: layer.sweep, pack, tail };
    Chain::lower(layer, [Some(packed), residual, slopes], node)
}

/// An empty filter does not count: it can have any number of channels at no cost to the file.
fn constant_shape<'a>(node: &'a Rewriter) -> Option<&'a [usize]> {
    let filter = node.input_info(1).ok()?.constant.as_ref()?;
    (filter.count() > 0).then(|| filter.shape())
}

/// If a node's filter is a constant: its geometry on the input that the file states, and its shape.
pub(super) fn constant_filter<'a>(
    sweep: Sweep,
    node: &'a Rewriter,
) -> Option<(Geometry, &'a [usize])> {
    let shape = constant_shape(node)?;
    let geometry = match sweep {
        // Only the input tells the groups.
        Sweep::Image { .. } => {
            sweep.problem(&node.input_info(0).ok()?.stated_shape, shape).ok()?.geometry
        }
        _ => Geometry::matrix(1, sweep.filter(shape).ok()?),
    };
    Some((geometry, shape))
}

/// [`constant_filter`] for images whose shape the file does not state, if they have as many channels
/// as is usual for the filter.
fn ungrouped_filter<'a>(sweep: Sweep, node: &'a Rewriter) -> Option<(Geometry, &'a [usize])> {
    let shape = constant_shape(node)?;
    let (Sweep::Image { order, .. }, &[_, _, third, last]) = (sweep, shape) else { return None };
    let is_last = matches!(order, FilterOrder::OutputsFirst | FilterOrder::Depthwise);
    let usual = sweep.problem(&[1, 1, 1, if is_last { last } else { third }], shape).ok()?;
    Some((usual.geometry, shape))
}

/// A layer whose filter was packed for an [`ungrouped_filter`]. Inputs: the layer's own three, for
/// images with other channels, and what the [`Pack`] gave.
struct Presumed {
    layer: Convolution,
    pack: Arc<Pack>,
}

impl Op for Presumed {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (Self { layer, pack }, input) = (self, node.input(0)?);
        let problem = layer.sweep.problem(&input.shape, &pack.filter_shape)?;
        if problem.geometry.filter != pack.layout.filter {
            return layer.plan(node);
        }
        let input = layer.sweep.arranged(node, &input, &pack.layout.filter)?;
        let output = node.output(0, input.element, &problem.output_shape)?.storage;
        let operands = [input.storage, node.input(3)?.storage];
        let (threads, ending) =
            (node.threads_for(pack.cost(&problem)), Ending::plain(layer.activation, output));
        pack.emit_convolution(node, (&problem, threads), operands, &ending)
    }
}

/// How many filters a tensor of this shape has.
pub(super) fn filter_count(sweep: Sweep, shape: &[usize]) -> usize {
    match sweep {
        Sweep::Image { .. } => 1,
        _ => shape[..shape.len() - 2].iter().product(),
    }
}

fn constant_pack(
    layer: &Convolution,
    usual: &Geometry,
    shape: &[usize],
    node: &Rewriter,
) -> Option<Pack> {
    let infos = [node.input_info(0).ok()?, node.input_info(1).ok()?, node.output_info(0).ok()?];
    let arithmetic = Arithmetic::new(layer, infos, usual.filter.outputs as usize).ok()?;
    Some(Pack::new(layer, usual, shape, arithmetic, node.target().instruction_set))
}

impl Pack {
    pub fn new(
        layer: &Convolution,
        usual: &Geometry,
        shape: &[usize],
        arithmetic: Arithmetic,
        target: InstructionSet,
    ) -> Self {
        let layout = Layout::new(usual, arithmetic.numbers(), target.registers());
        let count = filter_count(layer.sweep, shape);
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

    /// About how many dot instructions a problem takes the time of.
    pub fn cost(&self, problem: &Problem) -> u64 {
        Schedule::cost(&problem.geometry, &self.layout).saturating_mul(problem.products() as u64)
    }

    /// Emits the step that convolves an input with the packed filter, on up to this many threads.
    pub fn emit_convolution(
        &self,
        node: &mut Planner,
        (problem, threads): (&Problem, usize),
        [input, packed]: [Storage; 2],
        ending: &Ending,
    ) -> Result<()> {
        if problem.output_shape.contains(&0) {
            return Ok(());
        }
        if small::emit(node, problem, input, Weights::Packed(packed, &self.layout), ending)? {
            return Ok(());
        }
        let (geometry, products) = (&problem.geometry, problem.products());
        // Threads share out whole products where there are enough of them.
        let shares_products =
            threads > 1 && (products.is_multiple_of(threads) || products > 4 * threads);
        let schedule =
            Schedule::new(geometry, self.layout, if shares_products { 1 } else { threads })
                .ok_or_else(|| unsupported!("the window spans too much memory"))?;
        let scratch = node.thread_scratch(schedule.scratch_bytes());
        let params = steps::Tuned {
            schedule,
            finish: steps::Finish { afterwards: ending.afterwards, ..self.arithmetic.finish },
            shares_products: shares_products.into(),
        };
        let is_float = self.arithmetic.element == ElementType::F32;
        let kernel =
            if is_float { kernel!(steps::convolve_f32) } else { kernel!(steps::convolve_bytes) };
        let stacks = node.data(&problem.stacks);
        let [first, second] = ending.inputs;
        node.emit(
            kernel,
            &params,
            &[input, packed, stacks, first, second],
            &[ending.output, scratch],
        )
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

    fn takes_linear_time(&self) -> bool {
        true
    }
}
