//! Runs a partition: plans a stage for the shapes at hand, and submits it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use flexlite_device::{DeviceTensor, Executable, Stream, Task};
use flexlite_runtime::kernels::InstructionSet;
use flexlite_runtime::{
    Budget, ElementType, Error, Invocation, Pool, Result, Routine, Source, Stage, StepReport,
    Target, Tensor, TensorId, Written, ensure, invalid, unsupported,
};

use crate::buffer::{Buffer, Readback};
use crate::flow::Flow;
use crate::gpu::{Gpu, lock};
use crate::program::{Call, Program};
use crate::stream::{Memory, SMALL, buffer_of, download};
use crate::weights::Weights;

/// Plans for this target have plain steps, and weights as the model has them.
pub const TARGET: Target = Target { instruction_set: InstructionSet::Reference, threads: 1 };

/// How many plans a task keeps for the stages that start at one node.
const MOST_PLANS: usize = 16;

/// Results of up to this many bytes are copied for the host in the submission that computes them,
/// which costs less than a second one would.
const READ_AHEAD: u64 = 1 << 20;

#[derive(Clone)]
pub struct Partition {
    gpu: Arc<Gpu>,
    routine: Arc<Routine>,
    weights: Arc<Mutex<Weights>>,
}

impl Partition {
    pub fn new(gpu: Arc<Gpu>, routine: Arc<Routine>, budget: &Budget) -> Self {
        let weights = Arc::new(Weights::new(gpu.clone(), budget.clone()).into());
        Self { gpu, routine, weights }
    }
}

impl Executable for Partition {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(GpuTask { partition: self.clone(), plans: VecDeque::new() })
    }
}

struct Plan {
    stage: Stage,
    program: Program,
}

struct GpuTask {
    partition: Partition,
    /// The latest first.
    plans: VecDeque<Plan>,
}

/// By [`TensorId`], the tensors that are alive between stages.
struct Values(Vec<Option<DeviceTensor>>);

impl Values {
    fn get(&self, id: TensorId) -> Result<&DeviceTensor> {
        self.0[id.0].as_ref().ok_or_else(|| invalid!("a tensor is read before it has a value"))
    }

