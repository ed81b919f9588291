//! Turns a model file into routines: lowers its ops, folds constants, hands partitions to the
//! delegate, fuses, and packs weights. Nothing here depends on input shapes.

mod constants;
mod entries;
mod external;
mod folding;
mod import;
mod limits;
mod lowering;
pub(crate) mod passes;
mod program;
mod rewriter;
pub(crate) mod schedule;
mod sparse;
mod string_ids;
mod subgraph;
mod table;
mod tensors;

use alloc::sync::Arc;

use flexlite_kernels::InstructionSet;

use self::constants::Constants;
pub use self::external::ReadFile;
use self::limits::Allowance;
pub use self::limits::check as check_limits;
pub use self::lowering::Lowering;
pub use self::program::{Entry, Port, Program};
pub use self::rewriter::Rewriter;
pub use self::table::{Lower, OpKey, OpRow, OpTable, TypedBy, op_name};
use crate::delegate::{self, Delegate};
use crate::{Budget, Result, Routine, SharedBytes, Target, Tensor, graph::Graph, unsupported};

/// What to compile with, and for.
pub struct Compiler<'a> {
    /// The ops that the runtime runs itself.
    pub ops: &'a OpTable,
    /// Who gets the rest.
    pub delegate: Option<&'a dyn Delegate>,
    /// The processor to choose kernels for.
    pub target: Target,
    /// The limit on memory.
    pub budget: &'a Budget,
    /// Whether the file stays in memory anyway, as in flash, so that constants may point into it.
    /// Otherwise those that are still needed are copied, and the file is let go.
    pub keeps_file: bool,
}

/// What a caller asks of one model.
pub struct Request<'a> {
    /// Reads the weights that it keeps in other files.
    pub read: &'a ReadFile<'a>,
    /// Whether an [`Entry`] also gives what each of its operators writes. That prevents fusing.
    pub keeps_intermediates: bool,
}

impl Compiler<'_> {
    /// Checks and compiles a model file.
    pub fn compile(&self, file: SharedBytes) -> Result<Program> {
        let read = &|name: &str| Err(unsupported!("its data is in another file, {name:?}"));
        self.compile_with(file, &Request { read, keeps_intermediates: false })
    }

    /// [`compile`](Self::compile), with more to ask.
    pub fn compile_with(&self, file: SharedBytes, request: &Request) -> Result<Program> {
        import::import(self, &file, request)
    }

    /// Runs the passes over a graph that has just been lowered.
    pub fn finish(&self, graph: Graph) -> Result<Arc<Routine>> {
        self.finish_alone(graph, true)
    }

    /// [`finish`](Self::finish) for a device with kernels of its own: nodes are fused, but keep
    /// their plain forms and weights.
    pub fn finish_untuned(&self, graph: Graph) -> Result<Arc<Routine>> {
        self.finish_alone(graph, false)
    }

    fn finish_alone(&self, graph: Graph, tunes: bool) -> Result<Arc<Routine>> {
        let allowance = &mut Allowance::of(&graph);
        self.run_passes(graph, &mut Constants::default(), allowance, tunes)
    }

    // Its frame stays out of those that nested subgraphs repeat.
    #[inline(never)]
    fn run_passes(
        &self,
        mut graph: Graph,
        constants: &mut Constants,
        allowance: &mut Allowance,
        tunes: bool,
    ) -> Result<Arc<Routine>> {
        self.tidy(&mut graph, allowance)?;
        if let Some(delegate) = self.delegate
            && delegate.inline(&mut graph, self.budget)?
        {
            self.tidy(&mut graph, allowance)?;
        }
        schedule::group(&mut graph, self.delegate);
        if let Some(delegate) = self.delegate {
            let alone = Compiler { delegate: None, ..*self };
            let claims = |graph: &Graph, node: &_| delegate.claims(graph, node).then_some(());
            delegate::partition(&mut graph, claims, |(), part| delegate.compile(part, &alone))?;
        }
        if self.target.instruction_set != InstructionSet::Reference {
            // Each round fuses at least one node into a neighbour; real chains are short.
            for _ in 0..16 {
                if !rewriter::rewrite(&mut graph, self, |op, node| op.fuse(node))? {
                    break;
                }
                self.simplify(&mut graph, allowance)?;
            }
            if tunes {
                rewriter::rewrite(&mut graph, self, |op, node| op.tune(node))?;
                self.simplify(&mut graph, allowance)?;
            }
        }
        passes::drop_unused(&mut graph);
        let keep =
            |value: Tensor| if self.keeps_file { Ok(value) } else { value.detached(self.budget) };
        for info in &mut graph.tensors {
            info.constant =
                info.constant.take().map(|value| constants.share(value, keep)).transpose()?;
        }
        Ok(Routine::new(graph))
    }

    /// Readies nodes that have just been lowered.
    fn tidy(&self, graph: &mut Graph, allowance: &mut Allowance) -> Result<()> {
        passes::bypass_identities(graph);
        string_ids::stand_in(graph);
        self.simplify(graph, allowance)
    }

    fn simplify(&self, graph: &mut Graph, allowance: &mut Allowance) -> Result<()> {
        passes::drop_unused(graph);
        folding::fold_all(graph, (self.target, self.budget), allowance)
    }
}
