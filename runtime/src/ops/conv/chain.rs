//! The tuned form of a layer with constant weights, or of a depthwise layer with its neighbours.

use alloc::{sync::Arc, vec::Vec};

use bytemuck::Zeroable;
use flexlite_kernels::conv::Filter;
use smallvec::SmallVec;

use super::bands::Block;
use super::packed::Pack;
use super::tail::{Ending, Tail};
use super::{Problem, Sweep};
use crate::steps::bands::{self as steps, MAX_LAYERS, Params};
use crate::steps::conv::Finish;
use crate::{ElementType, Op, Planner, Result, Rewriter, Storage, TensorId, kernel};

/// Its inputs are what the [`Pack`] gave, and those of the [`Tail`].
#[derive(Clone)]
pub(super) struct Layer {
    pub sweep: Sweep,
    pub pack: Arc<Pack>,
    pub tail: Tail,
}

/// Layers that each feed only the next. Inputs: the input, and then those of each layer.
pub(super) struct Chain(Vec<Layer>);

/// A layer whose shapes are known, with its packed filter.
type Planned<'a> = (&'a Pack, &'a Problem, Storage, Ending);

impl Chain {
    /// Replaces a node by its layer, joined to the chain before it if that may save memory traffic.
    pub fn lower(layer: Layer, inputs: [Option<TensorId>; 3], node: &mut Rewriter) -> Result<()> {
        let input = node.input(0)?;
        let earlier = node.writer(input).filter(|_| node.is_read_once(input)).and_then(|writer| {
            let Self(layers) = writer.form.downcast()?;
            let has_residual = writer.inputs[writer.inputs.len() - 2].is_some();
            let is_movable = writer.reads().all(|id| node.info(id).state.is_none());
            (is_movable && !has_residual && layer.may_follow(layers))
                .then(|| (layers.clone(), writer.inputs.clone()))
        });
        let (mut layers, mut operands) =
            earlier.unwrap_or_else(|| (Vec::new(), Vec::from([Some(input)])));
        layers.push(layer);
        operands.extend(inputs);
        node.lower_with(Self(layers), operands)
    }
}

impl Layer {
    fn may_follow(&self, earlier: &[Self]) -> bool {
        let is_depthwise = |filter: Filter| filter.depth == 1 && filter.groups > 1;
        let is_pointwise =
            |filter: Filter| filter.height == 1 && filter.width == 1 && filter.groups == 1;
        let (before, own) =
            (earlier[earlier.len() - 1].pack.layout.filter, self.pack.layout.filter);
        let fits = match earlier.len() {
            ..MAX_LAYERS if is_depthwise(before) => is_pointwise(own),
            1 => is_depthwise(own) && (is_pointwise(before) || before.depth <= 4),
            _ => false,
        };
        let are_images =
            earlier.iter().chain([self]).all(|layer| matches!(layer.sweep, Sweep::Image { .. }));
        fits && are_images && own.inputs() == before.outputs as usize
    }
}

impl Op for Chain {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (Self(layers), input) = (self, node.input(0)?);
        let mut problems = SmallVec::<[Problem; MAX_LAYERS]>::new();
        for Layer { sweep, pack, .. } in layers {
            let shape = problems.last().map_or(&input.shape, |problem| &problem.output_shape);
            problems.push(sweep.packed_problem(shape, &pack.filter_shape, pack.layout.filter)?);
        }
        let input = layers[0].sweep.arranged(node, &input, &layers[0].pack.layout.filter)?;
        let mut planned = SmallVec::<[Planned; MAX_LAYERS]>::new();
        let last = layers.len() - 1;
        for (index, (layer, problem)) in layers.iter().zip(&problems).enumerate() {
            let ending = layer.tail.without_residual(node, 2 + 3 * index)?;
            planned.push((&layer.pack, problem, node.input(1 + 3 * index)?.storage, ending));
        }
        layers[last].tail.plan(node, 2 + 3 * last, &problems[last].output_shape, |node, ending| {
            planned[last].3 = *ending;
            emit(node, input.element, input.storage, &mut planned)
        })
    }
}

/// Emits the layers in the quickest blocks.
fn emit(
    node: &mut Planner,
    element: ElementType,
    mut input: Storage,
    layers: &mut [Planned],
) -> Result<()> {
    let all: SmallVec<[_; MAX_LAYERS]> =
        layers.iter().map(|(pack, problem, ..)| (problem.geometry, pack.layout)).collect();
    let (size, count) = (element.size() as u64, layers.len());
    let costs = layers.iter().map(|(pack, problem, ..)| pack.cost(problem));
    let threads = node.threads_for(costs.fold(0, u64::saturating_add));
    let block = |start: usize, end: usize| Block { layers: &all[start..end], size, threads };
    // Each list has the ends of the blocks.
    let choices: &[&[usize]] = match count {
        _ if count == 1 || layers.iter().any(|layer| layer.1.output_shape.contains(&0)) => {
            &[&[1, 2, 3]]
        }
        2 => &[&[1, 2], &[2]],
        _ => &[&[1, 2, 3], &[1, 3], &[2, 3], &[3]],
    };
    let cost = |ends: &&&[usize]| {
        let spans = [0].iter().chain(**ends).zip(**ends);
        spans.map(|(&start, &end)| block(start, end).cost()).fold(0, u64::saturating_add)
    };
    let ends = if let [only] = choices {
        &only[..count]
    } else {
        choices.iter().min_by_key(cost).expect("there are some")
    };
    let mut start = 0;
    for &end in ends {
        let bands = (end - start > 1).then(|| block(start, end).bands()).flatten();
        for (index, (pack, problem, packed, ending)) in
            layers.iter_mut().enumerate().take(end).skip(start)
        {
            if index + 1 < count && (bands.is_none() || index + 1 == end) {
                ending.output = node.temporary(element, &problem.output_shape)?.storage;
            }
            if bands.is_none() {
                pack.emit_convolution(node, (problem, threads), [input, *packed], ending)?;
                input = ending.output;
            }
        }
        if let Some(bands) = bands {
            let (block, last) = (block(start, end), end - start - 1);
            let (parts, row_bytes) = (block.parts() as u32, block.row_bytes(last) as u32);
            let mut params = Params {
                last: last as u32,
                parts,
                row_bytes,
                windows: bands.windows,
                ..Params::zeroed()
            };
            let mut inputs = Vec::from([input, node.data(&bands.bands)]);
            for (finish, (pack, _, packed, ending)) in
                params.finishes.iter_mut().zip(&layers[start..end])
            {
                *finish = Finish { afterwards: ending.afterwards, ..pack.arithmetic.finish };
                inputs.extend([*packed, ending.inputs[0], ending.inputs[1]]);
            }
            let kernel = if element == ElementType::F32 {
                kernel!(steps::floats)
            } else {
                kernel!(steps::bytes)
            };
            input = layers[end - 1].3.output;
            let scratch = node.thread_scratch(bands.scratch_bytes);
            node.emit(kernel, &params, &inputs, &[input, scratch])?;
        }
        start = end;
    }
    Ok(())
}
