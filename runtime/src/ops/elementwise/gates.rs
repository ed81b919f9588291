//! Fuses the gates of recurrent cells: sums, products and activations of the parts of a split.
//!
//! Such tensors are so small that the steps would cost more than the arithmetic. The formula keeps
//! every operation and its order, and so every bit.

use alloc::vec::Vec;

use flexlite_kernels::activation::Activation;
use smallvec::SmallVec;

use super::functions::{Add, FastLogistic, FastTanh, Mul, Sub};
use super::{Binary, Unary};
use crate::ElementType::F32;
use crate::ops::{join::Split, view::View};
use crate::shape::{self, Shape};
use crate::steps::elementwise::gates::{
    self, Code, Instruction, LANES, MAX_INSTRUCTIONS, MAX_TERMS,
};
use crate::{Form, Node, Op, Operand, Planner, Result, Rewriter, TensorId, ensure, kernel};

/// A formula in postfix order. It has an input for each term.
#[derive(Default)]
struct Gates(Vec<Token>);

#[derive(Clone, Copy)]
enum Token {
    /// The next input, or one part of it.
    Term(Option<Part>),
    Apply(Code),
}

/// One of `count` equal parts along an axis.
#[derive(Clone, Copy)]
struct Part {
    axis: i64,
    position: usize,
    count: usize,
}

/// Replaces a node, and those that only it reads, if together they make a gate.
pub fn fuse_or_keep(node: &mut Rewriter) -> Result<()> {
    fuse(&node.node().form.clone(), node).map(drop)
}

/// Gives a node this form, or else the gate that it then makes.
pub fn fuse_or_lower(form: impl Into<Form>, node: &mut Rewriter) -> Result<()> {
    let form = form.into();
    if fuse(&form, node)? { Ok(()) } else { node.lower_to(form) }
}

fn fuse(form: &Form, node: &mut Rewriter) -> Result<bool> {
    let (mut formula, mut terms) = (Gates::default(), Vec::new());
    let is_whole = formula.append(form, node.node(), &mut terms, node, MAX_INSTRUCTIONS).is_some();
    let has = |test: fn(&Token) -> bool| formula.0.iter().any(test);
    let is_gate = is_whole
        && has(|token| matches!(token, Token::Term(Some(_))))
        && has(|token| matches!(token, Token::Apply(Code::LOGISTIC | Code::TANH)))
        && terms.iter().all(|&id| node.info(id).state.is_none());
    if is_gate {
        node.lower_with(formula, terms)?;
    }
    Ok(is_gate)
}

fn code_of(form: &Form) -> Option<(Code, usize)> {
    if let Some(unary) = form.downcast::<Unary>() {
        let rows =
            [(unary.is::<FastLogistic>(), Code::LOGISTIC), (unary.is::<FastTanh>(), Code::TANH)];
        return rows.into_iter().find(|row| row.0).map(|row| (row.1, 1));
    }
    let is_plain =
        |it: &&Binary| it.constants.activation == Activation::NONE && !it.needs_equal_shapes;
    let binary = form.downcast::<Binary>().filter(is_plain)?;
    let rows = [
        (binary.is::<Add>(), Code::ADD),
        (binary.is::<Sub>(), Code::SUBTRACT),
        (binary.is::<Mul>(), Code::MULTIPLY),
    ];
    rows.into_iter().find(|row| row.0).map(|row| (row.1, 2))
}

/// The tensor that an equal split cuts, and the part of it that `id` is.
fn part_of(id: TensorId, writer: &Node, graph: &Rewriter) -> Option<(TensorId, Part)> {
    let (Split, &[Some(whole), Some(axis)]) = (writer.form.downcast()?, &writer.inputs[..]) else {
        return None;
    };
    let axis = graph.info(axis).constant.as_ref()?.scalar::<i32>().ok()?.into();
    let position = writer.outputs.iter().position(|&output| output == id)?;
    let is_sound = writer.outputs.iter().chain([&whole]).all(|&id| graph.info(id).element == F32);
    is_sound.then_some((whole, Part { axis, position, count: writer.outputs.len() }))
}

