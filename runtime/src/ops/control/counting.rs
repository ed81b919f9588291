//! Loops whose condition only compares counters with limits, as every `for` loop's does. Their turns
//! are counted beforehand, so neither the condition nor the counters' additions run as steps.

use alloc::{vec, vec::Vec};

use crate::machine::Turns;

use crate::ops::elementwise::functions::{Add, And, Less};
use crate::ops::elementwise::operands;
use crate::{ElementType, Graph, Pool, Result, Tensor, TensorId};

/// The counters of a loop, and what ends it.
pub struct Counting {
    counters: Vec<Counter>,
    /// The positions of counters that go up by one, each with what it must stay below.
    limits: Vec<(usize, Limit)>,
}

/// A carried int32 to which each turn adds a constant.
#[derive(Clone, Copy)]
struct Counter {
    position: usize,
    /// The body's input at that position.
    input: TensorId,
    step: i32,
    /// The rank of the constant, which a counter of lower rank would take on.
    rank: usize,
}

enum Limit {
    Constant(i32),
    /// The invariant at this position.
    Carried(usize),
}

impl Counting {
    /// `None` unless the condition is `counter < limit`, or several such joined by `and`.
    pub fn find(condition: &Graph, body: &Graph) -> Option<Self> {
        let steps = steps(body)?;
        let positions = positions(condition)?;
        let mut is_comparison = vec![false; condition.tensors.len()];
        let mut limits = Vec::new();
        for node in &condition.nodes {
            if let Some([counter, limit]) = operands::<Less>(node) {
                let counter = positions[counter.0]
                    .filter(|&position| matches!(steps[position], Some((1, _))))?;
                let is_invariant = |&at: &usize| body.inputs[at] == body.outputs[at];
                let carried = positions[limit.0].filter(is_invariant).map(Limit::Carried);
                limits.push((
                    counter,
                    condition[limit]
                        .constant
                        .as_ref()
                        .and_then(scalar)
                        .map(Limit::Constant)
                        .or(carried)?,
                ));
            } else if !operands::<And>(node)?.iter().all(|id| is_comparison[id.0]) {
                return None;
            }
            is_comparison[node.outputs[0].0] = true;
        }
        let counter = |(position, (&input, step)): (_, (_, Option<_>))| {
            step.map(|(step, rank)| Counter { position, input, step, rank })
        };
        let counters = body.inputs.iter().zip(steps).enumerate().filter_map(counter).collect();
        // The compiler has dropped any comparison that the result does not depend on.
        is_comparison[condition.outputs.first()?.0].then_some(Self { counters, limits })
    }

    /// How many turns follow from these carried values, if counters and limits have one element each.
    pub fn turns(&self, carried: &[Tensor]) -> Option<u64> {
        let at = |position: usize| scalar(carried.get(position)?);
        for &Counter { position, rank, .. } in &self.counters {
            at(position).filter(|_| carried[position].shape().len() >= rank)?;
        }
        self.limits.iter().try_fold(u64::MAX, |fewest, (counter, limit)| {
            let limit = match *limit {
                Limit::Constant(limit) => limit,
                Limit::Carried(position) => at(position)?,
            };
            Some(fewest.min((i64::from(limit) - i64::from(at(*counter)?)).max(0) as u64))
        })
    }

    /// Makes a body pass its counters on unchanged.
    pub fn leave_out(&self, body: &mut Graph) {
        self.counters.iter().for_each(|counter| body.outputs[counter.position] = counter.input);
    }

    /// Runs such a body this many times, and moves its counters on between turns.
    pub fn countdown(&self, left: u64) -> impl Turns {
        Countdown { counters: &self.counters, left }
    }

    /// Moves the counters on after the last turn.
    pub fn finish(&self, carried: &mut [Tensor], pool: &mut Pool) -> Result<()> {
        self.counters.iter().try_for_each(|it| it.advance(&mut carried[it.position], pool))
    }
}

impl Counter {
    #[inline]
    fn advance(&self, value: &mut Tensor, pool: &mut Pool) -> Result<()> {
        pool.make_unique(value)?;
        value.as_mut_slice::<i32>()?.iter_mut().for_each(|it| *it = it.wrapping_add(self.step));
        Ok(())
    }
}

struct Countdown<'a> {
    counters: &'a [Counter],
    left: u64,
}

impl Turns for Countdown<'_> {
    fn goes_on(&mut self, _: Option<&Tensor>) -> Result<bool> {
        self.left -= 1;
        Ok(self.left > 0)
    }

    fn advance(&mut self, values: &mut [Option<Tensor>], pool: &mut Pool) -> Result<()> {
        self.counters.iter().try_for_each(|counter| {
            values[counter.input.0].iter_mut().try_for_each(|value| counter.advance(value, pool))
        })
    }
}

/// By carried value, the constant that the body adds to it, and the rank of that.
fn steps(body: &Graph) -> Option<Vec<Option<(i32, usize)>>> {
    let (positions, mut steps) = (positions(body)?, vec![None; body.inputs.len()]);
    for node in &body.nodes {
        let Some([a, b]) = operands::<Add>(node) else { continue };
        for (counter, step) in [(a, b), (b, a)] {
            if let Some(at) = positions[counter.0].filter(|&at| body.outputs[at] == node.outputs[0])
            {
                let step = body[step].constant.as_ref();
                steps[at] = step.and_then(|step| Some((scalar(step)?, step.shape().len())));
            }
        }
    }
    Some(steps)
}

/// By tensor, its position among the inputs, unless some tensor has two.
fn positions(graph: &Graph) -> Option<Vec<Option<usize>>> {
    let mut positions = vec![None; graph.tensors.len()];
    let mut inputs = graph.inputs.iter().enumerate();
    inputs.all(|(position, id)| positions[id.0].replace(position).is_none()).then_some(positions)
}

fn scalar(value: &Tensor) -> Option<i32> {
    let is_one = value.element() == ElementType::I32 && value.bytes().len() == size_of::<i32>();
    is_one.then(|| value.scalar().ok())?
}
