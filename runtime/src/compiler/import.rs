//! Lowers the subgraphs of a model file to graphs.

use alloc::{collections::BTreeSet, sync::Arc, vec, vec::Vec};
use core::cell::{Cell, RefCell};
use core::mem;

use super::constants::Constants;
use super::external::ExternalBuffers;
use super::table::Found;
use super::{Compiler, Entry, Lowering, Port, Program, Request, op_name};
use crate::delegate::Delegate;
use crate::graph::{Builder, Graph, Origin, TensorId, TensorInfo};
use crate::model::{Model, Vector, schema};
use crate::{
    ElementType, Error, Result, Routine, SharedBytes, Tensor, ensure, invalid, unsupported,
};

/// How deep subgraphs may call each other. Compiling and running them both use the stack.
const MAX_NESTING: usize = 32;

/// The custom ops in which vendors' compilers wrap code for their own chips.
const ACCELERATORS: [(&str, &str); 2] =
    [("edgetpu-custom-op", "an Edge TPU"), ("ethos-u", "an Ethos-U")];

pub(super) struct Importer<'m> {
    pub model: Model<'m>,
    pub file: &'m SharedBytes,
    pub external: ExternalBuffers<'m>,
    pub compiler: &'m Compiler<'m>,
    keeps_intermediates: bool,
    constants: RefCell<Constants>,
    /// By operator code: its name, and who lowers it.
    ops: Vec<(Arc<str>, Option<Handler<'m>>)>,
    subgraphs: RefCell<Vec<Progress>>,
    /// For each subgraph being compiled, the nesting of the deepest one that it has called.
    open: RefCell<Vec<usize>>,
    state_count: Cell<usize>,
    /// How many more bytes of subgraphs may be copied into their callers.
    inlining_left: Cell<usize>,
}

