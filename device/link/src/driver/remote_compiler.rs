//! Compiles for a processor that has only some kernels and little memory, and decides what it takes.

use alloc::{boxed::Box, collections::BTreeMap, sync::Arc, sync::Weak, vec, vec::Vec};
use core::{any::Any, slice};

use flexlite_device::KernelRegistry;
use flexlite_runtime::{
    Budget, Compiler, ElementType, Error, ErrorKind, Form, Graph, Kernel, Node, OpTable, Result,
    Routine, Source, Stage, Target, TensorId, shape::Shape, unsupported,
};

use super::lock::Lock;
use super::plan::{self, Output};

/// The ranks to try for an input whose shape nothing tells, as in an eager op.
const LIKELY_RANKS: [usize; 3] = [0, 2, 4];

pub struct RemoteCompiler {
    pub target: Target,
    /// Lowers TensorFlow's ops.
    pub ops: KernelRegistry,
    memory: u64,
    has_kernel: Box<dyn Fn(Kernel) -> bool + Send + Sync>,
    /// A node is asked about several times, in graphs of its own and of others.
    verdicts: Lock<BTreeMap<Key, Verdict>>,
}

/// The address of a node's form, its place in the model, and its operands as they are stated.
type Key = (usize, [usize; 2], Vec<(u8, Shape)>);

/// What was found out about a node. The memory that it was promised stays so while its form lives.
struct Verdict {
    form: Weak<dyn Any + Send + Sync>,
    /// The shapes of what it reads and then of what it writes, if it could be planned.
    shapes: Vec<Shape>,
    needs: Result<Needs>,
}

/// Bytes of the device's memory.
#[derive(Clone, Copy, Default)]
struct Needs {
    /// Weights and plans, which stay there.
    lasting: u64,
    /// Tensors and scratch, which nodes take turns with.
    working: u64,
}

impl RemoteCompiler {
    pub fn new(
        target: Target,
        ops: KernelRegistry,
        memory: u32,
        has_kernel: impl Fn(Kernel) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (memory, has_kernel) = (memory.into(), Box::new(has_kernel));
        Self { target, ops, memory, has_kernel, verdicts: Lock::default() }
    }

