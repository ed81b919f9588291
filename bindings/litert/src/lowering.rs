//! Turns the nodes of a partition into a graph for flexlite's compiler.

use std::collections::BTreeMap;

use flexlite::guest::Guest;
use flexlite::runtime::ops::variable::{AssignVariable, ReadVariable, VariableHandle};
use flexlite::runtime::{Builder, Form, Graph, Origin, TensorId, TensorInfo, ensure, invalid};
use flexlite::{ElementType, Result};

use crate::host::{Node, Op, Slot};

/// One of LiteRT's tensors, with the type that the graph has for it.
pub type Operand = (Slot, ElementType);

#[derive(Default)]
pub struct Lowered {
    pub graph: Graph,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    ids: BTreeMap<Slot, TensorId>,
}

impl Lowered {
    /// `node` stands for the `members` in this subgraph.
    pub fn new(guest: &Guest, subgraph: usize, node: &Node, members: &[Node]) -> Result<Self> {
        let mut lowered = Self::default();
        for member in members {
            let origin = Origin { subgraph, node: member.index, op: name(&member.op).into() };
            lowered.add(guest, member, origin.clone()).map_err(|error| error.within(origin))?;
        }
        for slot in node.writes() {
            let id = *lowered.ids.get(&slot).ok_or_else(|| invalid!("no op writes {slot}"))?;
            lowered.graph.outputs.push(id);
            lowered.outputs.push((slot, lowered.graph[id].element));
        }
        Ok(lowered)
    }

    fn add(&mut self, guest: &Guest, node: &Node, origin: Origin) -> Result<()> {
        let inputs = node.inputs.iter().map(|slot| slot.map(|it| self.read(guest, it)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let outputs = node.outputs.iter().map(|&slot| self.write(slot)).collect::<Result<_>>()?;
        let builder = &mut Builder::new(&mut self.graph, inputs, outputs, origin, guest.weights());
        let (inputs, outputs, form) = match &node.op {
            Op::Flex { options, .. } => return guest.lower(builder, options),
            Op::VarHandle(name) => (0, 1, Form::dynamic(VariableHandle(name.clone()))),
            Op::ReadVariable => {
                let shape = node.writes().next().and_then(Slot::fixed_shape);
                (1, 1, Form::dynamic(ReadVariable { shape }))
            }
            Op::AssignVariable => (2, 0, Form::dynamic(AssignVariable)),
            Op::Calls(_) | Op::Other => return Err(invalid!("the delegate did not ask for it")),
        };
        builder.expect_operands(inputs, outputs)?;
        builder.lower_to(form)
    }

    fn read(&mut self, guest: &Guest, slot: Slot) -> Result<TensorId> {
        if let Some(&id) = self.ids.get(&slot) {
            return Ok(id);
        }
        let id = self.declare(slot)?;
        match slot.constant(guest.weights()).map_err(|error| error.within(slot))? {
            Some(value) => self.graph.tensors[id.0].constant = Some(value),
            None => {
                self.graph.inputs.push(id);
                self.inputs.push((slot, self.graph[id].element));
            }
        }
        Ok(id)
    }

    fn write(&mut self, slot: Option<Slot>) -> Result<TensorId> {
        let slot = slot.ok_or_else(|| invalid!("only an op's inputs can be omitted"))?;
        let is_new = !self.ids.contains_key(&slot) && !slot.is_constant();
        ensure!(is_new, "writes {slot}, which already has a value");
        self.declare(slot)
    }

    fn declare(&mut self, slot: Slot) -> Result<TensorId> {
        let info = TensorInfo { stated_shape: slot.shape()?, ..slot.element()?.into() };
        let id = self.graph.add_tensor(info);
        self.ids.insert(slot, id);
        Ok(id)
    }
}

fn name(op: &Op) -> &str {
    match op {
        Op::Flex { name, .. } => name,
        Op::VarHandle(_) => "VAR_HANDLE",
        Op::ReadVariable => "READ_VARIABLE",
        Op::AssignVariable => "ASSIGN_VARIABLE",
        Op::Calls(_) | Op::Other => "",
    }
}
