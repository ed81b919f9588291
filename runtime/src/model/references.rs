//! Checks that every index in a model names something.

use super::schema::{self, Operator, SubGraph, Tensor};
use super::{Model, ModelError, OMITTED, Place, verify};

type Checked = Result<(), ModelError>;

pub fn check(model: &Model<'_>) -> Checked {
    let outside = |table| ModelError::Truncated { table, size: model.bytes.len() };
    for buffer in model.buffers() {
        model.data(buffer.data(), buffer.offset(), buffer.size()).ok_or(outside("Buffer"))?;
    }
    let mut budget = verify::most_elements(model.bytes);
    for (graph_index, graph) in model.subgraphs().iter().enumerate() {
        for tensor in graph.inputs().iter().chain(graph.outputs()) {
            within(Place::Subgraph(graph_index), "tensor", tensor, graph.tensors().len())?;
        }
        for (index, tensor) in graph.tensors().iter().enumerate() {
            check_tensor(model, graph, tensor, Place::Tensor(graph_index, index))?;
        }
        for (index, node) in graph.operators().iter().enumerate() {
            check_node(model, graph, node, Place::Node(graph_index, index))?;
            // Options that follow the flatbuffer can be shared too, and each node decodes its own.
            let options = model.try_custom_options(node).ok_or(outside("Operator"))?;
            budget = budget.checked_sub(options.len()).ok_or(ModelError::TooMuchSharing)?;
        }
    }
    for (index, signature) in model.signature_defs().iter().enumerate() {
        let place = Place::Signature(index);
        within(place, "subgraph", signature.subgraph_index(), model.subgraphs().len())?;
        let graph = model.subgraphs().get(signature.subgraph_index() as usize).unwrap_or_default();
        for entry in signature.inputs().iter().chain(signature.outputs()) {
            within(place, "tensor", entry.tensor_index(), graph.tensors().len())?;
        }
    }
    for (index, entry) in model.metadata().iter().enumerate() {
        within(Place::Metadata(index), "buffer", entry.buffer(), model.buffers().len())?;
    }
    Ok(())
}

fn check_tensor(model: &Model<'_>, graph: SubGraph<'_>, tensor: Tensor<'_>, at: Place) -> Checked {
    // Buffer 0 means "no data", also in a model that lists no buffers.
    if tensor.buffer() != 0 {
        within(at, "buffer", tensor.buffer(), model.buffers().len())?;
    }
    // Only the signature may leave a size open, as -1.
    let signature = tensor.shape_signature().iter().filter(|&size| size != -1);
    if let Some(size) = tensor.shape().iter().chain(signature).find(|&size| size < 0) {
        return Err(ModelError::NegativeDimension { place: at, size });
    }
    let quantization = tensor.quantization().unwrap_or_default();
    let blockwise = quantization.details::<schema::BlockwiseQuantization>();
    let multi_axis = quantization.details::<schema::MultiAxisQuantization>();
    let parameters = blockwise
        .map(|details| [details.scales(), details.zero_points()])
        .or(multi_axis.map(|details| [details.scales(), details.zero_points()]));
    check_operands(graph, parameters.into_iter().flatten(), at)
}

fn check_node(model: &Model<'_>, graph: SubGraph<'_>, node: Operator<'_>, at: Place) -> Checked {
    within(at, "operator code", node.opcode_index(), model.operator_codes().len())?;
    let operands = node.inputs().iter().chain(node.outputs()).chain(node.intermediates());
    check_operands(graph, operands, at)?;
    macro_rules! subgraphs_in {
        ($($options:ident: $($field:ident),+;)*) => {$(
            if let Some(options) = node.try_options::<schema::$options>() {
                $(within(at, "subgraph", options.$field(), model.subgraphs().len())?;)+
            }
        )*};
    }
    subgraphs_in! {
        CallOptions: subgraph;
        CallOnceOptions: init_subgraph_index;
        IfOptions: then_subgraph_index, else_subgraph_index;
        WhileOptions: cond_subgraph_index, body_subgraph_index;
        StableHLOCompositeOptions: decomposition_subgraph_index;
        StablehloReduceOptions: body_subgraph_index;
        StablehloReduceWindowOptions: body_subgraph_index;
        StablehloScatterOptions: update_computation_subgraph_index;
        StablehloSortOptions: comparator_subgraph_index;
        StablehloWhileOptions: cond_subgraph_index, body_subgraph_index;
    }
    let mut branches =
        node.options::<schema::StablehloCaseOptions>().branch_subgraph_indices().iter();
    branches.try_for_each(|branch| within(at, "subgraph", branch, model.subgraphs().len()))
}

fn check_operands(graph: SubGraph<'_>, tensors: impl Iterator<Item = i32>, at: Place) -> Checked {
    let count = graph.tensors().len();
    tensors.filter(|&index| index != OMITTED).try_for_each(|i| within(at, "tensor", i, count))
}

fn within(place: Place, target: &'static str, index: impl Into<i64>, count: usize) -> Checked {
    let index = index.into();
    if usize::try_from(index).is_ok_and(|index| index < count) {
        Ok(())
    } else {
        Err(ModelError::BadIndex { place, target, index, count })
    }
}
