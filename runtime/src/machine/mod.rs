//! Runs compiled graphs, planning their stages as shapes become known.

mod call;
mod instance;
mod session;
mod stage_cache;

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::mem;

use flexlite_kernels::{Cpu, InstructionSet};

pub use self::call::{DynamicCall, Inputs};
pub use self::instance::Instance;
pub use self::session::{Invocation, Observer, Session, StepReport};
use crate::graph::{Graph, Node, TensorId, TensorInfo};
use crate::{Budget, Result, Target, Tensor};

/// A graph that is ready to run. It never changes, so any number of [`Instance`]s can share it.
pub struct Routine {
    pub(crate) graph: Graph,
    pub(crate) lifetimes: Vec<usize>,
    states: Vec<(TensorId, usize)>,
    /// For each input of each node, and then for each of the graph's outputs, whether the
    /// handle can be moved there since nothing reads it afterwards.
    moves: Vec<Box<[bool]>>,
}

impl Routine {
    /// Readies a graph as it stands.
    pub fn new(graph: Graph) -> Arc<Self> {
        let lasts = |info: &TensorInfo| info.constant.is_some() || info.state.is_some();
        let mut is_read_later: Vec<bool> = graph.tensors.iter().map(lasts).collect();
        let outputs: Vec<_> = graph.outputs.iter().copied().map(Some).collect();
        let readers = graph.nodes.iter().map(|node| &node.inputs).chain([&outputs]);
        let mut is_last = |id: TensorId| !mem::replace(&mut is_read_later[id.0], true);
        let mut moves: Vec<Box<[bool]>> = (readers.rev())
            .map(|ids| ids.iter().rev().map(|id| id.is_some_and(&mut is_last)).collect())
            .collect();
        moves.reverse();
        moves.iter_mut().for_each(|flags| flags.reverse());
        let (lifetimes, states) = (graph.lifetimes(), graph.states().collect());
        Arc::new(Self { lifetimes, states, moves, graph })
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }
}

/// One node on its own, run at compile time on given values.
pub(crate) struct Trial {
    instance: Instance,
    session: Session,
    inputs: Vec<Tensor>,
    cpu: Cpu<'static>,
}

impl Trial {
    /// `inputs` has a value for each of the node's inputs that is present.
    pub fn new(
        graph: &Graph,
        node: &Node,
        inputs: &[Option<Tensor>],
        target: Target,
        budget: &Budget,
    ) -> Self {
        let (mut alone, mut node) = (Graph::default(), node.clone());
        for id in node.inputs.iter_mut().flatten() {
            *id = alone.add_tensor(TensorInfo { constant: None, ..graph[*id].clone() });
        }
        node.outputs.iter_mut().for_each(|id| *id = alone.add_tensor(graph[*id].clone()));
        (alone.inputs, alone.outputs) = (node.reads().collect(), node.outputs.clone());
        alone.nodes.push(node);
        let cpu = Cpu::serial(target.instruction_set).or(Cpu::serial(InstructionSet::Portable));
        Self {
            instance: Instance::new(Routine::new(alone)),
            session: Session::new(budget.clone()),
            inputs: inputs.iter().flatten().cloned().collect(),
            cpu: cpu.unwrap_or(Cpu::REFERENCE),
        }
    }

    /// The bytes that the outputs would take, if that can be told without running.
    pub fn output_size(&mut self) -> Result<Option<usize>> {
        let mut operands = self.inputs.clone();
        let is_known = self.instance.rehearse(&mut self.session, self.cpu, &mut operands)?;
        let size = operands.iter().map(|output| output.bytes().len()).sum();
        operands.into_iter().for_each(|output| self.session.pool.recycle(output));
        Ok(is_known.then_some(size))
    }

    pub fn run(mut self) -> Result<Vec<Tensor>> {
        self.instance.run(&mut Invocation::new(&mut self.session, self.cpu), &mut self.inputs)?;
        Ok(self.inputs)
    }
}
