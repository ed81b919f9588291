//! Lets each op replace its own node, with a view of its neighbours.

use alloc::{vec, vec::Vec};
use core::mem;
use core::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::Compiler;
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::{Form, Op, Result, Target, Tensor, machine::Trial};

/// How far ahead a rewrite searches.
const NEARBY: usize = 16;

/// A [`Builder`] for a node that exists already. If the op adds any node, those replace it.
pub struct Rewriter<'a> {
    builder: Builder<'a>,
    node: &'a Node,
    position: usize,
    links: &'a mut Links,
    target: Target,
}

struct Links {
    /// The nodes as they were, of which those still to visit are left.
    pending: Vec<Option<Node>>,
    /// By tensor, positions in `pending`. The graph's caller is a position past the end.
    readers: Vec<SmallVec<[usize; 2]>>,
    /// By tensor, the position of its writer among the visited nodes.
    writers: Vec<Option<usize>>,
    /// By tensor, whether the graph's caller gives it.
    is_input: Vec<bool>,
}

/// Calls `hook` for each planned node in order, and tells whether any was replaced.
pub(super) fn rewrite(
    graph: &mut Graph,
    compiler: &Compiler,
    hook: fn(&dyn Op, &mut Rewriter) -> Result<()>,
) -> Result<bool> {
    let mut readers = vec![SmallVec::new(); graph.tensors.len()];
    for (position, node) in graph.nodes.iter().enumerate() {
        node.reads().for_each(|id| readers[id.0].push(position));
    }
    graph.outputs.iter().for_each(|id| readers[id.0].push(usize::MAX));
    let pending = mem::take(&mut graph.nodes).into_iter().map(Some).collect();
    let mut is_input = vec![false; graph.tensors.len()];
    graph.inputs.iter().for_each(|id| is_input[id.0] = true);
    let mut links = Links { pending, readers, writers: Vec::new(), is_input };

    let mut has_changed = false;
    for position in 0..links.pending.len() {
        let Some(node) = links.pending[position].take() else { continue };
        let first = graph.nodes.len();
        if let Form::Planned(op) = &node.form {
            let (inputs, outputs) = (node.inputs.clone(), node.outputs.clone());
            let builder =
                Builder::new(graph, inputs, outputs, node.origin.clone(), compiler.budget);
            hook(
                &**op,
                &mut Rewriter {
                    builder,
                    node: &node,
                    position,
                    links: &mut links,
                    target: compiler.target,
                },
            )
            .map_err(|error| error.in_model(&node.origin))?;
        }
        if graph.nodes.len() == first {
            graph.nodes.push(node);
        } else {
            has_changed = true;
        }
        links.writers.resize(graph.tensors.len(), None);
        for (writer, node) in graph.nodes.iter().enumerate().skip(first) {
            node.outputs.iter().for_each(|id| links.writers[id.0] = Some(writer));
        }
    }
    Ok(has_changed)
}

impl Rewriter<'_> {
    /// The processor that the graph is compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The node, as it was.
    pub fn node(&self) -> &Node {
        self.node
    }

    /// How many nodes come before the [`writer`](Self::writer) of a tensor.
    pub fn writer_position(&self, id: TensorId) -> Option<usize> {
        *self.links.writers.get(id.0)?
    }

    /// The earlier node that writes a tensor. If a rewrite leaves it unread, it is dropped.
    pub fn writer(&self, id: TensorId) -> Option<&Node> {
        Some(&self.builder.graph.nodes[self.writer_position(id)?])
    }

    /// The node that writes a tensor, if it comes shortly after this one.
    pub fn later_writer(&self, id: TensorId) -> Option<&Node> {
        let mut later = self.links.pending[self.position..].iter().take(NEARBY).flatten();
        later.find(|node| node.outputs.contains(&id))
    }

    /// The later nodes that read a tensor, once for each time that they do.
    pub fn readers(&self, id: TensorId) -> impl Iterator<Item = &Node> {
        let positions = self.links.readers.get(id.0).map_or(&[][..], |all| {
            &all[all.partition_point(|&position| position <= self.position)..]
        });
        positions.iter().filter_map(|&position| self.links.pending.get(position)?.as_ref())
    }

    /// Whether exactly one operand read the tensor when this pass began; the graph's caller counts.
    pub fn is_read_once(&self, id: TensorId) -> bool {
        self.links.readers.get(id.0).is_some_and(|readers| readers.len() == 1)
    }

    /// The node that reads this node's only output, if nothing else does.
    pub fn follower(&self) -> Option<&Node> {
        let &[output] = &self.outputs[..] else { return None };
        self.readers(output).next().filter(|_| self.is_read_once(output))
    }

    /// Removes the [`follower`](Self::follower) and takes over its outputs. The op must then add
    /// nodes that do the work of both, from tensors that are [ready](Self::is_ready).
    pub fn absorb_follower(&mut self) -> Option<Node> {
        self.follower()?;
        let position = self.links.readers[self.outputs[0].0][0];
        let follower = self.links.pending[position].take()?;
        self.builder.outputs.clone_from(&follower.outputs);
        Some(follower)
    }

    /// Whether a tensor has its final value before this node runs.
    pub fn is_ready(&self, id: TensorId) -> bool {
        self.writer(id).is_some()
            || self.info(id).constant.is_some()
            || self.links.is_input.get(id.0) == Some(&true)
    }

    /// The outputs that any node of the graph gives for these inputs.
    pub fn evaluate(&self, node: &Node, inputs: &[Option<Tensor>]) -> Result<Vec<Tensor>> {
        Trial::new(self.builder.graph, node, inputs, self.target, self.budget).run()
    }
}

impl<'a> Deref for Rewriter<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Rewriter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}
