//! Recurrent layers. An RNN is a layer with one gate and no cells.

pub mod basic;
mod scales;
pub mod svdf;
mod weights;

use alloc::vec::Vec;

use self::weights::{join, pack, stated_sizes};
use crate::steps::recurrent::float::Squash;
use crate::steps::recurrent::{self as steps, Arithmetic, Layer, input};
use crate::{Affine, Builder, ElementType, Kernel, Op, Planner, Result, Storage, TensorId};
use crate::{ensure, invalid, kernel};

/// The axes of a layer's input and result, before the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axes {
    /// One step.
    Batch,
    /// Sequences, with time as the outer axis.
    TimeThenBatch,
    /// Sequences, one after another.
    BatchThenTime,
}

/// The weights of a layer. Each list has one tensor for each [`gate`](steps::gate), or none.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// For the input, `[cells, inputs]`.
    pub input: Vec<TensorId>,
    /// For the auxiliary input.
    pub auxiliary: Vec<TensorId>,
    /// For the state: `[cells, outputs]`, or `[cells]` for a diagonal.
    pub recurrent: Vec<TensorId>,
    /// The biases.
    pub biases: Vec<TensorId>,
    /// For the cells, in each gate but the candidate.
    pub peepholes: Vec<TensorId>,
    /// For after layer normalisation.
    pub norms: Vec<TensorId>,
    /// From what the cells show to the state, `[outputs, cells]`.
    pub projection: Option<TensorId>,
    /// The projection's bias.
    pub projection_bias: Option<TensorId>,
}

/// How a layer runs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The axes of its input.
    pub axes: Axes,
    /// Whether it goes from the last step to the first.
    pub is_reversed: bool,
    /// The activation of the candidate and of the cells. Integer layers always use tanh.
    pub squash: Squash,
    /// The greatest size of a cell, or 0 for no limit.
    pub cell_clip: f32,
    /// The greatest size of a projected value, or 0 for no limit.
    pub projection_clip: f32,
    /// Whether floats that meet integer weights are quantised with a zero point.
    pub is_asymmetric: bool,
    /// The scales of an int8 layer's inner values: 5, or 12 if its products are cut to 8 bits.
    pub intermediates: Vec<Option<Affine>>,
}

/// One RNN or LSTM layer in one direction.
#[derive(Clone, Debug)]
pub struct Recurrent {
    /// The sequence.
    pub input: TensorId,
    /// A second sequence, if there are weights for one.
    pub auxiliary: Option<TensorId>,
    /// The variable tensor that holds the last result.
    pub state: TensorId,
    /// The variable tensor that holds an LSTM's cells.
    pub cells: Option<TensorId>,
    /// The weights.
    pub weights: Weights,
    /// The rest.
    pub settings: Settings,
}

impl Recurrent {
    /// Adds the nodes that compute `result`.
    pub fn add(&self, node: &mut Builder, result: TensorId) -> Result<()> {
        self.check_parts()?;
        let Self { weights, settings, .. } = self;
        let (element, [cells, depth]) =
            (node.info(weights.input[0]).element, stated_sizes(node, weights.input[0])?);
        let is_diagonal = node.info(weights.recurrent[0]).stated_shape.len() == 1;
        let outputs = match weights.projection {
            Some(projection) => stated_sizes::<2>(node, projection)?[0],
            None => cells,
        };
        ensure!(cells > 0 && outputs > 0, "the layer has no cells or no outputs");
        ensure!(!is_diagonal || outputs == cells, "diagonal weights need as many outputs as cells");
        let auxiliary_depth =
            weights.auxiliary.first().map_or(Ok([0, 0]), |&first| stated_sizes(node, first))?[1];
        let (full, diagonals): (&[_], &[_]) =
            if is_diagonal { (&[], &weights.recurrent) } else { (&weights.recurrent, &[]) };

        let mut form = scales::choose(self, node, result, is_diagonal)?;
        let mut inputs = [Some(self.input), self.auxiliary].to_vec();
        let matrices = [
            (&weights.input[..], [cells, depth]),
            (&weights.auxiliary, [cells, auxiliary_depth]),
            (full, [cells, outputs]),
            (weights.projection.as_slice(), [outputs, cells]),
        ];
        for (matrix, (parts, shape)) in form.layer.matrices.iter_mut().zip(matrices) {
            let packed;
            (packed, matrix.size) = pack(node, parts, element, shape)?;
            matrix.is_asymmetric = settings.is_asymmetric.into();
            inputs.push(packed);
        }
        let Elements { level, bias, peephole, .. } = form.elements;
        inputs.extend([
            join(node, diagonals, level, cells)?,
            join(node, &weights.biases, bias, cells)?,
            join(node, &weights.peepholes, peephole, cells)?,
            join(node, &weights.norms, level, cells)?,
            join(node, weights.projection_bias.as_slice(), bias, outputs)?,
            Some(self.state),
            self.cells,
        ]);
        form.layer = Layer {
            gates: weights.input.len() as u32,
            cells: cells as u32,
            outputs: outputs as u32,
            is_time_major: (settings.axes == Axes::TimeThenBatch).into(),
            is_reversed: settings.is_reversed.into(),
            ..form.layer
        };
        node.add(form, inputs, [result]);
        Ok(())
    }

