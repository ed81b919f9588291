//! Checks an optimizer's `GraphDef`, and makes a partition of it.

use std::{collections::HashMap, mem, sync::Arc};

use flexlite_device::tensorflow::proto::{AttrValue, GraphDef, Message, NodeDef};
use flexlite_device::tensorflow::{Operation, decode_attributes};
use flexlite_runtime::{
    Budget, ElementType, Form, Graph, Node, Result, Tensor, TensorId, TensorInfo, ensure, invalid,
    unsupported,
};

use super::{Item, Source};
use crate::device::PluginDevice;

impl Item {
    /// The graph that an optimizer made of this one.
    pub fn read_back(
        mut self,
        optimized: &GraphDef,
        device: &PluginDevice,
        budget: &Budget,
    ) -> Result<Graph> {
        let nodes = &optimized.node;
        let mut positions = HashMap::new();
        for (position, node) in nodes.iter().enumerate() {
            let is_new = positions.insert(node.name.clone(), position).is_none();
            ensure!(is_new, "two nodes are named {}", node.name);
        }
        let find = |name: &str| {
            positions.get(name).copied().ok_or_else(|| invalid!("node {name} is missing"))
        };
        let mut edges = Vec::new();
        for node in nodes {
            let edge = |input: &String| {
                let (name, port) = parse_input(input)?;
                Ok((find(name)?, port))
            };
            edges.push(node.input.iter().map(edge).collect::<Result<Vec<_>>>()?);
        }
        let fetches = self.preserved[..self.fetches].iter().map(|name| find(name));
        let fetches = fetches.collect::<Result<Vec<_>>>()?;
        // What the fetches need, as nearly in the model's order as the new edges allow.
        let mut is_needed = vec![false; nodes.len()];
        in_order(&edges, &fetches)?.into_iter().for_each(|position| is_needed[position] = true);
        let kept =
            self.definition.node.iter().filter_map(|node| positions.get(&node.name).copied());
        let kept = Vec::from_iter(kept.filter(|&position| is_needed[position]));

        let mut results = vec![Vec::new(); nodes.len()];
        for position in in_order(&edges, &kept)? {
            let mut inputs = Vec::new();
            for &(from, port) in &edges[position] {
                let Some(port) = port else { continue };
                let id: Option<&TensorId> = results[from].get(port);
                inputs.push(
                    *id.ok_or_else(|| invalid!("node {} has no output {port}", nodes[from].name))?,
                );
            }
            let node = &nodes[position];
            results[position] = self
                .add(node, inputs, device, budget)
                .map_err(|error| error.within(format_args!("node {} ({})", node.name, node.op)))?;
        }
        for (position, fetch) in fetches.into_iter().enumerate().take(self.graph.outputs.len()) {
            let element = self.graph[self.graph.outputs[position]].element;
            let id = results[fetch].first().filter(|id| self.graph[**id].element == element);
            let id =
                id.ok_or_else(|| invalid!("node {} does not give {element}", nodes[fetch].name))?;
            self.graph.outputs[position] = *id;
        }
        Ok(self.graph)
    }

