//! How large a model may be, and how much work loading it may take.
//!
//! The tables of a file can be shared, so its size says little of what it describes.

use crate::model::{Model, schema};
use crate::{Graph, Result, unsupported};

const MAX_NODES: usize = 2_000_000;
const MAX_TENSORS: usize = 8_000_000;
const MAX_OPERANDS: usize = 32_000_000;
const MAX_SUBGRAPHS: usize = 250_000;
const MAX_SIGNATURES: usize = 10_000;
const MAX_OPERATOR_CODES: usize = 10_000;

/// How deep subgraphs may call each other. Compiling and running them both use the stack.
pub const MAX_NESTING: usize = 32;

/// Refuses a model that has too much of anything, before any of it is built.
pub fn check(model: &Model) -> Result<()> {
    let within = |what: &str, count: usize, most: usize| match count <= most {
        true => Ok(()),
        false => Err(unsupported!("the model has {count} {what}, over the limit of {most}")),
    };
    let (subgraphs, signatures) = (model.subgraphs(), model.signature_defs());
    let total = |count: fn(schema::SubGraph) -> usize| {
        subgraphs.iter().map(count).fold(0, usize::saturating_add)
    };
    within("subgraphs", subgraphs.len(), MAX_SUBGRAPHS)?;
    within("signatures", signatures.len(), MAX_SIGNATURES)?;
    within("operator codes", model.operator_codes().len(), MAX_OPERATOR_CODES)?;
    within("nodes", total(|subgraph| subgraph.operators().len()), MAX_NODES)?;
    within("tensors", total(|subgraph| subgraph.tensors().len()), MAX_TENSORS)?;
    let entered = signatures.iter().filter_map(|it| subgraphs.get(it.subgraph_index() as usize));
    let operands = entered.map(ports).fold(total(operands), usize::saturating_add);
    within("operands", operands, MAX_OPERANDS)
}

fn ports(subgraph: schema::SubGraph) -> usize {
    subgraph.inputs().len() + subgraph.outputs().len()
}

/// The inputs and outputs of a subgraph and of its nodes. Each branch of a case has its own.
pub fn operands(subgraph: schema::SubGraph) -> usize {
    let of_node = |node: schema::Operator| {
        let branches = node.options::<schema::StablehloCaseOptions>().branch_subgraph_indices();
        (node.inputs().len() + node.outputs().len()).saturating_mul(branches.len().max(1))
    };
    subgraph.operators().iter().map(of_node).fold(ports(subgraph), usize::saturating_add)
}

/// The work on constants that loading may still do. Nothing can interrupt it, so it is kept in
/// proportion to the weights.
pub struct Allowance {
    /// Bytes that may be read or written once.
    bytes: u64,
    /// Pairs of an input and an output element, for ops that may visit each such pair.
    pairs: u64,
}

impl Allowance {
    /// Enough to pack the same weights for each turn of an unrolled loop.
    const PASSES: u64 = 4096;

    /// No more work than this is as quick as reading a node, and is not counted.
    const TRIFLE: u64 = 1 << 16;

    /// The allowance for this many bytes of weights.
    pub fn new(weights: usize) -> Self {
        let mut allowance = Self { bytes: 256 << 20, pairs: 1 << 30 };
        allowance.add_weights(weights);
        allowance
    }

    /// The allowance for a graph that is compiled on its own.
    pub fn of(graph: &Graph) -> Self {
        let weights = graph.tensors.iter().filter_map(|info| info.constant.as_ref());
        Self::new(weights.map(|value| value.bytes().len()).fold(0, usize::saturating_add))
    }

    pub fn add_weights(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add((bytes as u64).saturating_mul(Self::PASSES));
    }

    /// Counts work that can be left to the invokes, unless there is too much of it.
    pub fn grant(&mut self, bytes: u64, pairs: u64) -> bool {
        let counted = |work| if work > Self::TRIFLE { work } else { 0 };
        let left = self.bytes.checked_sub(counted(bytes));
        let left = left.zip(self.pairs.checked_sub(counted(pairs)));
        left.map(|left| (self.bytes, self.pairs) = left).is_some()
    }

    /// Counts bytes that could not be foreseen.
    pub fn spend(&mut self, bytes: u64) {
        self.bytes = self.bytes.saturating_sub(bytes);
    }

    /// Counts data that loading cannot do without.
    pub fn require(&mut self, bytes: u64) -> Result<()> {
        self.grant(bytes, 0).then_some(()).ok_or_else(|| {
            unsupported!("the model's data expands to over {} times its size", Self::PASSES)
        })
    }
}
