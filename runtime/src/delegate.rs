//! How the runtime hands nodes to a delegate.

use alloc::{boxed::Box, vec::Vec};
use core::mem;

use crate::compiler::{Compiler, Lowering};
use crate::graph::{Graph, Node};
use crate::{Budget, Form, Mobility, Result};

/// Takes over ops that the runtime lacks, or that a device runs better.
pub trait Delegate {
    /// Whether it can run the custom op of this name.
    fn has_op(&self, name: &str) -> Result<bool>;

    /// Adds the nodes for an op that it has, usually one of [`Form::Delegated`].
    fn lower(&self, node: &mut Lowering) -> Result<()>;

    /// May replace nodes that it made [`Form::Delegated`] by the runtime's own forms, which then fold
    /// and fuse with their neighbours. Tells whether it did.
    fn inline(&self, _graph: &mut Graph, _budget: &Budget) -> Result<bool> {
        Ok(false)
    }

    /// Whether it takes this node. It must take those that it made [`Form::Delegated`].
    fn claims(&self, graph: &Graph, node: &Node) -> bool;

    /// How far a node that it made [`Form::Delegated`] may be moved.
    fn mobility(&self, _graph: &Graph, _node: &Node) -> Mobility {
        Mobility::Fixed
    }

    /// Turns consecutive nodes that it claimed into one op with the partition's inputs and outputs.
    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Form>;
}

/// Replaces each longest run of nodes with the same `key`, other than `None`, by the op that
/// `compile` makes of it.
pub fn partition<K: PartialEq>(
    graph: &mut Graph,
    key: impl Fn(&Graph, &Node) -> Option<K>,
    mut compile: impl FnMut(&K, Graph) -> Result<Form>,
) -> Result<()> {
    let keys: Box<[Option<K>]> = graph.nodes.iter().map(|node| key(graph, node)).collect();
    let lifetimes = graph.lifetimes();
    let mut nodes = mem::take(&mut graph.nodes).into_iter();
    let mut end = 0;
    for run in keys.chunk_by(|a, b| a == b) {
        end += run.len();
        let nodes = nodes.by_ref().take(run.len());
        let Some(key) = &run[0] else {
            graph.nodes.extend(nodes);
            continue;
        };
        let nodes: Vec<Node> = nodes.collect();
        let part = graph.excerpt(&nodes, |id| lifetimes[id.0] > end);
        graph.nodes.push(Node {
            form: compile(key, part.graph)?,
            inputs: part.inputs.into_iter().map(Some).collect(),
            outputs: part.outputs,
            origin: nodes[0].origin.clone(),
        });
    }
    Ok(())
}
