//! Einsum, as a product of two stacks of matrices between rearrangements.
//!
//! Each operand is arranged from its own shape alone, so a constant one is arranged at load.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::window::Axis;
use flexlite_runtime::ops::elementwise::{Binary, functions::Mul};
use flexlite_runtime::ops::fold::{Folding, Reduction};
use flexlite_runtime::ops::reduce::Reduce;
use flexlite_runtime::ops::view::{View, shape_input};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Form, Planner, Result, TensorId, ensure, invalid};

use super::matrices;
use crate::ops::compose::{Compose, planned};

/// The label that stands for any number of axes.
const ELLIPSIS: u8 = b'.';
/// Keeps the searches through lists of axes short.
const MAX_RANK: usize = 64;

type Labels = Vec<u8>;

/// An axis: its label, and for an ellipsis how many of its axes come later.
type Name = (u8, usize);

pub fn lower(node: &mut KernelNode) -> Result<()> {
    let mut equation = Equation::parse(node.op.get("equation")?, node.inputs.len())?;
    let operands = (0..node.inputs.len()).map(|position| node.wide_input(position));
    let mut operands = operands.collect::<Result<Vec<_>>>()?;
    // It is the second that gets packed.
    if node.input_info(0)?.constant.is_some() {
        operands.reverse();
        equation.inputs.reverse();
    }
    let (form, inputs) = equation.lower(node, &operands)?;
    node.finish(0, form, &inputs)
}

/// Adds the nodes that evaluate an equation.
pub fn contract(node: &mut KernelNode, equation: &str, operands: &[TensorId]) -> Result<TensorId> {
    let (form, inputs) = Equation::parse(equation, operands.len())?.lower(node, operands)?;
    Ok(node.apply(form, &inputs))
}

struct Equation {
    inputs: Vec<Labels>,
    output: Labels,
}

impl Equation {
    fn parse(text: &str, operands: usize) -> Result<Self> {
        let labels = |text: &str| {
            let (before, after) =
                text.split_once("...").map_or((text, None), |(a, b)| (a, Some(b)));
            let is_plain = |part: &str| !part.contains(['.', ',', '-', '>']);
            ensure!(
                is_plain(before) && after.is_none_or(is_plain),
                "{text:?} is no list of labels"
            );
            ensure!(text.len() <= MAX_RANK, "the equation has over {MAX_RANK} labels for a tensor");
            Ok(text.replace("...", ".").into_bytes())
        };
        let (inputs, output) =
            text.split_once("->").ok_or_else(|| invalid!("the equation has no arrow"))?;
        let count = inputs.split(',').count();
        ensure!(count == operands, "the equation has {count} inputs, but the op has {operands}");
        ensure!(count <= 2, "the equation must have 1 or 2 inputs, not {count}");
        let inputs: Vec<Labels> = inputs.split(',').map(labels).collect::<Result<_>>()?;
        let output = labels(output)?;
        for &label in output.iter().filter(|&&label| label != ELLIPSIS) {
            let is_known = inputs.iter().any(|input| input.contains(&label));
            ensure!(is_known, "output label {} is in no input", char::from(label));
        }
        Ok(Self { inputs, output })
    }

    /// Whether a label reaches the output. An ellipsis is never summed over.
    fn keeps(&self, label: u8) -> bool {
        label == ELLIPSIS || self.output.contains(&label)
    }

    /// The distinct labels of an input that are, or are not, in every input and in the output.
    fn select(&self, input: usize, is_shared: bool, is_kept: bool) -> Labels {
        let mut labels = Labels::new();
        for &label in &self.inputs[input] {
            let is_in_all = self.inputs.iter().all(|input| input.contains(&label));
            if (is_in_all, self.keeps(label)) == (is_shared, is_kept) && !labels.contains(&label) {
                labels.push(label);
            }
        }
        labels
    }

    /// Adds every node but the last, and gives the form and the inputs of that.
    fn lower(self, node: &mut KernelNode, operands: &[TensorId]) -> Result<(Form, Vec<TensorId>)> {
        let mut batch = self.select(0, true, true);
        // Broadcasting lines axes up from the end, so those that may be missing go first.
        flexlite_runtime::sort::by_key(&mut batch, |&label| label != ELLIPSIS);
        let arranged = |node: &mut KernelNode, input: usize, matrix: [&Labels; 2]| {
            let (labels, batch) = (self.inputs[input].clone(), batch.clone());
            let matrix = matrix.map(Labels::clone);
            let form = planned(move |node| arrange(node, &labels, &batch, &matrix));
            node.apply(form, &[operands[input]])
        };
        let last = operands.len() - 1;
        let (rows, columns) = (self.select(0, false, true), self.select(last, false, true));
        let depth = self.select(0, true, false);
        let result = if last == 0 {
            arranged(node, 0, [&rows, &columns])
        } else if depth.is_empty() {
            let pair = [arranged(node, 0, [&rows, &depth]), arranged(node, 1, [&depth, &columns])];
            node.apply(Binary::new(&Mul), &pair)
        } else if rows.is_empty() && columns.is_empty() {
            let pair = [0, 1].map(|input| arranged(node, input, [&rows, &depth]));
            let inputs = [node.apply(Binary::new(&Mul), &pair), node.scalar(-1i32)?];
            node.apply(Reduce { reduction: Reduction::Sum, keep_dims: true }, &inputs)
        } else {
            let transposes = self.inputs[1].last().is_some_and(|label| depth.contains(label));
            let right = if transposes { [&columns, &depth] } else { [&depth, &columns] };
            let mut pair = [arranged(node, 0, [&rows, &depth]), arranged(node, 1, right)];
            let form = matrices::product(node, &mut pair, [false, transposes]);
            node.apply(form, &pair)
        };
        let shapes = operands.iter().map(|&operand| node.shape_of(operand));
        let inputs = [result].into_iter().chain(shapes).collect();
        let labels = [batch, rows, columns].concat();
        Ok((planned(move |node| self.finish(node, &labels)), inputs))
    }

