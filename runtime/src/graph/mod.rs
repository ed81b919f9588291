//! The graph that the compiler works on: op forms over typed tensors, with no shapes yet.

mod builder;
mod quantization;

use alloc::{collections::BTreeMap, sync::Arc, vec, vec::Vec};
use core::{fmt, ops::Index};

pub use self::builder::Builder;
pub use self::quantization::{Affine, Blocks, Quantization};
use crate::{ElementType, Form, Tensor, shape::Shape};

/// Names a tensor of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TensorId(pub usize);

/// What is known of a tensor before any shape is.
#[derive(Clone, Debug)]
pub struct TensorInfo {
    /// The type of its elements.
    pub element: ElementType,
    /// What its integers stand for, if it is quantised.
    pub quantization: Option<Arc<Quantization>>,
    /// The shape that the model file states. Only a hint, except for state.
    pub stated_shape: Shape,
    /// Its value, if that never changes.
    pub constant: Option<Tensor>,
    /// Its number among the model's state tensors, if ops update it in place between invokes.
    pub state: Option<usize>,
}

impl From<ElementType> for TensorInfo {
    fn from(element: ElementType) -> Self {
        Self {
            element,
            quantization: None,
            stated_shape: Shape::new(),
            constant: None,
            state: None,
        }
    }
}

impl TensorInfo {
    /// The description of another tensor with this one's type and quantisation.
    pub fn like(&self) -> Self {
        Self { quantization: self.quantization.clone(), ..self.element.into() }
    }

    /// What each byte of a state tensor starts as: zero, or in int8 the integer that stands for it.
    pub(crate) fn first_state_byte(&self) -> u8 {
        let quantization = self.quantization.as_ref().filter(|_| self.element == ElementType::I8);
        quantization.and_then(|stated| stated.zero_points.first()).map_or(0, |&zero| zero as u8)
    }

    /// Whether the same bytes mean the same in both tensors.
    pub fn is_like(&self, other: &Self) -> bool {
        self.element == other.element
            && match (&self.quantization, &other.quantization) {
                (Some(own), Some(other)) => own.is_like(other),
                (own, other) => own.is_none() && other.is_none(),
            }
    }
}

/// The operator of the model that a node came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The subgraph's index.
    pub subgraph: usize,
    /// The operator's index in the subgraph.
    pub node: usize,
    /// The op's name, such as `CONV_2D` or `FlexErf`.
    pub op: Arc<str>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "node {} ({})", self.node, self.op)?;
        if self.subgraph > 0 {
            write!(f, " of subgraph {}", self.subgraph)?;
        }
        Ok(())
    }
}

/// One op with its operands.
#[derive(Clone)]
pub struct Node {
    /// What it does.
    pub form: Form,
    /// What it reads. `None` is an omitted optional input.
    pub inputs: Vec<Option<TensorId>>,
    /// What it writes.
    pub outputs: Vec<TensorId>,
    /// Where it came from.
    pub origin: Origin,
}

impl Node {
    /// The inputs that are present.
    pub fn reads(&self) -> impl Iterator<Item = TensorId> {
        self.inputs.iter().flatten().copied()
    }

    /// The inputs, if the op is a `T` and there are `N`, all present.
    pub fn inputs_of<T: core::any::Any, const N: usize>(&self) -> Option<[TensorId; N]> {
        let inputs = <[_; N]>::try_from(&self.inputs[..]).ok()?;
        let fits = self.form.downcast::<T>().is_some() && !inputs.contains(&None);
        fits.then(|| inputs.map(|id| id.expect("none is omitted")))
    }
}

/// Nodes in the order that they run. Each tensor is written once, before it is read.
#[derive(Clone, Default)]
pub struct Graph {
    /// The tensors, by [`TensorId`].
    pub tensors: Vec<TensorInfo>,
    /// The nodes.
    pub nodes: Vec<Node>,
    /// What the caller gives.
    pub inputs: Vec<TensorId>,
    /// What the caller gets.
    pub outputs: Vec<TensorId>,
}

