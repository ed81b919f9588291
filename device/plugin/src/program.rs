//! Compiles a partition to steps: a plugin's kernels, and runs of nodes that the CPU has.

use std::{mem, sync::Arc};

use flexlite_device::tensorflow::{Operation, twins::Twins};
use flexlite_device::{Executable, Stream, Task};
use flexlite_runtime::{
    Compiler, Form, Graph, Node, Origin, Pool, Result, Tensor, TensorId, delegate, unsupported,
};

use crate::kernel::{Kernel, Operand};
use crate::value::{Data, Type, Value};
use crate::{device::PluginDevice, graph_def, stream::PluginStream, task::PluginTask};

/// Everything that a launch would otherwise look up. Tensors are named by their slots.
pub struct Program {
    pub slots: usize,
    /// Each is none if nothing reads it.
    pub inputs: Vec<Option<usize>>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Read>,
    /// By slot, whether a step reads it on the host.
    read_on_host: Vec<bool>,
}

pub struct Step {
    pub work: Work,
    pub reads: Vec<Read>,
    /// Each is none if nothing reads it.
    pub writes: Vec<Option<usize>>,
    pub origin: Origin,
}

pub enum Work {
    Kernel(Kernel),
    Cpu(Arc<CpuRun>),
}

pub struct CpuRun(pub Box<dyn Executable>);

pub enum Read {
    Slot {
        slot: usize,
        is_last: bool,
    },
    /// It is where its reader needs it.
    Constant(Value),
    /// A constant that is an output.
    Known(Tensor),
}

struct Shared(Arc<Program>);

impl Executable for Shared {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(PluginTask::new(self.0.clone()))
    }

    fn reads_on_host(&self, position: usize) -> bool {
        self.0.inputs.get(position).copied().flatten().is_some_and(|slot| self.0.read_on_host[slot])
    }
}

pub fn compile(
    device: &PluginDevice,
    mut graph: Graph,
    compiler: &Compiler,
) -> Result<Box<dyn Executable>> {
    let (offer, is_cpu) = (&device.offer, device.hardware.is_none());
    let is_op = |node: &Node| node.form.downcast::<Operation>().is_some();
    for node in mem::take(&mut graph.nodes) {
        if is_cpu || is_op(&node) {
            graph.nodes.push(node);
        } else {
            Twins::of(&graph, &node)?.append(&mut graph, node, compiler.budget)?;
        }
    }
    bypass_identities(&mut graph);
    if let Some(optimizer) = offer.optimizer.filter(|_| graph.nodes.iter().all(is_op)) {
        graph = optimizer.optimize(graph, device, compiler.budget)?;
        bypass_identities(&mut graph);
    }

    let best = |node: &Node| offer.best(node.form.downcast()?).ok();
    if is_cpu && graph.nodes.iter().all(|node| best(node).is_none()) {
        return device.cpu.compile(graph, compiler);
    }
    delegate::partition(
        &mut graph,
        |_, node| best(node).is_none().then_some(()),
        |(), nodes| Ok(Form::Delegated(Arc::new(CpuRun(device.cpu.compile(nodes, compiler)?)))),
    )?;

    let mut linker = Linker {
        device,
        graph: &graph,
        stream: None,
        pool: Pool::new(compiler.budget.clone()),
        is_read_later: vec![false; graph.tensors.len()],
        read_on_host: vec![false; graph.tensors.len()],
    };
    // From the end backwards, so that each tensor's last reader is met first.
    let mut outputs = Vec::new();
    for &id in graph.outputs.iter().rev() {
        outputs.push(match &graph[id].constant {
            Some(value) => Read::Known(linker.own_copy(value)?),
            None => linker.slot(id, false),
        });
    }
    let mut steps = Vec::new();
    for (position, node) in graph.nodes.iter().enumerate().rev() {
        steps.push(linker.step(node, position).map_err(|error| error.within(&node.origin))?);
    }
    outputs.reverse();
    steps.reverse();
    linker.stream.iter_mut().try_for_each(Stream::synchronize)?;
    let inputs = graph.inputs.iter().map(|&id| linker.written(id)).collect();
    let (slots, read_on_host) = (graph.tensors.len(), linker.read_on_host);
    Ok(Box::new(Shared(Arc::new(Program { slots, inputs, steps, outputs, read_on_host }))))
}

