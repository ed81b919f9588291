//! Finds adapters, and presents each as a device.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use flexlite_device::{
    Description, Device, Executable, KernelRegistry, Platform, ProfileEvent, Reach, Stream,
};
use flexlite_runtime::{Compiler, ElementType, Error, ErrorKind, Graph, Node, Result, Types};
use wgpu::DeviceType;

use crate::gpu::{Gpu, lock};
use crate::{stream::GpuStream, support, task::Partition};

/// The GPUs that Vulkan reaches. Nothing is loaded or opened until one is asked for.
pub struct GpuPlatform {
    name: &'static str,
    device_type: &'static str,
    kernels: KernelRegistry,
    adapters: OnceLock<Vec<wgpu::Adapter>>,
    /// By ordinal. Models share a device, and so its pipelines.
    opened: Mutex<BTreeMap<usize, Arc<Gpu>>>,
}

impl GpuPlatform {
    /// A GPU's priority, as in TensorFlow.
    pub const PRIORITY: i32 = 210;

    /// The platform `VULKAN`, with devices of type `GPU`. `kernels` lowers TensorFlow's ops.
    pub fn new(kernels: KernelRegistry) -> Self {
        let (adapters, opened) = Default::default();
        Self { name: "VULKAN", device_type: "GPU", kernels, adapters, opened }
    }

    /// The platform under another name, for a host that has a `GPU` of its own.
    pub fn named(self, name: &'static str, device_type: &'static str) -> Self {
        Self { name, device_type, ..self }
    }

    /// Gives up the open devices and their memory. Models that use them then fail as they do when
    /// a device is lost, and a model that is loaded later opens the device anew.
    pub fn close(&self) {
        lock(&self.opened).values().for_each(|gpu| gpu.close());
    }

    /// The best first. Software stands in only where there is no hardware.
    fn adapters(&self) -> &[wgpu::Adapter] {
        self.adapters.get_or_init(|| {
            let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
                flags: wgpu::InstanceFlags::empty(),
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            });
            let mut all = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
            let kind = |adapter: &wgpu::Adapter| adapter.get_info().device_type;
            if all.iter().any(|adapter| kind(adapter) != DeviceType::Cpu) {
                all.retain(|adapter| kind(adapter) != DeviceType::Cpu);
            }
            all.sort_by_key(|adapter| kind(adapter) != DeviceType::DiscreteGpu);
            all
        })
    }
}

impl Platform for GpuPlatform {
    fn name(&self) -> &str {
        self.name
    }

    fn device_type(&self) -> &str {
        self.device_type
    }

    fn device_count(&self) -> Result<usize> {
        Ok(self.adapters().len())
    }

    fn open(&self, ordinal: usize) -> Result<Arc<dyn Device>> {
        let absent = || Error::new(ErrorKind::Usage, format_args!("there is no GPU {ordinal}"));
        let adapter = self.adapters().get(ordinal).ok_or_else(absent)?;
        let mut opened = lock(&self.opened);
        if opened.get(&ordinal).is_none_or(|gpu| gpu.check().is_err()) {
            opened.insert(ordinal, Arc::new(Gpu::open(adapter)?));
        }
        Ok(Arc::new(GpuDevice { gpu: opened[&ordinal].clone(), kernels: self.kernels }))
    }

    fn is_on_demand(&self) -> bool {
        true
    }
}

struct GpuDevice {
    gpu: Arc<Gpu>,
    kernels: KernelRegistry,
}

impl Device for GpuDevice {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn ops(&self) -> Vec<&str> {
        support::flex_ops().filter(|name| self.kernels.find(name).is_some()).collect()
    }

    /// A plugin is not told that an exponent is constant, which is the only kind that it takes.
    fn op_types(&self, name: &str) -> Types {
        Types::of(if name == "Pow" { &[] } else { &[ElementType::F32] })
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        support::check(graph, node, self.kernels, self.gpu.largest_buffer)
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        let routine = compiler.finish_untuned(self.kernels.lower(partition, compiler.budget)?)?;
        Ok(Box::new(Partition::new(self.gpu.clone(), routine, compiler.budget)))
    }

    fn rehearses(&self) -> bool {
        true
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(GpuStream(self.gpu.clone())))
    }

    fn describe(&self) -> Description {
        Description {
            name: self.gpu.device.adapter_info().name,
            is_software: self.gpu.is_software,
            allocator: Some(lock(&self.gpu.allocator).stats()),
            copied: Some(*lock(&self.gpu.copied)),
            ..Description::default()
        }
    }

    fn start_profiling(&self) -> Result<()> {
        self.gpu.wait()?;
        *lock(&self.gpu.profile) = Some((Instant::now(), Vec::new()));
        Ok(())
    }

    fn stop_profiling(&self) -> Result<Vec<ProfileEvent>> {
        Ok(lock(&self.gpu.profile).take().map_or(Vec::new(), |(_, events)| events))
    }
}