    /// Whether the device has the kernels for this node, and room for it beside those before it.
    pub fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        let (key, mut verdicts) = (key(graph, node), self.verdicts.lock());
        if !verdicts.contains_key(&key) {
            verdicts.retain(|_, verdict| verdict.form.strong_count() > 0);
            let mut shapes = Vec::new();
            let needs = self.probe(graph, node, &verdicts, &mut shapes);
            let needs = needs.and_then(|needs| self.fit(needs, &verdicts));
            verdicts
                .insert(key.clone(), Verdict { form: Arc::downgrade(&form(node)), shapes, needs });
        }
        verdicts[&key].needs.clone().map(drop)
    }

    /// Compiles nodes that were accepted. They are fused unless the device lacks a kernel for that.
    pub fn compile(&self, partition: Graph, budget: &Budget) -> Result<Arc<Routine>> {
        let shapes = {
            let verdicts = self.verdicts.lock();
            Vec::from_iter(partition.inputs.iter().map(|&id| shape_of(id, &partition, &verdicts)))
        };
        let fused = self.finish(partition.clone(), budget)?;
        // Any other error may be due to a shape that was only guessed.
        let stage = plan::stage(&fused, &shapes, self.target, budget);
        if stage.map_or(true, |stage| self.check_kernels(&stage).is_ok()) {
            return Ok(fused);
        }
        drop(fused);
        // Nothing is fused across a tensor that the caller wants.
        let (mut apart, count) = (partition.clone(), partition.outputs.len());
        apart.outputs.extend(partition.nodes.iter().flat_map(|node| &node.outputs));
        let mut graph = self.finish(apart, budget)?.graph().clone();
        graph.outputs.truncate(count);
        Ok(Routine::new(graph))
    }

    fn finish(&self, graph: Graph, budget: &Budget) -> Result<Arc<Routine>> {
        let (ops, target) = (&OpTable::new(&[]), self.target);
        Compiler { ops, delegate: None, target, budget, keeps_file: true }
            .finish(self.ops.lower(graph, budget)?)
    }

    fn check_kernels(&self, stage: &Stage) -> Result<()> {
        let kernels = stage.kernel_paths.iter().zip(stage.plan().kernels);
        // Every one is asked about, for the sake of a `Repertoire`.
        let lacking = kernels.filter(|&(&path, &run)| !(self.has_kernel)(Kernel { path, run }));
        lacking.last().map_or(Ok(()), |(path, _)| Err(plan::lacks(path)))
    }

    /// Compiles and plans a node on its own, and sets the shapes of its operands.
    fn probe(
        &self,
        graph: &Graph,
        node: &Node,
        verdicts: &BTreeMap<Key, Verdict>,
        shapes: &mut Vec<Shape>,
    ) -> Result<Needs> {
        if let Some(id) = operands(node).find(|&id| graph[id].element.bits() == 0) {
            return Err(unsupported!("{} tensors stay on the host", graph[id].element));
        }
        let explain = |error: Error| match error.kind() {
            ErrorKind::OutOfMemory => self.too_large(),
            _ => error,
        };
        // Enough for weights in two forms, so that a huge node costs the host little.
        let budget = &Budget::new((4 * self.memory + (1 << 16)).try_into().unwrap_or(usize::MAX));
        let alone = graph.excerpt(slice::from_ref(node), |_| true);
        let routine = self.finish(alone.graph, budget).map_err(explain)?;
        let plan_with = |rank| {
            let guess = |shape: Shape| if shape.is_empty() { vec![1; rank].into() } else { shape };
            let inputs = alone.inputs.iter().map(|&id| guess(shape_of(id, graph, verdicts)));
            let inputs = Vec::from_iter(inputs);
            plan::stage(&routine, &inputs, self.target, budget).map(|stage| (inputs, stage))
        };
        let mut planned = plan_with(LIKELY_RANKS[0]);
        for &rank in &LIKELY_RANKS[1..] {
            planned = planned.or_else(|first| plan_with(rank).or(Err(first)));
        }
        let (inputs, stage) = planned.map_err(explain)?;

        let outputs = plan::outputs(routine.graph(), &stage, &inputs)?;
        shapes.extend(node.reads().map(|id| match alone.inputs.iter().position(|&it| it == id) {
            Some(position) => inputs[position].clone(),
            None => graph[id].stated_shape.clone(),
        }));
        shapes.extend(outputs.into_iter().map(|Output { shape, .. }| shape));
        self.check_kernels(&stage)?;

        let weights = stage.sources.iter().map(|source| match source {
            Source::Known(value) => rounded(value.bytes().len() as u64),
            Source::Given(_) => 0,
        });
        let own = operands(node).zip(&*shapes).filter(|(id, _)| graph[*id].constant.is_none());
        let own = own.map(|(id, shape)| size(graph[id].element, shape));
        let others = passing_by(graph, node)
            .map(|id| size(graph[id].element, &shape_of(id, graph, verdicts)));
        Ok(Needs {
            lasting: weights.sum::<u64>() + rounded(plan::size(&stage)),
            working: own.chain(others).fold(stage.arena_size as u64, u64::saturating_add),
        })
    }

    fn fit(&self, needs: Needs, verdicts: &BTreeMap<Key, Verdict>) -> Result<Needs> {
        // Twice, since a partition's own inputs and outputs stay for as long as it runs.
        let total = |all: Needs| all.lasting.saturating_add(all.working.saturating_mul(2));
        let accepted = verdicts.values().filter_map(|verdict| verdict.needs.as_ref().ok());
        let all = accepted.fold(needs, |all, other| Needs {
            lasting: all.lasting + other.lasting,
            working: all.working.max(other.working),
        });
        if total(needs) > self.memory {
            return Err(self.too_large());
        }
        if total(all) > self.memory {
            return Err(unsupported!("other ops have filled the device's {} bytes", self.memory));
        }
        Ok(needs)
    }

    fn too_large(&self) -> Error {
        unsupported!("it does not fit the device's {} bytes", self.memory)
    }
}

fn form(node: &Node) -> Arc<dyn Any + Send + Sync> {
    match node.form.clone() {
        Form::Planned(op) => op,
        Form::Dynamic(op) => op,
        Form::Delegated(op) => op,
    }
}

fn operands(node: &Node) -> impl Iterator<Item = TensorId> {
    node.reads().chain(node.outputs.iter().copied())
}

fn key(graph: &Graph, node: &Node) -> Key {
    let stated = operands(node).map(|id| (graph[id].element as u8, graph[id].stated_shape.clone()));
    (Arc::as_ptr(&form(node)).addr(), [node.origin.subgraph, node.origin.node], stated.collect())
}

/// The shape that a tensor had when a node with it was planned, or else the one that is stated.
fn shape_of(id: TensorId, graph: &Graph, verdicts: &BTreeMap<Key, Verdict>) -> Shape {
    let planned = graph.nodes.iter().find_map(|node| {
        let position = operands(node).position(|operand| operand == id)?;
        verdicts.get(&key(graph, node))?.shapes.get(position)
    });
    planned.unwrap_or(&graph[id].stated_shape).clone()
}

/// The results of earlier nodes that wait for later ones while this node runs.
fn passing_by<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = TensorId> {
    let position = graph.nodes.iter().position(|other| core::ptr::eq(other, node)).unwrap_or(0);
    let lifetimes = graph.lifetimes();
    let earlier = graph.nodes[..position].iter().flat_map(|earlier| &earlier.outputs).copied();
    earlier.filter(move |&id| lifetimes[id.0] > position && node.reads().all(|read| read != id))
}

fn size(element: ElementType, shape: &[usize]) -> u64 {
    rounded(flexlite_runtime::shape::element_count(shape).map_or(0, |it| element.bytes_for(it)))
}

fn rounded(len: u64) -> u64 {
    len.next_multiple_of(flexlite_runtime::executor::ALIGNMENT as u64)
}
