//! Runs parts of a model on behalf of another runtime, as the delegate for LiteRT does.

use crate::delegate::FlexDelegate;
use crate::interpreter::start_threads;
use crate::runtime::delegate::Delegate;
use crate::runtime::kernels::{Cpu, pool::ThreadPool};
use crate::runtime::{
    Builder, Compiler, Graph, Instance, Invocation, OpTable, Pool, Session, Target, unsupported,
};
use crate::session::{Setup, give_paths};
use crate::{Budget, Options, Result, Tensor};

/// Compiles and runs graphs that share resources, memory and threads, as one interpreter's do.
pub struct Guest {
    delegate: FlexDelegate,
    target: Target,
    weights: Budget,
    threads: ThreadPool,
    session: Session,
}

impl Guest {
    /// One with no state yet.
    pub fn new(options: &Options) -> Result<Self> {
        let target = options.target()?;
        Ok(Self {
            delegate: options.delegate()?,
            target,
            weights: Budget::new(options.memory_limit),
            threads: start_threads(target.threads)?,
            session: Setup::new(options)?.start(),
        })
    }

    /// The budget for constants.
    pub fn weights(&self) -> &Budget {
        &self.weights
    }

    /// Where inputs come from, and outputs go back to.
    pub fn pool(&mut self) -> &mut Pool {
        &mut self.session.pool
    }

    /// Whether it runs the custom op of this name, such as `FlexErf`.
    pub fn has_op(&self, name: &str) -> Result<bool> {
        self.delegate.has_op(name)
    }

    /// Adds the Flex operator that has these custom options.
    pub fn lower(&self, node: &mut Builder, options: &[u8]) -> Result<()> {
        let function =
            &|name: &str| Err(unsupported!("a delegate cannot call the subgraph {name:?}"));
        let form = self.delegate.form(node, options, function)?;
        node.lower_to(form)
    }

    /// Folds, fuses and packs a graph. Constants that point into other memory keep doing so.
    pub fn compile(&self, graph: Graph) -> Result<Instance> {
        let compiler = Compiler {
            ops: &OpTable::new(&[]),
            delegate: Some(&self.delegate),
            target: self.target,
            budget: &self.weights,
            keeps_file: true,
        };
        compiler.finish(graph).map(Instance::new)
    }

    /// See [`Instance::rehearse`].
    pub fn rehearse(&mut self, graph: &mut Instance, operands: &mut Vec<Tensor>) -> Result<bool> {
        graph.rehearse(&mut self.session, cpu(self.target, &self.threads), operands)
    }

    /// Runs a graph, which may use the files that `paths` names. `operands` holds its inputs before
    /// and its outputs after.
    pub fn run(
        &mut self,
        graph: &mut Instance,
        operands: &mut Vec<Tensor>,
        paths: &[Tensor],
    ) -> Result<()> {
        self.threads.revive();
        give_paths(&mut self.session, paths);
        let cpu = cpu(self.target, &self.threads);
        graph.run(&mut Invocation::new(&mut self.session, cpu), operands)
    }

    /// See [`Session::finish_invoke`].
    pub fn finish_invoke(&mut self) {
        self.session.finish_invoke();
    }
}

fn cpu(target: Target, threads: &ThreadPool) -> Cpu<'_> {
    Cpu::new(target.instruction_set, threads).expect("the options have checked the processor")
}
