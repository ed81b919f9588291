//! Graphs as a plugin's optimizer sees them. What it does not look at passes through unchanged.

use std::collections::{BTreeMap, BTreeSet};

use flexlite_device::Device;
use flexlite_device::tensorflow::proto::{GraphDef, ListValue, Message, NodeDef, Value};
use flexlite_device::tensorflow::{DataType, definition};
use flexlite_runtime::Result;

use crate::signature::is_on_host;

/// Rewrites a graph before it runs. TensorFlow gives it each `tf.function`, and flexlite each partition.
pub type Optimizer = fn(&mut Rewrite) -> Result<()>;

/// A graph in the hands of an [`Optimizer`].
pub struct Rewrite<'a> {
    /// The graph to change.
    pub graph: GraphDef,
    /// The nodes whose names and values must stay, since the host feeds or fetches them.
    pub preserved: BTreeSet<String>,
    pub(crate) device: &'a dyn Device,
    pub(crate) device_type: &'a str,
}

/// The op that stands for fused nodes. Its attribute `nodes` has their `NodeDef`s. Its inputs are
/// theirs, but for the first of each later node, which is the output of the one before.
pub(crate) fn chain_op(device_type: &str) -> String {
    format!("{device_type}_Chain")
}

impl Rewrite<'_> {
    /// Replaces each chain of these ops by one node, which the driver gets to compile as one partition.
    ///
    /// Each op must have one output, which only the next one reads, as its first input. All must be
    /// the device's, and of one type. Gives the number of chains.
    pub fn fuse(&mut self, ops: &[&str]) -> usize {
        if ops.len() < 2 || !ops.iter().all(|op| self.can_fuse(op)) {
            return 0;
        }
        let nodes = &self.graph.node;
        let positions = BTreeMap::from_iter(nodes.iter().map(|node| &*node.name).zip(0..));
        let mut readers = BTreeMap::<&str, usize>::new();
        for input in nodes.iter().flat_map(|node| &node.input) {
            *readers.entry(producer(input)).or_default() += 1;
        }
        let (mut taken, mut chains) = (vec![false; nodes.len()], Vec::new());
        for last in 0..nodes.len() {
            let before = |&position: &usize| {
                let name = producer(nodes[position].operands().next()?);
                let is_private = readers[name] == 1 && !self.preserved.contains(name);
                positions.get(name).copied().filter(|_| is_private)
            };
            let mut chain =
                Vec::from_iter(std::iter::successors(Some(last), before).take(ops.len()));
            chain.reverse();
            let fits = |&at: &usize| !taken[at] && self.is_ours(&nodes[at], &nodes[last]);
            if chain.iter().map(|&at| &nodes[at].op).eq(ops) && chain.iter().all(fits) {
                chain.iter().for_each(|&at| taken[at] = true);
                chains
                    .push((last, self.fused(&Vec::from_iter(chain.iter().map(|&at| &nodes[at])))));
            }
        }
        let count = chains.len();
        for (last, node) in chains {
            (self.graph.node[last], taken[last]) = (node, false);
        }
        let mut taken = taken.into_iter();
        self.graph.node.retain(|_| taken.next() == Some(false));
        count
    }

    fn can_fuse(&self, name: &str) -> bool {
        definition(name).is_some_and(|op| {
            let mut arguments = op.input_arg.iter().chain(&op.output_arg);
            matches!(&op.output_arg[..], [output] if output.number_attr.is_empty())
                && arguments.all(|argument| argument.type_attr == "T" && !is_on_host(&op, argument))
                && self.device.has_op(name)
        })
    }

    fn is_ours(&self, node: &NodeDef, last: &NodeDef) -> bool {
        let Some(Value::Type(number)) = node.attribute("T") else { return false };
        let is_here = node.device.contains(&format!("device:{}:", self.device_type));
        (is_here || node.device.is_empty())
            && (&node.device, node.attr.get("T")) == (&last.device, last.attr.get("T"))
            && DataType(number)
                .element()
                .is_ok_and(|it| self.device.op_types(&node.op).contains(it))
    }

    fn fused(&self, chain: &[&NodeDef]) -> NodeDef {
        let last = chain[chain.len() - 1];
        let mut node = NodeDef { op: chain_op(self.device_type), ..last.clone() };
        let operands = chain.iter().enumerate().flat_map(|(at, it)| it.operands().skip(at.min(1)));
        node.input = operands.cloned().collect();
        node.attr.retain(|name, _| name == "T" || name.starts_with('_'));
        node.set_attribute("N", Value::I(node.input.len() as i64));
        let s = chain.iter().map(|link| link.encode_to_vec()).collect();
        node.set_attribute("nodes", Value::List(ListValue { s, ..Default::default() }));
        let controls = chain.iter().flat_map(|link| &link.input).filter(|it| it.starts_with('^'));
        node.input.extend(BTreeSet::from_iter(controls.cloned()));
        node
    }
}

fn producer(input: &str) -> &str {
    let name = input.trim_start_matches('^');
    name.split_once(':').map_or(name, |(node, _)| node)
}

#[cfg(test)]
mod tests {
    use flexlite_device::{CpuPlatform, KernelRegistry, KernelRow, Platform};
    use flexlite_runtime::Types;

    use super::*;

    const ROWS: &[KernelRow] = &[
        KernelRow::new("MatMul", Types::PLAIN, |_| Ok(())),
        KernelRow::new("Relu", Types::PLAIN, |_| Ok(())),
    ];

    /// The nodes after fusing a product and a ReLU that `change` has had its way with.
    fn fused(change: fn(&mut Rewrite)) -> Vec<String> {
        let node = |name: &str, op: &str, input: &[&str]| {
            let input = input.iter().map(|&it| it.into()).collect();
            let mut node =
                NodeDef { name: name.into(), op: op.into(), input, ..Default::default() };
            node.set_attribute("T", Value::Type(1));
            node
        };
        let node = vec![node("y", "Relu", &["p:0"]), node("p", "MatMul", &["a", "b", "^first"])];
        let device = CpuPlatform(KernelRegistry(&[ROWS])).open(0).unwrap();
        let graph = GraphDef { node, ..Default::default() };
        let preserved = ["y".into()].into();
        let mut rewrite = Rewrite { graph, preserved, device: &*device, device_type: "X" };
        change(&mut rewrite);
        rewrite.fuse(&["MatMul", "Relu"]);
        let show =
            |node: &NodeDef| format!("{} = {}({})", node.name, node.op, node.input.join(" "));
        rewrite.graph.node.iter().map(show).collect()
    }

    #[test]
    fn only_a_private_result_on_the_device_is_fused_away() {
        assert_eq!(fused(|_| {}), ["y = X_Chain(a b ^first)"]);
        let obstacles: [fn(&mut Rewrite); 4] = [
            |it| _ = it.preserved.insert("p".into()),
            |it| it.graph.node[0].input.push("^p".into()),
            |it| it.graph.node.iter_mut().for_each(|node| node.device = "/device:CPU:0".into()),
            |it| it.graph.node[1].set_attribute("T", Value::Type(2)),
        ];
        assert_eq!(obstacles.map(|change| fused(change).len()), [2; 4]);
    }
}
