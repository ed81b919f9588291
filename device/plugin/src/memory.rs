//! One of a plugin's devices, and its memory.

use std::sync::{Mutex, atomic::AtomicU64};

use flexlite_device::allocator::{Allocator, Backing, Block};
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Budget, Lease, Result};

use crate::status::{Shared, Text};
use crate::{driver::Driver, lock};

const BLANK: abi::SP_DeviceMemoryBase = abi::SP_DeviceMemoryBase {
    struct_size: abi::end_of!(abi::SP_DeviceMemoryBase, payload),
    ext: std::ptr::null_mut(),
    opaque: std::ptr::null_mut(),
    size: 0,
    payload: 0,
};

/// Calls a member of the stream executor on a device. An error names the file.
macro_rules! on {
    ($hardware:expr, $name:ident($($argument:expr),*)) => {
        $crate::status::call!($hardware.driver.executor, $name($hardware.raw() $(, $argument)*))
            .map_err(|error| error.within($hardware.driver.file))
    };
}
pub(crate) use on;

/// A device that the plugin has created.
pub struct Hardware {
    pub driver: &'static Driver,
    pub ordinal: usize,
    pub name: String,
    pub total_memory: Option<u64>,
    pub allocator: Mutex<Allocator<Regions>>,
    device: *mut abi::SP_Device,
}

// SAFETY: the ABI lets any thread use a device and its memory, and the host looks inside neither.
unsafe impl Send for Hardware {}
// SAFETY: as above.
unsafe impl Sync for Hardware {}

impl Hardware {
    pub fn new(
        driver: &'static Driver,
        device: Shared<abi::SP_Device>,
        ordinal: usize,
    ) -> Result<Self> {
        let (stated, device) = (device.read("SP_Device")?, device.raw());
        let (mut free, mut total) = (0, 0);
        // SAFETY: the device is the plugin's own, and its strings last as long as it does.
        let (is_known, name) = unsafe {
            let usage = driver.executor.device_memory_usage;
            let is_known = usage.is_some_and(|it| it(device, &raw mut free, &raw mut total) != 0);
            (is_known, Text::new(stated.hardware_name))
        };
        let known = |bytes: i64| (is_known && bytes > 0).then_some(bytes as u64);
        let mut allocator =
            Allocator::new(Regions { driver, device }, driver.strategy, known(free));
        if let Some(all) = known(free).filter(|_| !driver.grows) {
            allocator = allocator.first_region(all);
        }
        let (name, allocator) = (name.get().into(), Mutex::new(allocator));
        Ok(Self { driver, ordinal, name, total_memory: known(total), allocator, device })
    }

    pub fn raw(&self) -> *const abi::SP_Device {
        self.device
    }

    /// Memory that counts against this budget. An empty tensor takes none.
    pub fn allocate(&'static self, len: u64, budget: Option<&Budget>) -> Result<Allocation> {
        let mut lease = budget.map(Lease::new);
        lease.iter_mut().try_for_each(|lease| lease.resize(len))?;
        let block = (len > 0).then(|| lock(&self.allocator).allocate(len)).transpose()?;
        Ok(Allocation { hardware: self, block, len, held_in: AtomicU64::new(0), _lease: lease })
    }
}

/// The plugin's own allocations.
pub struct Regions {
    driver: &'static Driver,
    device: *mut abi::SP_Device,
}

impl Backing for Regions {
    type Region = abi::SP_DeviceMemoryBase;

    fn reserve(&mut self, size: u64) -> Option<Self::Region> {
        let mut region = [BLANK; 2];
        // SAFETY: the device is the plugin's own. The second struct is slack, for a newer plugin.
        unsafe { self.driver.executor.allocate?(self.device, size, 0, region.as_mut_ptr()) };
        (!region[0].opaque.is_null()).then_some(region[0])
    }

    fn release(&mut self, mut region: Self::Region, _: u64) {
        if let Some(deallocate) = self.driver.executor.deallocate {
            // SAFETY: the plugin allocated it, and no queued work uses it.
            unsafe { deallocate(self.device, &raw mut region) };
        }
    }
}

/// The memory of one tensor.
pub struct Allocation {
    pub hardware: &'static Hardware,
    block: Option<Block<abi::SP_DeviceMemoryBase>>,
    pub len: u64,
    /// The stretch of a stream's work for which it was last kept alive.
    pub held_in: AtomicU64,
    _lease: Option<Lease>,
}

// SAFETY: the pointers are the plugin's names for memory, which the host never follows.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn base(&self) -> abi::SP_DeviceMemoryBase {
        self.block.as_ref().map_or(BLANK, |block| abi::SP_DeviceMemoryBase {
            opaque: block.region().opaque.wrapping_byte_add(block.offset() as usize),
            size: self.len,
            ..*block.region()
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            lock(&self.hardware.allocator).free(block);
        }
    }
}
