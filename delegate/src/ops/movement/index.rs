//! Gathering and scattering, on any tensors of an op, so that ops on variables can share them.

use flexlite_device::KernelNode;
use flexlite_device::tensorflow::Operation;
use flexlite_runtime::ops::gather::{Gather, GatherNd, locate, locate_rows};
use flexlite_runtime::ops::scatter::{ScatterNd, UpdateNd, scatter_rows};
use flexlite_runtime::ops::view::{View, copy_for_update, shape_input};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::steps::locate::{Coordinate, NOWHERE, Outside};
use flexlite_runtime::steps::rows::Combine;
use flexlite_runtime::{
    DynamicCall, DynamicOp, ElementType, Form, Op, Operand, Planner, Result, Storage, Tensor,
    TensorId, invalid,
};

/// Takes slices of a tensor at indices, along `axis` or else the first after the op's `batch_dims`.
pub fn gather(
    node: &mut KernelNode,
    [tensor, indices]: [TensorId; 2],
    axis: Option<TensorId>,
    output: TensorId,
) -> Result<()> {
    let batch_axes: i64 = node.op.get_or("batch_dims", 0)?;
    let axis = axis.map_or_else(|| node.scalar(batch_axes), Ok)?;
    node.add(Gather { batch_axes }, [tensor, indices, axis], [output]);
    Ok(())
}

/// Takes the slices of a tensor that vectors of indices name, by the op's `bad_indices_policy`.
pub fn gather_nd(node: &mut KernelNode, inputs: [TensorId; 2], output: TensorId) -> Result<()> {
    let outside = bad_indices(node.op)?;
    node.add(GatherNd { outside }, inputs, [output]);
    Ok(())
}

/// Joins updates to the slices of a tensor that vectors of indices name, by the op's `bad_indices_policy`.
pub fn tensor_scatter(
    node: &mut KernelNode,
    combine: Combine,
    [tensor, indices, updates]: [TensorId; 3],
    output: TensorId,
) -> Result<()> {
    let (outside, vectors) = (bad_indices(node.op)?, index_vectors(node, indices));
    node.add(UpdateNd { combine, outside }, [tensor, vectors, updates], [output]);
    Ok(())
}

pub(super) fn in_place(node: &mut KernelNode, combine: Combine) -> Result<()> {
    node.lower_to(UpdateRows { combine, outside: Outside::CYCLE })
}

pub(super) fn scatter_nd(node: &mut KernelNode) -> Result<()> {
    let outside = bad_indices(node.op)?;
    if node.input_info(1)?.element != ElementType::String {
        return node.lower_to(ScatterNd { outside });
    }
    let inputs = node.inputs.clone();
    let offsets = node.compute(Destinations(outside), inputs, ElementType::U32);
    let inputs = [offsets, node.input(1)?, node.input(2)?];
    node.lower_with(Form::dynamic(AppendStrings), inputs)
}

/// The indices of a scatter, with a vector along the last axis for each update.
pub fn index_vectors(node: &mut KernelNode, indices: TensorId) -> TensorId {
    let element = node.info(indices).element;
    node.compute(IndexVectors, [indices], element)
}

/// What the op's `bad_indices_policy` makes of an index that is out of range.
pub fn bad_indices(op: &Operation) -> Result<Outside> {
    match op.get_or("bad_indices_policy", "")? {
        "" | "DEFAULT" | "ERROR" => Ok(Outside::FAIL),
        "IGNORE" => Ok(Outside::SKIP),
        policy => Err(invalid!("there is no bad_indices_policy {policy:?}")),
    }
}

/// TensorFlow scatters to a row for each element of a vector, so this makes a column of one.
struct IndexVectors;

impl Op for IndexVectors {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let indices = node.input(0)?;
        let column = [indices.count(), 1];
        let shape = if indices.rank() == 1 { &column } else { &indices.shape[..] };
        node.alias(0, indices.element, shape, &indices)
    }
}

/// Inputs: a tensor, indices of any shape into its first axis, and a row for each or one scalar for all.
#[derive(Clone, Copy)]
pub struct UpdateRows {
    /// How an update joins what is there.
    pub combine: Combine,
    /// What an index that is out of range does.
    pub outside: Outside,
}

impl UpdateRows {
    /// Emits steps that update `output`.
    pub fn apply<'g>(
        self,
        node: &mut Planner<'_, 'g>,
        indices: &Operand,
        mut updates: Operand<'g>,
        output: &Operand,
    ) -> Result<()> {
        let (&rows, row) =
            output.shape.split_first().ok_or_else(|| invalid!("{output} has no rows"))?;
        let shape: Shape = indices.shape.iter().chain(row).copied().collect();
        if updates.rank() == 0 && !shape.is_empty() {
            let repeated = node.temporary(updates.element, &shape)?;
            View::of(&updates).copy_to(node, &View::of(&repeated))?;
            updates = repeated;
        }
        updates.expect_shape(&shape).map_err(|error| error.within("updates"))?;
        let coordinate = Coordinate::new(rows, 1, self.outside);
        let offsets = locate(node, indices, indices.count(), &[coordinate])?;
        scatter_rows(node, &updates, &offsets, row, self.combine, output)
    }
}

impl Op for UpdateRows {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, indices, updates) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let output = copy_for_update(node, &input)?;
        self.apply(node, &indices, updates, &output)
    }

    fn only_moves_elements(&self) -> bool {
        self.combine == Combine::REPLACE
    }
}

/// For the inputs of [`ScatterNd`], the row that each update goes to.
struct Destinations(Outside);

impl Op for Destinations {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (indices, updates, shape) = (node.input(0)?, node.input(1)?, shape_input(node, 2)?);
        shape::element_count(&shape)?;
        let whole = Operand { element: updates.element, shape, storage: Storage::NONE, info: None };
        let (offsets, shape, _) = locate_rows(node, &indices, &whole, self.0)?;
        updates.expect_shape(&shape).map_err(|error| error.within("updates"))?;
        node.alias(0, offsets.element, &offsets.shape, &offsets)
    }
}

/// [`ScatterNd`] for strings, whose sum is one after another. The first input is from [`Destinations`].
struct AppendStrings;

impl DynamicOp for AppendStrings {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (offsets, updates, budget) = (call.input(0)?, call.input(1)?, call.budget());
        let (offsets, strings) = (offsets.as_slice::<u32>()?, updates.strings()?);
        let shape = shape::from_ints(call.input(2)?.ints()?)?;
        let (count, row) = (shape::element_count(&shape)?, strings.len() / offsets.len().max(1));
        let pieces = strings.iter().enumerate().filter(|(at, _)| offsets[at / row] != NOWHERE);
        let pieces = pieces.map(|(at, piece)| (offsets[at / row] as usize * row + at % row, piece));

        // Each bound is first a length, then where its string starts, and at last where it ends.
        let (mut bounds, mut len) = (budget.vec(count)?, 0);
        bounds.resize(count, 0);
        pieces.clone().for_each(|(element, piece)| bounds[element] += piece.len());
        bounds.iter_mut().for_each(|bound| (*bound, len) = (len, len + *bound));
        let mut text = budget.allocate(len as u64)?;
        for (element, piece) in pieces {
            text[bounds[element]..][..piece.len()].copy_from_slice(piece);
            bounds[element] += piece.len();
        }
        let starts = [&0].into_iter().chain(&bounds);
        let joined = starts.zip(&bounds).map(|(&start, &end)| &text[start..end]);
        let output = Tensor::from_strings(&shape, joined, budget)?;
        call.set_output(0, output)
    }

    fn is_pure(&self) -> bool {
        true
    }
}