struct Linker<'a> {
    device: &'a PluginDevice,
    graph: &'a Graph,
    /// Carries the constants.
    stream: Option<PluginStream>,
    pool: Pool,
    is_read_later: Vec<bool>,
    read_on_host: Vec<bool>,
}

impl Linker<'_> {
    fn step(&mut self, node: &Node, position: usize) -> Result<Step> {
        let writes = node.outputs.iter().map(|&id| self.written(id)).collect();
        let (ids, mut reads) = (Vec::from_iter(node.reads()), Vec::new());
        let work = if let Some(op) = node.form.downcast::<Operation>() {
            let found = self.device.offer.best(op)?.only()?;
            let name = graph_def::node_name(op, position);
            let kernel = Kernel::new(found, op, &name, self.device.hardware.is_none());
            let kernel = kernel.map_err(|error| error.within(found.1))?;
            for (&id, &operand) in ids.iter().zip(&kernel.inputs).rev() {
                reads.push(self.read(id, operand)?);
            }
            Work::Kernel(kernel)
        } else {
            reads.extend(ids.iter().rev().map(|&id| self.slot(id, true)));
            let Form::Delegated(run) = node.form.clone() else {
                unreachable!("it was partitioned")
            };
            Work::Cpu(run.downcast().map_err(|_| unsupported!("no device has a kernel for it"))?)
        };
        reads.reverse();
        Ok(Step { work, reads, writes, origin: node.origin.clone() })
    }

    fn written(&self, id: TensorId) -> Option<usize> {
        self.is_read_later[id.0].then_some(id.0)
    }

    fn slot(&mut self, id: TensorId, is_on_host: bool) -> Read {
        self.read_on_host[id.0] |= is_on_host;
        Read::Slot { slot: id.0, is_last: !mem::replace(&mut self.is_read_later[id.0], true) }
    }

    fn read(&mut self, id: TensorId, Operand { of, is_on_host }: Operand) -> Result<Read> {
        match &self.graph[id].constant {
            Some(value) => self.constant(value, of, is_on_host).map(Read::Constant),
            None => Ok(self.slot(id, is_on_host)),
        }
    }

    fn constant(&mut self, value: &Tensor, of: Type, is_on_host: bool) -> Result<Value> {
        if !is_on_host && self.stream.is_none() {
            self.stream = self.device.stream()?;
        }
        let Some(stream) = self.stream.as_mut().filter(|_| !is_on_host) else {
            return Value::on_host(of, self.own_copy(value)?, &mut self.pool);
        };
        let data = Data::Device(self.device.mirror(stream, value, self.pool.budget())?);
        Ok(Value { of, shape: value.shape().into(), data })
    }

    /// A constant may point into the model's file, which is not to be kept for it.
    fn own_copy(&self, value: &Tensor) -> Result<Tensor> {
        match value.bytes() {
            [] => Ok(value.clone()),
            bytes => Tensor::from_bytes(value.element(), value.shape(), bytes, self.pool.budget()),
        }
    }
}

pub fn is_identity(node: &Node) -> bool {
    const NAMES: [&str; 5] =
        ["Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient"];
    node.form.downcast::<Operation>().is_some_and(|op| NAMES.contains(&op.name()))
}

/// Makes the readers of an identity read its input.
fn bypass_identities(graph: &mut Graph) {
    let mut renamed = Vec::from_iter((0..graph.tensors.len()).map(TensorId));
    graph.nodes.retain_mut(|node| {
        node.inputs.iter_mut().flatten().for_each(|id| *id = renamed[id.0]);
        let pairs = || node.reads().zip(&node.outputs);
        let is_bypassed = is_identity(node)
            && pairs().all(|(from, to)| graph.tensors[from.0].is_like(&graph.tensors[to.0]));
        if is_bypassed {
            pairs().for_each(|(from, to)| renamed[to.0] = from);
        }
        !is_bypassed
    });
    graph.outputs.iter_mut().for_each(|id| *id = renamed[id.0]);
}
