//! One interpreter's use of one graph.

use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::{any::Any, mem};

use flexlite_kernels::Cpu;

use super::stage_cache::StageCache;
use super::{DynamicCall, Invocation, Routine, Session, StepReport};
use crate::executor::Sources;
use crate::graph::{Graph, TensorId};
use crate::planner::{Source, Stage, Written};
use crate::{DynamicOp, Error, ErrorKind, Form, Result, Tensor, ensure, invalid, unsupported};

/// Nested calls can enter exponentially many graphs, which must not hold up loading.
const REHEARSED_GRAPHS: usize = 10_000;

/// Runs a [`Routine`], and keeps its plans and its nodes' state between runs.
pub struct Instance {
    routine: Arc<Routine>,
    frame: Frame,
}

struct Frame {
    /// By [`TensorId`], the tensors that are alive between stages.
    values: Vec<Option<Tensor>>,
    /// By node, the stages that start there.
    stages: Vec<StageCache>,
    /// By node, what a dynamic op keeps.
    node_states: Vec<Option<Box<dyn Any + Send>>>,
    /// The next three hold nothing between steps, and are kept for their capacity.
    operands: Vec<Option<Tensor>>,
    written: Vec<Tensor>,
    buffers: Vec<&'static mut [u8]>,
}

impl Instance {
    /// An instance that has planned nothing yet.
    pub fn new(routine: Arc<Routine>) -> Self {
        let graph = &routine.graph;
        let frame = Frame {
            values: vec![None; graph.tensors.len()],
            stages: graph.nodes.iter().map(|_| StageCache::default()).collect(),
            node_states: graph.nodes.iter().map(|_| None).collect(),
            operands: Vec::new(),
            written: Vec::new(),
            buffers: Vec::new(),
        };
        Self { routine, frame }
    }

    /// Runs the graph. `operands` holds its inputs before and its outputs after.
    pub fn run(&mut self, invocation: &mut Invocation, operands: &mut Vec<Tensor>) -> Result<()> {
        let (routine, frame) = (&*self.routine, &mut self.frame);
        let result = (frame.enter(routine, invocation, operands))
            .and_then(|()| frame.run_nodes(routine, invocation, operands));
        let session = &mut *invocation.session;
        for &(id, number) in &routine.states {
            if let Some(state) = frame.values[id.0].take() {
                session.return_state(number, state);
            }
        }
        if result.is_err() {
            let left = frame.values.iter_mut().chain(&mut frame.operands).filter_map(Option::take);
            left.chain(operands.drain(..)).for_each(|tensor| session.pool.recycle(tensor));
            frame.written.clear();
        }
        result
    }

