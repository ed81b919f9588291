//! Evaluates the pure nodes whose inputs are all constants.

use alloc::{vec, vec::Vec};
use core::{cell::Cell, mem};

use super::{constants::Constants, limits::Allowance, string_ids};
use crate::graph::{Graph, Node};
use crate::{Budget, Error, ErrorKind, Form, Result, Target, Tensor, machine::Trial};

/// A dynamic op's operands do not tell its work. So it costs at least this many bytes, and is given
/// up once it has asked this often whether it is cancelled.
const DYNAMIC_BYTES: u64 = 1 << 17;
const DYNAMIC_CHECKS: usize = 32;

pub fn fold_all(
    graph: &mut Graph,
    (target, budget): (Target, &Budget),
    allowance: &mut Allowance,
) -> Result<()> {
    let mut readers = vec![0usize; graph.tensors.len()];
    let reads = graph.nodes.iter().flat_map(Node::reads).chain(graph.outputs.iter().copied());
    reads.for_each(|id| readers[id.0] += 1);

    let mut made = Constants::default();
    for node in mem::take(&mut graph.nodes) {
        let Some(values) = fold(graph, &node, (target, budget), allowance)? else {
            graph.nodes.push(node);
            continue;
        };
        // The other readers of the same weights are likely to pack them alike.
        let weights = node.reads().max_by_key(|&id| graph[id].constant.as_ref().map_or(0, size));
        let may_recur = weights.is_some_and(|id| readers[id.0] > 1);
        for (id, value) in node.outputs.iter().zip(values) {
            let value = if may_recur { made.share(value, Ok)? } else { value };
            let info = &mut graph.tensors[id.0];
            (info.stated_shape, info.constant) = (value.shape().into(), Some(value));
        }
        // Freed at once, so that weights are not held in two forms.
        for id in node.reads() {
            readers[id.0] -= 1;
            if readers[id.0] == 0 {
                graph.tensors[id.0].constant.take().into_iter().for_each(|it| made.release(it));
            }
        }
    }
    Ok(())
}

fn size(value: &Tensor) -> u64 {
    value.bytes().len() as u64
}

fn fold(
    graph: &Graph,
    node: &Node,
    (target, budget): (Target, &Budget),
    allowance: &mut Allowance,
) -> Result<Option<Vec<Tensor>>> {
    if !graph.is_pure(node) || node.reads().any(|id| graph[id].constant.is_none()) {
        return Ok(None);
    }
    match evaluate(graph, node, (target, budget), allowance) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error),
        // Any other fault shows again if the node is reached: it may be in a branch never taken.
        outputs => Ok(outputs.ok().flatten()),
    }
}

/// The node's outputs, unless they are too large to keep or would take too long.
fn evaluate(
    graph: &Graph,
    node: &Node,
    (target, budget): (Target, &Budget),
    allowance: &mut Allowance,
) -> Result<Option<Vec<Tensor>>> {
    let inputs: Vec<_> = node.inputs.iter().map(|id| graph[(*id)?].constant.clone()).collect();
    let read: u64 = inputs.iter().flatten().map(size).sum();
    let mut trial = Trial::new(graph, node, &inputs, target, budget);
    // Unpacking and padding weights makes them larger, but a big FILL is better left as a step.
    // The bound is the same for every target, since a board's heap is estimated on the host.
    const GROWTH: u64 = 16 << 20;
    let (written, is_linear) = match &node.form {
        Form::Planned(op) => {
            let (outputs, scratch) = trial.sizes()?;
            if outputs > read.saturating_mul(32).saturating_add(GROWTH) {
                return Ok(None);
            }
            (outputs + scratch, op.takes_linear_time())
        }
        form => (read, string_ids::is_stand_in(form)),
    };
    let pairs = if is_linear { 0 } else { (read / 4).saturating_mul(written / 4) };
    let is_dynamic = matches!(node.form, Form::Dynamic(_));
    if !allowance.grant(read + written + if is_dynamic { DYNAMIC_BYTES } else { 0 }, pairs) {
        return Ok(None);
    }
    let checks = Cell::new(0);
    let interrupt = || match checks.replace(checks.get() + 1) < DYNAMIC_CHECKS {
        true => Ok(()),
        false => Err(Error::undetermined()),
    };
    let outputs = trial.run_until(is_dynamic.then_some(&interrupt))?;
    allowance.spend(outputs.iter().map(size).sum::<u64>().saturating_sub(read + written));
    Ok(Some(outputs))
}
