//! The host's processor as a device. It compiles a partition as the runtime compiles a subgraph,
//! so a TensorFlow op is fused and tuned like its builtin twin.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::mem;

use flexlite_runtime::{
    Builder, Compiler, Graph, Instance, Invocation, Node, Pool, Result, Routine, Tensor, invalid,
    unsupported,
};

use crate::tensorflow::Operation;
use crate::{
    Device, DeviceTensor, Event, Executable, KernelNode, KernelRegistry, Platform, Reach, Stream,
    Task,
};

/// The platform of the host's processor, with these kernels.
pub struct CpuPlatform(pub KernelRegistry);

impl Platform for CpuPlatform {
    fn name(&self) -> &str {
        "HOST"
    }

    fn device_type(&self) -> &str {
        "CPU"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, _ordinal: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(CpuDevice(self.0)))
    }
}

struct CpuDevice(KernelRegistry);

impl CpuDevice {
    fn lower(&self, op: &Operation, builder: Builder) -> Result<()> {
        let row =
            self.0.find(op.name()).ok_or_else(|| unsupported!("the CPU has no kernel for it"))?;
        row.typed_by.check(row.types, &builder)?;
        (row.lower)(&mut KernelNode { builder, op })
    }
}

impl Device for CpuDevice {
    fn reach(&self) -> Reach {
        Reach::Host
    }

    fn ops(&self) -> Vec<&str> {
        self.0.rows().map(|row| row.name).collect()
    }

    /// The CPU is the last resort, so it takes an op in any type and `compile` says what is wrong.
    fn has_kernel(&self, _: &Graph, node: &Node) -> bool {
        node.form.downcast::<Operation>().is_none_or(|op| self.0.find(op.name()).is_some())
    }

    fn compile(&self, mut partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        for node in mem::take(&mut partition.nodes) {
            let Some(op) = node.form.downcast() else {
                partition.nodes.push(node);
                continue;
            };
            let builder = Builder::new(
                &mut partition,
                node.inputs,
                node.outputs,
                node.origin.clone(),
                compiler.budget,
            );
            self.lower(op, builder).map_err(|error| error.within(node.origin))?;
        }
        Ok(Box::new(compiler.finish(partition)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CallingThread))
    }
}

/// Work is done by the time it has been queued, so this is both the stream and all of its events.
struct CallingThread;

impl Stream for CallingThread {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        Ok(DeviceTensor::Host(tensor.clone()))
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, _: &mut Pool) -> Result<Tensor> {
        on_host(tensor.clone())
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        Ok(Box::new(Self))
    }
}

impl Event for CallingThread {
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

impl Executable for Arc<Routine> {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(CpuTask { instance: Instance::new(self.clone()), tensors: Vec::new() })
    }
}

struct CpuTask {
    instance: Instance,
    /// Empty between launches, and kept for its capacity.
    tensors: Vec<Tensor>,
}

impl Task for CpuTask {
    fn launch(
        &mut self,
        _: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        self.tensors.clear();
        for operand in operands.drain(..) {
            self.tensors.push(on_host(operand)?);
        }
        self.instance.run(invocation, &mut self.tensors)?;
        operands.extend(self.tensors.drain(..).map(DeviceTensor::Host));
        Ok(())
    }

    fn on_calling_thread(&mut self) -> Option<&mut Instance> {
        Some(&mut self.instance)
    }
}

fn on_host(tensor: DeviceTensor) -> Result<Tensor> {
    match tensor {
        DeviceTensor::Host(tensor) => Ok(tensor),
        DeviceTensor::Own { .. } => Err(invalid!("the CPU was given another device's tensor")),
    }
}
