//! Derives a firmware's kernel table from the models that it is to run.

use alloc::{boxed::Box, collections::BTreeMap, sync::Arc, vec::Vec};

use flexlite_device::{
    Device, DeviceTensor, Executable, KernelRegistry, Platform, Reach, Stream, Task,
};
use flexlite_runtime::kernels::InstructionSet;
use flexlite_runtime::{Compiler, Graph, Invocation, Kernel, Node, Result, Target, unsupported};

use super::{Lock, RemoteCompiler, plan};

/// Stands in for a link's device while models are loaded, and notes the kernels that it would
/// need, for each op alone and as fused. It runs nothing.
#[derive(Clone)]
pub struct Repertoire {
    compiler: Arc<RemoteCompiler>,
    kernels: Arc<Lock<BTreeMap<&'static str, Kernel>>>,
}

impl Repertoire {
    /// The type of its device.
    pub const DEVICE_TYPE: &str = "REPERTOIRE";

    /// For a device with this instruction set, whose firmware can link the kernels with the paths
    /// that `can_link` accepts. `ops` lowers TensorFlow's ops.
    pub fn new(
        instruction_set: InstructionSet,
        ops: KernelRegistry,
        can_link: fn(&str) -> bool,
    ) -> Self {
        let copy = plan::copy_kernel();
        let kernels = Arc::new(Lock::new(BTreeMap::from([(copy.path, copy)])));
        let (target, noted) = (Target { instruction_set, threads: 1 }, kernels.clone());
        let compiler = RemoteCompiler::new(target, ops, u32::MAX, move |kernel| {
            can_link(kernel.path).then(|| noted.lock().insert(kernel.path, kernel)).is_some()
        });
        Self { compiler: Arc::new(compiler), kernels }
    }

    /// The kernels of the models that have been loaded with it, in the order of their paths.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.kernels.lock().values().copied().collect()
    }
}

impl Platform for Repertoire {
    fn name(&self) -> &str {
        Self::DEVICE_TYPE
    }

    fn device_type(&self) -> &str {
        Self::DEVICE_TYPE
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, _: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Device for Repertoire {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn ops(&self) -> Vec<&str> {
        Vec::new()
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        self.compiler.accepts(graph, node)
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        self.compiler.compile(partition, compiler.budget)?;
        Ok(Box::new(self.clone()))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        runs_nothing()
    }
}

impl Executable for Repertoire {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(self.clone())
    }
}

impl Task for Repertoire {
    fn launch(
        &mut self,
        _: &mut dyn Stream,
        _: &mut Invocation,
        _: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        runs_nothing()
    }
}

fn runs_nothing<T>() -> Result<T> {
    Err(unsupported!("a repertoire runs nothing"))
}
