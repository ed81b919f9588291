//! A plugin's stream, which carries copies and kernels alike.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{any::Any, ptr, sync::Arc};

use flexlite_device::{DeviceTensor, Event, Stream, Timer};
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Budget, Pool, Result, Tensor, ensure};

use crate::event::{OwnedEvent, OwnedTimer, PluginEvent, PluginTimer};
use crate::memory::{Allocation, Hardware, on};

/// A stream that keeps more alive than this is waited for.
const MOST_HELD: usize = 256;

/// Bytes copied to a device and from it.
#[derive(Default)]
pub struct Counts(pub AtomicU64, pub AtomicU64);

pub struct PluginStream {
    pub hardware: &'static Hardware,
    pub raw: abi::SP_Stream,
    counts: Arc<Counts>,
    /// Names the work queued since the last wait, among that of all streams.
    stretch: u64,
    /// What that work uses. Freed memory could go to another stream, which would not wait for it.
    memory: Vec<Arc<Allocation>>,
    sources: Vec<Tensor>,
    others: Vec<Arc<dyn Any + Send + Sync>>,
}

// SAFETY: the ABI lets any thread use a stream.
unsafe impl Send for PluginStream {}

/// The number of the stretch after this one, or after 0 of a stream's first. A stream takes many at a
/// time, so that a wait seldom touches what threads share.
fn stretch_after(last: u64) -> u64 {
    const AT_A_TIME: u64 = 1 << 16;
    static TAKEN: AtomicU64 = AtomicU64::new(0);
    1 + if last.is_multiple_of(AT_A_TIME) { TAKEN.fetch_add(AT_A_TIME, Relaxed) } else { last }
}

impl PluginStream {
    pub fn new(hardware: &'static Hardware, counts: Arc<Counts>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the device is the plugin's own.
        unsafe { on!(hardware, create_stream(&raw mut raw)) }?;
        let (memory, sources, others) = Default::default();
        Ok(Self { hardware, raw, counts, stretch: stretch_after(0), memory, sources, others })
    }

    /// Memory for work on this stream, which the caller must [`hold`](Self::hold) once that is queued.
    pub fn allocate(&mut self, len: u64, budget: Option<&Budget>) -> Result<Arc<Allocation>> {
        // What only earlier work of this stream still uses is free for its later work.
        let is_spare = |held: &Arc<Allocation>| held.len == len && Arc::strong_count(held) == 1;
        if let Some(spare) = self.memory.iter().find(|held| is_spare(held)) {
            return Ok(spare.clone());
        }
        let allocation = match self.hardware.allocate(len, budget) {
            Err(_) if !self.memory.is_empty() => {
                self.synchronize()?;
                self.hardware.allocate(len, budget)
            }
            result => result,
        };
        allocation.map(Arc::new)
    }

    /// Keeps memory that queued work uses alive until the next wait.
    pub fn hold(&mut self, allocation: &Arc<Allocation>) {
        if allocation.held_in.load(Relaxed) != self.stretch {
            allocation.held_in.store(self.stretch, Relaxed);
            self.memory.push(allocation.clone());
        }
    }

    pub fn hold_tensor(&mut self, tensor: &Tensor) {
        self.sources.push(tensor.clone());
    }

    pub fn hold_other(&mut self, other: &Arc<impl Any + Send + Sync>) {
        if !self.others.last().is_some_and(|last| ptr::addr_eq(&**last, &**other)) {
            self.others.push(other.clone());
        }
    }

    /// Whether later work on this stream may overwrite the memory that this handle is to.
    pub fn owns(&self, allocation: &Arc<Allocation>) -> bool {
        let is_held = allocation.held_in.load(Relaxed) == self.stretch;
        Arc::strong_count(allocation) == 1 + usize::from(is_held)
    }

    /// Keeps a caller who never reads a result from holding ever more memory.
    pub fn limit_backlog(&mut self) -> Result<()> {
        let held = self.memory.len() + self.sources.len() + self.others.len();
        if held > MOST_HELD { self.synchronize() } else { Ok(()) }
    }

    pub fn upload(&mut self, tensor: &Tensor, budget: Option<&Budget>) -> Result<Arc<Allocation>> {
        let (from, len) = (tensor.bytes().as_ptr().cast(), tensor.bytes().len() as u64);
        let allocation = self.allocate(len, budget)?;
        if len > 0 {
            self.hold(&allocation);
            self.hold_tensor(tensor);
            let mut to = allocation.base();
            // SAFETY: both have `len` bytes, and are held until the copy is done.
            unsafe { on!(self.hardware, memcpy_htod(self.raw, &raw mut to, from, len)) }?;
            self.counts.0.fetch_add(len, Relaxed);
        }
        Ok(allocation)
    }

    /// Waits, and fills a tensor that has no other owner.
    pub fn download(&mut self, allocation: &Arc<Allocation>, mut tensor: Tensor) -> Result<Tensor> {
        let bytes = tensor.bytes_mut()?;
        let (to, len) = (bytes.as_mut_ptr().cast(), bytes.len() as u64);
        self.check(allocation, len)?;
        // Held first: after a failure, the copy may still be under way.
        self.hold(allocation);
        self.hold_tensor(&tensor);
        if len > 0 {
            let from = allocation.base();
            // SAFETY: both have `len` bytes, and are held until the copy is done.
            unsafe { on!(self.hardware, memcpy_dtoh(self.raw, to, &raw const from, len)) }?;
            self.counts.1.fetch_add(len, Relaxed);
        }
        self.synchronize().map(|()| tensor)
    }

