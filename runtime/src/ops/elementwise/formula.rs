//! Fuses a tree of float32 functions, and the splits that feed it, into one step.
//!
//! Small tensors then pay for one step, and large ones cross memory once. The formula keeps every
//! operation and its order.

use alloc::vec::Vec;

use flexlite_kernels::activation::Activation;
use flexlite_kernels::elementwise::formula::{
    Code, Instruction, MAX_INSTRUCTIONS, MAX_TERMS, Program,
};

use super::emit::Span;
use super::formula_step::Step;
use super::functions::*;
use super::patterns::{is_plain_float, recent_writer};
use super::{Binary, Destination, Unary};
use crate::ElementType::F32;
use crate::ops::join::Split;
use crate::shape::{self, Shape};
use crate::{Form, Node, Op, Operand, Planner, Result, Rewriter, TensorId, ensure};

/// A tree in postfix order. Its inputs are distinct.
#[derive(Default)]
struct Formula(Vec<Value>);

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// An input, or one part of it.
    Term(usize, Option<Part>),
    /// A function of the values at the positions of its operands.
    Result(Instruction),
}

/// One of `count` equal parts along an axis.
#[derive(Clone, Copy)]
pub(super) struct Part {
    axis: i64,
    position: usize,
    count: usize,
}

/// Replaces a node, and those that only it reads, if a formula is faster.
pub fn fuse_or_keep(node: &mut Rewriter) -> Result<()> {
    fuse(&node.node().form.clone(), node).map(drop)
}

/// Gives a node this form, or else the formula that it then makes.
pub fn fuse_or_lower(form: impl Into<Form>, node: &mut Rewriter) -> Result<()> {
    let form = form.into();
    if fuse(&form, node)? { Ok(()) } else { node.lower_to(form) }
}

fn fuse(form: &Form, node: &mut Rewriter) -> Result<bool> {
    if !node.target().instruction_set.has_vectors() {
        return Ok(false);
    }
    for absorbs in [[true, true], [true, false], [false, true], [false, false]] {
        let mut draft = Draft { graph: node, values: Vec::new(), inputs: Vec::new(), gains: false };
        if draft.append(form, node.node(), absorbs).is_none() || !draft.gains {
            break;
        }
        let Draft { values, inputs, .. } = draft;
        let terms = values.iter().filter(|value| matches!(value, Value::Term(..))).count();
        if terms <= MAX_TERMS && values.len() - terms <= MAX_INSTRUCTIONS {
            return node.lower_with(Formula(values), inputs).map(|()| true);
        }
    }
    Ok(false)
}

/// Plans a node's one function as a formula if that is quicker, as it is for a few results or with
/// a scalar. Tells whether it did.
pub fn plan_alone(form: &Form, node: &mut Planner, operands: &[&Operand]) -> Result<bool> {
    let most = Program::most_short(node.target().instruction_set);
    let gains = operands.iter().all(|operand| operand.count() <= most)
        || operands.iter().any(|operand| operand.count() == 1);
    let is_wanted = most > 0 && gains && operands.iter().all(|operand| operand.element == F32);
    let Some((code, constants, count, clamp)) = is_wanted.then(|| code_of(form)).flatten() else {
        return Ok(false);
    };
    let result =
        |code, operands, constants| Value::Result(Instruction { code, operands, constants });
    let mut values: Vec<_> = (0..count).map(|input| Value::Term(input, None)).collect();
    values.push(result(code, [0, count as u32 - 1], constants));
    if clamp != Activation::NONE {
        values.push(result(Code::CLAMP, [count as u32; 2], bytemuck::cast(clamp)));
    }
    Formula(values).plan(node).map(|()| true)
}

/// The code of a function, its constants, the number of its operands, and the clamp after it.
fn code_of(form: &Form) -> Option<(Code, [f32; 2], usize, Activation)> {
    macro_rules! find {
        ($form:ident: $($function:ident $code:ident),*) => {
            [$(($form.is::<$function>(), Code::$code)),*].into_iter().find(|row| row.0)?.1
        };
    }
    if let Some(unary) = form.downcast::<Unary>() {
        let code = find!(unary: Clamp CLAMP, Abs ABS, Neg SCALE, Square MULTIPLY, Sqrt SQRT,
            Rsqrt RSQRT, LeakyRelu LEAKY_RELU, FastExp EXP, FastLogistic LOGISTIC, FastSwish SWISH,
            FastTanh TANH, FastErf ERF, FastGelu GELU, FastGeluByTanh GELU_BY_TANH);
        let constants = match code {
            Code::CLAMP => bytemuck::cast(unary.constants.activation),
            Code::SCALE => [-1.0, -0.0],
            _ => [unary.constants.parameter; 2],
        };
        return Some((code, constants, 1, Activation::NONE));
    }
    let binary = form.downcast::<Binary>().filter(|binary| !binary.needs_equal_shapes)?;
    let code = find!(binary: Add ADD, Sub SUBTRACT, Mul MULTIPLY, Div DIVIDE, Maximum MAXIMUM,
        Minimum MINIMUM, SquaredDifference SQUARED_DIFFERENCE, Prelu PRELU);
    let clamp = if code <= Code::DIVIDE { binary.constants.activation } else { Activation::NONE };
    Some((code, [0.0; 2], 2, clamp))
}

