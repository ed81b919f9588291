//! Runs compiled graphs, planning their stages as shapes become known.

mod call;
mod frame;
mod instance;
mod session;
mod stage_cache;

use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::mem;

use flexlite_kernels::{Cpu, InstructionSet};

pub use self::call::{DynamicCall, Inputs};
pub use self::instance::Instance;
pub(crate) use self::instance::Turns;
pub use self::session::{Interrupt, Invocation, Observer, Session, StepReport};
use crate::graph::{Graph, Node, TensorId, TensorInfo};
use crate::{Budget, Form, Result, Target, Tensor};

/// A graph that is ready to run. It never changes, so any number of [`Instance`]s can share it.
pub struct Routine {
    pub(crate) graph: Graph,
    pub(crate) lifetimes: Vec<usize>,
    states: Vec<(TensorId, usize)>,
    /// What checking and planning it costs, counted like bytes to write.
    planning_work: u64,
    /// By dynamic node, how it gets its inputs.
    reads: Vec<Box<[Option<Read>]>>,
    /// How the caller gets the outputs.
    results: Vec<Read>,
    /// As the body of a loop: each output that is not simply the input at its position, with that
    /// input if anything reads it.
    carries: Vec<(Read, Option<TensorId>)>,
}

/// How a reader gets its handle to a tensor.
#[derive(Clone)]
enum Read {
    /// Nothing reads it afterwards, so the handle moves.
    Last(TensorId),
    Shared(TensorId),
    Constant(Tensor),
}

impl Routine {
    /// Readies a graph as it stands.
    pub fn new(graph: Graph) -> Arc<Self> {
        let (lifetimes, states) = (graph.lifetimes(), graph.states().collect());
        let mut is_read_later: Vec<_> = graph.tensors.iter().map(|it| it.state.is_some()).collect();
        // Called for each reader, from the last to the first.
        let mut read = |id: TensorId| match &graph[id].constant {
            Some(value) => Read::Constant(value.clone()),
            None if mem::replace(&mut is_read_later[id.0], true) => Read::Shared(id),
            None => Read::Last(id),
        };
        let mut results: Vec<Read> = graph.outputs.iter().rev().map(|&id| read(id)).collect();
        results.reverse();
        let mut reads = vec![Box::default(); graph.nodes.len()];
        for (node, reads) in graph.nodes.iter().zip(&mut reads).rev() {
            let own = node.inputs.iter().rev().map(|id| id.map(&mut read));
            if let Form::Dynamic(_) = node.form {
                *reads = own.collect::<Box<[_]>>();
                reads.reverse();
            } else {
                own.for_each(drop);
            }
        }
        let mut stays = vec![false; graph.tensors.len()];
        graph.invariants().for_each(|(_, id)| stays[id.0] = true);
        let carry = |(position, result): (usize, &Read)| {
            let input = graph.inputs.get(position).copied();
            let result = match *result {
                _ if input == Some(graph.outputs[position]) => return None,
                Read::Last(id) if stays[id.0] => Read::Shared(id),
                _ => result.clone(),
            };
            Some((result, input.filter(|id| lifetimes[id.0] > 0)))
        };
        let carries = results.iter().enumerate().filter_map(carry).collect();
        let planning_work = (100 + graph.entries() as u64) << 11;
        Arc::new(Self { lifetimes, states, planning_work, reads, results, carries, graph })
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

    /// For a planned node, the bytes of its outputs and of its scratch. None of them is allocated.
    pub fn sizes(&mut self) -> Result<(u64, u64)> {
        let invocation = &mut Invocation::new(&mut self.session, self.cpu);
        let stage = self.instance.first_stage(invocation, &self.inputs)?;
        Ok((stage.output_size(), stage.arena_size as u64))
    }

    pub fn run(self) -> Result<Vec<Tensor>> {
        self.run_until(None)
    }

    pub fn run_until(mut self, interrupt: Option<&Interrupt>) -> Result<Vec<Tensor>> {
        let invocation =
            &mut Invocation { interrupt, ..Invocation::new(&mut self.session, self.cpu) };
        self.instance.run(invocation, &mut self.inputs)?;
        Ok(self.inputs)
    }
}
