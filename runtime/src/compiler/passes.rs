//! Passes that hold for every op.

use alloc::{vec, vec::Vec};
use core::mem;

use crate::graph::{Graph, Node, TensorId};
use crate::{Budget, ErrorKind, Result, Target, Tensor, machine::Trial, ops::identity::Identity};

/// Makes the readers of an identity read its input.
pub fn bypass_identities(graph: &mut Graph) {
    let mut renamed: Vec<TensorId> = (0..graph.tensors.len()).map(TensorId).collect();
    graph.nodes.retain_mut(|node| {
        node.inputs.iter_mut().flatten().for_each(|id| *id = renamed[id.0]);
        let (Some(Identity), &[Some(input)], &[output]) =
            (node.form.downcast(), &node.inputs[..], &node.outputs[..])
        else {
            return true;
        };
        let (from, to) = (&graph.tensors[input.0], &graph.tensors[output.0]);
        let is_alike = from.state.is_none() && from.is_like(to);
        if is_alike {
            renamed[output.0] = input;
        }
        !is_alike
    });
    graph.outputs.iter_mut().for_each(|id| *id = renamed[id.0]);
}

/// Drops pure nodes whose outputs nothing needs, and the values of constants that nothing reads.
pub fn drop_unused(graph: &mut Graph) {
    let mut is_needed = vec![false; graph.tensors.len()];
    graph.outputs.iter().for_each(|id| is_needed[id.0] = true);
    let mut nodes = mem::take(&mut graph.nodes);
    while let Some(node) = nodes.pop() {
        if !graph.is_pure(&node) || node.outputs.iter().any(|id| is_needed[id.0]) {
            node.reads().for_each(|id| is_needed[id.0] = true);
            graph.nodes.push(node);
        }
    }
    graph.nodes.reverse();
    for (info, _) in graph.tensors.iter_mut().zip(is_needed).filter(|(_, is_needed)| !is_needed) {
        (info.constant, info.state) = (None, None);
    }
}

/// Evaluates the pure nodes whose inputs are all constants.
pub fn fold_constants(graph: &mut Graph, target: Target, budget: &Budget) -> Result<()> {
    let mut readers = vec![0usize; graph.tensors.len()];
    let reads = graph.nodes.iter().flat_map(Node::reads).chain(graph.outputs.iter().copied());
    reads.for_each(|id| readers[id.0] += 1);

    for node in mem::take(&mut graph.nodes) {
        let Some(values) = fold(graph, &node, target, budget)? else {
            graph.nodes.push(node);
            continue;
        };
        for (id, value) in node.outputs.iter().zip(values) {
            let info = &mut graph.tensors[id.0];
            (info.stated_shape, info.constant) = (value.shape().into(), Some(value));
        }
        // Freed at once, so that weights are not held in two forms.
        for id in node.reads() {
            readers[id.0] -= 1;
            if readers[id.0] == 0 {
                graph.tensors[id.0].constant = None;
            }
        }
    }
    Ok(())
}

fn fold(
    graph: &Graph,
    node: &Node,
    target: Target,
    budget: &Budget,
) -> Result<Option<Vec<Tensor>>> {
    /// Unpacking and padding weights makes them larger, but a big FILL is better left as a step.
    const fn worth_keeping(input_size: usize) -> usize {
        input_size.saturating_mul(32).saturating_add(1 << 16)
    }
    if !graph.is_pure(node) || node.reads().any(|id| graph[id].constant.is_none()) {
        return Ok(None);
    }
    let inputs: Vec<_> = node.inputs.iter().map(|id| graph[(*id)?].constant.clone()).collect();
    let limit = worth_keeping(inputs.iter().flatten().map(|value| value.bytes().len()).sum());
    let mut trial = Trial::new(graph, node, &inputs, target, budget);
    let outputs = match trial.output_size() {
        Ok(Some(size)) if size > limit => return Ok(None),
        Ok(_) => trial.run(),
        Err(error) => Err(error),
    };
    match outputs {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error),
        // Any other fault shows again if the node is reached: it may be in a branch never taken.
        outputs => Ok(outputs.ok()),
    }
}
