//! One interpreter's use of one graph.

use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::{any::Any, mem};

use flexlite_kernels::Cpu;

use super::{DynamicCall, Invocation, Routine, Session, StepReport};
use crate::executor::Sources;
use crate::graph::{Graph, TensorId};
use crate::planner::{Source, Stage, Written};
use crate::{
    DynamicOp, Error, ErrorKind, Form, Pool, Result, Tensor, ensure, invalid, unsupported,
};

/// Nested calls can enter exponentially many graphs, which must not hold up loading.
const REHEARSED_GRAPHS: usize = 10_000;

/// Runs a [`Routine`], and keeps its plans and its nodes' state between runs.
pub struct Instance {
    routine: Arc<Routine>,
    /// By [`TensorId`], the tensors that are alive between stages.
    values: Vec<Option<Tensor>>,
    /// By node, the stages that start there.
    stages: Vec<StageCache>,
    /// By node, what a dynamic op keeps.
    node_states: Vec<Option<Box<dyn Any + Send>>>,
    /// The next two are empty between steps, and kept for their capacity.
    operands: Vec<Option<Tensor>>,
    buffers: Vec<&'static mut [u8]>,
}

impl Instance {
    /// An instance that has planned nothing yet.
    pub fn new(routine: Arc<Routine>) -> Self {
        let graph = &routine.graph;
        Self {
            values: vec![None; graph.tensors.len()],
            stages: graph.nodes.iter().map(|_| StageCache::default()).collect(),
            node_states: graph.nodes.iter().map(|_| None).collect(),
            operands: Vec::new(),
            buffers: Vec::new(),
            routine,
        }
    }

    /// Runs the graph. `operands` holds its inputs before and its outputs after.
    pub fn run(&mut self, invocation: &mut Invocation, operands: &mut Vec<Tensor>) -> Result<()> {
        let result =
            self.enter(invocation, operands).and_then(|()| self.run_nodes(invocation, operands));
        let (routine, session) = (&*self.routine, &mut *invocation.session);
        for &(id, number) in &routine.states {
            if let Some(state) = self.values[id.0].take() {
                session.return_state(number, state);
            }
        }
        release(&mut self.values, &routine.graph.outputs, &mut session.pool);
        if result.is_err() {
            let left = self.values.iter_mut().chain(&mut self.operands).filter_map(Option::take);
            left.chain(operands.drain(..)).for_each(|tensor| session.pool.recycle(tensor));
            self.operands.clear();
        }
        result
    }

