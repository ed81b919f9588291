//! Decides which nodes the GPU takes.

use flexlite_device::KernelRegistry;
use flexlite_device::tensorflow::Operation;
use flexlite_runtime::ElementType::{self, Bool, F32, I8, I16, I32, I64, U8};
use flexlite_runtime::builtins::regrouped::MediaPipeShape;
use flexlite_runtime::ops::conv::{Convolution, Mixed, Regrouped, Sweep};
use flexlite_runtime::ops::elementwise::is_elementwise;
use flexlite_runtime::ops::fold::Reduction;
use flexlite_runtime::ops::normalize::{Softmax, Standardize, UnitRows};
use flexlite_runtime::ops::reduce::{Mean, Reduce};
use flexlite_runtime::ops::{
    blocks, gather, generate, identity, join, pad, pool, rank, rearrange, reshape, resize, slice,
};
use flexlite_runtime::{
    Budget, Error, Form, Graph, Node, Result, Routine, Stage, Tensor, TensorInfo, shape,
    unsupported,
};

use crate::flow::Flow;
use crate::steps::{check_filter, check_stacks};
use crate::task::TARGET;
use crate::{buffer, thresholds};

/// The TensorFlow ops that it runs. Some lower to forms that only the delegate can name: in
/// float32, those emit no step that lacks a shader.
const FLEX_OPS: &str = "
    Abs Add AddN AddV2 All Any ArgMax ArgMin AvgPool AvgPool3D BatchMatMul BatchMatMulV2
    BatchToSpace BatchToSpaceND BiasAdd BiasAddV1 BroadcastTo Cast Ceil ClipByValue Concat ConcatV2
    Conv2D Conv2DBackpropInput Conv3D DepthToSpace DepthwiseConv2dNative Div Einsum Elu Equal Erf
    Exp ExpandDims ExtractImagePatches Fill Floor FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3
    Gather GatherNd GatherV2 Greater GreaterEqual Identity IdentityN Inv LeakyRelu Less LessEqual
    Log LogSoftmax LogicalAnd LogicalNot LogicalOr MatMul MatrixBandPart Max MaxPool MaxPool3D
    MaxPoolV2 Maximum Mean Min Minimum MirrorPad Mul Neg NotEqual Pack Pad PadV2 Pow Prod Rank
    RealDiv Reciprocal Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor ReverseV2 Roll Round
    Rsqrt Select SelectV2 Selu Shape ShapeN Sigmoid Slice Softmax Softplus Softsign SpaceToBatch
    SpaceToBatchND SpaceToDepth Split SplitV Sqrt Square SquaredDifference Squeeze StopGradient
    StridedSlice Sub Sum Tanh Tile Transpose Unpack ZerosLike";

const INDICES: &[ElementType] = &[I8, U8, I16, I32, I64];

/// The memory for lowering or planning one node on trial.
const TRIAL_BYTES: usize = 16 << 20;

pub fn flex_ops() -> impl Iterator<Item = &'static str> {
    FLEX_OPS.split_whitespace()
}

/// Fails with the reason, unless the GPU can run the node as the reference would.
pub fn check(graph: &Graph, node: &Node, kernels: KernelRegistry, largest: u64) -> Result<()> {
    let op = node.form.downcast::<Operation>();
    if op.is_some_and(|op| flex_ops().all(|name| name != op.name())) {
        return Err(no_shader());
    }
    for info in node.reads().chain(node.outputs.iter().copied()).map(|id| &graph[id]) {
        if info.element.size() == 0 || info.element == ElementType::Resource {
            return Err(wrong_type(info.element));
        }
        let stated = info.constant.as_ref().map_or(&info.stated_shape[..], Tensor::shape);
        buffer::padded(info.element.bytes_for(shape::element_count(stated)?), largest)?;
    }
    let forms = lowered(graph, node, kernels)?;
    let gives_floats = node.outputs.first().is_some_and(|&id| graph[id].element == F32);
    for part in &forms.nodes {
        let element = part.reads().next().map(|id| forms[id].element);
        check_form(&forms, part).unwrap_or_else(|| match (op, &part.form, element) {
            (Some(_), Form::Planned(_), element) if gives_floats || element == Some(F32) => Ok(()),
            (Some(_), Form::Planned(form), _) if form.only_moves_elements() => Ok(()),
            (Some(_), _, Some(element)) => Err(wrong_type(element)),
            _ => Err(no_shader()),
        })?;
    }
    match thresholds::is_on_delicate_path(graph, node, kernels) {
        true => Err(unsupported!("a function's last bit decides a rounding or a comparison here")),
        false => Ok(()),
    }
}

/// The node as a graph of op forms.
pub fn lowered(graph: &Graph, node: &Node, kernels: KernelRegistry) -> Result<Graph> {
    kernels
        .lower(graph.excerpt(std::slice::from_ref(node), |_| true).graph, &Budget::new(TRIAL_BYTES))
}