/// A formula that is being put together.
struct Draft<'a, 'g> {
    graph: &'a Rewriter<'g>,
    values: Vec<Value>,
    inputs: Vec<TensorId>,
    /// Whether it is faster than the nodes that it stands for.
    gains: bool,
}

impl Draft<'_, '_> {
    /// Appends what a node computes, with the writers of the operands that it `absorbs`. Gives the
    /// position of the result, or changes nothing.
    fn append(&mut self, form: &Form, node: &Node, absorbs: [bool; 2]) -> Option<u32> {
        is_plain_float(node, self.graph).then_some(())?;
        if let Some(Formula(values)) = form.downcast() {
            let first = self.values.len() as u32;
            for &value in values {
                match value {
                    Value::Term(input, part) => self.term(node.inputs[input]?, part),
                    Value::Result(it) => {
                        self.result(it.code, it.operands.map(|at| at + first), it.constants)
                    }
                };
            }
            return Some(self.values.len() as u32 - 1);
        }
        let (code, constants, count, clamp) = code_of(form)?;
        let (a, b) = (node.reads().next()?, node.reads().last()?);
        (node.inputs.len() == count).then_some(())?;
        let a = self.operand(a, absorbs[0]);
        let b = if count == 2 { self.operand(b, absorbs[1]) } else { a };
        self.gains |= code.is_transcendental();
        let result = self.result(code, [a, b], constants);
        Some(match clamp == Activation::NONE {
            true => result,
            false => self.result(Code::CLAMP, [result; 2], bytemuck::cast(clamp)),
        })
    }

    fn operand(&mut self, id: TensorId, absorbs: bool) -> u32 {
        let graph = self.graph;
        let Some(writer) = recent_writer(id, graph) else { return self.term(id, None) };
        let found = match part_of(id, writer, graph) {
            Some((whole, part)) => Some(self.term(whole, Some(part))),
            None if absorbs && graph.is_read_once(id) => {
                self.append(&writer.form, writer, [false; 2])
            }
            None => None,
        };
        self.gains |= found.is_some();
        found.unwrap_or_else(|| self.term(id, None))
    }

    fn term(&mut self, id: TensorId, part: Option<Part>) -> u32 {
        let input = self.inputs.iter().position(|&input| input == id).unwrap_or_else(|| {
            self.inputs.push(id);
            self.inputs.len() - 1
        });
        self.values.push(Value::Term(input, part));
        self.values.len() as u32 - 1
    }

    fn result(&mut self, code: Code, operands: [u32; 2], constants: [f32; 2]) -> u32 {
        self.values.push(Value::Result(Instruction { code, operands, constants }));
        self.values.len() as u32 - 1
    }
}

/// The tensor that an equal split cuts, and the part of it that `id` is.
fn part_of(id: TensorId, writer: &Node, graph: &Rewriter) -> Option<(TensorId, Part)> {
    let (Split, &[Some(whole), Some(axis)]) = (writer.form.downcast()?, &writer.inputs[..]) else {
        return None;
    };
    let axis = graph.info(axis).constant.as_ref()?.scalar::<i32>().ok()?.into();
    let position = writer.outputs.iter().position(|&output| output == id)?;
    let is_sound = writer.outputs.iter().chain([&whole]).all(|&id| graph.info(id).element == F32);
    (is_sound && graph.info(whole).state.is_none())
        .then_some((whole, Part { axis, position, count: writer.outputs.len() }))
}

impl Part {
    pub fn span(self, whole: &Operand) -> Result<Span> {
        let axis = shape::axis(self.axis, whole.rank())?;
        let length = whole.shape[axis] / self.count;
        let fits = length * self.count == whole.shape[axis];
        ensure!(fits, "axis {axis} of {whole} does not split into {} parts", self.count);
        Ok(Span { axis, start: self.position * length, length })
    }
}

impl Op for Formula {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let mut shapes = Vec::<Shape>::with_capacity(self.0.len());
        for value in &self.0 {
            shapes.push(match *value {
                Value::Term(input, part) => {
                    let mut input = node.input(input)?;
                    if let Some(span) = part.map(|part| part.span(&input)).transpose()? {
                        input.shape[span.axis] = span.length;
                    }
                    input.shape
                }
                Value::Result(Instruction { operands: [a, b], .. }) => {
                    shape::broadcast(&shapes[a as usize], &shapes[b as usize])?
                }
            });
        }
        Step::emit(node, (&self.0, &shapes), self.0.len() - 1, Destination::Output(F32)).map(drop)
    }
}
