//! Faster forms for functions of float32.

use alloc::{vec, vec::Vec};

use flexlite_kernels::activation::Activation;

use super::functions::*;
use super::table::is_elementwise;
use super::{Binary, Bucketize, Cast, FakeQuantize, Quantize, Unary, formula};
use crate::steps::elementwise::Function;
use crate::{ElementType, Form, Graph, Node, Result, Rewriter, TensorId};

/// The most nodes to look through for a reader that needs the last bit.
const MAX_READERS: usize = 256;
/// The most outputs to look at on the way, of all readers. Each node searches on its own.
const MAX_OUTPUTS: usize = 4096;

/// Replaces `x * logistic(x)` by one function with the same result.
pub fn find_swish(form: &Binary, node: &mut Rewriter) -> Result<()> {
    let &[Some(a), Some(b)] = &node.inputs[..] else { return Ok(()) };
    let is_plain_product = form.is::<Mul>() && form.constants.activation == Activation::NONE;
    let is_gate_of = |gate: TensorId, x: TensorId| {
        let is_logistic = |writer: &Node| writer.form.downcast().is_some_and(Unary::is::<Logistic>);
        [gate, x].iter().all(|&id| node.info(id).element == ElementType::F32)
            && node.info(x).state.is_none()
            && node.is_read_once(gate)
            && node.writer(gate).is_some_and(|it| is_logistic(it) && it.inputs == [Some(x)])
    };
    match [(a, b), (b, a)].into_iter().find(|&(gate, x)| is_plain_product && is_gate_of(gate, x)) {
        Some((_, x)) => node.lower_with(Unary::new(&Swish), [x]),
        None => Ok(()),
    }
}

/// Swaps in the function's vector approximation, unless its last bit could change an answer.
pub fn approximate(form: &Unary, node: &mut Rewriter) -> Result<()> {
    let rows: [(bool, &dyn Function<1>); 12] = [
        (form.is::<Cos>(), &FastCos),
        (form.is::<Sin>(), &FastSin),
        (form.is::<Elu>(), &FastElu),
        (form.is::<Erf>(), &FastErf),
        (form.is::<Exp>(), &FastExp),
        (form.is::<Gelu>(), &FastGelu),
        (form.is::<GeluByTanh>(), &FastGeluByTanh),
        (form.is::<HardSwish>(), &FastHardSwish),
        (form.is::<Log>(), &FastLog),
        (form.is::<Logistic>(), &FastLogistic),
        (form.is::<Swish>(), &FastSwish),
        (form.is::<Tanh>(), &FastTanh),
    ];
    if form.is::<Abs>() && node.input_info(0)?.element == ElementType::Complex64 {
        return if reaches_a_threshold(node) {
            Ok(())
        } else {
            node.lower_to(Unary::new(&FastAbs))
        };
    }
    match rows.into_iter().find(|row| row.0) {
        // LiteRT has no error function whose last bit there would be to keep.
        Some((_, fast)) if form.is::<Erf>() && node.input_info(0)?.element == ElementType::F32 => {
            formula::fuse_or_lower(Unary::new(fast), node)
        }
        Some((_, fast)) => swap_in(Unary::new(fast), node),
        None => formula::fuse_or_keep(node),
    }
}

/// Replaces a node of float32 by an approximation, unless its last bit could change an answer.
pub fn swap_in(approximation: impl Into<Form>, node: &mut Rewriter) -> Result<()> {
    if node.input_info(0)?.element != ElementType::F32 || reaches_a_threshold(node) {
        return Ok(());
    }
    formula::fuse_or_lower(approximation, node)
}

/// Whether the node's results reach a threshold through element-wise ops and movement alone.
/// Other ops, such as sums, do not keep the reference's last bit anyway.
fn reaches_a_threshold(node: &Rewriter) -> bool {
    let (mut open, mut seen): (Vec<TensorId>, _) = (node.outputs.clone(), vec![]);
    let mut outputs = 0;
    while let Some(id) = open.pop() {
        for reader in node.readers(id) {
            outputs += reader.outputs.len().max(1);
            if seen.len() > MAX_READERS || outputs > MAX_OUTPUTS || is_threshold(node.graph, reader)
            {
                return true;
            }
            let moves = matches!(&reader.form, Form::Planned(op) if op.only_moves_elements());
            if (moves || is_elementwise(&reader.form)) && !seen.contains(&&reader.outputs) {
                seen.push(&reader.outputs);
                open.extend(&reader.outputs);
            }
        }
    }
    false
}

/// Whether the node's results jump: it rounds, compares or makes integers.
pub fn is_threshold(graph: &Graph, node: &Node) -> bool {
    let form = &node.form;
    let leaves_floats = node.outputs.iter().any(|&id| {
        let element = graph[id].element;
        element.is_integer() || element == ElementType::Bool
    });
    if let Some(unary) = form.downcast::<Unary>() {
        return leaves_floats
            || unary.is::<Floor>()
            || unary.is::<Ceil>()
            || unary.is::<Round>()
            || unary.is::<Sign>();
    }
    if let Some(binary) = form.downcast::<Binary>() {
        return leaves_floats || binary.is::<FloorDiv>() || binary.is::<FloorMod>();
    }
    form.downcast::<Cast>().is_some() && leaves_floats
        || form.downcast::<Quantize>().is_some()
        || form.downcast::<FakeQuantize>().is_some()
        || form.downcast::<Bucketize>().is_some()
}
