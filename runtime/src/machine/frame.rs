//! The tensors of one graph while it runs, and the walk over its stages and dynamic ops.

use alloc::{boxed::Box, vec, vec::Vec};
use core::{any::Any, mem};

use flexlite_kernels::Cpu;

use super::stage_cache::StageCache;
use super::{DynamicCall, Interrupt, Invocation, Observer, Read, Routine, Session, StepReport};
use crate::graph::Graph;
use crate::planner::{Source, Stage, Written};
use crate::{Budget, DynamicOp, Error, ErrorKind, Form, Lease, Result, Tensor};
use crate::{ensure, invalid, unsupported};

#[derive(Default)]
pub struct Frame {
    /// By tensor, those that are alive between stages.
    pub values: Vec<Option<Tensor>>,
    /// By node, the stages that start there.
    stages: Vec<StageCache>,
    /// By node, what a dynamic op keeps.
    node_states: Vec<Option<Box<dyn Any + Send>>>,
    /// Counts these lists, once they are there.
    lease: Option<Lease>,
    /// The rest hold nothing between steps, and are kept for their capacity.
    operands: Vec<Option<Tensor>>,
    written: Vec<Tensor>,
    sources: Vec<&'static [u8]>,
    buffers: Vec<&'static mut [u8]>,
}

impl Frame {
    /// Makes room for a graph. That waits for the first run, since many callees never have one.
    #[cold]
    fn furnish(&mut self, graph: &Graph, budget: &Budget) -> Result<()> {
        let counts = graph.nodes.iter().map(|node| node.inputs.len() + node.outputs.len());
        let (operands, mut lease) = (counts.max().unwrap_or(0), Lease::new(budget));
        let handles = (graph.tensors.len() + operands) * size_of::<Tensor>();
        let nodes = graph.nodes.len() * size_of::<(StageCache, Box<dyn Any>)>();
        lease.cover_bookkeeping((size_of::<Self>() + handles + nodes) as u64)?;
        *self = Self {
            values: vec![None; graph.tensors.len()],
            stages: graph.nodes.iter().map(|_| StageCache::default()).collect(),
            node_states: graph.nodes.iter().map(|_| None).collect(),
            operands: vec![None; operands],
            lease: Some(lease),
            ..Self::default()
        };
        Ok(())
    }

    /// Takes the graph's inputs and its state.
    #[inline]
    pub fn enter(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        inputs: impl ExactSizeIterator<Item = Option<Tensor>>,
    ) -> Result<()> {
        invocation.check_cancelled()?;
        invocation.count_rehearsed(|| routine.planning_work)?;
        let Routine { graph, lifetimes, states, .. } = routine;
        if self.lease.is_none() {
            self.furnish(graph, invocation.session.pool.budget())?;
        }
        let (needed, given) = (graph.inputs.len(), inputs.len());
        ensure!(needed == given, "the graph takes {needed} inputs, not {given}");
        for (position, (&id, input)) in graph.inputs.iter().zip(inputs).enumerate() {
            let element = graph[id].element;
            match input {
                Some(input) if input.element() != element => {
                    return Err(invalid!("input {position} must be {element}, not {input}"));
                }
                Some(input) if lifetimes[id.0] == 0 => invocation.session.pool.recycle(input),
                input => self.values[id.0] = input,
            }
        }
        for &(id, number) in states {
            let state =
                self.values[id.0].insert(invocation.session.take_state(number, &graph[id])?);
            invocation.count_rehearsed(|| state.bytes().len() as u64)?;
        }
        Ok(())
    }

    /// Gives the state back, and after a failure all else that it holds.
    #[inline]
    pub fn leave(&mut self, routine: &Routine, session: &mut Session, result: &Result<()>) {
        for &(id, number) in &routine.states {
            if let Some(state) = self.values.get_mut(id.0).and_then(Option::take) {
                session.return_state(number, state);
            }
        }
        if let Err(error) = result {
            self.abandon(session, error);
        }
    }

