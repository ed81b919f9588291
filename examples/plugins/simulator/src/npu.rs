//! The chip as an NPU: it has no kernels to call one at a time, and compiles whole int8 partitions.

use std::sync::Arc;

use flexlite_sdk::device::{Description, Device, Executable, Platform, Reach, Stream};
use flexlite_sdk::runtime::ops::conv::Convolution;
use flexlite_sdk::runtime::ops::elementwise::{Binary, Quantize, Table, Unary};
use flexlite_sdk::runtime::ops::{join::Concat, normalize::Softmax, pad::Pad, pool::Pool};
use flexlite_sdk::runtime::ops::{reduce::Mean, reshape::Reshape};
use flexlite_sdk::runtime::{Compiler, ElementType, Graph, Node, Result, TensorId, unsupported};

use crate::{chip::Chip, program::Program, queue::Queue};

/// A platform of one device of type `NPU`. It takes builtin ops, so it must be asked for by name.
pub struct Npu {
    /// The bytes on the chip, for weights, inputs and outputs.
    pub memory: u64,
}

struct NpuDevice(Arc<Chip>);

impl Platform for Npu {
    fn name(&self) -> &str {
        "SIMULATED_NPU"
    }

    fn device_type(&self) -> &str {
        "NPU"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, _ordinal: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(NpuDevice(Chip::new("Simulated NPU", self.memory))))
    }

    fn is_on_demand(&self) -> bool {
        true
    }
}

impl Device for NpuDevice {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn ops(&self) -> Vec<&str> {
        Vec::new()
    }

    /// An op form says what a node computes, however the file spelled it.
    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        macro_rules! is_one_of {
            ($($form:ty),*) => { $(node.form.downcast::<$form>().is_some())||* };
        }
        if !is_one_of!(Convolution, Pool, Mean, Softmax, Unary, Binary, Table, Quantize)
            && !is_one_of!(Reshape, Concat, Pad)
        {
            return Err(unsupported!("it has no instruction for the op"));
        }
        let is_variable = |id: &TensorId| graph[*id].constant.is_none();
        if is_one_of!(Convolution) && node.reads().skip(1).any(|id| is_variable(&id)) {
            return Err(unsupported!("it needs weights that are constants"));
        }
        let mut activations = node.reads().filter(is_variable).chain(node.outputs.iter().copied());
        activations.try_for_each(|id| match graph[id].element {
            ElementType::I8 => graph[id].affine().map(drop),
            other => Err(unsupported!("it computes in int8, not {other}")),
        })
    }

    /// The partition is a longest run of accepted nodes. Only its inputs and outputs ever cross.
    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        Program::compile(&self.0, partition, compiler)
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Queue::start(&self.0)
    }

    fn describe(&self) -> Description {
        self.0.describe()
    }
}
