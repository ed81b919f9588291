//! An open adapter: its queue, its pipelines and its errors.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use flexlite_device::allocator::{Allocator, Strategy};
use flexlite_device::{Copied, ProfileEvent};
use flexlite_runtime::{Error, ErrorKind, Result, unsupported};
use wgpu::{BufferBindingType, ErrorFilter, wgt::PollType};

use crate::buffer::Buffers;
use crate::source::{self, Source};

/// The storage buffers that one shader may bind.
pub const MOST_BINDINGS: usize = 8;

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub is_software: bool,
    /// The most bytes that a shader can bind.
    pub largest_buffer: u64,
    pub allocator: Mutex<Allocator<Buffers>>,
    pub copied: Mutex<Copied>,
    /// While it is profiled: since when, and each submission, which is then waited for.
    pub profile: Mutex<Option<(Instant, Vec<ProfileEvent>)>>,
    /// By their source.
    pipelines: Mutex<HashMap<String, Pipeline>>,
    /// Why it can no longer be used.
    loss: Arc<OnceLock<String>>,
}

#[derive(Clone)]
pub struct Pipeline {
    pub code: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let limits = adapter.limits();
        let bindings = limits.max_storage_buffers_per_shader_stage as usize;
        if bindings < MOST_BINDINGS {
            return Err(unsupported!("its shaders bind {bindings} buffers, not {MOST_BINDINGS}"));
        }
        // Shaders count bytes in 32 bits.
        let largest_buffer =
            limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31);
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits: limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }))
        .map_err(failure)?;

        let loss = Arc::<OnceLock<String>>::default();
        let (lost, broken) = (loss.clone(), loss.clone());
        device.set_device_lost_callback(move |_, cause| _ = lost.set(cause));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            _ = broken.set(error.to_string());
        }));
        let allocator = Allocator::new(Buffers(device.clone()), Strategy::Simple, None).into();
        let (copied, profile, pipelines) = Default::default();
        let is_software = adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        Ok(Self {
            device,
            queue,
            is_software,
            largest_buffer,
            allocator,
            copied,
            profile,
            pipelines,
            loss,
        })
    }

    pub fn close(&self) {
        _ = self.loss.set("it was closed".into());
        self.device.destroy();
    }

    /// Fails if the device has been lost.
    pub fn check(&self) -> Result<()> {
        let lost = |cause| Error::new(ErrorKind::Io, format_args!("the GPU was lost: {cause}"));
        self.loss.get().map_or(Ok(()), |cause| Err(lost(cause)))
    }

    /// Does `work`, and reports what wgpu has to say of it, which its calls do not return.
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop()));
        let first = errors.reduce(|first, _| first);
        self.check()?;
        match first {
            None => result,
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::new(ErrorKind::OutOfMemory, "the GPU is out of memory"))
            }
            Some(error) => Err(failure(error)),
        }
    }

    /// Submits the commands that `record` adds. `name` is what a profile calls them.
    pub fn submit<T>(&self, name: &str, record: impl FnOnce(&mut wgpu::CommandEncoder) -> T) -> T {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let result = record(&mut encoder);
        let (commands, start) = (encoder.finish(), Instant::now());
        self.queue.submit([commands]);
        if let Some((epoch, events)) = &mut *lock(&self.profile)
            && self.wait().is_ok()
        {
            let track = if self.is_software { "queue (software)" } else { "queue" };
            let (track, name, duration) = (track.into(), name.into(), start.elapsed());
            events.push(ProfileEvent { track, name, start: start - *epoch, duration });
        }
        result
    }

    /// Waits for all that has been submitted.
    pub fn wait(&self) -> Result<()> {
        self.poll(PollType::wait_indefinitely())
    }

    /// Calls back for the work that has finished.
    pub fn poll(&self, kind: PollType<u64>) -> Result<()> {
        // wgpu's own `poll` panics if the device is lost meanwhile.
        let result = self.device.as_core().expect("Vulkan is a native backend").poll(kind);
        self.check()?;
        result.map(drop).map_err(failure)
    }

    /// The pipeline for a shader, which is compiled the first time that it is asked for.
    pub fn pipeline(&self, source: &Source) -> Result<Pipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(pipeline) = pipelines.get(&source.text) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.guarded(|| Ok(self.compile(source)))?;
        Ok(pipelines.entry(source.text.clone()).or_insert(pipeline).clone())
    }

    fn compile(&self, source: &Source) -> Pipeline {
        let storage = |read_only, count| vec![BufferBindingType::Storage { read_only }; count];
        let (reads, writes) = (storage(true, source.reads.len()), storage(false, source.writes));
        let types = [BufferBindingType::Uniform].into_iter().chain(reads).chain(writes);
        let entries = Vec::from_iter(types.zip(0..).map(|(ty, binding)| {
            let ty =
                wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        }));
        let (device, label) = (&self.device, None);
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let text = wgpu::ShaderSource::Wgsl(source::with_library(&source.text).into());
        let code = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &[Some(&layout)],
                ..Default::default()
            })),
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label, source: text }),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline { code, layout }
    }
}

pub fn failure(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format_args!("the GPU failed: {cause}"))
}

/// A panic on another thread leaves these caches and counts whole.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
