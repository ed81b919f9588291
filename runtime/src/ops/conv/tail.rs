//! The element-wise nodes after a layer that its tiles can do before they store their results.

use flexlite_kernels::activation::Activation;
use flexlite_kernels::conv::Afterwards;

use super::Convolution;
use super::fusion::{by_channel, float_follower, other_operand, zero_padding};
use crate::ElementType::{F32, I8, U8};
use crate::ops::elementwise::functions::{Add, Clamp, HardSwish, LeakyRelu, Prelu};
use crate::ops::elementwise::{Binary, Table, Unary};
use crate::ops::pad::pad;
use crate::ops::view::View;
use crate::steps::conv as steps;
use crate::{Operand, Planner, Result, Rewriter, Storage, TensorId, ensure, kernel, shape};

/// Its inputs are a residual and slopes, either of which may be absent.
#[derive(Clone)]
pub(super) struct Tail {
    afterwards: Afterwards,
    /// The channels of zeros that were put after those of a residual of four axes.
    missing_channels: Option<usize>,
    table: Option<[u8; 256]>,
}

/// What the step of a layer takes to finish its results, and where it puts them.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub afterwards: Afterwards,
    pub inputs: [Storage; 2],
    pub output: Storage,
}

impl Ending {
    pub fn plain(activation: Activation, output: Storage) -> Self {
        Self { afterwards: activation.into(), inputs: [Storage::NONE; 2], output }
    }
}

/// Takes over the table that follows a layer of bytes, if one does.
pub(super) fn absorb_table(layer: &Convolution, node: &mut Rewriter) -> Result<Option<[u8; 256]>> {
    let is_bytes = matches!(node.output_info(0)?.element, I8 | U8);
    let table = node.follower().and_then(|follower| follower.form.downcast::<Table>());
    let table = table.filter(|table| is_bytes && table.min_rank <= layer.sweep.least_output_rank());
    Ok(table.map(|table| table.values).inspect(|_| _ = node.absorb_follower()))
}

impl Tail {
    /// Takes over what it can from the followers of a layer with `filters` filters of `outputs` channels.
    pub fn absorb(
        layer: &Convolution,
        outputs: usize,
        filters: usize,
        node: &mut Rewriter,
    ) -> Result<(Self, [Option<TensorId>; 2])> {
        let (afterwards, table) = (layer.activation.into(), absorb_table(layer, node)?);
        let mut tail = Self { afterwards, missing_channels: None, table };
        if filters != 1 || node.output_info(0)?.element != F32 {
            return Ok((tail, [None; 2]));
        }
        let unary = |node: &Rewriter| float_follower(node)?.form.downcast::<Unary>().copied();
        let residual = tail.residual(node).filter(|_| outputs > 1);
        if let Some((_, activation)) = residual {
            node.absorb_follower();
            tail.afterwards.second = activation;
            if let Some(clamp) =
                unary(node).filter(|it| it.is::<Clamp>() && activation == Activation::NONE)
            {
                node.absorb_follower();
                tail.afterwards.second = clamp.constants.activation;
            }
        }
        let slopes = match unary(node) {
            Some(leaky) if leaky.is::<LeakyRelu>() => {
                Some(alloc::vec![leaky.constants.parameter; outputs])
            }
            _ => float_follower(node).and_then(|follower| {
                follower.form.downcast::<Binary>().filter(|binary| binary.is::<Prelu>())?;
                by_channel(node, follower.inputs[1]?, layer.sweep, outputs)
            }),
        };
        let slopes = slopes.map(|slopes| node.vector(&slopes)).transpose()?;
        slopes.inspect(|_| _ = node.absorb_follower());
        if unary(node).is_some_and(|unary| unary.is::<HardSwish>()) {
            node.absorb_follower();
            tail.afterwards.has_hard_swish = 1;
        }
        Ok((tail, [residual.map(|(id, _)| id), slopes]))
    }

