//! All of an interpreter that lives in its heap.

use alloc::sync::Arc;

use flexlite_runtime::kernels::{Cpu, InstructionSet};
use flexlite_runtime::{Budget, Compiler, Error, ErrorKind, Observer, OpTable, Port, Result};
use flexlite_runtime::{Runner, Session, Tensor};

use crate::Ops;

pub struct Loaded {
    pub runner: Runner,
    cpu: Cpu<'static>,
}

impl Loaded {
    /// Tensors over `limit` bytes in all are refused before the heap is asked, which keeps the state.
    pub fn new(file: &'static [u8], ops: Ops, limit: usize) -> Result<Self> {
        let cpu = Cpu::serial(InstructionSet::best()).unwrap_or(Cpu::REFERENCE);
        let budget = Budget::new(limit);
        let delegate = ops.delegate.map(|make| make(ops.flex)).transpose()?;
        let compiler = Compiler {
            ops: &OpTable::new(ops.builtins),
            delegate: delegate.as_deref(),
            target: cpu.into(),
            budget: &budget,
            keeps_file: true,
        };
        let program = compiler.compile(flexlite_runtime::widen!(Arc::new(file)))?;
        Ok(Self { runner: Runner::new(Arc::new(program), Session::new(budget)), cpu })
    }

    /// The main subgraph has the empty key.
    pub fn use_signature(&mut self, key: &str) -> Result<()> {
        let signature = (!key.is_empty()).then(|| self.runner.program().signature(key));
        self.runner.switch_to(signature.transpose()?, |_| Ok(()))
    }

    pub fn input(&self, position: usize) -> Result<&Port> {
        self.runner.entry().inputs.get(position).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format_args!("there is no input {position}"))
        })
    }

    /// Sets an input to the tensor that `make` gives for its port.
    pub fn set_input(
        &mut self,
        position: usize,
        make: impl FnOnce(&Port, &Budget) -> Result<Tensor>,
    ) -> Result<()> {
        let port = self.input(position)?;
        let value = make(port, self.runner.session.pool.budget())?;
        self.runner.set_input(port.position, value)
    }

    pub fn input_mut(&mut self, position: usize) -> Result<&mut Tensor> {
        self.runner.input_mut(self.input(position)?.position)
    }

    /// This allocates nothing.
    pub fn output(&self, position: usize) -> Option<&Tensor> {
        self.runner.output(self.runner.entry().outputs.get(position)?.position)
    }

    /// Only an invoke gives outputs.
    pub fn prepare(&mut self) -> Result<()> {
        self.runner.prepare(self.cpu).map(|()| self.runner.clear_outputs())
    }

    pub fn invoke(&mut self, observer: Option<&mut dyn Observer>) -> Result<()> {
        self.runner.invoke(self.cpu, observer, None, |_, _| {})
    }
}
