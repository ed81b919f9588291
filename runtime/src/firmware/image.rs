//! Plans a model's entries, and joins them into one program with one block of data and one arena.

use alloc::{collections::BTreeMap, string::String, vec, vec::Vec};
use core::ops::Range;

use flexlite_kernels::farmhash::fingerprint64;

use super::flatten::Flattener;
use super::markers::{Marker, mark};
use super::{EntryPoint, Order, Program, State};
use crate::executor::{ALIGNMENT, KernelFn, Plan, Region, Slot, Step};
use crate::shape::Shape;
use crate::{Budget, CountedVec, Entry, Graph, Origin, Result, Routine, Source, Stage, Target};
use crate::{Tensor, Written, ensure, kernel, unsupported};

/// An entry to put in an [`Image`].
pub struct Request<'a> {
    /// The main subgraph or a signature.
    pub entry: &'a Entry,
    /// The shape of each of its inputs.
    pub shapes: Vec<Shape>,
}

/// What a [`Program`] borrows.
pub struct Image {
    /// The processor that it is for.
    pub target: Target,
    /// The bytes of arena, with inputs, outputs and state.
    pub arena_size: usize,
    /// One for each request.
    pub entries: Vec<ImageEntry>,
    /// Weights, parameters and the first values of state.
    pub data: CountedVec<u8>,
    /// The steps of all entries.
    pub steps: Vec<Step>,
    /// For each step, the operator that it belongs to and the shape of that one's first output.
    pub notes: Vec<(Origin, Shape)>,
    /// The path of each kernel.
    pub kernel_paths: Vec<&'static str>,
    pub(super) slots: Vec<Slot>,
    pub(super) states: Vec<State>,
    kernels: Vec<KernelFn>,
    /// By number, where each state is in the arena.
    state_offsets: BTreeMap<usize, usize>,
    /// By their hash, where the weights so far are in the data.
    weight_offsets: BTreeMap<u64, usize>,
}

/// What an [`EntryPoint`] borrows.
#[derive(Default)]
pub struct ImageEntry {
    /// The shape of each output.
    pub output_shapes: Vec<Shape>,
    pub(super) key: String,
    pub(super) inputs: Vec<Range<usize>>,
    pub(super) outputs: Vec<Range<usize>>,
    pub(super) orders: Vec<Order>,
}

impl Image {
    /// Plans entries of one model, which was compiled for `target`. This fails, and says why, if
    /// the model needs a heap.
    pub fn new(requests: &[Request], target: Target, budget: &Budget) -> Result<Self> {
        ensure!(!requests.is_empty(), "there is no entry to compile");
        let (mut flattener, mut planned) = (Flattener::new(target, budget), Vec::new());
        for Request { entry, shapes } in requests {
            ensure!(shapes.len() == entry.inputs.len(), "each input needs a shape");
            let routine = Routine::new(flattener.flatten(entry, shapes)?);
            planned.push((plan(&routine, target, budget)?, routine));
        }
        let mut image = Self {
            target,
            arena_size: planned.iter().fold(0, |size, (stage, _)| size.max(stage.arena_size)),
            entries: Vec::new(),
            data: CountedVec::new(budget),
            steps: Vec::new(),
            notes: Vec::new(),
            kernel_paths: Vec::new(),
            slots: Vec::new(),
            states: Vec::new(),
            kernels: Vec::new(),
            state_offsets: BTreeMap::new(),
            weight_offsets: BTreeMap::new(),
        };
        for ((stage, routine), Request { entry, .. }) in planned.iter().zip(requests) {
            let buffers = image.place_states(stage, routine.graph(), &flattener.first_values)?;
            let linked = image.link(stage, routine.graph(), &buffers)?;
            image.entries.push(ImageEntry { key: entry.key.clone(), ..linked });
        }
        Ok(image)
    }

    /// Lends the image as a program, to run on this machine.
    pub fn with_program<T>(&self, work: impl FnOnce(&Program) -> T) -> T {
        let entries = self.entries.iter().map(|entry| EntryPoint {
            key: &entry.key,
            inputs: &entry.inputs,
            outputs: &entry.outputs,
            orders: &entry.orders,
        });
        // A vector of bytes is not aligned.
        let mut aligned = vec![0; self.data.len() + ALIGNMENT];
        let start = aligned.as_ptr().align_offset(ALIGNMENT);
        let data = &mut aligned[start..][..self.data.len()];
        data.copy_from_slice(&self.data);
        work(&Program {
            plan: Plan { kernels: &self.kernels, steps: &self.steps, slots: &self.slots, data },
            instruction_set: self.target.instruction_set,
            arena_size: self.arena_size,
            entries: &Vec::from_iter(entries),
            states: &self.states,
        })
    }

    /// The bytes of its data and its tables, at most.
    pub fn size(&self) -> usize {
        self.data.len() + size_of_val(&self.slots[..]) + size_of_val(&self.steps[..])
    }