    fn check_parts(&self) -> Result<()> {
        let (weights, gates) = (&self.weights, self.weights.input.len());
        let counts = if self.cells.is_some() { 3..=4 } else { 1..=1 };
        ensure!(counts.contains(&gates), "the layer cannot have {gates} gates");
        let auxiliary = if self.auxiliary.is_some() { gates } else { 0 };
        let optional = |parts: &[TensorId], count| if parts.is_empty() { 0 } else { count };
        for (name, parts, needed) in [
            ("recurrent weights", &weights.recurrent, gates),
            ("biases", &weights.biases, gates),
            ("auxiliary weights", &weights.auxiliary, auxiliary),
            ("peepholes", &weights.peepholes, optional(&weights.peepholes, gates - 1)),
            ("layer normalisation weights", &weights.norms, optional(&weights.norms, gates)),
        ] {
            ensure!(parts.len() == needed, "needs {needed} {name}, but has {}", parts.len());
        }
        let has_projection = weights.projection.is_some();
        ensure!(has_projection || weights.projection_bias.is_none(), "a bias has no projection");
        let Settings { cell_clip, projection_clip, .. } = self.settings;
        ensure!(cell_clip >= 0.0 && projection_clip >= 0.0, "a clip cannot be negative");
        Ok(())
    }
}

/// The types that an [`Arithmetic`] works on.
#[derive(Clone, Copy)]
struct Elements {
    value: ElementType,
    level: ElementType,
    bias: ElementType,
    peephole: ElementType,
}

/// Inputs: those of [`steps::layer`] but the last, then the state and the cells.
struct PackedLayer {
    /// All but the batch and the steps.
    layer: Layer,
    axes: Axes,
    elements: Elements,
    kernel: Kernel,
    arithmetic: Vec<u8>,
    scratch_size: fn(&Layer) -> u64,
}

impl PackedLayer {
    fn new<A: Arithmetic>(arithmetic: A, elements: Elements, axes: Axes) -> Self {
        Self {
            layer: Layer::default(),
            axes,
            elements,
            kernel: kernel!(steps::layer::<A>),
            arithmetic: bytemuck::bytes_of(&arithmetic).into(),
            scratch_size: Layer::scratch_size::<A>,
        }
    }
}

impl Op for PackedLayer {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let values = node.input(input::VALUES)?;
        let (batch, steps) = match (self.axes, &values.shape[..]) {
            (Axes::Batch, &[batch, _]) => (batch, 1),
            (Axes::TimeThenBatch, &[steps, batch, _]) => (batch, steps),
            (Axes::BatchThenTime, &[batch, steps, _]) => (batch, steps),
            (Axes::Batch, _) => return Err(invalid!("expected 2 axes, not {values}")),
            _ => return Err(invalid!("expected 3 axes, not {values}")),
        };
        let layer = Layer { batch: batch as u32, steps: steps as u32, ..self.layer };
        let with_width = |width: u32| {
            let mut shape = values.shape.clone();
            shape[values.rank() - 1] = width as usize;
            shape
        };
        let mut inputs = [Storage::NONE; input::ARITHMETIC + 1];
        for (position, storage) in inputs[..input::ARITHMETIC].iter_mut().enumerate() {
            let Some(operand) = node.optional_input(position)? else { continue };
            if position < input::MATRICES {
                operand.expect_element(self.elements.value)?;
                operand.expect_shape(&with_width(layer.matrices[position].size.depth))?;
            }
            *storage = operand.storage;
        }
        inputs[input::ARITHMETIC] = node.data(&self.arithmetic);

        let result = node.output(0, self.elements.value, &with_width(layer.outputs))?;
        let state = variable(node, input::ARITHMETIC, self.elements.value, batch, layer.outputs)?;
        let cells = match layer.gates {
            1 => Storage::NONE,
            _ => variable(node, input::ARITHMETIC + 1, self.elements.level, batch, layer.cells)?,
        };
        if result.count() == 0 {
            return Ok(());
        }
        let scratch = node.scratch((self.scratch_size)(&layer));
        node.emit(self.kernel, &layer, &inputs, &[result.storage, state, cells, scratch])
    }
}

/// A variable tensor with `width` values for each of the batch.
fn variable(
    node: &mut Planner,
    position: usize,
    element: ElementType,
    batch: usize,
    width: u32,
) -> Result<Storage> {
    let state =
        node.state(position).map_err(|_| invalid!("the state must be a variable tensor"))?;
    ensure!(
        (state.element, state.count() as u64) == (element, batch as u64 * u64::from(width)),
        "the state must be {element}[{batch}, {width}], not {state}"
    );
    Ok(state.storage)
}
