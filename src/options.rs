//! How a model is loaded and run.

use std::sync::Arc;

use crate::InstructionSet;
use crate::runtime::{Lowering, OpTable, Result, builtins};

/// Settings for [`Model::open_with`](crate::Model::open_with). The defaults run every model.
#[derive(Clone)]
pub struct Options {
    pub(crate) threads: Option<usize>,
    pub(crate) kernels: InstructionSet,
    pub(crate) memory_limit: usize,
    pub(crate) device: Option<String>,
    pub(crate) ops: OpTable,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            kernels: InstructionSet::best(),
            memory_limit: usize::try_from(16u64 << 30).unwrap_or(usize::MAX),
            device: None,
            ops: OpTable::new(builtins::ALL),
        }
    }
}

impl Options {
    /// The threads of each interpreter, the caller's included. By default, one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The kernels to use. By default, the fastest that the processor has.
    pub fn kernels(self, kernels: InstructionSet) -> Self {
        Self { kernels, ..self }
    }

    /// The most bytes for the model's weights, and for each interpreter's tensors. By default, 16 GiB.
    pub fn memory_limit(self, memory_limit: usize) -> Self {
        Self { memory_limit, ..self }
    }

    /// The device for delegated ops, by type (`CPU`) or by name. What it lacks runs on the CPU.
    pub fn device(self, device: impl Into<String>) -> Self {
        Self { device: Some(device.into()), ..self }
    }

    /// Adds a custom op. `lower` reads a node's options and gives it an [`Op`](crate::runtime::Op)
    /// or a [`DynamicOp`](crate::runtime::DynamicOp).
    pub fn custom_op(
        mut self,
        name: &str,
        lower: impl Fn(&mut Lowering) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.ops.register(name, Arc::new(lower));
        self
    }

    pub(crate) fn thread_count(&self) -> usize {
        // The first count leaves out hyperthreads, and the second what a container may not use.
        self.threads.unwrap_or_else(|| num_cpus::get_physical().min(num_cpus::get()))
    }
}
