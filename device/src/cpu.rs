//! The host's processor as a device. It compiles a partition as the runtime compiles a subgraph,
//! so a TensorFlow op is fused and tuned like its builtin twin.

use alloc::{boxed::Box, sync::Arc, vec::Vec};

use flexlite_runtime::{
    Compiler, Graph, Instance, Invocation, Node, Pool, Result, Routine, Tensor, Types, invalid,
};

use crate::tensorflow::Operation;
use crate::{
    Device, DeviceTensor, Event, Executable, KernelRegistry, Platform, Reach, Stream, Task,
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
        Ok(flexlite_runtime::widen!(Arc::new(CpuDevice(self.0))))
    }
}

struct CpuDevice(KernelRegistry);

impl Device for CpuDevice {
    fn reach(&self) -> Reach {
        Reach::Host
    }

    fn ops(&self) -> Vec<&str> {
        self.0.rows().map(|row| row.name).collect()
    }

    fn op_types(&self, name: &str) -> Types {
        self.0.find(name).map_or(Types::of(&[]), |row| row.types)
    }

    /// The CPU is the last resort, so it takes an op in any type and `compile` says what is wrong.
    fn accepts(&self, _: &Graph, node: &Node) -> Result<()> {
        node.form.downcast::<Operation>().map_or(Ok(()), |op| self.0.row(op).map(drop))
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        Ok(Box::new(compiler.finish(self.0.lower(partition, compiler.budget)?)?))
    }

    fn inline_kernels(&self) -> Option<KernelRegistry> {
        Some(self.0)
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