impl Index<TensorId> for Graph {
    type Output = TensorInfo;

    fn index(&self, id: TensorId) -> &TensorInfo {
        &self.tensors[id.0]
    }
}

/// Some nodes of a graph as a graph of their own, with the tensors that tie the two together.
pub struct Excerpt {
    /// The nodes, with their own tensor numbers and their own handles to constants.
    pub graph: Graph,
    /// Its inputs, as the outer graph names them.
    pub inputs: Vec<TensorId>,
    /// Its outputs, as the outer graph names them.
    pub outputs: Vec<TensorId>,
}

impl Graph {
    /// Adds a tensor.
    pub fn add_tensor(&mut self, info: impl Into<TensorInfo>) -> TensorId {
        self.tensors.push(info.into());
        TensorId(self.tensors.len() - 1)
    }

    /// How many tensors, nodes and operands it has.
    pub(crate) fn entries(&self) -> usize {
        let of_nodes = self.nodes.iter().map(|node| 1 + node.inputs.len() + node.outputs.len());
        self.tensors.len() + self.inputs.len() + self.outputs.len() + of_nodes.sum::<usize>()
    }

    /// Whether the node does nothing but compute its outputs from its inputs.
    pub fn is_pure(&self, node: &Node) -> bool {
        let is_pure = match &node.form {
            Form::Planned(_) => true,
            Form::Dynamic(op) => op.is_pure(),
            Form::Delegated(_) => false,
        };
        is_pure && node.reads().all(|id| self[id].state.is_none())
    }

    /// For each tensor, one more than the position of the last node that reads it: 0 if none does,
    /// and `usize::MAX` if it outlives the graph.
    pub fn lifetimes(&self) -> Vec<usize> {
        let mut ends = vec![0; self.tensors.len()];
        for (position, node) in self.nodes.iter().enumerate() {
            node.reads().for_each(|id| ends[id.0] = position + 1);
        }
        for id in self.outputs.iter().copied().chain(self.states().map(|(id, _)| id)) {
            ends[id.0] = usize::MAX;
        }
        ends
    }

    /// As the body of a loop: the inputs that come out unchanged, each with its position.
    pub fn invariants(&self) -> impl Iterator<Item = (usize, TensorId)> {
        let pairs = self.inputs.iter().zip(&self.outputs).enumerate();
        pairs
            .filter(|(_, (input, output))| input == output)
            .map(|(position, (&id, _))| (position, id))
    }

    /// The state tensors, each with its number in the model.
    pub fn states(&self) -> impl Iterator<Item = (TensorId, usize)> {
        let numbered = self.tensors.iter().enumerate();
        numbered.filter_map(|(id, info)| Some((TensorId(id), info.state?)))
    }

    /// Copies out `nodes`. What they read from elsewhere, constants aside, becomes the
    /// excerpt's inputs, and what they write becomes its outputs if `is_needed` says so.
    pub fn excerpt(&self, nodes: &[Node], is_needed: impl Fn(TensorId) -> bool) -> Excerpt {
        let mut part = Excerpt { graph: Graph::default(), inputs: Vec::new(), outputs: Vec::new() };
        let mut renamed = BTreeMap::new();
        for node in nodes {
            let mut node = node.clone();
            for id in node.inputs.iter_mut().flatten() {
                let (outer, info) = (*id, &self[*id]);
                *id = *renamed.entry(outer).or_insert_with(|| {
                    let inner = part.graph.add_tensor(TensorInfo { state: None, ..info.clone() });
                    if info.constant.is_none() {
                        part.inputs.push(outer);
                        part.graph.inputs.push(inner);
                    }
                    inner
                });
            }
            for id in &mut node.outputs {
                let outer = core::mem::replace(id, part.graph.add_tensor(self[*id].clone()));
                renamed.insert(outer, *id);
                if is_needed(outer) {
                    part.outputs.push(outer);
                    part.graph.outputs.push(*id);
                }
            }
            part.graph.nodes.push(node);
        }
        part
    }
}
