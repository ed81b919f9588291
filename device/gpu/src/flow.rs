//! Turns a stage's steps into dispatches over values, each of which has a buffer to itself.

use std::collections::{BTreeMap, HashMap};

use bytemuck::Pod;
use flexlite_runtime::executor::{Region, Role, Slot};
use flexlite_runtime::{
    Budget, ElementType, Error, Graph, Result, Source, Stage, TensorId, Written, unsupported,
};

use crate::dispatch::{Code, Dispatch, Map, Operand, Value, Writes};
use crate::gpu::MOST_BINDINGS;
use crate::steps;

/// The most maps in one shader. Longer chains would be many pipelines for little gain.
const MOST_MAPS: usize = 6;

/// The work of a stage.
#[derive(Default)]
pub struct Flow {
    pub dispatches: Vec<Dispatch>,
    /// The bytes of each [`Value::Computed`].
    pub sizes: Vec<u64>,
    /// The value of each tensor that the stage writes.
    pub outputs: Vec<usize>,
    /// The value that each of the plan's writable slots holds now.
    held: BTreeMap<Place, usize>,
}

type Place = (Region, usize, usize);

impl Flow {
    pub fn new(graph: &Graph, stage: &Stage, budget: &Budget) -> Result<Self> {
        let (mut flow, plan, sources) = (Self::default(), stage.plan(), &sources(graph, stage));
        let mut outputs = Vec::new();
        for (written, buffer) in stage.written.iter().zip(1..) {
            let Written::Output { layout, starts_as, .. } = written else {
                return Err(unsupported!("the GPU keeps no state"));
            };
            let (region, len) = (Region::Buffer(buffer), layout.size() as usize);
            let slots = &[Slot { region, offset: 0, len, role: Role::Output(0) }];
            outputs.push(((region, 0, len), layout.size()));
            if let Some(given) = starts_as.filter(|_| len > 0) {
                let (flow, data) = (&mut flow, plan.data);
                Step { flow, slots, sources, data, number: 0, budget }.copy(Value::Given(given));
            }
        }
        for (number, step) in plan.steps.iter().enumerate() {
            let (flow, slots, data) = (&mut flow, &plan.slots[step.slots.clone()], plan.data);
            let mut own = Step { flow, slots, sources, data, number, budget };
            steps::translate(stage.kernel_paths[step.kernel], &mut own)
                .map_err(|error| error.within(&graph.nodes[stage.notes[number].0].origin))?;
        }
        for (place, size) in outputs {
            let value = flow.held.get(&place).copied().unwrap_or_else(|| flow.value(size));
            flow.outputs.push(value);
        }
        flow.fuse();
        Ok(flow)
    }

    fn value(&mut self, size: u64) -> usize {
        self.sizes.push(size);
        self.sizes.len() - 1
    }

    /// Moves each map into the shader before it, if nothing else needs that shader's results.
    fn fuse(&mut self) {
        let mut users = vec![0; self.sizes.len()];
        for dispatch in &self.dispatches {
            users[dispatch.output] += 1;
            for value in dispatch.reads() {
                if let Value::Computed(value) = value {
                    users[*value] += 1;
                }
            }
        }
        self.outputs.iter().for_each(|&value| users[value] += 1);
        let sizes = &self.sizes;
        self.dispatches.dedup_by(|next, head| {
            let ([map], steps::MAP) = (&mut next.maps[..], next.name) else { return false };
            let (results, size) = (Some(Value::Computed(head.output)), head.result().size());
            let is_carried = |operand: &Operand| {
                operand.value == results && operand.walk.is_none() && operand.element.size() == size
            };
            let carried = map.operands.iter().filter(|operand| is_carried(operand)).count();
            let added = map.operands.len() - carried + map.code.inputs.len();
            let groups = sizes[head.output].div_ceil(4 * size as u64);
            let fits = head.writes == Writes::Everything
                && (carried > 0 && users[head.output] == 1 + carried)
                && groups == u64::from(next.threads)
                && head.maps.len() < MOST_MAPS
                && head.reads().count() + added < MOST_BINDINGS
                && !head.packs;
            if fits {
                map.operands.iter_mut().filter(|it| is_carried(it)).for_each(|it| it.value = None);
                head.maps.append(&mut next.maps);
                head.output = next.output;
            }
            fits
        });
    }
}

/// The value of each of a plan's read-only buffers.
fn sources(graph: &Graph, stage: &Stage) -> Vec<Value> {
    let constants = graph.tensors.iter().enumerate();
    let constants: HashMap<_, _> = constants
        .filter_map(|(id, info)| Some((info.constant.as_ref()?.bytes().as_ptr_range(), id)))
        .collect();
    let value = |source: &Source| match source {
        Source::Given(id) => Value::Given(*id),
        Source::Known(known) => match constants.get(&known.bytes().as_ptr_range()) {
            Some(&id) => Value::Constant(TensorId(id)),
            None => Value::data(known.bytes()),
        },
    };
    stage.sources.iter().map(value).collect()
}

