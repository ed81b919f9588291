//! Tensors on the GPU, and the queue that copies them. All streams of a device share its one queue.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use flexlite_device::{DeviceTensor, Event, Stream, Timer};
use flexlite_runtime::{Budget, ElementType, Pool, Result, Tensor, ensure};

use crate::buffer::{Buffer, Readback};
use crate::gpu::{Gpu, lock};
use crate::timer::Stopwatch;

/// The most bytes of a tensor whose value may decide a shape.
pub const SMALL: usize = 4096;

/// What a [`DeviceTensor`] of this driver holds. It is laid out as on the host.
pub struct Memory {
    pub buffer: Arc<Buffer>,
    /// The bytes of a small tensor that came from the host, so that planning need not wait for them.
    known: Option<Box<[u8]>>,
    /// A copy that was made in the submission that computed it.
    readback: Mutex<Option<Readback>>,
}

impl Memory {
    pub fn computed(buffer: Arc<Buffer>, readback: Option<Readback>) -> Self {
        Self { buffer, known: None, readback: readback.into() }
    }

    pub fn into_tensor(self, element: ElementType, shape: &[usize]) -> DeviceTensor {
        DeviceTensor::Own { element, shape: shape.into(), memory: Arc::new(self) }
    }
}

/// The buffer that holds a tensor, which is uploaded if it is on the host.
pub fn buffer_of(gpu: &Arc<Gpu>, tensor: &DeviceTensor, budget: &Budget) -> Result<Arc<Buffer>> {
    if let DeviceTensor::Host(tensor) = tensor {
        return Buffer::upload(gpu, tensor.bytes(), budget);
    }
    let buffer = tensor.memory::<Memory>()?.buffer.clone();
    ensure!(Arc::ptr_eq(&buffer.gpu, gpu), "a tensor is on another GPU");
    Ok(buffer)
}

/// The tensor on the host. This waits for the GPU, unless the bytes are known.
pub fn download(tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
    if let DeviceTensor::Host(tensor) = tensor {
        return Ok(tensor.clone());
    }
    let memory = tensor.memory::<Memory>()?;
    let mut copy = pool.take(tensor.element(), tensor.shape())?;
    let (bytes, gpu) = (copy.bytes_mut()?, &memory.buffer.gpu);
    match memory.known.as_ref().and_then(|known| known.get(..bytes.len())) {
        Some(known) => bytes.copy_from_slice(known),
        None => gpu.guarded(|| {
            let record = || {
                gpu.submit("copy to host", |encoder| Readback::record(gpu, encoder, &memory.buffer))
            };
            let readback = lock(&memory.readback).take();
            readback.unwrap_or_else(record).read(gpu, bytes)
        })?,
    }
    Ok(copy)
}

pub struct GpuStream(pub Arc<Gpu>);

impl Stream for GpuStream {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        let bytes = tensor.bytes();
        // The host's tensor of this size has been counted.
        let buffer = self.0.guarded(|| Buffer::upload(&self.0, bytes, &Budget::default()))?;
        let known = (bytes.len() <= SMALL).then(|| bytes.into());
        let memory = Memory { buffer, known, readback: Mutex::default() };
        Ok(memory.into_tensor(tensor.element(), tensor.shape()))
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        self.0.check()?;
        download(tensor, pool)
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        let has_passed = Arc::<AtomicBool>::default();
        let flag = has_passed.clone();
        self.0.queue.on_submitted_work_done(move || flag.store(true, Ordering::Release));
        Ok(Box::new(Mark { gpu: self.0.clone(), has_passed }))
    }

    fn synchronize(&mut self) -> Result<()> {
        self.0.wait()
    }

    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        Ok(Stopwatch::start(&self.0)?.map(|timer| Box::new(timer) as _))
    }
}

struct Mark {
    gpu: Arc<Gpu>,
    has_passed: Arc<AtomicBool>,
}

impl Event for Mark {
    fn wait(&self) -> Result<()> {
        if !self.has_passed()? {
            self.gpu.wait()?;
            self.has_passed.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn has_passed(&self) -> Result<bool> {
        self.gpu.poll(wgpu::wgt::PollType::Poll)?;
        Ok(self.has_passed.load(Ordering::Acquire))
    }
}
