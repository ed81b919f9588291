//! The simulated hardware: its memory, its counters and its trace.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use flexlite_sdk::device::allocator::{Allocator, Backing, Block, Strategy};
use flexlite_sdk::device::{Copied, Description, DeviceTensor, ProfileEvent};
use flexlite_sdk::runtime::{ElementType, Pool, Result, Tensor, ensure, invalid, shape};

pub struct Chip {
    name: &'static str,
    allocator: Mutex<Allocator<Banks>>,
    pub copied: Mutex<Copied>,
    /// While it is profiled: since when, and what it has done.
    trace: Mutex<Option<(Instant, Vec<ProfileEvent>)>>,
}

/// Stands in for the calls with which a real driver gets memory.
struct Banks;

type Bank = Arc<Mutex<Vec<u8>>>;

impl Backing for Banks {
    type Region = Bank;

    fn reserve(&mut self, size: u64) -> Option<Bank> {
        Some(Arc::new(Mutex::new(vec![0; size.try_into().ok()?])))
    }

    fn release(&mut self, _: Bank, _: u64) {}
}

/// The memory of one tensor. Queued work holds on to it, so it is freed only when that is done.
struct Cells {
    chip: Arc<Chip>,
    /// `None` only while it is dropped.
    block: Option<Block<Bank>>,
    /// Set by the work that fills it.
    outcome: OnceLock<Result<()>>,
}

impl Cells {
    fn with_bytes(&self, len: usize, work: impl FnOnce(&mut [u8])) {
        let block = self.block.as_ref().expect("it has not been dropped");
        work(&mut lock(block.region())[block.offset() as usize..][..len]);
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        self.block.take().into_iter().for_each(|block| lock(&self.chip.allocator).free(block));
    }
}

impl Chip {
    pub fn new(name: &'static str, memory: u64) -> Arc<Self> {
        let allocator = Mutex::new(Allocator::new(Banks, Strategy::BestFit, Some(memory)));
        Arc::new(Self { name, allocator, copied: Mutex::default(), trace: Mutex::default() })
    }

    /// A tensor that is still to be filled.
    pub fn allocate(
        self: &Arc<Self>,
        element: ElementType,
        shape: &[usize],
    ) -> Result<DeviceTensor> {
        let size = element.bytes_for(shape::element_count(shape)?);
        let block = Some(lock(&self.allocator).allocate(size)?);
        let memory = Arc::new(Cells { chip: self.clone(), block, outcome: OnceLock::new() });
        Ok(DeviceTensor::Own { element, shape: shape.into(), memory })
    }

    /// A tensor with these values, at once.
    pub fn store(self: &Arc<Self>, values: &Tensor) -> Result<DeviceTensor> {
        let tensor = self.allocate(values.element(), values.shape())?;
        fill(&tensor, Ok(values)).map(|()| tensor)
    }

    pub fn describe(&self) -> Description {
        let stats = lock(&self.allocator).stats();
        Description {
            name: self.name.into(),
            is_software: true,
            memory: stats.limit,
            allocator: Some(stats),
            copied: Some(*lock(&self.copied)),
            kernels: None,
        }
    }

    pub fn start_trace(&self) {
        *lock(&self.trace) = Some((Instant::now(), Vec::new()));
    }

    pub fn stop_trace(&self) -> Vec<ProfileEvent> {
        lock(&self.trace).take().map(|(_, events)| events).unwrap_or_default()
    }

    /// Notes work that has just ended.
    pub fn note(&self, track: &str, name: &str, start: Instant) {
        if let Some((since, events)) = &mut *lock(&self.trace) {
            let (start, duration) = (start.duration_since(*since), start.max(*since).elapsed());
            events.push(ProfileEvent { track: track.into(), name: name.into(), start, duration });
        }
    }
}

/// Writes a tensor. After an error, whoever reads the tensor gets that error.
pub fn fill(tensor: &DeviceTensor, values: Result<&Tensor>) -> Result<()> {
    let cells = tensor.memory::<Cells>()?;
    let write = |values: &Tensor| {
        ensure!(values.shape() == tensor.shape(), "{values} was planned as {:?}", tensor.shape());
        cells.with_bytes(values.bytes().len(), |bytes| bytes.copy_from_slice(values.bytes()));
        Ok(())
    };
    cells.outcome.get_or_init(|| values.and_then(write)).clone()
}

/// Reads a tensor. Real hardware would give garbage where this gives an error.
pub fn read(tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
    let cells = tensor.memory::<Cells>()?;
    let outcome = cells.outcome.get().cloned();
    outcome.unwrap_or_else(|| Err(invalid!("a tensor was read before it was written")))?;
    let mut values = pool.take(tensor.element(), tensor.shape())?;
    let target = values.bytes_mut()?;
    cells.with_bytes(target.len(), |bytes| target.copy_from_slice(bytes));
    Ok(values)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
