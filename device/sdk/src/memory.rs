//! Gives the host addresses for memory that has none.
//!
//! TensorFlow allocates bytes, adds offsets to their address, and has kernels write there. A driver
//! makes whole tensors that never change, wherever it likes. So the addresses are made up, and a
//! write only notes which of the driver's tensors is now at them.

use std::collections::BTreeMap;

use flexlite_device::DeviceTensor;
use flexlite_device::allocator::{Allocator, Backing, Block, Strategy};
use flexlite_runtime::{Result, invalid};

/// No process has this address if pointers have 64 bits, so a host that reads from it faults.
const FIRST: usize = 1 << (usize::BITS - 9);

/// The addresses of all of a plugin's devices.
pub struct AddressSpace {
    addresses: Allocator<Unbacked>,
    /// By address.
    allocations: BTreeMap<usize, Allocation>,
    /// By address. They do not overlap, and each is inside an allocation.
    windows: BTreeMap<usize, Window>,
    /// The bytes allocated on each device.
    in_use: BTreeMap<usize, u64>,
}

struct Allocation {
    block: Block<()>,
    len: usize,
    ordinal: usize,
}

/// Some bytes of a tensor.
#[derive(Clone)]
pub struct Window {
    pub tensor: DeviceTensor,
    pub skipped: usize,
    pub len: usize,
}

impl From<DeviceTensor> for Window {
    fn from(tensor: DeviceTensor) -> Self {
        Self { len: byte_len(&tensor), tensor, skipped: 0 }
    }
}

impl Window {
    pub fn is_whole(&self) -> bool {
        self.len == byte_len(&self.tensor)
    }

    /// Of the window at `address`, the part from `start` to `end`, and that part's address.
    fn clip(&self, address: usize, start: usize, end: usize) -> Option<(usize, Self)> {
        let (start, end) = (start.max(address), end.min(address + self.len));
        let len = end.checked_sub(start).filter(|&len| len > 0)?;
        Some((start, Self { skipped: self.skipped + (start - address), len, ..self.clone() }))
    }
}

fn byte_len(tensor: &DeviceTensor) -> usize {
    tensor.element().bytes_for(tensor.shape().iter().product()) as usize
}

struct Unbacked;

impl Backing for Unbacked {
    type Region = ();

    fn reserve(&mut self, _: u64) -> Option<()> {
        Some(())
    }

    fn release(&mut self, (): (), _: u64) {}
}

impl Default for AddressSpace {
    fn default() -> Self {
        let size = 1 << (usize::BITS - 1);
        let addresses = Allocator::new(Unbacked, Strategy::BestFit, Some(size)).first_region(size);
        let (allocations, windows, in_use) = Default::default();
        Self { addresses, allocations, windows, in_use }
    }
}

impl AddressSpace {
    /// The address of new bytes on a device, unless it would then have more than `limit`.
    pub fn allocate(&mut self, ordinal: usize, size: u64, limit: u64) -> Option<usize> {
        let in_use = self.in_use(ordinal).checked_add(size).filter(|&sum| sum <= limit)?;
        let block = self.addresses.allocate(size).ok()?;
        let address = FIRST + block.offset() as usize;
        self.in_use.insert(ordinal, in_use);
        self.allocations.insert(address, Allocation { block, len: size as usize, ordinal });
        Some(address)
    }

    pub fn free(&mut self, address: usize) {
        if let Some(Allocation { block, len, ordinal }) = self.allocations.remove(&address) {
            self.forget(address, len);
            self.in_use.insert(ordinal, self.in_use(ordinal) - len as u64);
            self.addresses.free(block);
        }
    }

    pub fn in_use(&self, ordinal: usize) -> u64 {
        self.in_use.get(&ordinal).copied().unwrap_or(0)
    }

    /// The device that has these bytes in one allocation.
    pub fn owner(&self, address: usize, len: usize) -> Result<usize> {
        let before = self.allocations.range(..=address).next_back();
        let around = before.filter(|(start, it)| (address - **start).saturating_add(len) <= it.len);
        let ordinal = around.map(|(_, allocation)| allocation.ordinal);
        ordinal.ok_or_else(|| invalid!("the {len} bytes at {address:#x} are not allocated"))
    }

    /// What has been written to these bytes, by address.
    pub fn read(&self, address: usize, len: usize) -> Vec<(usize, Window)> {
        let clip = |(&at, window): (_, &Window)| window.clip(at, address, address + len);
        self.windows.range(..address + len).rev().map_while(clip).collect()
    }

    /// Puts a tensor at an address, and keeps the bytes around it.
    pub fn write(&mut self, address: usize, window: Window) {
        for (at, old) in self.forget(address, window.len) {
            self.windows.extend(old.clip(at, at, address));
            self.windows.extend(old.clip(at, address + window.len, usize::MAX));
        }
        self.windows.insert(address, window);
    }

    /// Drops each tensor that has any of these bytes.
    pub fn forget(&mut self, address: usize, len: usize) -> Vec<(usize, Window)> {
        let mut dropped = Vec::new();
        while let Some((&at, window)) = self.windows.range(..address + len).next_back()
            && at + window.len > address
        {
            dropped.extend(self.windows.remove_entry(&at));
        }
        dropped
    }
}