#[derive(Clone, Copy)]
enum Handler<'m> {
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
        ops: ops.collect::<Result<_>>()?,
        subgraphs: RefCell::new(vec![Progress::Untouched; model.subgraphs().len()]),
        open: RefCell::default(),
        state_count: Cell::new(0),
        inlining_left: Cell::new(model.bytes().len().saturating_add(8 << 20)),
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

    pub fn next_state(&self) -> usize {
        self.state_count.replace(self.state_count.get() + 1)
    }

    pub fn subgraph_position(&self, index: i64) -> Result<usize> {
        let position = usize::try_from(index).ok();
        (position.filter(|&position| position < self.model.subgraphs().len()))
            .ok_or_else(|| invalid!("there is no subgraph {index}"))
    }

    pub fn routine(&self, index: usize) -> Result<Arc<Routine>> {
        let progress = self.subgraphs.borrow().get(index).cloned();
        match progress.ok_or_else(|| invalid!("there is no subgraph {index}"))? {
            Progress::Done { routine, nesting } => self.note_call(nesting).map(|()| routine),
            _ => {
                let (graph, nesting) = self.lower_nested(index)?;
                let routine = self.compiler.finish_with(graph, &mut self.constants.borrow_mut())?;
                self.subgraphs.borrow_mut()[index] =
                    Progress::Done { routine: routine.clone(), nesting };
                Ok(routine)
            }
        }
    }

    /// A routine of its own, since callers of the subgraph expect only its outputs.
    fn routine_with_intermediates(
        &self,
        index: usize,
        results: &mut Vec<usize>,
    ) -> Result<Arc<Routine>> {
        let (mut graph, _) = self.lower_nested(index)?;
        for id in self.subgraph(index).operators().iter().flat_map(|op| op.outputs().iter()) {
            let id = TensorId(id as usize);
            // A second owner would make each update of a list copy it.
            if graph[id].element != ElementType::Variant {
                graph.outputs.push(id);
                results.push(id.0);
            }
        }
        self.compiler.finish_with(graph, &mut self.constants.borrow_mut())
    }

    /// A call clears state tensors, which a copy would not. And copies within copies can grow exponentially.
    pub fn copy_to_inline(&self, index: usize) -> Result<Option<Graph>> {
        let subgraph = self.subgraph(index);
        let entries = subgraph.tensors().len() + subgraph.operators().len() + 1;
        let data = subgraph.tensors().iter().map(|tensor| self.model.buffer(tensor.buffer()).len());
        let size =
            data.fold(entries.saturating_mul(size_of::<TensorInfo>()), usize::saturating_add);
        let has_state = subgraph.tensors().iter().any(|tensor| tensor.is_variable());
        let Some(left) = self.inlining_left.get().checked_sub(size).filter(|_| !has_state) else {
            return Ok(None);
        };
        self.inlining_left.set(left);
        Ok(Some(self.lower_nested(index)?.0))
    }

    /// Lowers a subgraph on behalf of the open ones, and tells how deep its calls go.
    fn lower_nested(&self, index: usize) -> Result<(Graph, usize)> {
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

    fn subgraph(&self, index: usize) -> schema::SubGraph<'m> {
        self.model.subgraphs().get(index).unwrap_or_default()
    }

    fn lower(&self, index: usize) -> Result<Graph> {
        let subgraph = self.subgraph(index);
        let describe = |(number, tensor): (usize, schema::Tensor<'m>)| {
            let place = format_args!("tensor {number} ({}) of subgraph {index}", tensor.name());
            self.tensor_info(tensor, subgraph).map_err(|error| error.in_model(place))
        };
        let mut graph = Graph {
            tensors: subgraph.tensors().iter().enumerate().map(describe).collect::<Result<_>>()?,
            nodes: Vec::new(),
            inputs: required(subgraph.inputs())?,
            outputs: required(subgraph.outputs())?,
        };
        for id in &graph.inputs {
            let info = &mut graph.tensors[id.0];
            (info.constant, info.state) = (None, None);
        }
        let mut written = Written::new(&graph);
        for (node, operator) in subgraph.operators().iter().enumerate() {
            let (op, handler) = &self.ops[operator.opcode_index() as usize];
            let origin = Origin { subgraph: index, node, op: op.clone() };
            self.lower_operator(&mut graph, &mut written, operator, *handler, origin.clone())
                .map_err(|error| error.in_model(origin))?;
        }
        for id in graph.outputs.clone() {
            written
                .read(id, &mut graph.tensors[id.0], self.compiler)
                .map_err(|error| error.within(format_args!("subgraph {index}")))?;
        }
        Ok(graph)
    }

    fn lower_operator(
        &self,
        graph: &mut Graph,
        written: &mut Written,
        operator: schema::Operator<'m>,
        handler: Option<Handler>,
        origin: Origin,
    ) -> Result<()> {
        let inputs: Vec<_> = operator.inputs().iter().map(optional).collect();
        let outputs = required(operator.outputs())?;
        inputs
            .iter()
            .flatten()
            .try_for_each(|&id| written.read(id, &mut graph.tensors[id.0], self.compiler))?;
        outputs.iter().try_for_each(|&id| written.write(id, &mut graph.tensors[id.0]))?;

        let first = graph.nodes.len();
        let builder = Builder::new(graph, inputs, outputs.clone(), origin, self.compiler.budget);
        let node = &mut Lowering { builder, importer: self, operator };
        match handler.expect("missing ops have been refused") {
            Handler::Table(found) => found.lower(node)?,
            Handler::Delegate(delegate) => delegate.lower(node)?,
        }
        let mut made = BTreeSet::<TensorId>::new();
        made.extend(graph.nodes[first..].iter().flat_map(|node| &node.outputs));
        let extra =
            outputs.iter().position(|id| !made.contains(id) && graph[*id].constant.is_none());
        extra.map_or(Ok(()), |position| Err(invalid!("the op has no output {position}")))
    }

    fn entry(&self, index: usize) -> Result<Entry> {
        let subgraph = self.subgraph(index);
        let mut results: Vec<usize> = subgraph.outputs().iter().map(|id| id as usize).collect();
        let routine = match self.keeps_intermediates {
            true => self.routine_with_intermediates(index, &mut results)?,
            false => self.routine(index)?,
        };
        let ports = |ids: Vector<'m, i32>| {
            let port = |(position, id): (usize, i32)| {
                let tensor = subgraph.tensors().get(id as usize).unwrap_or_default();
                let TensorInfo { element, stated_shape: shape, quantization, .. } =
                    routine.graph.tensors[id as usize].clone();
                let signature = if tensor.shape_signature().is_empty() {
                    tensor.shape()
                } else {
                    tensor.shape_signature()
                };
                let (name, shape_signature) = (tensor.name().into(), signature.iter().collect());
                Port {
                    name,
                    position,
                    tensor: id as usize,
                    element,
                    shape,
                    shape_signature,
                    quantization,
                }
            };
            ids.iter().enumerate().map(port).collect()
        };
        let (inputs, outputs) = (ports(subgraph.inputs()), ports(subgraph.outputs()));
        Ok(Entry { key: "".into(), subgraph: index, routine, inputs, outputs, results })
    }

    fn signature(&self, signature: schema::SignatureDef<'m>) -> Result<Entry> {
        let (key, entry) =
            (signature.signature_key(), self.entry(signature.subgraph_index() as usize)?);
        let renamed = |names: Vector<'m, schema::TensorMap<'m>>, ports: &[Port]| {
            let port = |named: schema::TensorMap| {
                let port = ports.iter().find(|port| port.tensor == named.tensor_index() as usize);
                let port = port.ok_or_else(|| {
                    invalid!(
                        "{} of signature {key} is not an operand of its subgraph",
                        named.name()
                    )
                })?;
                Ok(Port { name: named.name().into(), ..port.clone() })
            };
            names.iter().map(port).collect::<Result<Vec<Port>>>()
        };
        let (inputs, outputs) = (
            renamed(signature.inputs(), &entry.inputs)?,
            renamed(signature.outputs(), &entry.outputs)?,
        );
        Ok(Entry { key: key.into(), inputs, outputs, ..entry })
    }
}