    #[cold]
    fn abandon(&mut self, session: &mut Session, error: &Error) {
        let left = self.values.iter_mut().chain(&mut self.operands);
        left.for_each(|slot| session.pool.vacate(slot));
        self.written.clear();
        // What was made for shapes that did not fit must not crowd out those that do.
        if error.kind() == ErrorKind::OutOfMemory {
            self.stages.fill_with(StageCache::default);
            session.free_spare();
        }
    }

    /// Plans the stage that starts at this node, for the values that are there.
    #[cold]
    pub fn plan(
        &mut self,
        routine: &Routine,
        invocation: &Invocation,
        start: usize,
    ) -> Result<&Stage> {
        let (session, target) = (&invocation.session, invocation.cpu.into());
        let (is_rehearsal, budget) = (invocation.is_rehearsal(), session.pool.budget());
        let stage = Stage::new(routine, start, &self.values, is_rehearsal, target, budget)?;
        self.stages[start].add(stage, &session.spare_plans);
        Ok(self.stages[start].current())
    }

    pub fn run_nodes(&mut self, routine: &Routine, invocation: &mut Invocation) -> Result<()> {
        let mut position = 0;
        while let Some(node) = routine.graph.nodes.get(position) {
            position = match &node.form {
                Form::Planned(_) => self.run_stage(routine, invocation, position)?,
                Form::Dynamic(op) => {
                    self.run_dynamic(routine, invocation, &**op, position).map_err(|error| {
                        if op.is_transparent() { error } else { error.in_model(&node.origin) }
                    })?;
                    position + 1
                }
                Form::Delegated(_) => {
                    return Err(unsupported!("{}: no delegate took it", node.origin));
                }
            };
        }
        Ok(())
    }

    /// Runs the stage that starts at this node, and gives the position after it.
    #[inline(never)]
    fn run_stage(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        start: usize,
    ) -> Result<usize> {
        let is_rehearsal = invocation.is_rehearsal();
        if !self.stages[start].find(|stage| stage.serves(&self.values, is_rehearsal)) {
            self.plan(routine, invocation, start)?;
        }
        let Self { values, stages, written, sources, buffers, .. } = self;
        let (values, stage) = (&mut values[..], stages[start].current());
        invocation.count_rehearsed(|| stage.output_size())?;

        let session = &mut *invocation.session;
        session.grow_arena(stage.arena_size)?;
        for target in &stage.written {
            written.push(match target {
                Written::Output { layout, starts_as: None, .. } => session.pool.take_as(layout)?,
                Written::Output { layout, starts_as: Some(given), .. } => {
                    let given = values[given.0].take().expect("the stage serves these values");
                    session.pool.take_over(given, layout)?
                }
                Written::State(id) => {
                    let state = values[id.0].as_mut().expect("the stage serves these values");
                    session.pool.make_unique(state)?;
                    state.clone()
                }
            });
        }
        let ids =
            stage.written.iter().map(|(Written::Output { id, .. } | Written::State(id))| id.0);
        // State leaves its place only once nothing more can fail.
        if !routine.states.is_empty() {
            ids.clone().for_each(|id| values[id] = None);
        }

        let (mut reads, mut writes) = (mem::take(sources), reuse(mem::take(buffers)));
        reads.extend(stage.sources.iter().map(|source| match source {
            Source::Known(value) => value.bytes(),
            Source::Given(id) => values[id.0].as_ref().map_or(&[][..], Tensor::bytes),
        }));
        writes.push(session.arena.as_deref_mut().unwrap_or_default());
        writes.extend(written.iter_mut().map(|it| it.bytes_mut().expect("it has one owner")));
        let result = match is_rehearsal {
            true => Ok(()),
            false => {
                let Invocation { cpu, interrupt, ref mut observer, .. } = *invocation;
                execute(&routine.graph, stage, &reads, &mut writes, (cpu, interrupt, observer))
            }
        };
        (*sources, *buffers) = (reuse(reads), reuse(writes));
        ids.rev().for_each(|id| values[id] = written.pop());
        result?;

        for (id, source) in &stage.passed {
            values[id.0] = match source {
                Source::Known(value) => Some(value.clone()),
                Source::Given(given) => values[given.0].clone(),
            };
        }
        stage.spent.iter().for_each(|id| invocation.session.pool.vacate(&mut values[id.0]));
        Ok(stage.nodes.end)
    }

