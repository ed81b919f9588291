//! Loops. A turn does only what changes from one turn to the next.

use alloc::{sync::Arc, vec, vec::Vec};

use super::counting::Counting;
use super::{Callee, have_same_shapes, is_unsupported, unless_undetermined, verdict};
use crate::compiler::{passes, schedule};
use crate::machine::Turns;
use crate::ops::elementwise::Binary;
use crate::{Builder, DynamicCall, DynamicOp, ElementType, Error, Form, Graph, Instance};
use crate::{Invocation, Lease, Node, Result, Routine, Tensor, TensorId};

/// Runs `body` on the inputs, then on its own results, while `condition` holds for them.
pub struct While {
    /// Takes the carried values, and gives one boolean.
    pub condition: Arc<Routine>,
    /// Takes the carried values and gives the next ones, whose shapes may differ.
    pub body: Arc<Routine>,
}

/// What one interpreter keeps of a loop.
struct Loop {
    condition: Callee,
    counting: Option<Counting>,
    /// Made on first use: the turn that asks the condition, and the one that is counted.
    turns: [Option<Turn>; 2],
    carried: Vec<Tensor>,
}

struct Turn {
    /// Computes more invariants from the carried values at these positions, before the first turn.
    prelude: Option<(Callee, Vec<usize>)>,
    instance: Instance,
    /// Counts its own copy of the graphs.
    _lease: Lease,
}

/// Goes on while a turn's last output is true, but for one turn only in a rehearsal.
struct ByVerdict {
    is_rehearsal: bool,
}

impl Turns for ByVerdict {
    fn goes_on(&mut self, last: Option<&Tensor>) -> Result<bool> {
        Ok(verdict(last)? && !self.is_rehearsal)
    }
}

impl While {
    fn with_loop(
        &self,
        call: &mut DynamicCall,
        work: impl FnOnce(&mut DynamicCall, &mut Loop) -> Result<()>,
    ) -> Result<()> {
        let start = || Loop {
            condition: Callee::new(&self.condition),
            counting: Counting::find(self.condition.graph(), self.body.graph()),
            turns: [None, None],
            carried: Vec::new(),
        };
        call.with_state(start, |call, state| {
            let result = work(call, state).and_then(|()| {
                let mut results = state.carried.drain(..).enumerate();
                results.try_for_each(|(position, result)| call.set_output(position, result))
            });
            state.carried.drain(..).for_each(|value| call.pool().recycle(value));
            result
        })
    }

    /// Runs this many turns, or else until the condition fails; and at least one.
    fn run_turns(
        &self,
        call: &mut DynamicCall,
        state: &mut Loop,
        count: Option<u64>,
    ) -> Result<()> {
        let Loop { counting, turns, carried, .. } = state;
        let (counting, len) = (counting.as_ref().zip(count), carried.len());
        let turn = match &mut turns[usize::from(counting.is_some())] {
            Some(turn) => turn,
            none => none.insert(self.turn(call, counting.map(|(counting, _)| counting))?),
        };
        let invocation = &mut *call.invocation;
        if !invocation.is_rehearsal() {
            turn.instance.reset_states(invocation.session);
        }
        if let Some((prelude, positions)) = &mut turn.prelude {
            prelude.operands.extend(positions.iter().map(|&position| carried[position].clone()));
            prelude.run(invocation)?;
            carried.append(&mut prelude.operands);
        }
        if let Some((counting, count)) = counting {
            turn.instance.repeat(invocation, carried, &mut counting.countdown(count))?;
            counting.finish(carried, &mut invocation.session.pool)?;
        } else {
            let turns = &mut ByVerdict { is_rehearsal: invocation.is_rehearsal() };
            turn.instance.repeat(invocation, carried, turns)?;
        }
        carried.drain(len..).for_each(|extra| invocation.session.pool.recycle(extra));
        Ok(())
    }

    /// The body without its counters, or else with the condition's verdict on its results as one
    /// more, so that the two share stages.
    #[inline(never)]
    fn turn(&self, call: &DynamicCall, counting: Option<&Counting>) -> Result<Turn> {
        let entries = self.body.graph().entries() + self.condition.graph().entries();
        let mut lease = Lease::new(call.budget());
        lease.cover_bookkeeping(entries as u64 * size_of::<Node>() as u64 / 2)?;
        let mut graph = self.body.graph().clone();
        let carried = graph.outputs.iter().copied().map(Some).collect();
        let prelude = hoist(&mut graph);
        if let Some(counting) = counting {
            counting.leave_out(&mut graph);
        } else {
            let verdict = graph.add_tensor(ElementType::Bool);
            Builder::new(&mut graph, carried, vec![verdict], call.origin().clone(), call.budget())
                .inline(self.condition.graph().clone())?;
            graph.outputs.push(verdict);
            passes::bypass_identities(&mut graph);
        }
        passes::drop_unused(&mut graph);
        schedule::group(&mut graph, None);
        Ok(Turn { prelude, instance: Instance::new(Routine::new(graph)), _lease: lease })
    }