    /// Refuses memory that is not this device's, or is too short.
    pub fn check(&self, allocation: &Allocation, len: u64) -> Result<()> {
        ensure!(ptr::eq(allocation.hardware, self.hardware), "a tensor is on another device");
        ensure!(allocation.len >= len, "a tensor of {len} bytes has {} of memory", allocation.len);
        Ok(())
    }

    fn record(&mut self) -> Result<OwnedEvent> {
        let (hardware, mut raw) = (self.hardware, ptr::null_mut());
        // SAFETY: the device and the stream are the plugin's own, as the event then is.
        unsafe {
            on!(hardware, create_event(&raw mut raw))?;
            let event = OwnedEvent { hardware, raw };
            on!(hardware, record_event(self.raw, raw)).map(|()| event)
        }
    }

    fn queue_wait(&mut self, event: &dyn Event) -> Result<()> {
        let (hardware, can_wait) = (self.hardware, self.hardware.driver.executor.wait_for_event);
        match (event as &dyn Any).downcast_ref() {
            Some(PluginEvent(own))
                if can_wait.is_some() && ptr::eq(own.hardware.driver, hardware.driver) =>
            {
                self.hold_other(own);
                // SAFETY: the event is of this platform, and is held until the wait is over.
                unsafe { on!(hardware, wait_for_event(self.raw, own.raw)) }
            }
            _ => event.wait(),
        }
    }
}

impl Stream for PluginStream {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        self.limit_backlog()?;
        let (element, shape) = (tensor.element(), tensor.shape().into());
        Ok(DeviceTensor::Own { element, shape, memory: self.upload(tensor, None)? })
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        match tensor {
            DeviceTensor::Host(tensor) => self.synchronize().map(|()| tensor.clone()),
            own => self.download(&own.memory()?, pool.take(own.element(), own.shape())?),
        }
    }

    fn copy_from_peer(
        &mut self,
        tensor: &DeviceTensor,
        ready: &dyn Event,
    ) -> Result<Option<DeviceTensor>> {
        let driver = self.hardware.driver;
        let source = tensor.memory::<Allocation>().ok();
        let Some(source) = source.filter(|source| {
            driver.executor.memcpy_dtod.is_some() && ptr::eq(source.hardware.driver, driver)
        }) else {
            return Ok(None);
        };
        let (memory, len) = (self.allocate(source.len, None)?, source.len);
        if len > 0 {
            self.queue_wait(ready)?;
            self.hold(&memory);
            // Not among this stream's own memory, which it may use again.
            self.hold_other(&source);
            let (mut to, from) = (memory.base(), source.base());
            // SAFETY: both have `len` bytes, and are held until the copy is done.
            unsafe {
                on!(self.hardware, memcpy_dtod(self.raw, &raw mut to, &raw const from, len))
            }?;
        }
        let (element, shape) = (tensor.element(), tensor.shape().into());
        Ok(Some(DeviceTensor::Own { element, shape, memory }))
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        self.limit_backlog()?;
        let event = Arc::new(self.record()?);
        self.hold_other(&event);
        Ok(Box::new(PluginEvent(event)))
    }

    fn synchronize(&mut self) -> Result<()> {
        let (hardware, executor) = (self.hardware, &self.hardware.driver.executor);
        if executor.block_host_until_done.is_some() {
            // SAFETY: the device and the stream are the plugin's own.
            unsafe { on!(hardware, block_host_until_done(self.raw)) }?;
        } else {
            self.record()?.wait()?;
        }
        self.memory.clear();
        self.sources.clear();
        self.others.clear();
        self.stretch = stretch_after(self.stretch);
        if executor.get_stream_status.is_some() {
            // SAFETY: as above.
            unsafe { on!(hardware, get_stream_status(self.raw)) }?;
        }
        Ok(())
    }

    fn wait_for(&mut self, event: Arc<dyn Event>) -> Result<()> {
        self.queue_wait(&*event)
    }

    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        let (hardware, mut raw) = (self.hardware, ptr::null_mut());
        let driver = hardware.driver;
        let Some(read) =
            driver.timers.nanoseconds.filter(|_| driver.executor.create_timer.is_some())
        else {
            return Ok(None);
        };
        // SAFETY: the device and the stream are the plugin's own, as the timer then is.
        unsafe {
            on!(hardware, create_timer(&raw mut raw))?;
            let timer = Arc::new(OwnedTimer { hardware, raw, read });
            self.hold_other(&timer);
            on!(hardware, start_timer(self.raw, raw))?;
            Ok(Some(Box::new(PluginTimer(timer))))
        }
    }
}

impl Drop for PluginStream {
    fn drop(&mut self) {
        _ = self.synchronize();
        if let Some(destroy) = self.hardware.driver.executor.destroy_stream {
            // SAFETY: the stream is the plugin's own, and is not used again.
            unsafe { destroy(self.hardware.raw(), self.raw) };
        }
    }
}
