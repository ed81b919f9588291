//! The chip as a device for TensorFlow's ops.

use std::sync::Arc;

use flexlite_delegate::ops::{math, movement, nn};
use flexlite_sdk::device::tensorflow::{Operation, definition};
use flexlite_sdk::device::{
    Description, Device, Executable, KernelRegistry, Platform, ProfileEvent, Reach, Stream,
};
use flexlite_sdk::runtime::{Compiler, ElementType, Graph, Node, Result, Types, unsupported};

use crate::{chip::Chip, program::Program, queue::Queue};

const KERNELS: KernelRegistry =
    KernelRegistry(&[math::elementwise::ROWS, math::reduce::ROWS, movement::ROWS, nn::ROWS]);
const TYPES: Types = Types::of(&[ElementType::F32, ElementType::F64, ElementType::I32]);

/// A platform of two devices of type `SIM`, with 1 GiB each. They take TensorFlow's element-wise,
/// reducing, moving and neural network ops in float32, float64 and int32.
pub struct Simulator;

struct SimulatedDevice {
    chip: Arc<Chip>,
    ops: Vec<&'static str>,
}

impl Platform for Simulator {
    fn name(&self) -> &str {
        "SIMULATOR"
    }

    fn device_type(&self) -> &str {
        "SIM"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(2)
    }

    fn open(&self, _ordinal: usize) -> Result<Arc<dyn Device>> {
        let only_computes = |name: &&str| {
            definition(name).is_some_and(|op| {
                !(op.is_stateful || op.input_arg.is_empty() || op.output_arg.is_empty())
            })
        };
        let ops = KERNELS.rows().map(|row| row.name).filter(only_computes).collect();
        Ok(Arc::new(SimulatedDevice { chip: Chip::new("Simulated accelerator", 1 << 30), ops }))
    }
}

impl Device for SimulatedDevice {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn ops(&self) -> Vec<&str> {
        self.ops.clone()
    }

    fn op_types(&self, name: &str) -> Types {
        let has = |element: &_| KERNELS.find(name).is_some_and(|row| row.types.contains(*element));
        Types::of(&Vec::from_iter(TYPES.iter().filter(has)))
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        if !node.form.downcast::<Operation>().is_some_and(|op| self.has_op(op.name())) {
            return Err(unsupported!("it has no kernel for the op"));
        }
        let mut elements =
            node.reads().chain(node.outputs.iter().copied()).map(|id| graph[id].element);
        match elements.find(|&element| !Types::PLAIN.contains(element)) {
            Some(element) => Err(unsupported!("its memory cannot hold {element}")),
            None => Ok(()),
        }
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        Program::compile(&self.chip, KERNELS.lower(partition, compiler.budget)?, compiler)
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Queue::start(&self.chip)
    }

    fn describe(&self) -> Description {
        self.chip.describe()
    }

    fn start_profiling(&self) -> Result<()> {
        self.chip.start_trace();
        Ok(())
    }

    fn stop_profiling(&self) -> Result<Vec<ProfileEvent>> {
        Ok(self.chip.stop_trace())
    }
}
