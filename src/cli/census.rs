//! Counts a model's ops, and says where each kind runs.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use crate::Model;
use crate::runtime::{model, op_name};

/// The ops in a model file.
pub struct Census {
    names: Vec<String>,
    /// For each node of each subgraph, an index into `names`.
    nodes: Vec<Vec<usize>>,
}

/// The nodes of one op that run in one place.
pub struct Group<'a> {
    op: &'a str,
    count: usize,
    /// Where the Flex delegate runs them, if it does.
    device: Option<&'a str>,
    model: Option<&'a Model>,
}

impl Census {
    pub fn of(file: &model::Model<'_>) -> Self {
        let codes = |graph: model::schema::SubGraph<'_>| {
            graph.operators().iter().map(|node| node.opcode_index() as usize).collect()
        };
        Self {
            names: file.operator_codes().iter().map(|code| op_name(code).into_owned()).collect(),
            nodes: file.subgraphs().iter().map(codes).collect(),
        }
    }

    /// The runtime's ops and then the delegate's. Without a compiled model, no place is known.
    pub fn groups<'a>(&'a self, model: Option<&'a Model>) -> Vec<Group<'a>> {
        let placements = model.into_iter().flat_map(Model::placements);
        let devices: HashMap<_, _> =
            placements.map(|at| ((at.origin.subgraph, at.origin.node), &*at.device)).collect();
        let mut counts = BTreeMap::new();
        for (subgraph, codes) in self.nodes.iter().enumerate() {
            for (node, &code) in codes.iter().enumerate() {
                let device = devices.get(&(subgraph, node)).copied();
                *counts.entry((device, &*self.names[code])).or_default() += 1;
            }
        }
        counts.into_iter().map(|((device, op), count)| Group { op, count, device, model }).collect()
    }
}

impl Group<'_> {
    pub fn row(&self) -> Vec<String> {
        let place = match (self.device, self.model) {
            (Some(device), _) => format!("Flex delegate, on {device}"),
            (None, Some(model)) => format!("runtime, with {} kernels", model.kernels().name()),
            (None, None) => String::new(),
        };
        vec![self.count.to_string(), self.op.into(), place]
    }

    pub fn json(&self) -> Value {
        let runs_in = self.model.map(|_| if self.device.is_some() { "flex" } else { "runtime" });
        json!({ "op": self.op, "count": self.count, "runs_in": runs_in, "device": self.device })
    }
}
