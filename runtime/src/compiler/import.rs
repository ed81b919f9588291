//! Compiles each subgraph of a model file once, as its callers ask for it.

use alloc::{collections::BTreeSet, sync::Arc, vec, vec::Vec};
use core::cell::{Cell, OnceCell, RefCell};
use core::mem;

use super::constants::Constants;
use super::external::{ExternalBuffers, Part};
use super::limits::{self, Allowance, MAX_NESTING};
use super::table::Found;
use super::{Compiler, Program, Request, op_name};
use crate::delegate::Delegate;
use crate::graph::{Graph, TensorInfo};
use crate::model::{Model, schema};
use crate::{Error, Lease, Result, Routine, SharedBytes, invalid, unsupported};

/// The custom ops in which vendors' compilers wrap code for their own chips.
const ACCELERATORS: [(&str, &str); 2] =
    [("edgetpu-custom-op", "an Edge TPU"), ("ethos-u", "an Ethos-U")];

pub(super) struct Importer<'m> {
    pub model: Model<'m>,
    pub file: &'m SharedBytes,
    external: ExternalBuffers<'m>,
    pub compiler: &'m Compiler<'m>,
    pub keeps_intermediates: bool,
    constants: RefCell<Constants>,
    allowance: RefCell<Allowance>,
    /// What has been built, other than constants.
    structures: RefCell<Lease>,
    /// By operator code: its name, and who lowers it.
    pub ops: Vec<(Arc<str>, Option<Handler<'m>>)>,
    subgraphs: RefCell<Vec<Progress>>,
    /// For each subgraph being compiled, the nesting of the deepest one that it has called.
    open: RefCell<Vec<usize>>,
    state_count: Cell<usize>,
    /// How many more bytes of subgraphs may be copied into their callers.
    inlining_left: Cell<usize>,
    /// By subgraph, the bytes of one such copy.
    copy_sizes: Vec<OnceCell<Option<usize>>>,
    /// The subgraphs' names with their positions, sorted on first use.
    names: OnceCell<Vec<(&'m str, usize)>>,
}

#[derive(Clone, Copy)]
pub(super) enum Handler<'m> {
    Table(Found<'m>),
    Delegate(&'m dyn Delegate),
}

#[derive(Clone)]
enum Progress {
    Untouched,
    Compiling,
    Done { routine: Arc<Routine>, nesting: usize },
}

pub(super) fn import(
    compiler: &Compiler,
    file: &SharedBytes,
    request: &Request,
) -> Result<Program> {
    let model = Model::read((**file).as_ref())?;
    limits::check(&model)?;
    let ops = model.operator_codes().iter().map(|code| {
        let name = op_name(code);
        let is_custom = code.builtin() == schema::BuiltinOperator::CUSTOM;
        let handler = match (compiler.ops.find(code), compiler.delegate) {
            (Some(found), _) => Some(Handler::Table(found)),
            (None, Some(delegate)) if is_custom && delegate.has_op(&name)? => {
                Some(Handler::Delegate(delegate))
            }
            (None, _) => None,
        };
        Ok((name.into(), handler))
    });
    let importer = Importer {
        model,
        file,
        external: ExternalBuffers::new(model, request.read),
        compiler,
        keeps_intermediates: request.keeps_intermediates,
        constants: RefCell::default(),
        allowance: Allowance::new(model.bytes().len()).into(),
        structures: Lease::new(compiler.budget).into(),
        ops: ops.collect::<Result<_>>()?,
        subgraphs: RefCell::new(vec![Progress::Untouched; model.subgraphs().len()]),
        open: RefCell::default(),
        state_count: Cell::new(0),
        inlining_left: Cell::new(model.bytes().len().saturating_add(8 << 20)),
        names: OnceCell::new(),
        copy_sizes: vec![OnceCell::new(); model.subgraphs().len()],
    };
    importer.check_ops()?;
    let signatures = model.signature_defs().iter().map(|signature| importer.signature(signature));
    Ok(Program { main: importer.entry(0)?, signatures: signatures.collect::<Result<_>>()? })
}

impl<'m> Importer<'m> {
    /// Names every missing op at once, so that nobody finds them one by one.
    fn check_ops(&self) -> Result<()> {
        let operators =
            self.model.subgraphs().iter().flat_map(|subgraph| subgraph.operators().iter());
        let used = operators.map(|operator| &self.ops[operator.opcode_index() as usize]);
        let mut missing = BTreeSet::<&str>::new();
        missing.extend(used.filter(|op| op.1.is_none()).map(|op| &*op.0));
        if missing.is_empty() {
            return Ok(());
        }
        if let Some(&(op, chip)) = ACCELERATORS.iter().find(|(op, _)| missing.contains(op)) {
            return Err(unsupported!(
                "the model was compiled for {chip}, and needs its op {op}; use the file from before that compiler"
            ));
        }
        Err(unsupported!(
            "the model needs ops that are not available: {}",
            Vec::from_iter(missing).join(", ")
        ))
    }

    /// Counts `count` things of `size` bytes against the budget, until the model is loaded.
    pub fn hold(&self, count: usize, size: usize) -> Result<()> {
        let mut lease = self.structures.borrow_mut();
        let bytes = lease.bytes() + count as u64 * size as u64;
        lease.cover_bookkeeping(bytes)
    }

    /// Counts data that has to be read or written.
    pub fn require(&self, bytes: u64) -> Result<()> {
        self.allowance.borrow_mut().require(bytes)
    }

    /// The file that holds a tensor's data, and where, if that is not the model's own.
    pub fn external_data(&self, tensor: schema::Tensor) -> Result<Option<Part>> {
        self.external.find(tensor.external_buffer(), &mut self.allowance.borrow_mut())
    }

    pub fn finish(&self, graph: Graph) -> Result<Arc<Routine>> {
        let (constants, allowance) = (&self.constants, &self.allowance);
        self.compiler.run_passes(
            graph,
            &mut constants.borrow_mut(),
            &mut allowance.borrow_mut(),
            true,
        )
    }

    pub fn next_state(&self) -> usize {
        self.state_count.replace(self.state_count.get() + 1)
    }

    pub fn subgraph_position(&self, index: i64) -> Result<usize> {
        let position = usize::try_from(index).ok();
        (position.filter(|&position| position < self.model.subgraphs().len()))
            .ok_or_else(|| invalid!("there is no subgraph {index}"))
    }

    pub fn subgraph_named(&self, name: &str) -> Result<usize> {
        let names = self.names.get_or_init(|| {
            let mut names =
                Vec::from_iter(self.model.subgraphs().iter().map(|it| it.name()).zip(0..));
            crate::sort::by(&mut names, Ord::cmp);
            names
        });
        let found =
            names.get(names.partition_point(|own| own.0 < name)).filter(|own| own.0 == name);
        found.map(|own| own.1).ok_or_else(|| invalid!("there is no subgraph named {name}"))
    }

    pub fn routine(&self, index: usize) -> Result<Arc<Routine>> {
        let progress = self.subgraphs.borrow().get(index).cloned();
        match progress.ok_or_else(|| invalid!("there is no subgraph {index}"))? {
            Progress::Done { routine, nesting } => self.note_call(nesting).map(|()| routine),
            _ => {
                let (graph, nesting) = self.lower_nested(index)?;
                let routine = self.finish(graph)?;
                self.subgraphs.borrow_mut()[index] =
                    Progress::Done { routine: routine.clone(), nesting };
                Ok(routine)
            }
        }
    }

    /// A subgraph to copy into its caller, within bounds: copies within copies can grow exponentially.
    pub fn copy_to_inline(&self, index: usize) -> Result<Option<Graph>> {
        let size = *self.copy_sizes[index].get_or_init(|| self.copy_size(self.subgraph(index)));
        let Some(left) = size.and_then(|size| self.inlining_left.get().checked_sub(size)) else {
            return Ok(None);
        };
        self.inlining_left.set(left);
        Ok(Some(self.lower_nested(index)?.0))
    }

    /// `None` if the subgraph has state tensors, which a call clears and a copy would not.
    fn copy_size(&self, subgraph: schema::SubGraph) -> Option<usize> {
        let entries = subgraph.tensors().len() + subgraph.operators().len() + 1;
        let operands = limits::operands(subgraph).saturating_mul(size_of::<usize>());
        let size = entries.saturating_mul(size_of::<TensorInfo>()).saturating_add(operands);
        subgraph.tensors().iter().try_fold(size, |size, tensor| {
            let data = self.model.buffer(tensor.buffer()).len();
            (!tensor.is_variable()).then(|| size.saturating_add(data))
        })
    }

    /// Lowers a subgraph on behalf of the open ones, and tells how deep its calls go.
    pub fn lower_nested(&self, index: usize) -> Result<(Graph, usize)> {
        if self.open.borrow().len() == MAX_NESTING {
            return Err(too_deep());
        }
        let before = mem::replace(&mut self.subgraphs.borrow_mut()[index], Progress::Compiling);
        if matches!(before, Progress::Compiling) {
            return Err(unsupported!("subgraph {index} calls itself"));
        }
        self.open.borrow_mut().push(0);
        let graph = self.lower(index);
        let nesting = self.open.borrow_mut().pop().unwrap_or(0) + 1;
        self.subgraphs.borrow_mut()[index] = before;
        let graph = graph?;
        self.note_call(nesting).map(|()| (graph, nesting))
    }

    fn note_call(&self, nesting: usize) -> Result<()> {
        if let Some(deepest) = self.open.borrow_mut().last_mut() {
            *deepest = nesting.max(*deepest);
        }
        if nesting > MAX_NESTING { Err(too_deep()) } else { Ok(()) }
    }

    pub fn subgraph(&self, index: usize) -> schema::SubGraph<'m> {
        self.model.subgraphs().get(index).unwrap_or_default()
    }
}

fn too_deep() -> Error {
    unsupported!("subgraphs are nested over {MAX_NESTING} deep")
}