/// One step of a plan, while its dispatches are added. It must take its inputs before its output.
pub struct Step<'a> {
    flow: &'a mut Flow,
    slots: &'a [Slot],
    sources: &'a [Value],
    data: &'a [u8],
    number: usize,
    pub budget: &'a Budget,
}

impl Step<'_> {
    fn slot(&self, role: Role) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.role == role)
    }

    fn planned<T: Pod>(&self, role: Role) -> Result<Vec<T>> {
        let Some(slot) = self.slot(role) else { return Ok(Vec::new()) };
        if slot.region != Region::Data || !slot.len.is_multiple_of(size_of::<T>()) {
            return Err(misfit());
        }
        Ok(bytemuck::pod_collect_to_vec(&self.data[slot.offset..][..slot.len]))
    }

    pub fn params<T: Pod>(&self) -> Result<T> {
        <[T; 1]>::try_from(self.planned(Role::Params)?).map(|[it]| it).map_err(|_| misfit())
    }

    /// An input that is part of the plan, such as a list of strides.
    pub fn list<T: Pod>(&self, position: u8) -> Result<Vec<T>> {
        self.planned(Role::Input(position))
    }

    pub fn input_len(&self, position: u8) -> usize {
        self.slot(Role::Input(position)).map_or(0, |slot| slot.len)
    }

    /// How many elements of this type the output has.
    pub fn count(&self, element: ElementType) -> u32 {
        (self.slot(Role::Output(0)).map_or(0, |slot| slot.len) / element.size()) as u32
    }

    /// The input at this position, or zeros if it is absent or empty.
    pub fn input(&mut self, position: u8) -> Value {
        self.read(Role::Input(position))
    }

    /// What the output holds before the step.
    pub fn old_output(&mut self) -> Value {
        self.read(Role::Output(0))
    }

    fn read(&mut self, role: Role) -> Value {
        let Some(&slot) = self.slot(role) else { return Value::data(&[0u32]) };
        match slot.region {
            Region::Data => Value::data(&self.data[slot.offset..][..slot.len]),
            Region::Source(source) => self.sources[source as usize].clone(),
            Region::Buffer(_) => Value::Computed(self.held(slot)),
        }
    }

    fn held(&mut self, slot: Slot) -> usize {
        let held = self.flow.held.get(&(slot.region, slot.offset, slot.len)).copied();
        held.unwrap_or_else(|| self.replace(slot, slot.len as u64))
    }

    fn replace(&mut self, Slot { region, offset, len, .. }: Slot, size: u64) -> usize {
        let value = self.flow.value(size);
        let overlaps = |&(own, start, length): &Place| {
            own == region && start < offset + len && offset < start + length
        };
        self.flow.held.retain(|place, _| !overlaps(place));
        self.flow.held.insert((region, offset, len), value);
        value
    }

    /// A new value for the output, which has this many elements on the GPU.
    pub fn output(&mut self, element: ElementType, count: u32) -> usize {
        let size = element.bytes_for(count as usize);
        match self.slot(Role::Output(0)) {
            Some(&slot) => self.replace(slot, size),
            None => self.flow.value(size),
        }
    }

    /// The output, of which the step writes a part.
    pub fn updated_output(&mut self) -> Result<usize> {
        let slot = *self.slot(Role::Output(0)).ok_or_else(misfit)?;
        Ok(self.held(slot))
    }

    /// A value that passes between this step's dispatches.
    pub fn temporary(&mut self, bytes: u64) -> usize {
        self.flow.value(bytes)
    }

    /// Adds a dispatch.
    pub fn emit(
        &mut self,
        (name, code): (&'static str, Code),
        threads: u32,
        (output, element, writes): (usize, ElementType, Writes),
    ) -> &mut Dispatch {
        let (maps, fault, packs, step) = (Vec::new(), None, false, self.number);
        let dispatch =
            Dispatch { code, threads, writes, element, maps, output, fault, packs, name, step };
        self.flow.dispatches.push_mut(dispatch)
    }

    /// Adds a dispatch in which each thread computes a group of the output.
    pub fn fill(&mut self, shader: (&'static str, Code), element: ElementType) -> &mut Dispatch {
        let count = self.slot(Role::Output(0)).map_or(0, |slot| slot.len).div_ceil(element.size());
        let output = self.output(element, count as u32);
        self.emit(shader, count.div_ceil(4) as u32, (output, element, Writes::Everything))
    }

    /// Computes the output by an element-wise function.
    pub fn map(
        &mut self,
        code: Code,
        expression: &str,
        operands: Vec<Operand>,
        result: ElementType,
    ) {
        let dispatch = self.fill((steps::MAP, Code::new(&[include_str!("wgsl/map.wgsl")])), result);
        dispatch.element = ElementType::I32;
        dispatch.maps.push(Map { code, expression: expression.into(), operands, result });
    }

    /// Makes the output a copy of a value.
    pub fn copy(&mut self, value: Value) {
        let words = ElementType::I32;
        self.map(Code::default(), "a", vec![Operand::dense(value, words)], words);
    }
}

fn misfit() -> Error {
    unsupported!("a step does not have the operands that its shader takes")
}