fn too_deep() -> Error {
    unsupported!("subgraphs are nested over {MAX_NESTING} deep")
}

fn optional(index: i32) -> Option<TensorId> {
    usize::try_from(index).ok().map(TensorId)
}

fn required(indices: Vector<i32>) -> Result<Vec<TensorId>> {
    indices
        .iter()
        .map(|index| optional(index).ok_or_else(|| invalid!("only an op's inputs can be omitted")))
        .collect()
}

/// Checks that each tensor of the file is written once, before it is read.
struct Written(Vec<bool>);

impl Written {
    fn new(graph: &Graph) -> Self {
        let mut written: Vec<_> =
            graph.tensors.iter().map(|info| info.constant.is_some()).collect();
        graph.inputs.iter().for_each(|id| written[id.0] = true);
        Self(written)
    }

    fn read(&mut self, id: TensorId, info: &mut TensorInfo, compiler: &Compiler) -> Result<()> {
        if !self.0[id.0] && info.state.is_none() {
            // A constant with no elements has no data to tell it by.
            ensure!(
                info.stated_shape.contains(&0),
                "tensor {} is read, but has no data and no earlier op writes it",
                id.0
            );
            info.constant = Some(Tensor::zeros(info.element, &info.stated_shape, compiler.budget)?);
        }
        self.0[id.0] = true;
        Ok(())
    }

    fn write(&mut self, id: TensorId, info: &mut TensorInfo) -> Result<()> {
        ensure!(!self.0[id.0], "writes tensor {}, which already has a value", id.0);
        (self.0[id.0], info.state) = (true, None);
        Ok(())
    }
}
