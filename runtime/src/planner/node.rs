//! What an op sees and does while it plans.

use bytemuck::Pod;
use flexlite_kernels::micro::PIECES;

use super::draft::{Draft, Home, PendingStep};
use super::{Operand, RowWise, Storage, Target};
use crate::executor::{ALIGNMENT, Kernel, MAX_INPUTS, MAX_OUTPUTS, Role};
use crate::graph::{Node, TensorId, TensorInfo};
use crate::shape::{Ints, Shape};
use crate::steps::micro::IMAGES;
use crate::tensor::byte_len;
use crate::{Budget, ElementType, Result, Tensor, ensure, invalid};

/// Plans one node: gives its inputs, and takes its outputs and steps.
pub struct Planner<'a, 'g> {
    pub(super) draft: &'a mut Draft<'g>,
    pub(super) node: &'g Node,
    pub(super) position: usize,
}

impl<'g> Planner<'_, 'g> {
    /// The processor that the steps will run on.
    pub fn target(&self) -> Target {
        self.draft.target
    }

    /// How many threads a layer may use that takes the time of this many dot instructions.
    pub fn threads_for(&mut self, cost: u64) -> usize {
        self.draft.sharing.threads_for(cost, self.draft.target.threads)
    }

    /// Where to allocate anything whose size comes from the model.
    pub fn budget(&self) -> &'g Budget {
        self.draft.budget
    }

    /// How many inputs the node lists, omitted ones included.
    pub fn input_count(&self) -> usize {
        self.node.inputs.len()
    }

    /// How many outputs the node has.
    pub fn output_count(&self) -> usize {
        self.node.outputs.len()
    }

    /// The input at this position, which must be present.
    pub fn input(&mut self, position: usize) -> Result<Operand<'g>> {
        self.optional_input(position)?.ok_or_else(|| invalid!("input {position} is missing"))
    }

    /// The input at this position, if present.
    pub fn optional_input(&mut self, position: usize) -> Result<Option<Operand<'g>>> {
        let id = self.node.inputs.get(position).copied().flatten();
        id.map(|id| self.draft.operand(id)).transpose()
    }

    /// The input at this position as state, which steps update by listing it among their outputs.
    pub fn state(&mut self, position: usize) -> Result<Operand<'g>> {
        let input = self.input(position)?;
        let is_state = matches!(self.draft.home(input.storage), Home::State(_));
        ensure!(is_state, "input {position} must be a variable tensor");
        Ok(input)
    }

    /// The value of the input at this position, if it is a constant or follows from shapes alone.
    pub fn known(&mut self, position: usize) -> Result<Option<Tensor>> {
        let input = self.input(position)?;
        self.known_value(&input)
    }

    /// [`known`](Self::known), for any operand.
    pub fn known_value(&self, operand: &Operand) -> Result<Option<Tensor>> {
        self.draft.known(operand)
    }

    /// The value of a small input that decides shapes. If it is computed at run time, planning
    /// stops here and resumes once it is there; each new value then costs a new plan.
    pub fn value(&mut self, position: usize) -> Result<Tensor> {
        let input = self.input(position)?;
        self.draft.value(&input)
    }

    /// [`value`](Self::value), for a list of integers.
    pub fn ints(&mut self, position: usize) -> Result<Ints> {
        self.value(position)?.ints()
    }

    /// [`value`](Self::value), for one integer.
    pub fn int(&mut self, position: usize) -> Result<i64> {
        match self.ints(position)?[..] {
            [value] => Ok(value),
            ref values => Err(invalid!("input {position} must be one value, not {}", values.len())),
        }
    }

    /// What the graph says of the output at this position.
    pub fn output_info(&self, position: usize) -> Result<&'g TensorInfo> {
        Ok(&self.draft.graph[self.output_id(position)?])
    }

    /// Declares an output. The model must give it this element type.
    pub fn output(
        &mut self,
        position: usize,
        element: ElementType,
        shape: &[usize],
    ) -> Result<Operand<'g>> {
        let storage = self.temporary(element, shape)?.storage;
        self.define(position, element, shape, storage)
    }

    /// Declares an output that is the bytes of `input`, with no copy.
    pub fn alias(
        &mut self,
        position: usize,
        element: ElementType,
        shape: &[usize],
        input: &Operand,
    ) -> Result<()> {
        let len = byte_len(element, shape)?;
        ensure!(
            len == byte_len(input.element, &input.shape)?,
            "{input} does not fit {element}{shape:?}"
        );
        // State changes under an alias, and a wider type may need more alignment than a file gave.
        let must_copy = match self.draft.home(input.storage) {
            Home::Computed => false,
            Home::State(_) => true,
            _ => element.size() > input.element.size(),
        };
        let storage =
            if must_copy { self.draft.copy(input.storage, self.position) } else { input.storage };
        self.define(position, element, shape, storage).map(drop)
    }

    /// Declares an output that takes over the bytes of `input`, if they have the same size and
    /// nothing needs them later. Steps then list them among their outputs only.
    pub fn output_in_place(
        &mut self,
        position: usize,
        element: ElementType,
        shape: &[usize],
        input: &Operand,
    ) -> Result<Option<Operand<'g>>> {
        let entry = &self.draft.storages[input.storage.0];
        let is_spare = matches!(entry.home, Home::Computed)
            && entry.lifetime <= self.position + 1
            && entry.len == byte_len(element, shape)?;
        let storage_of = |id| self.draft.operands.get(&id).map(|operand| operand.storage);
        let uses = self.node.reads().filter(|&id| storage_of(id) == Some(input.storage)).count();
        (is_spare && uses == 1)
            .then(|| self.define(position, element, shape, input.storage))
            .transpose()
    }

    /// Declares an output that starts as a copy of `input`, for steps to change. Nothing is copied
    /// if the input is spare, be it computed in this stage or given to it.
    pub fn output_as_copy(&mut self, position: usize, input: &Operand) -> Result<Operand<'g>> {
        byte_len(input.element, &input.shape)?;
        if let Some(output) = self.output_in_place(position, input.element, &input.shape, input)? {
            return Ok(output);
        }
        let storage = self.draft.copy(input.storage, self.position);
        self.define(position, input.element, &input.shape, storage)
    }

    /// Declares an output whose value is known now.
    pub fn known_output(&mut self, position: usize, value: Tensor) -> Result<()> {
        let storage = self.draft.known_storage(value.clone());
        self.define(position, value.element(), value.shape(), storage).map(drop)
    }

    /// A tensor in the arena that passes between this node's steps.
    pub fn temporary(&mut self, element: ElementType, shape: &[usize]) -> Result<Operand<'g>> {
        let storage = self.scratch(byte_len(element, shape)?);
        Ok(Operand { element, shape: Shape::from_slice(shape), storage, info: None })
    }

    /// Working space in the arena, which a step lists among its outputs.
    pub fn scratch(&mut self, bytes: u64) -> Storage {
        // More than any machine has, and little enough that sums cannot overflow.
        self.draft.add_storage(Home::Computed, bytes.min(1 << 44))
    }

    /// Working space of `bytes` for each thread, of which a step's threads take equal shares. All steps get the same
    /// space, so that a share stays in the cache of one core.
    pub fn thread_scratch(&mut self, bytes: u64) -> Storage {
        let threads = self.target().threads as u64;
        if threads == 1 {
            return self.scratch(bytes);
        }
        let storage = self.draft.thread_scratch.unwrap_or_else(|| self.scratch(0));
        // A page apart, shares are out of each other's prefetchers' reach.
        let len = &mut self.draft.storages[storage.0].len;
        *len = (*len).max(bytes.min(1 << 38).next_multiple_of(4096) * threads);
        *self.draft.thread_scratch.insert(storage)
    }

    /// A small table for a step to read, such as strides for any rank.
    pub fn data<T: Pod>(&mut self, values: &[T]) -> Storage {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let alignment = if bytes.len() < 256 { align_of::<T>().max(8) } else { ALIGNMENT };
        let offset = self.draft.add_data(bytes, alignment);
        self.draft.add_storage(Home::Data(offset), bytes.len() as u64)
    }

    /// Adds a step, unless all its outputs are empty. `params` has fixed-width fields, since a
    /// plan may be made for another processor; pass `&()` for none.
    pub fn emit<P: Pod>(
        &mut self,
        kernel: Kernel,
        params: &P,
        inputs: &[Storage],
        outputs: &[Storage],
    ) -> Result<()> {
        let params = self.data(bytemuck::bytes_of(params));
        self.emit_with(kernel, params, inputs, outputs)
    }

    /// Adds one of the [steps that work row by row](crate::steps::micro), with this many bytes of scratch.
    pub(crate) fn emit_rows(
        &mut self,
        (kernel, params): (Kernel, &[u8]),
        row_wise: RowWise,
        images: &[Storage],
        (weights, table): (Storage, Option<[u8; 256]>),
        (output, scratch): (Storage, u64),
    ) -> Result<()> {
        let mut inputs = [Storage::NONE; MAX_INPUTS];
        (inputs[1], inputs[2]) = (weights, table.map_or(Storage::NONE, |table| self.data(&table)));
        let places = inputs[usize::from(IMAGES)..].iter_mut().step_by(PIECES);
        places.zip(images).for_each(|(place, &image)| *place = image);
        let (params, scratch, first) =
            (self.data(params), self.scratch(scratch), self.draft.steps.len());
        self.emit_with(kernel, params, &inputs, &[output, scratch])?;
        self.draft.steps[first..].iter_mut().for_each(|step| step.row_wise = Some(row_wise));
        Ok(())
    }

    fn emit_with(
        &mut self,
        kernel: Kernel,
        params: Storage,
        inputs: &[Storage],
        outputs: &[Storage],
    ) -> Result<()> {
        ensure!(inputs.len() <= MAX_INPUTS && outputs.len() <= MAX_OUTPUTS, "too many operands");
        let is_empty = |storage: &Storage| self.draft.storages[storage.0].len == 0;
        for (position, output) in outputs.iter().enumerate().filter(|(_, output)| !is_empty(output))
        {
            let is_writable = matches!(self.draft.home(*output), Home::Computed | Home::State(_));
            let is_alone = !inputs.contains(output) && !outputs[..position].contains(output);
            ensure!(is_writable && is_alone, "a tensor that it writes is also another operand");
        }
        if !outputs.is_empty() && outputs.iter().all(is_empty) {
            return Ok(());
        }
        let operands = (inputs.iter().zip(0..).map(|(&storage, i)| (Role::Input(i), storage)))
            .chain(outputs.iter().zip(0..).map(|(&storage, i)| (Role::Output(i), storage)))
            .chain([(Role::Params, params)])
            .filter(|(_, storage)| !is_empty(storage))
            .collect();
        self.draft.steps.push(PendingStep {
            kernel,
            operands,
            node: self.position,
            row_wise: None,
        });
        self.draft.account()
    }

    fn output_id(&self, position: usize) -> Result<TensorId> {
        self.node
            .outputs
            .get(position)
            .copied()
            .ok_or_else(|| invalid!("output {position} is missing"))
    }

    fn define(
        &mut self,
        position: usize,
        element: ElementType,
        shape: &[usize],
        storage: Storage,
    ) -> Result<Operand<'g>> {
        let id = self.output_id(position)?;
        let stated = self.draft.graph[id].element;
        ensure!(stated == element, "output {position} must be {element}, not {stated}");
        Ok(self.draft.define(id, shape, storage))
    }
}
