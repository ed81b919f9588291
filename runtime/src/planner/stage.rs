//! A finished stage: a plan, and how it ties into the tensors of its graph.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::draft::{Draft, Home};
use super::sharing::Sharing;
use super::{Storage, Target, arena, compact};
use crate::executor::{KernelFn, Plan, Region, Slot, Step};
use crate::graph::{Graph, TensorId};
use crate::machine::StepReport;
use crate::sort;
use crate::{
    Budget, Buffer, Error, ErrorKind, Layout, Lease, Result, Routine, Tensor, shape::Shape,
};

/// What a plan's [`Region::Source`] is.
pub enum Source {
    /// A weight, or a value that follows from shapes.
    Known(Tensor),
    /// A tensor that exists before the stage runs.
    Given(TensorId),
}

/// What a plan's [`Region::Buffer`] after the arena is.
pub enum Written {
    /// A tensor that outlives the stage.
    Output {
        /// The tensor.
        id: TensorId,
        /// Its type and shape.
        layout: Layout,
        /// The given tensor whose bytes it must start with, and which nothing else reads afterwards.
        starts_as: Option<TensorId>,
    },
    /// A state tensor.
    State(TensorId),
}

/// A plan for a run of nodes, valid while the shapes and values that it relied on hold.
pub struct Stage {
    /// The nodes that it stands for.
    pub nodes: Range<usize>,
    /// The bytes of arena that it needs.
    pub arena_size: usize,
    /// Its read-only buffers.
    pub sources: Vec<Source>,
    /// Its writable buffers after the arena.
    pub written: Vec<Written>,
    /// Tensors that outlive it, and that no step has to write.
    pub passed: Vec<(TensorId, Source)>,
    /// The path of each of the plan's kernels.
    pub kernel_paths: Vec<&'static str>,
    /// For each step, its node and the shape of that node's first output.
    pub notes: Vec<(usize, Shape)>,
    /// Given tensors that nothing reads afterwards.
    pub spent: Vec<TensorId>,
    /// The given tensors that it was planned for, each with its value if that mattered too.
    pub relied_on: Vec<(TensorId, Shape, Option<Tensor>)>,
    kernels: Vec<KernelFn>,
    steps: Vec<Step>,
    slots: Vec<Slot>,
    data: Buffer,
    /// Counts the lists above.
    lease: Lease,
}

