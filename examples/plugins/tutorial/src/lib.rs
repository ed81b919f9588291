//! A device with one kernel.

use std::sync::Arc;

use flexlite_sdk::device::tensorflow::Operation;
use flexlite_sdk::device::{
    Device, DeviceTensor, Event, Executable, Platform, Reach, Stream, Task,
};
use flexlite_sdk::runtime::{
    Compiler, ElementType, Graph, Invocation, Node, Pool, Result, Tensor, unsupported,
};
use flexlite_sdk::{Plugin, export_plugin};

export_plugin!(Plugin::new(Toy));

struct Toy;

impl Platform for Toy {
    fn name(&self) -> &str {
        "TOY_PLATFORM"
    }

    fn device_type(&self) -> &str {
        "TOY"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, _ordinal: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(Toy))
    }
}

impl Device for Toy {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn ops(&self) -> Vec<&str> {
        vec!["Relu"]
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        let is_relu = node.form.downcast::<Operation>().is_some_and(|op| op.name() == "Relu");
        match is_relu && graph[node.outputs[0]].element == ElementType::F32 {
            true => Ok(()),
            false => Err(unsupported!("it has only Relu, in float32")),
        }
    }

    fn compile(&self, partition: Graph, _: &Compiler) -> Result<Box<dyn Executable>> {
        match (&partition.nodes[..], &partition.inputs[..]) {
            ([_], [_]) => Ok(Box::new(Relu)),
            _ => Err(unsupported!("it runs one node at a time")),
        }
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(AtOnce))
    }
}

fn on_device(element: ElementType, shape: &[usize], bytes: Vec<u8>) -> DeviceTensor {
    DeviceTensor::Own { element, shape: shape.into(), memory: Arc::new(bytes) }
}

struct AtOnce;

impl Stream for AtOnce {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        Ok(on_device(tensor.element(), tensor.shape(), tensor.bytes().to_vec()))
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        let bytes = tensor.memory::<Vec<u8>>()?;
        Tensor::from_bytes(tensor.element(), tensor.shape(), &bytes, pool.budget())
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        Ok(Box::new(AtOnce))
    }
}

impl Event for AtOnce {
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

struct Relu;

impl Executable for Relu {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(Relu)
    }
}

impl Task for Relu {
    fn launch(
        &mut self,
        _: &mut dyn Stream,
        _: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let input = operands.remove(0);
        let bytes = input.memory::<Vec<u8>>()?;
        let values = bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word));
        let result = values.flat_map(|x| if x < 0.0 { 0.0 } else { x }.to_le_bytes());
        operands.push(on_device(ElementType::F32, input.shape(), result.collect()));
        Ok(())
    }
}