    /// Whether constants alone make the condition hold at the start.
    #[inline(never)]
    fn is_sure_to_start(&self, call: &mut DynamicCall) -> bool {
        let graph = self.condition.graph();
        let is_settled = |(position, id): (usize, &TensorId)| {
            self.condition.lifetimes[id.0] == 0
                || call.input_info(position).is_ok_and(|info| info.constant.is_some())
        };
        let is_arithmetic =
            |node: &Node| graph.is_pure(node) && node.form.downcast::<Binary>().is_some();
        let values: Vec<Tensor> = call.inputs.iter().flatten().cloned().collect();
        let given = graph.inputs.iter().zip(&values);
        let read = given.filter(|(id, _)| self.condition.lifetimes[id.0] > 0).map(|it| it.1);
        let mut read = read.chain(graph.tensors.iter().filter_map(|info| info.constant.as_ref()));
        // Nothing can interrupt this run, so it must be brief.
        if !graph.inputs.iter().enumerate().all(is_settled)
            || !graph.nodes.iter().all(is_arithmetic)
            || !read.all(|value| value.count() <= 1)
        {
            return false;
        }
        let invocation = &mut Invocation::new(call.invocation.session, call.invocation.cpu);
        Callee::new(&self.condition).test(invocation, &values) == Ok(true)
    }
}

impl Loop {
    fn count(&self) -> Option<u64> {
        self.counting.as_ref()?.turns(&self.carried)
    }
}

impl DynamicOp for While {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        self.with_loop(call, |call, state| {
            state.carried.extend(call.inputs.iter_mut().filter_map(Option::take));
            let count = state.count();
            let starts = match count {
                Some(count) => count > 0,
                None => {
                    state.condition.instance.reset_states(call.invocation.session);
                    state.condition.test(call.invocation, &state.carried)?
                }
            };
            if starts { self.run_turns(call, state, count) } else { Ok(()) }
        })
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.with_loop(call, |call, state| {
            state.carried.extend(call.inputs.iter().flatten().cloned());
            let count = state.count().map(|_| 1);
            if count.is_none() {
                unless_undetermined(
                    state.condition.test(call.invocation, &state.carried).map(drop),
                )?;
            }
            match self.run_turns(call, state, count) {
                Ok(()) if have_same_shapes(&state.carried, call.inputs.iter().flatten()) => Ok(()),
                Err(error) if is_unsupported(&error) || self.is_sure_to_start(call) => Err(error),
                _ => Err(Error::undetermined()),
            }
        })
    }
}

/// Takes the nodes out of a body that give the same at every turn, such as those that pack weights.
/// Their results become more carried values.
fn hoist(graph: &mut Graph) -> Option<(Callee, Vec<usize>)> {
    let mut is_invariant: Vec<_> = graph.tensors.iter().map(|it| it.constant.is_some()).collect();
    let mut positions = vec![0; graph.tensors.len()];
    graph.invariants().for_each(|(at, id)| (is_invariant[id.0], positions[id.0]) = (true, at));
    // Arithmetic on shapes costs nothing where it is, and tells the planner much.
    let may_be_shape =
        |id: &TensorId| matches!(graph[*id].element, ElementType::I32 | ElementType::I64);
    let is_hoisted = |node: &Node| {
        let is_hoisted = matches!(node.form, Form::Planned(_))
            && node.reads().all(|id| is_invariant[id.0])
            && !node.outputs.iter().any(may_be_shape);
        node.outputs.iter().for_each(|id| is_invariant[id.0] = is_hoisted);
        is_hoisted
    };
    let (hoisted, kept): (Vec<Node>, _) = graph.nodes.iter().cloned().partition(is_hoisted);
    if hoisted.is_empty() {
        return None;
    }
    graph.nodes = kept;
    let lifetimes = graph.lifetimes();
    let part = graph.excerpt(&hoisted, |id| lifetimes[id.0] > 0);
    graph.inputs.extend(&part.outputs);
    graph.outputs.extend(&part.outputs);
    let positions = part.inputs.iter().map(|id| positions[id.0]).collect();
    Some((Callee::new(&Routine::new(part.graph)), positions))
}