    /// [`run`](Self::run), for a graph whose only state tensor has the number 0 and is `state`.
    /// Steps update it in place, unless it has other owners.
    pub fn run_on(
        &mut self,
        state: &mut Option<Tensor>,
        invocation: &mut Invocation,
        operands: &mut Vec<Tensor>,
    ) -> Result<()> {
        mem::swap(state, invocation.session.state(0));
        let result = self.run(invocation, operands);
        mem::swap(state, invocation.session.state(0));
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
}

impl Frame {
    fn enter(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        inputs: &mut Vec<Tensor>,
    ) -> Result<()> {
        invocation.check_cancelled()?;
        if let Some(left) = &mut invocation.rehearsal {
            *left = left.checked_sub(1).ok_or_else(Error::undetermined)?;
        }
        let Routine { graph, lifetimes, states, .. } = routine;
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

    fn run_nodes(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        outputs: &mut Vec<Tensor>,
    ) -> Result<()> {
        let graph = &routine.graph;
        let mut position = 0;
        while let Some(node) = graph.nodes.get(position) {
            position = match &node.form {
                Form::Planned(_) => self.run_stage(routine, invocation, position)?,
                Form::Dynamic(op) => {
                    self.run_dynamic(routine, invocation, &**op, position).map_err(|error| {
                        if op.is_transparent() { error } else { error.within(&node.origin) }
                    })?;
                    position + 1
                }
                Form::Delegated(_) => {
                    return Err(unsupported!("{}: no delegate took it", node.origin));
                }
            };
        }
        for (&id, &moves) in graph.outputs.iter().zip(&routine.moves[graph.nodes.len()]) {
            outputs.push(handle(graph, &mut self.values, id, moves)?);
        }
        Ok(())
    }

    /// Runs the stage that starts at this node, and gives the position after it.
    fn run_stage(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        start: usize,
    ) -> Result<usize> {
        let Self { values, stages, written, buffers, .. } = self;
        let is_rehearsal = invocation.is_rehearsal();
        let cache = &mut stages[start];
        if !cache.find(|stage| stage.serves(values, is_rehearsal)) {
            let (target, budget) = (invocation.cpu.into(), invocation.session.pool.budget());
            cache.add(Stage::new(routine, start, values, is_rehearsal, target, budget)?);
        }
        let stage = cache.current();

        let session = &mut *invocation.session;
        session.grow_arena(stage.arena_size)?;
        for target in &stage.written {
            match target {
                Written::Output(id, shape) => {
                    written.push(session.pool.take(routine.graph[*id].element, shape)?)
                }
                Written::State(id) => {
                    values[id.0]
                        .iter_mut()
                        .try_for_each(|state| session.pool.make_unique(state))?;
                    written.extend(values[id.0].clone());
                }
            }
        }
        let ids = stage.written.iter().map(|(Written::Output(id, _) | Written::State(id))| id.0);
        // State leaves its place only once nothing more can fail.
        ids.clone().for_each(|id| values[id] = None);

        let mut arena = session.arena.take();
        let mut slices = reuse(mem::take(buffers));
        slices.push(arena.as_deref_mut().unwrap_or_default());
        slices
            .extend(written.iter_mut().map(|tensor| tensor.bytes_mut().expect("it has one owner")));
        let result = match is_rehearsal {
            true => Ok(()),
            false => execute(&routine.graph, stage, values, &mut slices, invocation),
        };
        *buffers = reuse(slices);
        invocation.session.arena = arena;
        ids.zip(written.drain(..)).for_each(|(id, tensor)| values[id] = Some(tensor));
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

    fn run_dynamic(
        &mut self,
        routine: &Routine,
        invocation: &mut Invocation,
        op: &dyn DynamicOp,
        position: usize,
    ) -> Result<()> {
        let Self { values, node_states, operands, .. } = self;
        let Routine { graph, lifetimes, moves, .. } = routine;
        let node = &graph.nodes[position];
        invocation.check_cancelled()?;
        let count = node.inputs.len() + node.outputs.len();
        if operands.len() < count {
            operands.resize(count, None);
        }
        let (inputs, outputs) = operands[..count].split_at_mut(node.inputs.len());
        for ((input, id), &moves) in inputs.iter_mut().zip(&node.inputs).zip(&moves[position]) {
            *input = id.map(|id| handle(graph, values, id, moves)).transpose()?;
        }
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
        operands[..count].iter_mut().for_each(|left| invocation.session.pool.vacate(left));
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

#[inline]
fn handle(
    graph: &Graph,
    values: &mut [Option<Tensor>],
    id: TensorId,
    moves: bool,
) -> Result<Tensor> {
    let value = match moves {
        true => values[id.0].take(),
        false => values[id.0].as_ref().or(graph[id].constant.as_ref()).cloned(),
    };
    value.ok_or_else(|| invalid!("a tensor is read before it has a value"))
}

/// Empties a vector and gives it another lifetime. Collecting in place keeps its allocation.
fn reuse<'a>(mut slices: Vec<&mut [u8]>) -> Vec<&'a mut [u8]> {
    slices.clear();
    slices.into_iter().map(|_| Default::default()).collect()
}
