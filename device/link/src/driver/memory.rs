//! The device's memory, whose books the host keeps. So addresses outlast a reset, and whatever the
//! host still has a copy of is simply sent again.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flexlite_device::DeviceTensor;
use flexlite_device::allocator::{self, Allocator, AllocatorStats, Backing, Strategy};
use flexlite_runtime::{Result, Tensor, ensure, executor::ALIGNMENT};

use super::connection::{Connection, broken};
use super::lock::Lock;
use crate::protocol::{Kind, MAX_PAYLOAD, digest};

/// Fewer bytes are sent sooner than they are asked about.
const FEWEST_TO_COMPARE: usize = 128;

/// How many freed blocks are kept at hand.
const MOST_SPARES: usize = 8;

/// Boxed, since a small core takes longer to move one than to follow a pointer.
type Block = Box<allocator::Block<()>>;

pub struct Memory(Lock<Books>);

struct Books {
    allocator: Allocator<Whole>,
    /// Each invoke asks for the sizes that the last one freed, and the allocator would take as many
    /// instructions as the rest of the hand-over.
    spares: Vec<Block>,
}

impl Books {
    fn allocate(&mut self, len: u64) -> Result<Block> {
        let is_snug = |spare: &Block| spare.size().wrapping_sub(len.max(1)) < ALIGNMENT as u64;
        match self.spares.iter().position(is_snug) {
            Some(position) => Ok(self.spares.swap_remove(position)),
            None => self.tidied().allocate(len).map(Box::new),
        }
    }

    fn free(&mut self, block: Block) {
        match self.spares.len() {
            MOST_SPARES => self.allocator.free(*block),
            _ => self.spares.push(block),
        }
    }

    fn tidied(&mut self) -> &mut Allocator<Whole> {
        self.spares.drain(..).for_each(|spare| self.allocator.free(*spare));
        &mut self.allocator
    }
}

/// All the memory as one region, so that a block's offset is its address.
struct Whole(u64);

impl Backing for Whole {
    type Region = ();

    fn reserve(&mut self, size: u64) -> Option<()> {
        (size == self.0).then_some(())
    }

    fn release(&mut self, (): (), _: u64) {}
}

/// Some bytes on the device, which never change once they are there.
pub struct Remote {
    memory: Arc<Memory>,
    /// `None` only while it is dropped.
    block: Option<Block>,
    len: u32,
    source: Source,
    /// The [session](Connection::session) in which the device has the bytes, or 0.
    session: AtomicU32,
}

/// Where the bytes of a [`Remote`] come from.
pub enum Source {
    /// A plan writes them.
    Device,
    Host(Tensor),
    /// The same, but an earlier session may well have left them at the same address.
    Constant(Tensor),
}

impl Memory {
    pub fn new(size: u32) -> Arc<Self> {
        let alignment = ALIGNMENT as u64;
        let size = u64::from(size) / alignment * alignment;
        let allocator = Allocator::new(Whole(size), Strategy::BestFit, Some(size));
        let allocator = allocator.aligned_to(alignment).first_region(size);
        Arc::new(Self(Lock::new(Books { allocator, spares: Vec::new() })))
    }

    pub fn stats(&self) -> AllocatorStats {
        self.0.lock().tidied().stats()
    }

    /// Room for a plan to write.
    pub fn allocate(self: &Arc<Self>, len: u64) -> Result<Arc<Remote>> {
        self.reserve(len, Source::Device)
    }

    /// Room for a tensor, which is sent when it is first needed.
    pub fn hold(
        self: &Arc<Self>,
        value: &Tensor,
        as_a: fn(Tensor) -> Source,
    ) -> Result<Arc<Remote>> {
        self.reserve(value.bytes().len() as u64, as_a(value.clone()))
    }

    fn reserve(self: &Arc<Self>, len: u64, source: Source) -> Result<Arc<Remote>> {
        let block = Some(self.0.lock().allocate(len)?);
        let (memory, session) = (self.clone(), AtomicU32::new(0));
        Ok(Arc::new(Remote { memory, block, len: len as u32, source, session }))
    }

    /// The bytes of a tensor that is on this device.
    pub fn of(self: &Arc<Self>, tensor: &DeviceTensor) -> Result<Arc<Remote>> {
        let remote = tensor.memory::<Remote>()?;
        ensure!(Arc::ptr_eq(&remote.memory, self), "a tensor is on another device");
        let len = tensor.element().bytes_for(tensor.shape().iter().product());
        ensure!(len == u64::from(remote.len), "a tensor's shape does not match its memory");
        Ok(remote)
    }
}

impl Remote {
    pub fn address(&self) -> u32 {
        self.block.as_ref().map_or(0, |block| block.offset() as u32)
    }

    /// Notes that the device has the bytes now.
    pub fn settle(&self, connection: &Connection) {
        self.session.store(connection.session(), Relaxed);
    }

    /// Sees to it that the device has the bytes.
    pub fn restore(&self, connection: &mut Connection) -> Result<()> {
        if self.session.load(Relaxed) == connection.session() {
            return Ok(());
        }
        match &self.source {
            Source::Device => return Err(broken("a result was lost when the link was reset")),
            Source::Constant(value) if self.is_still_there(value.bytes(), connection)? => {}
            Source::Constant(value) | Source::Host(value) => {
                for (index, chunk) in value.bytes().chunks(MAX_PAYLOAD).enumerate() {
                    connection.ask(Kind::Write, [self.chunk_address(index), 0], chunk)?;
                    connection.counters.written += chunk.len() as u64;
                }
            }
        }
        self.settle(connection);
        Ok(())
    }

    fn is_still_there(&self, bytes: &[u8], connection: &mut Connection) -> Result<bool> {
        Ok(bytes.len() >= FEWEST_TO_COMPARE
            && connection.ask(Kind::Digest, [self.address(), self.len], &[])?
                == digest(bytes).to_le_bytes())
    }

    /// Copies the bytes to as many on the host.
    pub fn read(&self, bytes: &mut [u8], connection: &mut Connection) -> Result<()> {
        self.restore(connection)?;
        for (index, chunk) in bytes.chunks_mut(MAX_PAYLOAD).enumerate() {
            let arguments = [self.chunk_address(index), chunk.len() as u32];
            let reply = connection.ask(Kind::Read, arguments, &[])?;
            if reply.len() != chunk.len() {
                let (given, asked) = (reply.len(), chunk.len());
                return Err(broken(format_args!("the device gave {given} bytes for {asked}")));
            }
            chunk.copy_from_slice(reply);
            connection.counters.read += chunk.len() as u64;
        }
        Ok(())
    }

    fn chunk_address(&self, index: usize) -> u32 {
        self.address() + (index * MAX_PAYLOAD) as u32
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.block.take().into_iter().for_each(|block| self.memory.0.lock().free(block));
    }
}