    /// Puts state after all else in the arena. Gives the offset of each of the stage's buffers.
    fn place_states(
        &mut self,
        stage: &Stage,
        graph: &Graph,
        first_values: &BTreeMap<usize, Tensor>,
    ) -> Result<Vec<usize>> {
        let mut offsets = vec![0];
        for written in &stage.written {
            let Written::State(id) = written else { unreachable!("a flat graph has no outputs") };
            let (info, number) = (&graph[*id], graph[*id].state.expect("it is state"));
            if !self.state_offsets.contains_key(&number) {
                let byte = [info.first_state_byte()];
                let first = match first_values.get(&number).map(Tensor::bytes) {
                    Some(bytes @ [first, ..]) if bytes.iter().all(|byte| byte == first) => {
                        &bytes[..1]
                    }
                    bytes => bytes.unwrap_or(&byte),
                };
                let first = self.add_data(first, 1).map(|start| start..start + first.len())?;
                let len = info.element.bytes_for(info.stated_shape.iter().product()) as usize;
                let start = self.arena_size.next_multiple_of(ALIGNMENT);
                self.arena_size = start + len;
                self.state_offsets.insert(number, start);
                self.states.push(State { place: start..start + len, first });
            }
            offsets.push(self.state_offsets[&number]);
        }
        Ok(offsets)
    }

    /// Adds a stage's steps, and makes orders and ports of its markers.
    fn link(&mut self, stage: &Stage, graph: &Graph, buffers: &[usize]) -> Result<ImageEntry> {
        let (plan, mut entry, mut labels) = (stage.plan(), ImageEntry::default(), BTreeMap::new());
        let (data, mut run_start) = (self.add_data(plan.data, ALIGNMENT)?, self.steps.len());
        for (step, (node, shape)) in plan.steps.iter().zip(&stage.notes) {
            let (node, path) = (&graph.nodes[*node], stage.kernel_paths[step.kernel]);
            let slots = &plan.slots[step.slots.clone()];
            let Some(marker) = node.form.downcast().filter(|_| path == kernel!(mark).path) else {
                let first = self.slots.len();
                for slot in slots {
                    let (region, start) = match slot.region {
                        Region::Data => (Region::Data, data),
                        Region::Source(index) => {
                            (Region::Data, self.add_weights(&stage.sources[index as usize])?)
                        }
                        Region::Buffer(index) => (Region::Buffer(0), buffers[index as usize]),
                    };
                    self.slots.push(Slot { region, offset: start + slot.offset, ..*slot });
                }
                crate::sort::by(&mut self.slots[first..], Ord::cmp);
                let kernel = self.add_kernel(path, plan.kernels[step.kernel]);
                self.steps.push(Step { kernel, slots: first..self.slots.len() });
                self.notes.push((node.origin.clone(), shape.clone()));
                continue;
            };
            let place = slots.first().map_or(0..0, |slot| slot.offset..slot.offset + slot.len);
            if matches!(marker, Marker::Label(_) | Marker::Jump(..)) {
                entry.run(&mut run_start, self.steps.len());
            }
            match *marker {
                Marker::Input => entry.inputs.push(place),
                Marker::Output => {
                    entry.outputs.push(place);
                    entry.output_shapes.push(shape.clone());
                }
                Marker::Label(label) => drop(labels.insert(label, entry.orders.len())),
                Marker::Jump(test, to) => {
                    entry.orders.push(Order::Jump { to, test, at: place.start });
                }
                Marker::Arrive(_) | Marker::Own | Marker::Keep => {}
            }
        }
        entry.run(&mut run_start, self.steps.len());
        for order in &mut entry.orders {
            if let Order::Jump { to, .. } = order {
                *to = labels[to];
            }
        }
        Ok(entry)
    }

    fn add_kernel(&mut self, path: &'static str, run: KernelFn) -> usize {
        self.kernel_paths.iter().position(|&known| known == path).unwrap_or_else(|| {
            self.kernel_paths.push(path);
            self.kernels.push(run);
            self.kernels.len() - 1
        })
    }

    fn add_weights(&mut self, source: &Source) -> Result<usize> {
        let Source::Known(value) = source else { unreachable!("a flat graph has no inputs") };
        let (bytes, hash) = (value.bytes(), fingerprint64(value.bytes()));
        let known =
            self.weight_offsets.get(&hash).filter(|&&at| self.data[at..].starts_with(bytes));
        if let Some(&offset) = known {
            return Ok(offset);
        }
        let offset = self.add_data(bytes, ALIGNMENT)?;
        self.weight_offsets.insert(hash, offset);
        Ok(offset)
    }

    fn add_data(&mut self, bytes: &[u8], alignment: usize) -> Result<usize> {
        let offset = self.data.len().next_multiple_of(alignment);
        self.data.resize(offset, 0)?;
        self.data.extend_from_slice(bytes).map(|()| offset)
    }
}

impl ImageEntry {
    /// Orders the steps from `start` to `end`, if there are any, and moves `start` past them.
    fn run(&mut self, start: &mut usize, end: usize) {
        if *start < end {
            self.orders.push(Order::Run(core::mem::replace(start, end)..end));
        }
    }
}

/// The one stage of a flat graph.
fn plan(routine: &Routine, target: Target, budget: &Budget) -> Result<Stage> {
    let graph = routine.graph();
    let mut values = vec![None; graph.tensors.len()];
    for (id, _) in graph.states() {
        values[id.0] = Some(Tensor::zeros(graph[id].element, &graph[id].stated_shape, budget)?);
    }
    let stage = Stage::new(routine, 0, &values, true, target, budget)?;
    match graph.nodes.get(stage.nodes.end) {
        Some(node) => Err(unsupported!("{} has a shape that depends on data", node.origin)),
        None => Ok(stage),
    }
}
