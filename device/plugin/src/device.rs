//! A plugin's platform and devices, or the CPU with what plugins add to it, behind the driver traits.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, Weak, atomic::Ordering::Relaxed};

use flexlite_device::tensorflow::{DataType, Operation, proto::OpDef, twins::Twins};
use flexlite_device::{
    Copied, Description, Device, Executable, Platform, ProfileEvent, Reach, Stream,
};
use flexlite_runtime::{Budget, Compiler, Graph, Node, Result, Tensor, Types};

use crate::memory::{Allocation, Hardware};
use crate::stream::{Counts, PluginStream};
use crate::{driver::Driver, lock, offer::Offer, program};

pub struct PluginPlatform {
    /// None if it is the CPU's.
    pub driver: Option<&'static Driver>,
    pub offer: Arc<Offer>,
    pub cpu: Arc<dyn Platform>,
}

impl Platform for PluginPlatform {
    fn name(&self) -> &str {
        self.driver.map_or(self.cpu.name(), |driver| &driver.name)
    }

    fn device_type(&self) -> &str {
        self.driver.map_or(self.cpu.device_type(), |driver| &driver.device_type)
    }

    fn device_count(&self) -> Result<usize> {
        self.driver.map_or(Ok(1), Driver::device_count)
    }

    fn open(&self, ordinal: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(self.device(ordinal)?))
    }

    fn file(&self) -> Option<&str> {
        self.driver.map(|driver| driver.file)
    }
}

impl PluginPlatform {
    pub fn device(&self, ordinal: usize) -> Result<PluginDevice> {
        Ok(PluginDevice {
            name: format!(
                "/job:localhost/replica:0/task:0/device:{}:{ordinal}",
                self.device_type()
            ),
            hardware: self.driver.map(|driver| driver.open(ordinal)).transpose()?,
            offer: self.offer.clone(),
            cpu: self.cpu.open(0)?,
            counts: Arc::default(),
            constants: Mutex::default(),
        })
    }
}

pub struct PluginDevice {
    pub name: String,
    /// None if it is the CPU.
    pub hardware: Option<&'static Hardware>,
    pub offer: Arc<Offer>,
    pub cpu: Arc<dyn Device>,
    counts: Arc<Counts>,
    /// Uploaded constants by a keyed hash of their values, so that partitions and subgraphs share them.
    constants: Mutex<HashMap<u64, Weak<Allocation>>>,
}

impl PluginDevice {
    pub fn stream(&self) -> Result<Option<PluginStream>> {
        self.hardware.map(|hardware| PluginStream::new(hardware, self.counts.clone())).transpose()
    }

    /// A constant's copy on the device, which may be used once the stream has been waited for.
    pub fn mirror(
        &self,
        stream: &mut PluginStream,
        value: &Tensor,
        budget: &Budget,
    ) -> Result<Arc<Allocation>> {
        let mut constants = lock(&self.constants);
        let key =
            constants.hasher().hash_one((value.element() as u8, value.shape(), value.bytes()));
        if let Some(mirror) = constants.get(&key).and_then(Weak::upgrade) {
            return Ok(mirror);
        }
        let mirror = stream.upload(value, Some(budget))?;
        if constants.len() == constants.capacity() {
            constants.retain(|_, mirror| mirror.strong_count() > 0);
        }
        constants.insert(key, Arc::downgrade(&mirror));
        Ok(mirror)
    }

    fn has_kernels(&self, graph: &Graph, node: &Node) -> Result<()> {
        match node.form.downcast::<Operation>() {
            Some(op) => self.offer.best(op).map(drop),
            None => Twins::of(graph, node)?.ops().try_for_each(|op| self.offer.best(op).map(drop)),
        }
    }

    /// TensorFlow has identities for every device. Here one stays with the node that feeds it.
    fn is_kept_identity(&self, graph: &Graph, node: &Node) -> bool {
        const LONGEST_CHAIN: usize = 4;
        let feeder = |node: &&Node| {
            let input = node.reads().next().filter(|_| program::is_identity(node))?;
            graph.nodes.iter().find(|other| other.outputs.contains(&input))
        };
        let mut chain = std::iter::successors(Some(node), feeder).skip(1).take(LONGEST_CHAIN);
        chain.any(|feeder| feeder.form.downcast().is_some_and(|op| self.offer.best(op).is_ok()))
    }
}

impl Device for PluginDevice {
    fn reach(&self) -> Reach {
        if self.hardware.is_some() { Reach::Local } else { Reach::Host }
    }

    fn ops(&self) -> Vec<&str> {
        let mut ops = if self.hardware.is_some() { Vec::new() } else { self.cpu.ops() };
        for op in self.offer.ops() {
            if !ops.contains(&op) {
                ops.push(op);
            }
        }
        ops
    }

    fn has_op(&self, name: &str) -> bool {
        !self.offer.kernels(name).is_empty() || self.hardware.is_none() && self.cpu.has_op(name)
    }

    fn definition(&self, name: &str) -> Option<OpDef> {
        self.offer.definition(name)
    }

    fn op_types(&self, name: &str) -> Types {
        let start = if self.hardware.is_some() { Types::of(&[]) } else { self.cpu.op_types(name) };
        self.offer.kernels(name).iter().fold(start, |types, (kernel, _)| {
            let constraint = kernel.constraints().find(|(attribute, _)| *attribute == "T");
            let Some((_, numbers)) = constraint.or_else(|| kernel.constraints().next()) else {
                return Types::PLAIN;
            };
            let elements = numbers.iter().filter_map(|&number| DataType(number).element().ok());
            elements.fold(types, |types, element| types.and(&[element]))
        })
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        if self.hardware.is_none() {
            let by_plugin = |refusal| self.has_kernels(graph, node).map_err(|_| refusal);
            return self.cpu.accepts(graph, node).or_else(by_plugin);
        }
        let as_identity = |refusal| self.is_kept_identity(graph, node).then_some(()).ok_or(refusal);
        self.has_kernels(graph, node).or_else(as_identity)
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        program::compile(self, partition, compiler)
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.stream()?.map_or_else(|| self.cpu.create_stream(), |stream| Ok(Box::new(stream)))
    }

    fn describe(&self) -> Description {
        let kernels = self.offer.kernel_count();
        let Some(hardware) = self.hardware else {
            return Description {
                kernels: Some(self.cpu.ops().len() + kernels),
                ..self.cpu.describe()
            };
        };
        let Counts(to_device, to_host) = &*self.counts;
        // The ABI has no flag for this, so the SDK puts it in the name.
        let imitated = hardware.name.strip_suffix(" (software)");
        Description {
            name: imitated.unwrap_or(&hardware.name).into(),
            is_software: imitated.is_some(),
            memory: hardware.total_memory,
            allocator: Some(lock(&hardware.allocator).stats()),
            kernels: Some(kernels),
            copied: Some(Copied {
                to_device: to_device.load(Relaxed),
                to_host: to_host.load(Relaxed),
            }),
        }
    }

    fn start_profiling(&self) -> Result<()> {
        self.offer.profilers.iter().try_for_each(|profiler| profiler.begin())
    }

    fn stop_profiling(&self) -> Result<Vec<ProfileEvent>> {
        let all = Vec::from_iter(self.offer.profilers.iter().map(|profiler| profiler.end()));
        Ok(all.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The device stays open for the process, but need not keep memory that nothing uses.
impl Drop for PluginDevice {
    fn drop(&mut self) {
        self.hardware.iter().for_each(|hardware| lock(&hardware.allocator).trim());
    }
}
