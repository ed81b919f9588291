//! A platform, its settings as a plugin, and the devices that the host has opened.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Weak};

use flexlite_device::allocator::Strategy;
use flexlite_device::{Device, Platform};
use flexlite_runtime::Result;

use crate::lock;
use crate::memory::AddressSpace;
use crate::stream::Queue;

/// What [`export_plugin!`](crate::export_plugin) exports.
pub struct Plugin {
    pub(crate) platform: Box<dyn Platform>,
    pub(crate) allocator: Strategy,
    pub(crate) name: CString,
    pub(crate) device_type: CString,
    pub(crate) space: Arc<Mutex<AddressSpace>>,
    units: Mutex<BTreeMap<usize, Arc<Unit>>>,
}

/// An open device. It stays open for as long as the process lives.
pub(crate) struct Unit {
    pub ordinal: usize,
    pub driver: Arc<dyn Device>,
    pub name: CString,
    /// The most that the host may allocate.
    pub memory: u64,
    /// For the copies that the host makes with no stream.
    pub own_queue: Mutex<Queue>,
    queues: Mutex<Vec<Weak<Mutex<Queue>>>>,
}

impl Plugin {
    /// A plugin for this platform, whose name and device type must be capital letters and
    /// underscores. It has a kernel for each of the first device's [`ops`](Device::ops) in each of
    /// their [types](Device::op_types).
    pub fn new(platform: impl Platform + 'static) -> Self {
        Self {
            name: c_string(platform.name()),
            device_type: c_string(platform.device_type()),
            platform: Box::new(platform),
            allocator: Strategy::Simple,
            space: Arc::default(),
            units: Mutex::default(),
        }
    }

    /// The allocator that the host is to use. With the simple one, the default, the driver's memory
    /// is dropped as soon as the host frees a tensor. With best fit the host makes fewer calls, and
    /// the memory is dropped when the host puts another tensor in its place.
    pub fn allocator(self, allocator: Strategy) -> Self {
        Self { allocator, ..self }
    }

    pub(crate) fn unit(&self, ordinal: usize) -> Result<Arc<Unit>> {
        /// TensorFlow needs a size, also of a device that does not know its own.
        const ASSUMED_MEMORY: u64 = 2 << 30;
        let mut units = lock(&self.units);
        if let Some(unit) = units.get(&ordinal) {
            return Ok(unit.clone());
        }
        let driver = self.platform.open(ordinal)?;
        let description = driver.describe();
        let label = if description.is_software { " (software)" } else { "" };
        let unit = Unit {
            ordinal,
            name: c_string(&(description.name + label)),
            memory: description.memory.unwrap_or(ASSUMED_MEMORY),
            own_queue: Mutex::new(Queue::new(ordinal, &driver, &self.space)?),
            queues: Mutex::default(),
            driver,
        };
        Ok(units.entry(ordinal).or_insert(Arc::new(unit)).clone())
    }

    pub(crate) fn open_units(&self) -> Vec<Arc<Unit>> {
        lock(&self.units).values().cloned().collect()
    }

    /// The device whose kernels stand for all, if the machine has one.
    pub(crate) fn first_device(&self) -> Result<Option<Arc<dyn Device>>> {
        (self.platform.device_count()? > 0).then(|| Ok(self.unit(0)?.driver.clone())).transpose()
    }

    pub(crate) fn create_queue(&self, unit: &Unit) -> Result<Arc<Mutex<Queue>>> {
        let queue = Arc::new(Mutex::new(Queue::new(unit.ordinal, &unit.driver, &self.space)?));
        let mut queues = lock(&unit.queues);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    /// Copies between two addresses, which may be on any of the devices.
    pub(crate) fn copy(
        &self,
        queue: &Mutex<Queue>,
        to: usize,
        from: usize,
        len: usize,
    ) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let owner = |address| lock(&self.space).owner(address, len);
        let (source, target) = (owner(from)?, owner(to)?);
        if [source, target] == [lock(queue).ordinal; 2] {
            return lock(queue).copy_within(to, from, len);
        }
        lock(queue).stream.synchronize()?;
        let bytes = lock(&self.unit(source)?.own_queue).download(from, len)?;
        let target = self.unit(target)?;
        let mut queue = lock(&target.own_queue);
        queue.upload(to, bytes.bytes())?;
        queue.stream.synchronize()
    }
}

impl Unit {
    pub fn synchronize(&self) -> Result<()> {
        let queues = Vec::from_iter(lock(&self.queues).iter().filter_map(Weak::upgrade));
        queues.iter().try_for_each(|queue| lock(queue).stream.synchronize())
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
