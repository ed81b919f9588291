//! A partition as a `GraphDef`.

mod read_back;

use std::{collections::HashMap, mem, sync::Arc};

use flexlite_device::tensorflow::proto::{GraphDef, Message, NodeDef};
use flexlite_device::tensorflow::{self, Attributes, DataType, Operation, ShapeAttribute};
use flexlite_runtime::{
    Budget, Builder, ElementType, Form, Graph, Node, Origin, Result, Tensor, TensorId, TensorInfo,
};

use crate::proto::{self, TensorProperties, VersionDef};

/// The version of the graphs of TensorFlow 2.18.
const PRODUCER: i32 = 1994;

/// A `TF_GrapplerItem`: a graph, and what an optimizer may ask about it.
pub struct Item {
    pub definition: GraphDef,
    /// The outputs, then the nodes that have effects, then the inputs.
    pub preserved: Vec<String>,
    /// How many of those are not inputs.
    pub fetches: usize,
    graph: Graph,
    /// By node of the definition.
    sources: Vec<Source>,
    positions: HashMap<String, usize>,
}

enum Source {
    /// An input or a constant.
    Tensor(TensorId),
    Node(Node),
}

pub fn node_name(op: &Operation, position: usize) -> String {
    format!("{}_{position}", op.name().trim_start_matches('_'))
}

impl Item {
    pub fn new(mut graph: Graph, device: &str, budget: &Budget) -> Result<Self> {
        // Each output gets a node of its own, which an optimizer must keep.
        let origin = graph.nodes.last().map(|node| node.origin.clone());
        let origin = origin.unwrap_or(Origin { subgraph: 0, node: 0, op: "Identity".into() });
        let first_output = graph.nodes.len();
        for position in 0..graph.outputs.len() {
            let (id, identity) = (graph.outputs[position], tensorflow::definition("Identity"));
            let identity = identity.expect("the table has it");
            let op = Operation::new(identity, Attributes::new(), &[graph[id].element], budget)?;
            let info =
                TensorInfo { stated_shape: graph[id].stated_shape.clone(), ..graph[id].like() };
            let mut builder = Builder::new(&mut graph, vec![], vec![], origin.clone(), budget);
            graph.outputs[position] = builder.compute(Form::Delegated(Arc::new(op)), [id], info);
        }

        let (nodes, mut names) = (mem::take(&mut graph.nodes), vec![None; graph.tensors.len()]);
        let versions = Some(VersionDef { producer: PRODUCER }.encode_to_vec());
        let (preserved, sources, positions) = Default::default();
        let definition = GraphDef { versions, ..GraphDef::default() };
        let mut item = Self { definition, preserved, fetches: 0, graph, sources, positions };
        let (mut effects, mut feeds) = (Vec::<String>::new(), Vec::new());
        for (position, node) in nodes.into_iter().enumerate() {
            let op: &Operation = node.form.downcast().expect("every node is a TensorFlow op");
            let mut stated = proto::encode_node(op, node_name(op, position));
            for id in node.reads() {
                let name = names[id.0].get_or_insert_with(|| {
                    let leaf = leaf(&item.graph[id], id);
                    feeds.extend((leaf.op != "Const").then(|| leaf.name.clone()));
                    item.push(leaf, device, Source::Tensor(id))
                });
                stated.input.push(name.clone());
            }
            for (port, id) in node.outputs.iter().enumerate() {
                let port = if port == 0 { String::new() } else { format!(":{port}") };
                names[id.0] = Some(format!("{}{port}", stated.name));
            }
            if position >= first_output {
                item.preserved.push(stated.name.clone());
            } else if has_effects(&item.graph, &node, op) {
                stated.input.extend(effects.last().map(|before| format!("^{before}")));
                effects.push(stated.name.clone());
            }
            item.push(stated, device, Source::Node(node));
        }
        item.preserved.append(&mut effects);
        item.fetches = item.preserved.len();
        item.preserved.append(&mut feeds);
        Ok(item)
    }

    fn push(&mut self, node: NodeDef, device: &str, source: Source) -> String {
        let name = node.name.clone();
        self.positions.insert(name.clone(), self.sources.len());
        self.definition.node.push(NodeDef { device: device.into(), ..node });
        self.sources.push(source);
        name
    }

    /// What is known of a node's inputs or outputs. There are none if the node is not ours.
    pub fn properties(&self, name: &str, of_inputs: bool) -> Vec<TensorProperties> {
        const MOST_VALUES: usize = 1024;
        let ids = match self.positions.get(name).map(|&position| &self.sources[position]) {
            Some(Source::Node(node)) if of_inputs => node.reads().collect(),
            Some(Source::Node(node)) => node.outputs.clone(),
            Some(&Source::Tensor(id)) if !of_inputs => vec![id],
            _ => Vec::new(),
        };
        let describe = |info: &TensorInfo| TensorProperties {
            dtype: DataType::from(info.element).0,
            shape: Some(proto::encode_shape(&sure_shape(info))),
            value: plain_constant(info)
                .filter(|it| it.count() <= MOST_VALUES)
                .map(proto::encode_tensor),
        };
        ids.into_iter().map(|id| describe(&self.graph[id])).collect()
    }
}

/// A constant whose value a `TensorProto` can hold.
fn plain_constant(info: &TensorInfo) -> Option<&Tensor> {
    let is_plain = info.element.bits() >= 8 || info.element == ElementType::String;
    info.constant.as_ref().filter(|_| is_plain && info.element != ElementType::Resource)
}

/// Sizes may change with the inputs, so only those of constants are told.
fn sure_shape(info: &TensorInfo) -> ShapeAttribute {
    match (&info.constant, info.stated_shape.len()) {
        (Some(value), _) => proto::known_shape(value.shape()),
        (None, 0) => ShapeAttribute(None),
        (None, rank) => ShapeAttribute(Some(vec![-1; rank])),
    }
}

/// The node of a tensor that no node of the partition computes.
fn leaf(info: &TensorInfo, id: TensorId) -> NodeDef {
    let (op, attribute, value) = match plain_constant(info) {
        Some(value) => ("Const", "value", value.clone().into()),
        None => ("Placeholder", "shape", sure_shape(info).into()),
    };
    let mut node = NodeDef { name: format!("tensor{}", id.0), op: op.into(), ..NodeDef::default() };
    node.set_attribute("dtype", proto::encode(&info.element.into()));
    node.set_attribute(attribute, proto::encode(&value));
    node
}

fn has_effects(graph: &Graph, node: &Node, op: &Operation) -> bool {
    let definition = op.definition();
    definition.is_stateful
        || node.outputs.is_empty()
        || definition.input_arg.iter().any(|argument| argument.is_ref)
        || node.reads().any(|id| graph[id].element == ElementType::Resource)
}