/// `None` for a form that it does not know.
fn check_form(graph: &Graph, node: &Node) -> Option<Result<()>> {
    macro_rules! is_any {
        ($($form:ty),* $(,)?) => { $(node.form.downcast::<$form>().is_some())||* };
    }
    let (form, input) = (&node.form, &graph[node.inputs.first().copied()??]);
    let among = |types: &[ElementType], info: &TensorInfo| match types.contains(&info.element) {
        true => Ok(()),
        false => Err(wrong_type(info.element)),
    };
    let operand = |position: usize| Some(&graph[node.inputs.get(position).copied()??]);
    let moves = is_any!(
        blocks::BatchToSpace,
        blocks::DepthToSpace,
        blocks::SpaceToBatch,
        blocks::SpaceToDepth,
        generate::Fill,
        generate::ZerosLike,
        identity::Identity,
        join::Concat,
        join::Pack,
        join::Split,
        join::Unpack,
        pad::Dilate,
        pad::InteriorPad,
        pad::MirrorPad,
        pad::Pad,
        rearrange::BroadcastTo,
        rearrange::Reverse,
        rearrange::Tile,
        rearrange::Transpose,
        reshape::Bitcast,
        reshape::BroadcastShapes,
        reshape::ExpandDims,
        reshape::RankOf,
        reshape::Reshape,
        reshape::ShapeOf,
        reshape::Squeeze,
    );
    Some(if moves || Regrouped::is_move(form) || is_any!(MediaPipeShape) {
        Ok(())
    } else if is_any!(gather::Gather, gather::GatherNd, slice::Slice, slice::StridedSlice) {
        among(INDICES, operand(1)?)
    } else if is_any!(slice::UpdateSlice) {
        among(INDICES, operand(2)?)
    } else if is_elementwise(form) {
        try_plan(graph, node)
    } else if let Some(layer) = form.downcast::<Convolution>() {
        among(&[F32, I8, U8], input).and(check_layer(layer.sweep, input, operand(1)?))
    } else if is_any!(Mixed) {
        let (values, weights) = (input.element, operand(1)?.element);
        Err(unsupported!("the GPU has no shader for {values} values with {weights} weights"))
    } else if let Some(softmax) = form.downcast::<Softmax>() {
        let types = if softmax.is_logarithmic { &[F32][..] } else { &[F32, I8, U8] };
        let scales = if softmax.beta >= 0.0 { Ok(()) } else { Err(no_shader()) };
        scales.and(among(types, &graph[*node.outputs.first()?]))
    } else if let Some(reduce) = form.downcast::<Reduce>() {
        let is_product = reduce.reduction == Reduction::Product;
        among(if is_product { &[F32, I32] } else { &[F32, I32, I8, U8, Bool] }, input)
    } else if let Some(resize) = form.downcast::<resize::Resize>() {
        if resize.method == resize::Method::Nearest { Ok(()) } else { among(&[F32, I8, U8], input) }
    } else if is_any!(pool::Pool, Mean) {
        among(&[F32, I8, U8], input)
    } else if is_any!(rank::PositionOf) {
        among(&[F32, I32, I8, U8, Bool], input)
    } else if is_any!(Standardize, UnitRows) {
        among(&[F32], input)
    } else if is_any!(generate::Range) {
        among(&[I32], input)
    } else {
        return None;
    })
}

fn check_layer(sweep: Sweep, input: &TensorInfo, filter: &TensorInfo) -> Result<()> {
    let shape = filter.constant.as_ref().map_or(&filter.stated_shape[..], Tensor::shape);
    if let Sweep::Matrices { .. } = sweep {
        check_stacks(shape.len().max(input.stated_shape.len()).saturating_sub(2))?;
    }
    // A shape that is not stated is checked when it is known.
    shape::element_count(shape)?;
    sweep.filter(shape).map_or(Ok(()), |filter| check_filter(&filter))
}

/// Plans an element-wise node, whose steps depend on its types alone, and looks for their shaders.
fn try_plan(graph: &Graph, node: &Node) -> Result<()> {
    const MOST_AXES: usize = 8;
    let (budget, mut alone) = (&Budget::new(TRIAL_BYTES), Graph::default());
    let operands = || node.reads().chain(node.outputs.iter().copied());
    let mut stated = operands().filter_map(|id| graph[id].quantization.as_ref());
    let shape = match stated.find(|stated| stated.scales.len() > 1) {
        Some(stated) => [vec![1; stated.axis.min(MOST_AXES)], vec![stated.scales.len()]].concat(),
        None => vec![2],
    };
    let elements = Vec::from_iter(operands().map(|id| graph[id].element));

    let (mut node, mut values) = (node.clone(), Vec::new());
    for id in node.inputs.iter_mut().flatten() {
        let info = &graph[*id];
        values.push(Some(Tensor::zeros(info.element, &shape, budget)?));
        *id = alone.add_tensor(info.like());
    }
    node.outputs.iter_mut().for_each(|id| *id = alone.add_tensor(graph[*id].like()));
    values.resize(alone.tensors.len(), None);
    (alone.inputs, alone.outputs) = (node.reads().collect(), node.outputs.clone());
    alone.nodes.push(node);
    let routine = Routine::new(alone);
    let stage = Stage::new(&routine, 0, &values, true, TARGET, budget)?;
    Flow::new(routine.graph(), &stage, budget).map(drop).map_err(|_| {
        let rare = elements.into_iter().find(|it| ![F32, I32, I8, U8, Bool].contains(it));
        rare.map_or_else(no_shader, wrong_type)
    })
}

fn no_shader() -> Error {
    unsupported!("the GPU has no shader for it")
}

fn wrong_type(element: ElementType) -> Error {
    unsupported!("the GPU has no shader for it in {element}")
}