impl Stage {
    /// Plans from node `start` on. `values` holds, by [`TensorId`], the tensors that exist by then;
    /// in a rehearsal only their shapes count.
    pub fn new(
        routine: &Routine,
        start: usize,
        values: &[Option<Tensor>],
        is_rehearsal: bool,
        target: Target,
        budget: &Budget,
    ) -> Result<Self> {
        let plan = |sharing| {
            let mut draft = Draft::new(routine, values, is_rehearsal, (target, sharing), budget);
            draft.plan_from(start).map(|end| (draft, start..end))
        };
        let (mut draft, mut nodes) = plan(Sharing::default())?;
        if let Some(sharing) = draft.sharing.on_second_thoughts() {
            (draft, nodes) = plan(sharing)?;
        }
        let relied_on = (draft.relied_on.iter())
            .map(|(&id, value)| (id, draft.operands[&id].shape.clone(), value.clone()))
            .collect();
        let spent = (routine.graph.nodes[nodes.clone()].iter().flat_map(|node| node.reads()))
            .filter(|id| values[id.0].is_some() && routine.lifetimes[id.0] <= nodes.end);
        let mut spent = Vec::from_iter(spent);
        sort::by(&mut spent, Ord::cmp);
        spent.dedup();
        let mut stage = Self {
            nodes,
            arena_size: 0,
            sources: Vec::new(),
            written: Vec::new(),
            passed: Vec::new(),
            kernel_paths: Vec::new(),
            notes: Vec::new(),
            spent,
            relied_on,
            kernels: Vec::new(),
            steps: Vec::new(),
            slots: Vec::new(),
            data: budget.allocate(0)?,
            lease: Lease::new(budget),
        };
        let mut places = stage.place_outputs(&mut draft)?;
        stage.take_over_inputs(&mut draft, &mut places);
        stage.place_outside(&draft, &mut places);
        let is_compact =
            target.instruction_set.is_micro() && draft.steps.len() <= compact::MOST_STEPS;
        let size = match is_compact {
            true => compact::lay_out(&mut draft, &mut places),
            false => place_in_arena(&draft, &mut places),
        };
        stage.arena_size = usize::try_from(size).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format_args!("the arena would take {size} bytes"))
        })?;
        stage.data = budget.allocate(draft.data.len() as u64)?;
        stage.data.copy_from_slice(&draft.data);
        stage.add_steps(&draft, &places);
        drop(draft);
        stage.lease.cover_bookkeeping(stage.bookkeeping() as u64)?;
        Ok(stage)
    }

    /// The bytes of the new tensors that outlive it.
    pub(crate) fn output_size(&self) -> u64 {
        let written = self.written.iter().map(|written| match written {
            Written::Output { layout, .. } => layout.size(),
            Written::State(_) => 0,
        });
        let known = self.passed.iter().map(|(_, source)| match source {
            Source::Known(value) => value.bytes().len() as u64,
            Source::Given(_) => 0,
        });
        written.chain(known).sum()
    }

    /// The bytes that it holds itself.
    pub(crate) fn size(&self) -> usize {
        self.bookkeeping() + self.data.len()
    }

    fn bookkeeping(&self) -> usize {
        fn bytes<T>(list: &Vec<T>) -> usize {
            list.capacity() * size_of::<T>()
        }
        let ties = bytes(&self.sources) + bytes(&self.written) + bytes(&self.passed);
        let inputs = bytes(&self.spent) + bytes(&self.relied_on);
        let steps = bytes(&self.steps) + bytes(&self.slots) + bytes(&self.notes);
        let long = self.notes.iter().filter(|(_, shape)| shape.spilled());
        let steps = steps + long.map(|(_, shape)| size_of_val(&shape[..])).sum::<usize>();
        size_of::<Self>() + ties + inputs + steps + bytes(&self.kernels) + bytes(&self.kernel_paths)
    }

    /// The plan itself.
    pub fn plan(&self) -> Plan<'_> {
        Plan { kernels: &self.kernels, steps: &self.steps, slots: &self.slots, data: &self.data }
    }

    /// What a step belongs to, for errors and profiles. `graph` is the one that was planned.
    pub fn report<'a>(&'a self, graph: &'a Graph, step: usize) -> StepReport<'a> {
        let ((node, shape), kernel) = (&self.notes[step], self.steps[step].kernel);
        StepReport { origin: &graph.nodes[*node].origin, kernel: self.kernel_paths[kernel], shape }
    }

    /// Whether the stage is right for these tensors.
    #[inline]
    pub(crate) fn serves(&self, values: &[Option<Tensor>], is_rehearsal: bool) -> bool {
        self.relied_on.iter().all(|(id, shape, value)| {
            values[id.0].as_ref().is_some_and(|given| {
                given.shape().iter().eq(shape)
                    && value
                        .as_ref()
                        .is_none_or(|value| !is_rehearsal && value.bytes() == given.bytes())
            })
        })
    }

    /// Gives each tensor that outlives the stage a buffer of its own.
    fn place_outputs(&mut self, draft: &mut Draft) -> Result<Vec<Option<(Region, usize)>>> {
        let mut places = vec![None; draft.storages.len()];
        for position in self.nodes.clone() {
            for &id in &draft.graph.nodes[position].outputs {
                if draft.lifetimes[id.0] <= self.nodes.end {
                    continue;
                }
                let operand = draft.operands[&id].clone();
                let storage = match draft.home(operand.storage) {
                    Home::Known(value) => {
                        self.passed.push((id, Source::Known(draft.viewed_as(value, &operand)?)));
                        continue;
                    }
                    Home::Given(given)
                        if draft.operands[given].shape == operand.shape
                            && draft.graph[*given].element == operand.element =>
                    {
                        self.passed.push((id, Source::Given(*given)));
                        continue;
                    }
                    Home::Computed if places[operand.storage.0].is_none() => operand.storage,
                    _ => draft.copy(operand.storage, position),
                };
                let layout = Layout::new(operand.element, operand.shape)?;
                self.written.push(Written::Output { id, layout, starts_as: None });
                places.resize(draft.storages.len(), None);
                places[storage.0] = Some((Region::Buffer(self.written.len() as u32), 0));
            }
        }
        Ok(places)
    }

    /// Drops each step that copies a spent input to an output, and lets the two share a buffer.
    fn take_over_inputs(&mut self, draft: &mut Draft, places: &mut [Option<(Region, usize)>]) {
        let mut uses = vec![(usize::MAX, 0); places.len()];
        for (step, pending) in draft.steps.iter().enumerate() {
            for &(_, Storage(storage)) in &pending.operands {
                uses[storage] = (uses[storage].0.min(step), step);
            }
        }
        let passed = self.passed.iter().filter_map(|(_, source)| match source {
            Source::Given(id) => Some(*id),
            Source::Known(_) => None,
        });
        let mut passed = Vec::from_iter(passed);
        sort::by(&mut passed, Ord::cmp);
        let mut steps = 0..;
        draft.steps.retain(|pending| {
            let step = steps.next();
            if let Some((Storage(from), Storage(to))) = pending.as_copy()
                && let Home::Given(given) = draft.storages[from].home
                && draft.lifetimes[given.0] <= self.nodes.end
                && passed.binary_search(&given).is_err()
                && [uses[from].1, uses[to].0].map(Some) == [step; 2]
                && let Some((Region::Buffer(buffer), _)) = places[to]
                && let Written::Output { starts_as, .. } = &mut self.written[buffer as usize - 1]
            {
                (*starts_as, places[from]) = (Some(given), places[to]);
                return false;
            }
            true
        });
    }

    /// Places the operands that the stage does not compute.
    fn place_outside(&mut self, draft: &Draft, places: &mut [Option<(Region, usize)>]) {
        for &(_, Storage(storage)) in draft.steps.iter().flat_map(|step| &step.operands) {
            places[storage] = match &draft.storages[storage].home {
                _ if places[storage].is_some() => continue,
                Home::Data(offset) => Some((Region::Data, *offset)),
                Home::Known(value) => Some(self.add_source(Source::Known(value.clone()))),
                Home::Given(id) => Some(self.add_source(Source::Given(*id))),
                Home::State(id) => {
                    self.written.push(Written::State(*id));
                    Some((Region::Buffer(self.written.len() as u32), 0))
                }
                Home::Computed => None,
            };
        }
    }

    fn add_source(&mut self, source: Source) -> (Region, usize) {
        self.sources.push(source);
        (Region::Source(self.sources.len() as u32 - 1), 0)
    }

    fn add_steps(&mut self, draft: &Draft, places: &[Option<(Region, usize)>]) {
        self.steps.reserve_exact(draft.steps.len());
        self.notes.reserve_exact(draft.steps.len());
        self.slots.reserve_exact(draft.steps.iter().map(|step| step.operands.len()).sum());
        for step in &draft.steps {
            let first = self.slots.len();
            self.slots.extend(step.operands.iter().map(|&(role, Storage(storage))| {
                let (region, offset) = places[storage].expect("every operand has been placed");
                Slot { region, offset, len: draft.storages[storage].len as usize, role }
            }));
            sort::by(&mut self.slots[first..], Ord::cmp);
            let known = self.kernels.iter().zip(&self.kernel_paths).position(|(&run, &path)| {
                core::ptr::fn_addr_eq(run, step.kernel.run) && path == step.kernel.path
            });
            let kernel = known.unwrap_or_else(|| {
                self.kernel_paths.push(step.kernel.path);
                self.kernels.push(step.kernel.run);
                self.kernels.len() - 1
            });
            self.steps.push(Step { kernel, slots: first..self.slots.len() });
            let output = draft.graph.nodes[step.node].outputs.first();
            self.notes.push((
                step.node,
                output.map_or(Shape::new(), |id| draft.operands[id].shape.clone()),
            ));
        }
    }
}

/// Places all operands that have no place yet, and gives the size of the arena.
fn place_in_arena(draft: &Draft, places: &mut [Option<(Region, usize)>]) -> u64 {
    let mut requests: Vec<arena::Request> = Vec::new();
    let mut request_of: Vec<Option<usize>> = vec![None; places.len()];
    for (step, pending) in draft.steps.iter().enumerate() {
        for &(_, Storage(storage)) in pending.operands.iter().filter(|it| places[it.1.0].is_none())
        {
            let index = *request_of[storage].get_or_insert_with(|| {
                let size = draft.storages[storage].len;
                requests.push(arena::Request { size, first: step, last: step });
                requests.len() - 1
            });
            requests[index].last = step;
        }
    }
    let (offsets, size) = arena::place(&requests);
    for (place, request) in places.iter_mut().zip(request_of) {
        *place = place.or(request.map(|index| (Region::Buffer(0), offsets[index] as usize)));
    }
    size
}
