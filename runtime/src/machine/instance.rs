//! One interpreter's use of one graph.

use alloc::{sync::Arc, vec::Vec};
use core::mem;

use flexlite_kernels::Cpu;

use super::frame::Frame;
use super::{DynamicCall, Invocation, Read, Routine, Session};
use crate::{ErrorKind, Pool, Result, Stage, Tensor, TensorId};

/// Nothing can interrupt a rehearsal, and nested calls can enter exponentially many graphs. So
/// besides planning its own graph, one does about as much work as writing this many bytes.
const REHEARSAL_WORK: u64 = 1 << 31;

/// Runs a [`Routine`], and keeps its plans and its nodes' state between runs.
pub struct Instance {
    routine: Arc<Routine>,
    frame: Frame,
}

impl Instance {
    /// An instance that has planned nothing yet.
    pub fn new(routine: Arc<Routine>) -> Self {
        Self { frame: Frame::default(), routine }
    }

    /// Runs the graph. `operands` holds its inputs before and its outputs after.
    pub fn run(&mut self, invocation: &mut Invocation, operands: &mut Vec<Tensor>) -> Result<()> {
        self.repeat(invocation, operands, &mut Once)
    }

    /// Runs the graph on a node's inputs, and sets the node's outputs.
    pub fn stand_in_for(&mut self, call: &mut DynamicCall) -> Result<()> {
        let (routine, frame) = (&*self.routine, &mut self.frame);
        let mut run = || {
            frame.enter(routine, call.invocation, call.inputs.iter_mut().map(Option::take))?;
            frame.run_nodes(routine, call.invocation)?;
            let mut results = routine.results.iter().enumerate();
            results.try_for_each(|(position, result)| {
                call.set_output(position, result.handle(&mut frame.values)?)
            })
        };
        let result = run();
        frame.leave(routine, call.invocation.session, &result);
        result
    }

    /// Runs the graph, and again on its own first outputs for as long as `turns` goes on.
    pub(crate) fn repeat(
        &mut self,
        invocation: &mut Invocation,
        operands: &mut Vec<Tensor>,
        turns: &mut dyn Turns,
    ) -> Result<()> {
        let (routine, frame) = (&*self.routine, &mut self.frame);
        let mut run = || {
            frame.enter(routine, invocation, operands.drain(..).map(Some))?;
            frame.run_nodes(routine, invocation)?;
            let last = routine.results.last();
            while turns.goes_on(last.and_then(|last| last.peek(&frame.values)))? {
                invocation.check_cancelled()?;
                carry(routine, &mut frame.values, operands, &mut invocation.session.pool)?;
                turns.advance(&mut frame.values, &mut invocation.session.pool)?;
                frame.run_nodes(routine, invocation)?;
            }
            for result in &routine.results {
                operands.push(result.handle(&mut frame.values)?);
            }
            Ok(())
        };
        let result = run();
        frame.leave(routine, invocation.session, &result);
        if result.is_err() {
            operands.drain(..).for_each(|tensor| invocation.session.pool.recycle(tensor));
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
        let rehearsal = Some(REHEARSAL_WORK + self.routine.planning_work);
        let mut invocation = Invocation { rehearsal, ..Invocation::new(session, cpu) };
        match self.run(&mut invocation, operands) {
            Err(error) if error.kind() == ErrorKind::Undetermined => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Plans the stage that a graph with no state starts with, for the run that follows.
    pub(super) fn first_stage(
        &mut self,
        invocation: &mut Invocation,
        inputs: &[Tensor],
    ) -> Result<&Stage> {
        self.frame.enter(&self.routine, invocation, inputs.iter().cloned().map(Some))?;
        self.frame.plan(&self.routine, invocation, 0)
    }

    /// The value of one of this graph's tensors, if that is a state tensor.
    pub fn state<'s>(
        &self,
        session: &'s mut Session,
        id: TensorId,
    ) -> Result<Option<&'s mut Tensor>> {
        let Some(&(_, number)) = self.routine.states.iter().find(|state| state.0 == id) else {
            return Ok(None);
        };
        let mut state = session.take_state(number, &self.routine.graph[id])?;
        let result = session.pool.make_unique(&mut state);
        session.return_state(number, state);
        result.map(|()| session.state(number).as_mut())
    }

    /// Returns this graph's own state tensors to their first values.
    pub fn reset_states(&self, session: &mut Session) {
        self.routine.states.iter().for_each(|&(_, number)| session.reset_state(number));
    }
}

/// Decides how often [`Instance::repeat`] runs a graph.
pub(crate) trait Turns {
    /// Whether another turn follows the one whose last output this is.
    fn goes_on(&mut self, last: Option<&Tensor>) -> Result<bool>;

    /// May change the inputs of the next turn, which `values` has by tensor.
    fn advance(&mut self, _values: &mut [Option<Tensor>], _pool: &mut Pool) -> Result<()> {
        Ok(())
    }
}

struct Once;

impl Turns for Once {
    fn goes_on(&mut self, _: Option<&Tensor>) -> Result<bool> {
        Ok(false)
    }
}

/// Makes a turn's outputs the inputs of the next. `passing` is empty before and after.
fn carry(
    routine: &Routine,
    values: &mut [Option<Tensor>],
    passing: &mut Vec<Tensor>,
    pool: &mut Pool,
) -> Result<()> {
    for (result, _) in &routine.carries {
        passing.push(result.handle(values)?);
    }
    for (_, input) in routine.carries.iter().rev() {
        match input {
            Some(id) => values[id.0] = passing.pop(),
            None => pool.vacate(&mut passing.pop()),
        }
    }
    Ok(())
}

impl Read {
    fn peek<'a>(&'a self, values: &'a [Option<Tensor>]) -> Option<&'a Tensor> {
        match self {
            Self::Last(id) | Self::Shared(id) => values[id.0].as_ref(),
            Self::Constant(value) => Some(value),
        }
    }
}