    /// Inputs: the result, whose elements are in the order of `labels`, and the operands' shapes.
    fn finish(&self, node: &mut Planner, labels: &[u8]) -> Result<()> {
        let (mut sizes, mut unnamed) = ([None; 256], Shape::new());
        for (position, labels) in self.inputs.iter().enumerate() {
            let (shape, mut own) = (shape_input(node, 1 + position)?, Shape::new());
            for ((label, _), &size) in names(labels, &shape)?.into_iter().zip(&shape) {
                if label == ELLIPSIS {
                    own.push(size);
                    continue;
                }
                let first = *sizes[usize::from(label)].get_or_insert(size);
                ensure!(first == size, "label {} has sizes {first} and {size}", char::from(label));
            }
            unnamed = shape::broadcast(&unnamed, &own)?;
        }
        ensure!(
            unnamed.is_empty() || self.output.contains(&ELLIPSIS),
            "the output needs an ellipsis"
        );
        let size = |&(label, later): &Name| {
            sizes[usize::from(label)].unwrap_or_else(|| unnamed[unnamed.len() - 1 - later])
        };
        let [from, mut to] = [labels, &self.output].map(|labels| expand(labels, unnamed.len()));
        let [own, shape] = [&from, &to].map(|names| Shape::from_iter(names.iter().map(size)));
        let result = node.input(0)?;
        let view = View::reshaped(&result, &own)?;
        if from.len() == to.len() {
            return view.permute(&positions(&from, &to)).into_output(node, 0, &shape);
        }
        let output = View::of(&node.output(0, result.element, &shape)?);
        View::zero(node, result.element).copy_to(node, &output)?;
        let diagonal = diagonal(output, &mut to)?;
        view.permute(&positions(&from, &to)).copy_to(node, &diagonal)
    }
}

/// Makes a stack of matrices of an operand with these `labels`, summed over those not asked for.
fn arrange(node: &mut Planner, labels: &[u8], batch: &[u8], matrix: &[Labels; 2]) -> Result<()> {
    let mut input = node.input(0)?;
    let mut names = names(labels, &input.shape)?;
    let unnamed = names.iter().filter(|name| name.0 == ELLIPSIS).count();
    let groups = [batch, &matrix[0], &matrix[1]].map(|labels| expand(labels, unnamed));
    let wanted = groups.concat();
    let mut view = diagonal(View::of(&input), &mut names)?;
    if wanted.len() < names.len() {
        if names.len() < input.rank() {
            input = node.temporary(input.element, view.shape())?;
            view.copy_to(node, &View::of(&input))?;
        }
        let window = |(name, &size): (_, &usize)| match wanted.contains(name) {
            true => Axis::pointwise(size as u32),
            false => Axis::whole(size as u32),
        };
        let windows = &Vec::from_iter(names.iter().zip(&input.shape).map(window));
        let kept = Shape::from_iter(
            names
                .iter()
                .zip(&input.shape)
                .filter_map(|(name, &size)| wanted.contains(name).then_some(size)),
        );
        let sums = node.temporary(input.element, &kept)?;
        Folding { reduction: Reduction::Sum, windows, is_finite: false }
            .emit(node, &input, &sums)?;
        names.retain(|name| wanted.contains(name));
        view = View::of(&sums);
    }
    let view = view.permute(&positions(&names, &wanted));
    let (stack, rest) = view.shape().split_at(groups[0].len());
    let (rows, columns) = rest.split_at(groups[1].len());
    let sides = [rows, columns].map(|sizes| sizes.iter().product());
    let shape: Shape = stack.iter().copied().chain(sides).collect();
    view.into_output(node, 0, &shape)
}

/// The axes of a tensor of this shape.
fn names(labels: &[u8], shape: &[usize]) -> Result<Vec<Name>> {
    ensure!(shape.len() <= MAX_RANK, "an input has over {MAX_RANK} axes");
    let names = expand(labels, (shape.len() + 1).saturating_sub(labels.len()));
    ensure!(names.len() == shape.len(), "shape {shape:?} does not fit the equation");
    Ok(names)
}

/// The axes for these labels, if an ellipsis stands for `unnamed`.
fn expand(labels: &[u8], unnamed: usize) -> Vec<Name> {
    let mut names = Vec::new();
    for &label in labels {
        let count = if label == ELLIPSIS { unnamed } else { 1 };
        names.extend((0..count).rev().map(|later| (label, later)));
    }
    names
}

/// Where each of `wanted` is among `names`.
fn positions(names: &[Name], wanted: &[Name]) -> Shape {
    wanted.iter().filter_map(|wanted| names.iter().position(|name| name == wanted)).collect()
}

/// Joins the axes of a view that have the same name.
fn diagonal(mut view: View, names: &mut Vec<Name>) -> Result<View> {
    while let Some((first, second)) = (0..names.len()).find_map(|second| {
        Some((names[..second].iter().position(|&it| it == names[second])?, second))
    }) {
        let (label, sizes) = (char::from(names[first].0), [first, second].map(|i| view.shape()[i]));
        ensure!(sizes[0] == sizes[1], "label {label} has sizes {} and {}", sizes[0], sizes[1]);
        let others = (0..names.len()).filter(|&axis| axis != first && axis != second);
        let order: Shape = others.chain([first, second]).collect();
        view = view.permute(&order).diagonal();
        *names = order[..order.len() - 1].iter().map(|&axis| names[axis]).collect();
    }
    Ok(view)
}
