//! All of an interpreter that lives in its heap.

use alloc::{sync::Arc, vec::Vec};

use flexlite_runtime::kernels::{Cpu, InstructionSet};
use flexlite_runtime::{Budget, Compiler, Entry, Error, ErrorKind, Instance, Invocation, Observer};
use flexlite_runtime::{OpTable, Port, Program, Result, Session, Tensor};

use crate::Ops;

pub struct Loaded {
    pub session: Session,
    program: Program,
    cpu: Cpu<'static>,
    /// The signature in use.
    signature: Option<usize>,
    /// The subgraphs used so far.
    runners: Vec<Runner>,
}

/// One subgraph with its operands.
struct Runner {
    subgraph: usize,
    instance: Instance,
    inputs: Vec<Tensor>,
    /// Empty until an invoke has succeeded.
    outputs: Vec<Tensor>,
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
        let session = Session::new(budget);
        Ok(Self { session, program, cpu, signature: None, runners: Vec::new() })
    }

    pub fn entry(&self) -> &Entry {
        self.signature.map_or(&self.program.main, |position| &self.program.signatures[position])
    }

    pub fn use_signature(&mut self, key: &str) -> Result<()> {
        let position = self.program.signatures.iter().position(|signature| signature.key == key);
        if position.is_none() && !key.is_empty() {
            return Err(usage(format_args!("there is no signature {key:?}")));
        }
        self.signature = position;
        Ok(())
    }

    pub fn input(&self, position: usize) -> Result<&Port> {
        let port = self.entry().inputs.get(position);
        port.ok_or_else(|| usage(format_args!("there is no input {position}")))
    }

    /// A new shape clears the subgraph's state, as it does on a host.
    pub fn set_input(&mut self, position: usize, value: Tensor) -> Result<()> {
        let &Port { element, position, .. } = self.input(position)?;
        if value.element() != element {
            return Err(usage(format_args!("the input takes {element}, not {value}")));
        }
        let (runner, session) = self.runner()?;
        if value.shape() != runner.inputs[position].shape() {
            runner.instance.reset_states(session);
        }
        runner.inputs[position] = value;
        Ok(())
    }

    /// An input that nothing else holds.
    pub fn input_mut(&mut self, position: usize) -> Result<&mut Tensor> {
        let position = self.input(position)?.position;
        let (runner, session) = self.runner()?;
        let input = &mut runner.inputs[position];
        if input.element().bits() > 0 {
            session.pool.make_unique(input)?;
        }
        Ok(input)
    }

    /// This allocates nothing.
    pub fn output(&self, position: usize) -> Option<&Tensor> {
        let Entry { subgraph, outputs, .. } = self.entry();
        let runner = self.runners.iter().find(|runner| runner.subgraph == *subgraph)?;
        runner.outputs.get(outputs.get(position)?.position)
    }

    pub fn prepare(&mut self) -> Result<()> {
        let cpu = self.cpu;
        let (runner, session) = self.runner()?;
        runner.offer_inputs(session);
        let result = runner.instance.rehearse(session, cpu, &mut runner.outputs);
        runner.outputs.drain(..).for_each(|output| session.pool.recycle(output));
        result.map(drop)
    }

    pub fn invoke(&mut self, observer: Option<&mut dyn Observer>) -> Result<()> {
        let cpu = self.cpu;
        let (runner, session) = self.runner()?;
        runner.offer_inputs(session);
        let mut invocation = Invocation::new(session, cpu);
        invocation.observer = observer.map(|observer| observer as _);
        let result = runner.instance.run(&mut invocation, &mut runner.outputs);
        session.finish_invoke();
        result
    }

    /// The runner of the entry in use, which is made when it is first needed.
    fn runner(&mut self) -> Result<(&mut Runner, &mut Session)> {
        let Entry { subgraph, routine, .. } = self.entry();
        let position = self.runners.iter().position(|runner| runner.subgraph == *subgraph);
        if position.is_none() {
            let (graph, budget) = (routine.graph(), self.session.pool.budget());
            let inputs = graph.inputs.iter().map(|&id| &graph[id]);
            let inputs = inputs.map(|info| Tensor::zeros(info.element, &info.stated_shape, budget));
            self.runners.push(Runner {
                subgraph: *subgraph,
                instance: Instance::new(routine.clone()),
                inputs: inputs.collect::<Result<_>>()?,
                outputs: Vec::new(),
            });
        }
        let position = position.unwrap_or(self.runners.len() - 1);
        Ok((&mut self.runners[position], &mut self.session))
    }
}

impl Runner {
    /// Replaces the old outputs by the inputs, which a run turns into new outputs.
    fn offer_inputs(&mut self, session: &mut Session) {
        self.outputs.drain(..).for_each(|output| session.pool.recycle(output));
        self.outputs.extend_from_slice(&self.inputs);
    }
}

fn usage(cause: core::fmt::Arguments) -> Error {
    Error::new(ErrorKind::Usage, cause)
}
