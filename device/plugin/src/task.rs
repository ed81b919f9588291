//! Runs a compiled partition.

use std::{any::Any, sync::Arc};

use flexlite_device::{DeviceTensor, Stream, Task};
use flexlite_runtime::shape::Shape;
use flexlite_runtime::{
    ElementType, Error, Invocation, Pool, Result, StepReport, Tensor, ensure, invalid,
};

use crate::kernel::{Compute, Kernel, Operand};
use crate::memory::Allocation;
use crate::program::{Program, Read, Step, Work};
use crate::stream::PluginStream;
use crate::value::{Data, Value};

/// None on the CPU.
type Queue<'a> = Option<&'a mut PluginStream>;

pub struct PluginTask {
    program: Arc<Program>,
    /// By step, the task of a run of CPU nodes.
    tasks: Vec<Option<Box<dyn Task>>>,
    frame: Frame,
}

/// All of it is empty between launches, and kept for its capacity.
#[derive(Default)]
struct Frame {
    slots: Vec<Slot>,
    inputs: Vec<Value>,
    outputs: Vec<Option<Value>>,
    temporaries: Vec<Data>,
    tensors: Vec<Tensor>,
    step_id: Option<i64>,
}

/// A tensor with a copy on the host, on the device, or on both.
#[derive(Clone, Default)]
struct Slot {
    host: Option<Tensor>,
    device: Option<(ElementType, Shape, Arc<Allocation>)>,
}

impl PluginTask {
    pub fn new(program: Arc<Program>) -> Self {
        let task = |step: &Step| match &step.work {
            Work::Cpu(run) => Some(run.0.instantiate()),
            Work::Kernel(_) => None,
        };
        let frame = Frame { slots: vec![Slot::default(); program.slots], ..Frame::default() };
        Self { tasks: program.steps.iter().map(task).collect(), frame, program }
    }

    fn run(
        &mut self,
        mut queue: Queue,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let Self { program, tasks, frame } = self;
        frame.step_id = None;
        let (given, taken) = (operands.len(), program.inputs.len());
        ensure!(given == taken, "the partition takes {taken} inputs, not {given}");
        for (operand, slot) in operands.drain(..).zip(&program.inputs) {
            if let Some(slot) = *slot {
                frame.slots[slot] = Slot::of(operand, queue.as_deref())?;
            }
        }
        for (step, task) in program.steps.iter().zip(tasks) {
            invocation.check_cancelled()?;
            match (&step.work, task) {
                (Work::Kernel(_), _) if invocation.is_rehearsal() => Err(Error::undetermined()),
                (Work::Kernel(kernel), _) => frame
                    .compute((program, step, kernel), queue.as_deref_mut(), invocation)
                    .map_err(|error| name(error, step, kernel)),
                (_, task) => frame.run_on_cpu(step, task, queue.as_deref_mut(), invocation),
            }?;
        }
        for output in &program.outputs {
            operands.push(match output {
                &Read::Slot { slot, is_last: true } => {
                    std::mem::take(&mut frame.slots[slot]).into_tensor()?
                }
                &Read::Slot { slot, .. } => frame.slots[slot].clone().into_tensor()?,
                Read::Known(value) => DeviceTensor::Host(value.clone()),
                Read::Constant(_) => unreachable!("only kernels read these"),
            });
        }
        Ok(())
    }
}

#[cold]
fn name(error: Error, step: &Step, kernel: &Kernel) -> Error {
    let is_named = error.to_string().starts_with(kernel.file);
    if is_named { error } else { error.within(kernel.file) }.within(&step.origin)
}

impl Task for PluginTask {
    fn launch(
        &mut self,
        stream: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let queue = (stream as &mut dyn Any).downcast_mut();
        self.run(queue, invocation, operands).inspect_err(|_| {
            let slots = vec![Slot::default(); self.program.slots];
            self.frame = Frame { slots, ..Frame::default() };
            operands.clear();
        })
    }
}