    /// Checks, plans and allocates for inputs of these shapes, as far as is possible without
    /// values. Returns whether that reached the end; if so, `operands` has the outputs' shapes.
    pub fn rehearse(
        &mut self,
        session: &mut Session,
        cpu: Cpu,
        operands: &mut Vec<Tensor>,
    ) -> Result<bool> {
        let mut invocation =
            Invocation { rehearsal: Some(REHEARSED_GRAPHS), ..Invocation::new(session, cpu) };
        match self.run(&mut invocation, operands) {
            Err(error) if error.kind() == ErrorKind::Undetermined => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Returns this graph's own state tensors to their first values.
    pub fn reset_states(&self, session: &mut Session) {
        self.routine.states.iter().for_each(|&(_, number)| session.reset_state(number));
    }

    fn enter(&mut self, invocation: &mut Invocation, inputs: &mut Vec<Tensor>) -> Result<()> {
        invocation.check_cancelled()?;
        if let Some(left) = &mut invocation.rehearsal {
            *left = left.checked_sub(1).ok_or_else(Error::undetermined)?;
        }
        let Routine { graph, lifetimes, states } = &*self.routine;
        let (needed, given) = (graph.inputs.len(), inputs.len());
        ensure!(needed == given, "the graph takes {needed} inputs, not {given}");
        for (position, (&id, input)) in graph.inputs.iter().zip(inputs.drain(..)).enumerate() {
            let element = graph[id].element;
            ensure!(input.element() == element, "input {position} must be {element}, not {input}");
            match lifetimes[id.0] {
                0 => invocation.session.pool.recycle(input),
                _ => self.values[id.0] = Some(input),
            }
        }
        for &(id, number) in states {
            self.values[id.0] = Some(invocation.session.take_state(number, &graph[id])?);
        }
        Ok(())
    }

    fn run_nodes(&mut self, invocation: &mut Invocation, outputs: &mut Vec<Tensor>) -> Result<()> {
        let routine = self.routine.clone();
        let graph = &routine.graph;
        let mut position = 0;
        while let Some(node) = graph.nodes.get(position) {
            position = match &node.form {
                Form::Planned(_) => self.run_stage(invocation, position)?,
                Form::Dynamic(op) => {
                    self.run_dynamic(invocation, &**op, position).map_err(|error| {
                        if op.is_transparent() { error } else { error.within(&node.origin) }
                    })?;
                    position + 1
                }
                Form::Delegated(_) => {
                    return Err(unsupported!("{}: no delegate took it", node.origin));
                }
            };
        }
        for &id in &graph.outputs {
            outputs.push(handle(graph, &self.values, id)?);
        }
        Ok(())
    }

    /// Runs the stage that starts at this node, and gives the position after it.
    fn run_stage(&mut self, invocation: &mut Invocation, start: usize) -> Result<usize> {
        let Self { routine, values, stages, operands, buffers, .. } = self;
        let is_rehearsal = invocation.is_rehearsal();
        let cache = &mut stages[start];
        if !cache.find(|stage| stage.serves(values, is_rehearsal)) {
            let (target, budget) = (invocation.cpu.into(), invocation.session.pool.budget());
            cache.add(Stage::new(routine, start, values, is_rehearsal, target, budget)?);
        }
        let stage = cache.current();

        let session = &mut *invocation.session;
        session.grow_arena(stage.arena_size)?;
        for written in &stage.written {
            match written {
                Written::Output(id, shape) => {
                    values[id.0] = Some(session.pool.take(routine.graph[*id].element, shape)?)
                }
                Written::State(id) => {
                    values[id.0].iter_mut().try_for_each(|state| session.pool.make_unique(state))?
                }
            }
        }
        let written =
            || stage.written.iter().map(|(Written::Output(id, _) | Written::State(id))| id.0);
        operands.extend(written().map(|id| values[id].take()));

        let mut arena = session.arena.take();
        let mut slices = reuse(mem::take(buffers));
        slices.push(arena.as_deref_mut().unwrap_or_default());
        slices.extend(
            operands
                .iter_mut()
                .flatten()
                .map(|tensor| tensor.bytes_mut().expect("it has one owner")),
        );
        let result = match is_rehearsal {
            true => Ok(()),
            false => execute(&routine.graph, stage, values, &mut slices, invocation),
        };
        *buffers = reuse(slices);
        invocation.session.arena = arena;
        written().zip(operands.drain(..)).for_each(|(id, tensor)| values[id] = tensor);
        result?;

        for (id, source) in &stage.passed {
            values[id.0] = match source {
                Source::Known(value) => Some(value.clone()),
                Source::Given(given) => values[given.0].clone(),
            };
        }
        release(values, &stage.spent, &mut invocation.session.pool);
        Ok(stage.nodes.end)
    }

    fn run_dynamic(
        &mut self,
        invocation: &mut Invocation,
        op: &dyn DynamicOp,
        position: usize,
    ) -> Result<()> {
        let Self { routine, values, node_states, operands, .. } = self;
        let Routine { graph, lifetimes, .. } = &**routine;
        let node = &graph.nodes[position];
        invocation.check_cancelled()?;
        for id in &node.inputs {
            operands.push(id.map(|id| handle(graph, values, id)).transpose()?);
        }
        node.reads()
            .filter(|id| lifetimes[id.0] == position + 1)
            .for_each(|id| values[id.0] = None);
        operands.resize(node.inputs.len() + node.outputs.len(), None);

        let (inputs, outputs) = operands.split_at_mut(node.inputs.len());
        let is_rehearsal = invocation.is_rehearsal();
        let state = &mut node_states[position];
        let call = &mut DynamicCall { invocation, inputs, outputs, state, graph, node };
        if is_rehearsal { op.rehearse(call) } else { op.run(call) }?;

        if let Some(observer) = invocation.observer.as_mut().filter(|_| !op.is_transparent()) {
            let shape = outputs.iter().flatten().next().map_or(&[][..], Tensor::shape);
            observer.finished(&StepReport { origin: &node.origin, kernel: "", shape });
        }
        for (number, (id, output)) in node.outputs.iter().zip(outputs).enumerate() {
            if lifetimes[id.0] > 0 {
                values[id.0] =
                    Some(output.take().ok_or_else(|| invalid!("has no output {number}"))?);
            }
        }
        operands.drain(..).flatten().for_each(|tensor| invocation.session.pool.recycle(tensor));
        Ok(())
    }
}

fn execute(
    graph: &Graph,
    stage: &Stage,
    values: &[Option<Tensor>],
    buffers: &mut [&mut [u8]],
    invocation: &mut Invocation,
) -> Result<()> {
    struct Bound<'a>(&'a [Source], &'a [Option<Tensor>]);

    impl Sources for Bound<'_> {
        fn source(&self, index: usize) -> &[u8] {
            match &self.0[index] {
                Source::Known(value) => value.bytes(),
                Source::Given(id) => self.1[id.0].as_ref().map_or(&[], Tensor::bytes),
            }
        }
    }

    let (plan, sources) = (stage.plan(), Bound(&stage.sources, values));
    for (step, (node, shape)) in stage.notes.iter().enumerate() {
        let origin = &graph.nodes[*node].origin;
        invocation.check_cancelled()?;
        plan.execute_step(step, invocation.cpu, &sources, buffers)
            .map_err(|fault| Error::from(fault).within(origin))?;
        if let Some(observer) = &mut invocation.observer {
            let kernel = stage.kernel_paths[plan.steps[step].kernel];
            observer.finished(&StepReport { origin, kernel, shape });
        }
    }
    Ok(())
}

fn handle(graph: &Graph, values: &[Option<Tensor>], id: TensorId) -> Result<Tensor> {
    let value = values[id.0].as_ref().or(graph[id].constant.as_ref());
    value.cloned().ok_or_else(|| invalid!("a tensor is read before it has a value"))
}

fn release(values: &mut [Option<Tensor>], ids: &[TensorId], pool: &mut Pool) {
    ids.iter().filter_map(|id| values[id.0].take()).for_each(|tensor| pool.recycle(tensor));
}

/// Empties a vector and gives it another lifetime. Collecting in place keeps its allocation.
fn reuse<'a>(mut slices: Vec<&mut [u8]>) -> Vec<&'a mut [u8]> {
    slices.clear();
    slices.into_iter().map(|_| Default::default()).collect()
}

/// The stages that start at one node, for the shapes met lately.
#[derive(Default)]
struct StageCache {
    stages: Vec<Stage>,
    current: usize,
    evictions: u32,
}

impl StageCache {
    /// The cache holds about this many nodes' worth of plans.
    const NODES: usize = 8192;

    /// Searches from the current stage on, since a loop meets its shapes in the same order again.
    fn find(&mut self, serves: impl Fn(&Stage) -> bool) -> bool {
        let mut order = (self.current..self.stages.len()).chain(0..self.current);
        order
            .find(|&index| serves(&self.stages[index]))
            .inspect(|&index| self.current = index)
            .is_some()
    }

    fn add(&mut self, stage: Stage) {
        if self.stages.len() < (Self::NODES / stage.nodes.len()).clamp(8, 256) {
            self.current = self.stages.len();
            self.stages.push(stage);
        } else {
            // A scattered choice: evicting the oldest would miss on every turn of a long loop.
            self.evictions = self.evictions.wrapping_add(1);
            self.current =
                (self.evictions.wrapping_mul(0x9e37_79b9) >> 16) as usize % self.stages.len();
            self.stages[self.current] = stage;
        }
    }

    fn current(&self) -> &Stage {
        &self.stages[self.current]
    }
}