impl Gates {
    /// Appends what a node computes, unless the formula cannot express that or grows too long.
    fn append(
        &mut self,
        form: &Form,
        node: &Node,
        terms: &mut Vec<TensorId>,
        graph: &Rewriter,
        depth_left: usize,
    ) -> Option<()> {
        let is_float = node
            .reads()
            .chain(node.outputs.iter().copied())
            .all(|id| graph.info(id).element == F32);
        if let Some(Self(tokens)) = form.downcast() {
            self.0.extend(tokens);
            terms.extend(node.reads());
        } else {
            let (code, count) = code_of(form).filter(|_| is_float && node.outputs.len() == 1)?;
            (node.inputs.len() == count).then_some(())?;
            for &id in &node.inputs {
                self.append_operand(id?, terms, graph, depth_left.checked_sub(1)?)?;
            }
            self.0.push(Token::Apply(code));
        }
        (terms.len() <= MAX_TERMS && self.0.len() <= MAX_INSTRUCTIONS).then_some(())
    }

    fn append_operand(
        &mut self,
        id: TensorId,
        terms: &mut Vec<TensorId>,
        graph: &Rewriter,
        depth_left: usize,
    ) -> Option<()> {
        let writer = graph.writer(id);
        let is_formula =
            |it: &&Node| code_of(&it.form).is_some() || it.form.downcast::<Self>().is_some();
        if let Some(writer) = writer.filter(is_formula).filter(|_| graph.is_read_once(id)) {
            return self.append(&writer.form, writer, terms, graph, depth_left);
        }
        let part = writer.and_then(|writer| part_of(id, writer, graph));
        self.0.push(Token::Term(part.map(|(_, part)| part)));
        terms.push(part.map_or(id, |(whole, _)| whole));
        Some(())
    }
}

/// The elements of an input that a term stands for.
struct Term<'g> {
    input: Operand<'g>,
    view: View,
    /// For a part, the length of its rows and its place among the parts.
    rows: Option<(usize, Part)>,
}

impl<'g> Term<'g> {
    fn new(input: Operand<'g>, part: Option<Part>) -> Result<Self> {
        let view = View::of(&input);
        let Some(part) = part else { return Ok(Self { input, view, rows: None }) };
        let axis = shape::axis(part.axis, input.rank())?;
        let size = input.shape[axis] / part.count;
        let fits = size * part.count == input.shape[axis];
        ensure!(fits, "axis {axis} of {input} does not split into {} parts", part.count);
        let view = view.narrow(axis, part.position * size, size);
        let width = view.shape()[axis..].iter().product();
        Ok(Self { input, view, rows: Some((width, part)) })
    }

    fn count(&self) -> usize {
        self.view.shape().iter().product()
    }
}

impl Op for Gates {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (mut terms, mut shape) = (SmallVec::<[Term; MAX_TERMS]>::new(), Shape::new());
        for token in &self.0 {
            if let Token::Term(part) = *token {
                let term = Term::new(node.input(terms.len())?, part)?;
                shape = shape::broadcast(&shape, term.view.shape())?;
                terms.push(term);
            }
        }
        let output = node.output(0, F32, &shape)?;
        let count = output.count();
        // Parts with short rows would leave most lanes idle, so they are copied out first.
        let widths = terms.iter().filter(|term| term.count() == count).filter_map(|term| term.rows);
        let width =
            widths.map(|(width, _)| width).find(|&width| width >= LANES / 2).unwrap_or(count);

        let (mut inputs, mut program) = (Vec::from([output.storage]), Vec::new());
        for token in &self.0 {
            let (code, start, stride) = match *token {
                Token::Apply(code) => (code, 0, 0),
                Token::Term(_) => {
                    let term = &terms[inputs.len() - 1];
                    inputs.push(term.input.storage);
                    match term.rows {
                        None if term.count() == count => (Code::LOAD, 0, width),
                        None if term.count() == 1 => (Code::REPEAT, 0, 0),
                        Some((own, part)) if own == width && term.count() == count => {
                            (Code::LOAD, part.position * width, part.count * width)
                        }
                        _ => {
                            let copy = node.temporary(F32, &shape)?;
                            term.view.copy_to(node, &View::of(&copy))?;
                            inputs.pop();
                            inputs.push(copy.storage);
                            (Code::LOAD, 0, width)
                        }
                    }
                }
            };
            let [input, start, stride] = [inputs.len() - 1, start, stride].map(|it| it as u32);
            program.push(Instruction { code, input, start, stride });
        }
        inputs[0] = node.data(&program);
        node.emit(kernel!(gates::evaluate), &(width as u32), &inputs, &[output.storage])
    }
}