impl Frame {
    fn compute(
        &mut self,
        (program, step, kernel): (&Arc<Program>, &Step, &Kernel),
        mut queue: Queue,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let Self { slots, inputs, outputs, temporaries, step_id, .. } = self;
        let pool = &mut invocation.session.pool;
        queue.as_deref_mut().map_or(Ok(()), PluginStream::limit_backlog)?;
        for (read, &operand) in step.reads.iter().zip(&kernel.inputs) {
            inputs.push(match read {
                &Read::Slot { slot, is_last } => {
                    slots[slot].read(operand, is_last, queue.as_deref_mut(), pool)?
                }
                Read::Constant(value) => value.clone(),
                Read::Known(_) => unreachable!("only outputs are these"),
            });
        }
        kernel.outputs.iter().for_each(|_| outputs.push(None));
        let stream = queue.as_deref_mut();
        let mut context = Compute {
            kernel,
            inputs,
            outputs,
            temporaries,
            stream,
            pool,
            step_id,
            failure: None,
            refusal: None,
        };
        kernel.compute(&mut context);
        let Compute { failure, refusal, .. } = context;

        // Even a kernel that failed may have queued work.
        if let Some(stream) = &mut queue {
            if kernel.has_state() {
                stream.hold_other(program);
            }
            let values = inputs.iter().chain(outputs.iter().flatten());
            for data in values.map(|value| &value.data).chain(&*temporaries) {
                match data {
                    Data::Device(allocation) => stream.hold(allocation),
                    Data::Host(tensor) => stream.hold_tensor(tensor),
                    Data::Strings(strings) => stream.hold_other(strings),
                    Data::Lent(lent) => stream.hold_other(lent),
                }
            }
        }
        failure.map_or(Ok(()), Err)?;
        if let Some(position) = outputs.iter().position(Option::is_none) {
            let what = format_args!("its kernel did not set output {position}");
            return Err(refusal.map_or_else(|| invalid!("{what}"), |cause| cause.within(what)));
        }
        if let Some(stream) = &mut queue {
            // A kernel may fill a host output by a queued copy. A profile times each kernel whole.
            let mut data = outputs.iter().flatten().map(|output| &output.data);
            if invocation.observer.is_some() || data.any(|data| !matches!(data, Data::Device(_))) {
                stream.synchronize()?;
            }
        }
        if let Some(observer) = &mut invocation.observer {
            let shape = outputs.iter().flatten().next().map_or(&[][..], |first| &first.shape);
            observer.finished(&StepReport { origin: &step.origin, kernel: kernel.label, shape });
        }
        // Before the inputs go, since an output's strings may be views of theirs.
        for (output, slot) in outputs.drain(..).flatten().zip(&step.writes) {
            let Some(slot) = slot.map(|slot| &mut slots[slot]) else { continue };
            match output.data {
                Data::Device(memory) => {
                    slot.device = Some((output.of.element, output.shape, memory))
                }
                _ => slot.host = Some(output.into_tensor(pool)?),
            }
        }
        for data in inputs.drain(..).map(|input| input.data).chain(temporaries.drain(..)) {
            if let Data::Host(tensor) = data {
                pool.recycle(tensor);
            }
        }
        Ok(())
    }

    fn run_on_cpu(
        &mut self,
        step: &Step,
        task: &mut Option<Box<dyn Task>>,
        mut queue: Queue,
        invocation: &mut Invocation,
    ) -> Result<()> {
        for read in &step.reads {
            if let &Read::Slot { slot, is_last } = read {
                let pool = &mut invocation.session.pool;
                self.tensors.push(self.slots[slot].on_host(is_last, queue.as_deref_mut(), pool)?);
            }
        }
        let instance = task.as_mut().and_then(|task| task.on_calling_thread());
        instance.expect("the CPU has no stream").run(invocation, &mut self.tensors)?;
        for (mut tensor, slot) in self.tensors.drain(..).zip(&step.writes) {
            let Some(slot) = *slot else { continue };
            // An optimizer may tell a kernel to overwrite this, which could be a folded constant.
            if queue.is_none() && tensor.element().bits() > 0 {
                invocation.session.pool.make_unique(&mut tensor)?;
            }
            self.slots[slot].host = Some(tensor);
        }
        Ok(())
    }
}

impl Slot {
    fn of(tensor: DeviceTensor, stream: Option<&PluginStream>) -> Result<Self> {
        Ok(match tensor {
            DeviceTensor::Host(tensor) => Self { host: Some(tensor), device: None },
            DeviceTensor::Own { element, shape, memory } => {
                let (Ok(memory), Some(stream)) = (memory.downcast(), stream) else {
                    return Err(invalid!("a tensor is not in this device's memory"));
                };
                stream.check(&memory, element.bytes_for(shape.iter().product()))?;
                Self { host: None, device: Some((element, shape, memory)) }
            }
        })
    }

    fn into_tensor(self) -> Result<DeviceTensor> {
        match (self.host, self.device) {
            (Some(tensor), _) => Ok(DeviceTensor::Host(tensor)),
            (_, Some((element, shape, memory))) => Ok(DeviceTensor::Own { element, shape, memory }),
            _ => Err(unset()),
        }
    }

    fn on_host(&mut self, is_last: bool, queue: Queue, pool: &mut Pool) -> Result<Tensor> {
        if let (None, Some((element, shape, memory)), Some(stream)) =
            (&self.host, &self.device, queue)
        {
            self.host = Some(stream.download(memory, pool.take(*element, shape)?)?);
        }
        if is_last { std::mem::take(self).host } else { self.host.clone() }.ok_or_else(unset)
    }

    fn read(
        &mut self,
        operand: Operand,
        is_last: bool,
        queue: Queue,
        pool: &mut Pool,
    ) -> Result<Value> {
        let stream = match queue {
            Some(stream) if !operand.is_on_host => stream,
            queue => return Value::on_host(operand.of, self.on_host(is_last, queue, pool)?, pool),
        };
        if let (Some(tensor), None) = (&self.host, &self.device) {
            let memory = stream.upload(tensor, Some(pool.budget()))?;
            self.device = Some((tensor.element(), tensor.shape().into(), memory));
        }
        let copy = if is_last { std::mem::take(self).device } else { self.device.clone() };
        let (element, shape, memory) = copy.ok_or_else(unset)?;
        ensure!(element == operand.of.element, "an input is {element}, not {}", operand.of.element);
        Ok(Value { of: operand.of, shape, data: Data::Device(memory) })
    }
}

#[cold]
fn unset() -> Error {
    invalid!("a tensor is read before it is written")
}
