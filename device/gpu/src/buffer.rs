//! The GPU's memory, and copies to and from it.

use std::ops::Deref;
use std::sync::{Arc, mpsc};

use flexlite_device::allocator::{Backing, Block};
use flexlite_runtime::{Budget, Error, ErrorKind, Lease, Result};
use wgpu::BufferUsages as Usage;

use crate::gpu::{Gpu, failure, lock};

/// Shaders read and write whole vectors, so every buffer is a multiple of one.
const GRAIN: u64 = 16;

/// Each block is a buffer of its own, since a shader cannot bind one buffer both to read and to
/// write. wgpu shares out the memory beneath them.
pub struct Buffers(pub wgpu::Device);

impl Backing for Buffers {
    type Region = wgpu::Buffer;

    fn reserve(&mut self, size: u64) -> Option<wgpu::Buffer> {
        let usage = Usage::STORAGE | Usage::UNIFORM | Usage::COPY_SRC | Usage::COPY_DST;
        Some(create(&self.0, size, usage))
    }

    /// It goes when the last submission that uses it is done.
    fn release(&mut self, _: wgpu::Buffer, _: u64) {}
}

pub fn create(device: &wgpu::Device, size: u64, usage: Usage) -> wgpu::Buffer {
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    device.create_buffer(&descriptor)
}

/// The bytes of a buffer that holds this many, if that is at most `largest`.
pub fn padded(len: u64, largest: u64) -> Result<u64> {
    let size = len.max(1).next_multiple_of(GRAIN);
    let cause = format_args!("a tensor of {len} bytes is over the GPU's limit of {largest}");
    if size > largest { Err(Error::new(ErrorKind::OutOfMemory, cause)) } else { Ok(size) }
}

/// Memory for shaders, which counts against a budget as the host's does.
pub struct Buffer {
    pub gpu: Arc<Gpu>,
    /// Present until it is dropped.
    block: Option<Block<wgpu::Buffer>>,
    _lease: Lease,
}

impl Buffer {
    pub fn new(gpu: &Arc<Gpu>, len: u64, budget: &Budget) -> Result<Arc<Self>> {
        let (size, mut lease) = (padded(len, gpu.largest_buffer)?, Lease::new(budget));
        lease.resize(size)?;
        let block = Some(lock(&gpu.allocator).allocate(size)?);
        Ok(Arc::new(Self { gpu: gpu.clone(), block, _lease: lease }))
    }

    /// A buffer that has these bytes by the time that the next submission runs.
    pub fn upload(gpu: &Arc<Gpu>, bytes: &[u8], budget: &Budget) -> Result<Arc<Self>> {
        let buffer = Self::new(gpu, bytes.len() as u64, budget)?;
        let (vectors, rest) = bytes.split_at(bytes.len() - bytes.len() % GRAIN as usize);
        if !vectors.is_empty() {
            gpu.queue.write_buffer(&buffer, 0, vectors);
        }
        if !rest.is_empty() {
            let mut last = [0; GRAIN as usize];
            last[..rest.len()].copy_from_slice(rest);
            gpu.queue.write_buffer(&buffer, vectors.len() as u64, &last);
        }
        lock(&gpu.copied).to_device += bytes.len() as u64;
        Ok(buffer)
    }
}

impl Deref for Buffer {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        self.block.as_ref().expect("it has not been dropped").region()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.block.take().into_iter().for_each(|block| lock(&self.gpu.allocator).free(block));
    }
}

/// A copy of a buffer in memory that the host can read.
pub struct Readback(wgpu::Buffer);

impl Readback {
    pub fn record(gpu: &Gpu, encoder: &mut wgpu::CommandEncoder, from: &wgpu::Buffer) -> Self {
        let copy = create(&gpu.device, from.size(), Usage::MAP_READ | Usage::COPY_DST);
        encoder.copy_buffer_to_buffer(from, 0, &copy, 0, from.size());
        Self(copy)
    }

    /// Waits for the copy, which must have been submitted, and fills `target` from its front.
    pub fn read(self, gpu: &Gpu, target: &mut [u8]) -> Result<()> {
        let (sender, mapped) = mpsc::channel();
        self.0.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        gpu.wait()?;
        mapped.recv().map_err(failure)?.map_err(failure)?;
        let bytes = self.0.get_mapped_range(..).map_err(failure)?;
        let front = bytes.get(..target.len());
        target.copy_from_slice(front.ok_or_else(|| failure("a tensor is larger than its memory"))?);
        lock(&gpu.copied).to_host += target.len() as u64;
        Ok(())
    }
}