    /// Whether a stage was planned for these shapes, and for these values where they matter.
    fn suit(&self, stage: &Stage, pool: &mut Pool) -> Result<bool> {
        for (id, shape, value) in &stage.relied_on {
            let given = self.get(*id)?;
            let mut has =
                |value: &Tensor| download(given, pool).map(|it| it.bytes() == value.bytes());
            if *given.shape() != shape[..] || !value.as_ref().map_or(Ok(true), &mut has)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Host tensors for the planner, which looks at the values of small ones only.
    fn for_planning(&self, pool: &mut Pool) -> Result<Vec<Option<Tensor>>> {
        let mut on_host = |tensor: &DeviceTensor| {
            let (element, shape) = (tensor.element(), tensor.shape());
            let is_small = element.bytes_for(shape.iter().product()) <= SMALL as u64;
            match is_small || matches!(tensor, DeviceTensor::Host(_)) {
                true => download(tensor, pool),
                false => Tensor::zeros(element, shape, pool.budget()),
            }
        };
        self.0.iter().map(|value| value.as_ref().map(&mut on_host).transpose()).collect()
    }
}

impl Task for GpuTask {
    fn launch(
        &mut self,
        _: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let Partition { gpu, routine, .. } = self.partition.clone();
        let (graph, given) = (routine.graph(), operands.len());
        let mut values = Values(vec![None; graph.tensors.len()]);
        ensure!(given == graph.inputs.len(), "takes {} inputs, not {given}", graph.inputs.len());
        for (&id, operand) in graph.inputs.iter().zip(operands.drain(..)) {
            let (found, wanted) = (operand.element(), graph[id].element);
            ensure!(found == wanted, "an input must be {wanted}, not {found}");
            values.0[id.0] = Some(operand);
        }
        // There is one stage, unless the partition computes a value that decides a shape.
        let mut start = 0;
        while start < graph.nodes.len() {
            invocation.check_cancelled()?;
            self.bring_forward(start, &values, invocation)?;
            let plan = &self.plans[0];
            let outputs = match invocation.is_rehearsal() {
                true => self.rehearse(plan, &mut invocation.session.pool)?,
                false => gpu.guarded(|| self.run(plan, &values, invocation))?,
            };
            for (Written::Output { id, .. } | Written::State(id), output) in
                plan.stage.written.iter().zip(outputs)
            {
                values.0[id.0] = Some(output);
            }
            for (id, source) in &plan.stage.passed {
                values.0[id.0] = Some(match source {
                    Source::Known(value) => DeviceTensor::Host(value.clone()),
                    Source::Given(given) => values.get(*given)?.clone(),
                });
            }
            plan.stage.spent.iter().for_each(|id| values.0[id.0] = None);
            start = plan.stage.nodes.end;
        }
        for &id in &graph.outputs {
            let constant = graph[id].constant.clone().map(DeviceTensor::Host);
            operands.push(constant.map_or_else(|| values.get(id).cloned(), Ok)?);
        }
        Ok(())
    }
}

impl GpuTask {
    /// Puts first the plan for these values that starts at this node, and makes it if need be.
    fn bring_forward(
        &mut self,
        start: usize,
        values: &Values,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let own = |plan: &Plan| plan.stage.nodes.start == start;
        for position in 0..self.plans.len() {
            let plan = &self.plans[position];
            let needs_values = plan.stage.relied_on.iter().any(|(.., value)| value.is_some());
            if own(plan)
                && !(needs_values && invocation.is_rehearsal())
                && values.suit(&plan.stage, &mut invocation.session.pool)?
            {
                self.plans.make_contiguous()[..=position].rotate_right(1);
                return Ok(());
            }
        }
        let plan = self.plan(start, values, invocation)?;
        if self.plans.iter().filter(|plan| own(plan)).count() >= MOST_PLANS {
            self.plans.iter().rposition(own).map(|oldest| self.plans.remove(oldest));
        }
        self.plans.push_front(plan);
        Ok(())
    }

    fn plan(&self, start: usize, values: &Values, invocation: &mut Invocation) -> Result<Plan> {
        let Partition { gpu, routine, weights } = &self.partition;
        let (graph, is_rehearsal) = (routine.graph(), invocation.is_rehearsal());
        let on_host = values.for_planning(&mut invocation.session.pool)?;
        let budget = invocation.session.pool.budget();
        let stage = Stage::new(routine, start, &on_host, is_rehearsal, TARGET, budget)?;
        // With real values it may reach further, and so save a submission.
        if is_rehearsal && stage.nodes.end < graph.nodes.len() {
            return Err(Error::undetermined());
        }
        let mut deciding = stage.relied_on.iter().filter_map(|(.., value)| value.as_ref());
        if let Some(large) = deciding.find(|value| value.bytes().len() > SMALL) {
            return Err(unsupported!("on the GPU, {large} is too large to decide a shape"));
        }
        ensure!(stage.nodes.end > start, "{} cannot run on the GPU", graph.nodes[start].origin);

        let flow = Flow::new(graph, &stage, budget)?;
        let mut spare =
            Vec::from_iter(self.plans.iter().flat_map(|it| &it.program.scratch).cloned());
        spare.sort_by_key(Arc::as_ptr);
        spare.dedup_by_key(|buffer| Arc::as_ptr(buffer));
        let program =
            gpu.guarded(|| Program::new(gpu, (graph, &mut lock(weights)), &flow, spare, budget))?;
        Ok(Plan { stage, program })
    }

    /// The type and the shape of each tensor that a plan writes.
    fn layouts<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (ElementType, &'a [usize])> {
        plan.stage.written.iter().filter_map(|written| match written {
            Written::Output { id, layout, .. } => {
                Some((self.partition.routine.graph()[*id].element, layout.shape()))
            }
            Written::State(_) => None,
        })
    }

    fn rehearse(&self, plan: &Plan, pool: &mut Pool) -> Result<Vec<DeviceTensor>> {
        let outputs = self.layouts(plan).map(|(element, shape)| pool.take(element, shape));
        outputs.map(|output| output.map(DeviceTensor::Host)).collect()
    }

    fn run(
        &self,
        plan @ Plan { stage, program }: &Plan,
        values: &Values,
        invocation: &mut Invocation,
    ) -> Result<Vec<DeviceTensor>> {
        let (gpu, budget) = (&self.partition.gpu, invocation.session.pool.budget());
        let origin =
            |step: usize| &self.partition.routine.graph().nodes[stage.notes[step].0].origin;
        let sizes =
            self.layouts(plan).map(|(element, shape)| element.bytes_for(shape.iter().product()));
        let outputs =
            sizes.map(|size| Buffer::new(gpu, size, budget)).collect::<Result<Vec<_>>>()?;
        let given = &mut |id| buffer_of(gpu, values.get(id)?, budget);
        let mut calls = program.bind(gpu, given, &outputs)?;

        if let Some(status) = &program.status {
            gpu.queue.write_buffer(status, 0, &[0; 4]);
        }
        // A profile needs to know when each call ends.
        if let Some(observer) = &mut invocation.observer {
            for call @ (Call { name, step, .. }, _) in calls.drain(..).as_slice() {
                gpu.submit(name, |encoder| record(encoder, std::slice::from_ref(call)));
                gpu.wait()?;
                if let Some((_, shape)) = stage.notes.get(*step) {
                    observer.finished(&StepReport { origin: origin(*step), kernel: name, shape });
                }
            }
        }
        let (readbacks, status) = gpu.submit("partition", |encoder| {
            record(encoder, &calls);
            let mut copy = |buffer: &Arc<Buffer>| Readback::record(gpu, encoder, buffer);
            let early = outputs.iter().map(|it| (it.size() <= READ_AHEAD).then(|| copy(it)));
            (Vec::from_iter(early), program.status.as_ref().map(copy))
        });
        if let Some(status) = status {
            let mut words = [0; 3];
            status.read(gpu, bytemuck::bytes_of_mut(&mut words))?;
            if let Some((step, fault)) = program.fault(words) {
                return Err(Error::from(fault).within(origin(step)));
            }
        }
        let memories =
            outputs.into_iter().zip(readbacks).map(|(it, copy)| Memory::computed(it, copy));
        let tensors = memories.zip(self.layouts(plan));
        Ok(tensors.map(|(memory, (element, shape))| memory.into_tensor(element, shape)).collect())
    }
}

fn record(encoder: &mut wgpu::CommandEncoder, calls: &[(&Call, wgpu::BindGroup)]) {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    calls.iter().for_each(|(call, group)| call.record(&mut pass, group));
}
