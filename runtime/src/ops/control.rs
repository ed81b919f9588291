//! Ops that run subgraphs. Handles move in and out, so a value with one owner keeps one owner.
//!
//! As in LiteRT, the state tensors of a called subgraph start afresh each time its caller runs.
//!
//! A subgraph that does not suit its inputs' shapes fails a rehearsal only if it is sure to run:
//! a model may guard it with a test of those very shapes.

mod counting;
mod repeat;

use alloc::{sync::Arc, vec::Vec};

pub use self::repeat::While;
use crate::{Bool, DynamicCall, DynamicOp, ElementType, Error, ErrorKind, Instance, Invocation};
use crate::{Lease, Result, Routine, Tensor, invalid};

/// Runs one of its subgraphs on all inputs but the first, which chooses.
///
/// A boolean chooses the first subgraph if true. An int32 is a position. The last subgraph takes
/// every other value.
pub struct Branch(pub Vec<Arc<Routine>>);

impl Branch {
    /// Gives `work` the callees, and the position of the one that the first input chooses.
    fn with_callees(
        &self,
        call: &mut DynamicCall,
        work: impl FnOnce(&mut DynamicCall, &mut [Callee], usize) -> Result<()>,
    ) -> Result<()> {
        let last = self.0.len().checked_sub(1).ok_or_else(|| invalid!("there are no branches"))?;
        let chooser = call.take_input(0)?;
        let choice = match chooser.element() {
            ElementType::Bool => usize::from(!bool::from(chooser.scalar::<Bool>()?)),
            _ => usize::try_from(chooser.scalar::<i32>()?).unwrap_or(last),
        };
        call.pool().recycle(chooser);
        call.with_state(Option::<(Vec<Callee>, Lease)>::default, |call, state| {
            let (callees, _) = match state {
                Some(state) => state,
                None => {
                    let mut lease = Lease::new(call.budget());
                    lease.cover_bookkeeping(self.0.len() as u64 * size_of::<Callee>() as u64)?;
                    state.insert((self.0.iter().map(Callee::new).collect(), lease))
                }
            };
            work(call, callees, choice.min(last))
        })
    }
}

impl DynamicOp for Branch {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        self.with_callees(call, |call, callees, choice| callees[choice].stand_in_for(call))
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        if call.input_info(0)?.constant.is_some() {
            return self.run(call);
        }
        self.with_callees(call, |call, callees, _| {
            let outcomes = callees.iter_mut().map(|callee| {
                callee.operands.extend(call.inputs.iter().flatten().cloned());
                callee.run(call.invocation).map(|()| callee.operands.drain(..).collect())
            });
            let mut results =
                outcomes.reduce(either).expect("there is a branch")?.into_iter().enumerate();
            results.try_for_each(|(position, result)| call.set_output(position, result))
        })
    }
}

/// What is known of the outputs when one of two rehearsed branches will run.
fn either(first: Result<Vec<Tensor>>, second: Result<Vec<Tensor>>) -> Result<Vec<Tensor>> {
    match (first, second) {
        (Ok(first), Ok(second)) if have_same_shapes(&first, &second) => Ok(first),
        (Err(error), _) | (_, Err(error)) if is_unsupported(&error) => Err(error),
        (Err(first), Err(second)) if second.kind() != ErrorKind::Undetermined => Err(first),
        _ => Err(Error::undetermined()),
    }
}

/// Runs a subgraph on its inputs.
pub struct CallSubgraph(pub Arc<Routine>);

impl DynamicOp for CallSubgraph {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        call.with_state(|| Callee::new(&self.0), |call, callee| callee.stand_in_for(call))
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }
}

/// Runs a subgraph that has no operands, unless it has already run to its end in this interpreter.
pub struct CallOnce(pub Arc<Routine>);

#[derive(Default)]
struct Finished(Vec<Arc<Routine>>);

impl DynamicOp for CallOnce {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let Finished(finished) = call.invocation.session.shared();
        if finished.iter().any(|routine| Arc::ptr_eq(routine, &self.0)) {
            return Ok(());
        }
        Callee::new(&self.0).run(call.invocation)?;
        if !call.invocation.is_rehearsal() {
            call.invocation.session.shared::<Finished>().0.push(self.0.clone());
        }
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        unless_undetermined(self.run(call))
    }
}

/// A subgraph as one node uses it.
struct Callee {
    instance: Instance,
    /// Its inputs before a run and its outputs after.
    operands: Vec<Tensor>,
}

impl Callee {
    fn new(routine: &Arc<Routine>) -> Self {
        Self { instance: Instance::new(routine.clone()), operands: Vec::new() }
    }

    fn run(&mut self, invocation: &mut Invocation) -> Result<()> {
        self.instance.run(invocation, &mut self.operands)
    }

    /// Runs a condition, and gives its verdict.
    fn test(&mut self, invocation: &mut Invocation, values: &[Tensor]) -> Result<bool> {
        self.operands.extend_from_slice(values);
        self.run(invocation)?;
        let holds = verdict(self.operands.last());
        self.release(invocation);
        holds
    }

    /// Computes the node's outputs from the inputs that it has left.
    fn stand_in_for(&mut self, call: &mut DynamicCall) -> Result<()> {
        self.start(call);
        self.run(call.invocation)?;
        self.give_outputs(call)
    }

    /// Clears the state tensors, and takes the inputs that the node has left.
    fn start(&mut self, call: &mut DynamicCall) {
        self.instance.reset_states(call.invocation.session);
        self.operands.extend(call.inputs.iter_mut().filter_map(Option::take));
    }

    fn give_outputs(&mut self, call: &mut DynamicCall) -> Result<()> {
        let mut results = self.operands.drain(..).enumerate();
        results.try_for_each(|(position, result)| call.set_output(position, result))
    }

    fn release(&mut self, invocation: &mut Invocation) {
        self.operands.drain(..).for_each(|operand| invocation.session.pool.recycle(operand));
    }
}

fn verdict(result: Option<&Tensor>) -> Result<bool> {
    let result = result.ok_or_else(|| invalid!("the condition has no result"))?;
    result.scalar::<Bool>().map(bool::from).map_err(|error| error.within("the condition"))
}

fn have_same_shapes<'a>(first: &'a [Tensor], second: impl IntoIterator<Item = &'a Tensor>) -> bool {
    first.iter().map(Tensor::shape).eq(second.into_iter().map(Tensor::shape))
}

fn is_unsupported(error: &Error) -> bool {
    error.kind() == ErrorKind::Unsupported
}

fn unless_undetermined(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::Undetermined => Ok(()),
        result => result,
    }
}