    /// Adds one node of an optimized graph, and gives its outputs.
    fn add(
        &mut self,
        node: &NodeDef,
        inputs: Vec<TensorId>,
        device: &PluginDevice,
        budget: &Budget,
    ) -> Result<Vec<TensorId>> {
        let old = self
            .positions
            .get(&node.name)
            .map(|&at| (&self.definition.node[at], &self.sources[at]));
        let is_same = old.is_some_and(|(old, _)| is_same_op(old, node));
        let old = match old {
            Some((old, &Source::Tensor(id)))
                if is_same || old.op == "Placeholder" && node.op == old.op =>
            {
                return Ok(vec![id]);
            }
            Some((_, Source::Node(old))) => Some(old),
            _ => None,
        };
        let graph = &mut self.graph;
        let types = Vec::from_iter(inputs.iter().map(|&id| graph[id].element));
        let has_types = |ids: &mut dyn Iterator<Item = TensorId>, types: &[ElementType]| {
            ids.map(|id| graph[id].element).eq(types.iter().copied())
        };
        let form = match old.filter(|old| is_same && has_types(&mut old.reads(), &types)) {
            Some(old) => old.form.clone(),
            None => Form::Delegated(Arc::new(operation(node, &types, device, budget)?)),
        };
        let op: &Operation = form.downcast().expect("every node is a TensorFlow op");
        if op.name() == "Const" {
            let value: Tensor = op.get("value")?;
            op.check_outputs(&[value.element()])?;
            let (stated_shape, element) = (value.shape().into(), value.element());
            let info = TensorInfo { stated_shape, constant: Some(value), ..element.into() };
            return Ok(vec![graph.add_tensor(info)]);
        }
        if !device.cpu.has_op(op.name()) {
            device.offer.best(op)?;
        }
        let types = op.output_types()?;
        let outputs = match old.filter(|old| has_types(&mut old.outputs.iter().copied(), &types)) {
            Some(old) => old.outputs.clone(),
            None => types.into_iter().map(|element| graph.add_tensor(element)).collect(),
        };
        // A new node counts as the one that it is named after, or else as the one before it.
        let named = self.positions.get(node.name.split('/').next().unwrap_or_default());
        let origin_of = |source: &Source| match source {
            Source::Node(node) => Some(node.origin.clone()),
            Source::Tensor(_) => None,
        };
        let origin = (named.and_then(|&position| origin_of(&self.sources[position])))
            .or_else(|| graph.nodes.last().map(|before| before.origin.clone()))
            .or_else(|| self.sources.iter().find_map(origin_of))
            .expect("only the nodes that were given make any other needed");
        let inputs = inputs.into_iter().map(Some).collect();
        graph.nodes.push(Node { form, inputs, outputs: outputs.clone(), origin });
        Ok(outputs)
    }
}

/// An optimizer may have written the same values in other bytes.
fn is_same_op(old: &NodeDef, new: &NodeDef) -> bool {
    let is_equal =
        |old: &[u8], new: &[u8]| old == new || AttrValue::decode(old) == AttrValue::decode(new);
    old.op == new.op
        && old.stated().map(|(name, _)| name).eq(new.stated().map(|(name, _)| name))
        && old.stated().all(|(name, value)| is_equal(value, &new.attr[name]))
}

fn operation(
    node: &NodeDef,
    inputs: &[ElementType],
    device: &PluginDevice,
    budget: &Budget,
) -> Result<Operation> {
    let definition = device.offer.definition(&node.op);
    let definition = definition.ok_or_else(|| unsupported!("the op has no definition"))?;
    // As in TensorFlow, an attribute that the op does not declare is passed over.
    let names = definition.attr.iter().map(|declared| &declared.name[..]);
    let stated = names.filter_map(|name| Some((name, &node.attr.get(name)?[..])));
    let no_function = |_: &str| Err(unsupported!("a new node cannot call a function"));
    let attributes = decode_attributes(stated, budget, &no_function)?;
    Operation::new(definition, attributes, inputs, budget)
}

/// A node's name and the number of its output. An input that only orders two nodes has none.
fn parse_input(input: &str) -> Result<(&str, Option<usize>)> {
    match (input.strip_prefix('^'), input.rsplit_once(':')) {
        (Some(name), _) => Ok((name, None)),
        (None, None) => Ok((input, Some(0))),
        (None, Some((name, port))) => {
            Ok((name, Some(port.parse().map_err(|_| invalid!("{input} names no output"))?)))
        }
    }
}

/// The roots in their order, each after all that it needs.
fn in_order(edges: &[Vec<(usize, Option<usize>)>], roots: &[usize]) -> Result<Vec<usize>> {
    let (mut is_entered, mut is_done) = (vec![false; edges.len()], vec![false; edges.len()]);
    let (mut order, mut path) =
        (Vec::new(), Vec::from_iter(roots.iter().rev().map(|&root| (root, 0))));
    while let Some((node, next)) = path.pop() {
        if is_done[node] {
            continue;
        }
        ensure!(next > 0 || !mem::replace(&mut is_entered[node], true), "it has a cycle");
        match edges[node].get(next) {
            Some(&(input, _)) => path.extend([(node, next + 1), (input, 0)]),
            None => {
                is_done[node] = true;
                order.push(node);
            }
        }
    }
    Ok(order)
}