    /// The tensor of the output's stated shape that the follower adds, and the follower's clamp.
    fn residual(&mut self, node: &Rewriter) -> Option<(TensorId, Activation)> {
        let follower = float_follower(node)?;
        let add = follower
            .form
            .downcast::<Binary>()
            .filter(|it| it.is::<Add>() && !it.needs_equal_shapes)?;
        let mut term = other_operand(follower, node)?;
        let stated = &node.output_info(0).ok()?.stated_shape;
        (!stated.is_empty() && node.info(term).stated_shape == *stated).then_some(())?;
        let writer = node.writer(term).or_else(|| node.later_writer(term));
        if let Some((input, [[0, 0], [0, 0], [0, 0], [0, after]])) =
            writer.and_then(|it| zero_padding(it, node))
        {
            (term, self.missing_channels) = (input, Some(after as usize));
        }
        (node.is_ready(term) && node.info(term).state.is_none())
            .then_some((term, add.constants.activation))
    }

    /// Its ending, but for a residual and an output. Its inputs start at `first`.
    pub fn without_residual(&self, node: &mut Planner, first: usize) -> Result<Ending> {
        let table = self.table.as_ref().map_or(Storage::NONE, |table| node.data(table));
        let slopes = node.optional_input(first + 1)?.map_or(Storage::NONE, |slopes| slopes.storage);
        Ok(Ending { afterwards: self.afterwards, inputs: [table, slopes], output: Storage::NONE })
    }

    /// Declares the output, and has `emit` add the layer's steps. The tail's inputs start at `first`.
    pub fn plan(
        &self,
        node: &mut Planner,
        first: usize,
        shape: &[usize],
        emit: impl FnOnce(&mut Planner, &Ending) -> Result<()>,
    ) -> Result<()> {
        let Ending { mut afterwards, mut inputs, .. } = self.without_residual(node, first)?;
        if let Some(residual) = node.optional_input(first)? {
            ensure!(
                self.missing_channels.is_none() || residual.rank() == 4,
                "{residual} needs 4 axes"
            );
            let mut padded = residual.shape.clone();
            padded
                .last_mut()
                .into_iter()
                .for_each(|last| *last += self.missing_channels.unwrap_or(0));
            match residual.shape.last() {
                Some(&channels @ 1..) if padded[..] == *shape => {
                    afterwards.residual_channels = channels as u32
                }
                _ => return self.plan_apart(node, (&residual, &padded), inputs[1], shape, emit),
            }
            inputs[0] = residual.storage;
        }
        let output = node.output(0, node.output_info(0)?.element, shape)?.storage;
        emit(node, &Ending { afterwards, inputs, output })
    }

    /// After a resize, the residual may have another shape than the layer's results, and the two broadcast.
    fn plan_apart(
        &self,
        node: &mut Planner,
        (residual, padded): (&Operand, &[usize]),
        slopes: Storage,
        shape: &[usize],
        emit: impl FnOnce(&mut Planner, &Ending) -> Result<()>,
    ) -> Result<()> {
        let both = shape::broadcast(shape, padded)?;
        let (results, whole) = (node.temporary(F32, shape)?, node.temporary(F32, padded)?);
        let (terms, output) = (node.temporary(F32, &both)?, node.output(0, F32, &both)?);
        emit(node, &Ending::plain(Activation::NONE, results.storage))?;
        let margins: alloc::vec::Vec<_> =
            padded.iter().zip(&residual.shape).map(|(padded, size)| [0, padded - size]).collect();
        let zero = View::zero(node, F32);
        pad(node, residual, &margins, &zero, &whole)?;
        View::of(&whole).copy_to(node, &View::of(&terms))?;
        View::of(&results).copy_to(node, &View::of(&output))?;
        let params =
            Afterwards { residual_channels: both[both.len() - 1] as u32, ..self.afterwards };
        node.emit(kernel!(steps::finish_f32), &params, &[terms.storage, slopes], &[output.storage])
    }
}