    #[inline]
    fn run_dynamic(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        op: &dyn DynamicOp,
        position: usize,
    ) -> Result<()> {
        let Self { values, node_states, operands, .. } = self;
        let (values, graph) = (&mut values[..], &routine.graph);
        let (node, reads) = (&graph.nodes[position], &routine.reads[position]);
        invocation.check_cancelled()?;
        let (inputs, outputs) = operands.split_at_mut(reads.len());
        let outputs = &mut outputs[..node.outputs.len()];
        for (input, read) in inputs.iter_mut().zip(reads) {
            if let Some(read) = read {
                *input = Some(read.handle(values)?);
            }
        }
        let is_rehearsal = invocation.is_rehearsal();
        let state = &mut node_states[position];
        let call = &mut DynamicCall { invocation, inputs, outputs, state, graph, node };
        if is_rehearsal { rehearse(op, call) } else { op.run(call) }?;

        if let Some(observer) = invocation.observer.as_mut().filter(|_| !op.is_transparent()) {
            let shape = outputs.iter().flatten().next().map_or(&[][..], Tensor::shape);
            observer.finished(&StepReport { origin: &node.origin, kernel: "", shape });
        }
        let pool = &mut invocation.session.pool;
        inputs.iter_mut().for_each(|left| pool.vacate(left));
        for (number, (id, output)) in node.outputs.iter().zip(outputs).enumerate() {
            match routine.lifetimes[id.0] {
                0 => pool.vacate(output),
                _ if output.is_none() => return Err(invalid!("has no output {number}")),
                _ => values[id.0] = output.take(),
            }
        }
        Ok(())
    }
}

impl Read {
    #[inline(always)]
    pub(super) fn handle(&self, values: &mut [Option<Tensor>]) -> Result<Tensor> {
        let value = match self {
            Self::Last(id) => values[id.0].take(),
            Self::Shared(id) => values[id.0].clone(),
            Self::Constant(value) => Some(value.clone()),
        };
        value.ok_or_else(|| invalid!("a tensor is read before it has a value"))
    }
}

#[cold]
fn rehearse(op: &dyn DynamicOp, call: &mut DynamicCall) -> Result<()> {
    call.invocation.count_rehearsed(|| 0)?;
    op.rehearse(call)?;
    let made = call.outputs.iter().flatten().filter(|output| output.is_sole_handle());
    call.invocation.count_rehearsed(|| made.map(|output| output.bytes().len() as u64).sum())
}

#[inline(never)]
fn execute(
    graph: &Graph,
    stage: &Stage,
    sources: &[&[u8]],
    buffers: &mut [&mut [u8]],
    (cpu, interrupt, observer): (Cpu, Option<&Interrupt>, &mut Option<&mut dyn Observer>),
) -> Result<()> {
    let plan = stage.plan();
    for step in 0..plan.steps.len() {
        interrupt.map_or(Ok(()), |interrupt| interrupt())?;
        plan.execute_step(step, cpu, sources, buffers)
            .map_err(|fault| Error::from(fault).within(stage.report(graph, step).origin))?;
        if let Some(observer) = observer {
            observer.finished(&stage.report(graph, step));
        }
    }
    Ok(())
}

/// Empties a vector of references and gives it another lifetime. Collecting in place keeps its
/// allocation.
#[inline(always)]
fn reuse<Short, Long: Default>(mut slices: Vec<Short>) -> Vec<Long> {
    slices.clear();
    slices.into_iter().map(|_| Long::default()).collect()
}
