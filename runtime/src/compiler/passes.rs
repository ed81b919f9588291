//! Passes that hold for every op.

use alloc::{vec, vec::Vec};
use core::mem;

use super::{folding, limits::Allowance};
use crate::graph::{Graph, TensorId};
use crate::{Budget, Result, Target, ops::identity::Identity};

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

/// Folds the constants of a graph that is not part of a model being loaded.
pub fn fold_constants(graph: &mut Graph, target: Target, budget: &Budget) -> Result<()> {
    let allowance = &mut Allowance::of(graph);
    folding::fold_all(graph, (target, budget), allowance)
}
