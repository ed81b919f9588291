//! A heap that belongs to one interpreter, and the global allocator that leads to it.
//!
//! Whatever a call into the interpreter allocates lies in that heap, and none of it is handed out.
//! So when the heap runs out, the call can be abandoned and the heap emptied, with nothing left
//! dangling and nothing leaked.

use core::alloc::{GlobalAlloc, Layout};
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use flexlite_runtime::ErrorKind;

use crate::Error;
use crate::escape::{self, Exit};

/// For blocks of up to 64 MiB.
type Blocks = rlsf::Tlsf<'static, u32, u16, 22, 16>;

/// The heap of the call in progress.
static CURRENT: AtomicPtr<Header> = AtomicPtr::new(ptr::null_mut());

/// What a heap starts with. The rest of its bytes are its blocks.
struct Header {
    blocks: Blocks,
    /// The bytes from the header's start to the heap's end.
    len: usize,
    /// The bytes from the header's start to the end of the highest block so far.
    peak: usize,
    /// The size of the request that could not be met.
    refused: usize,
    exit: Exit,
    /// Where the call in progress runs. Allocations of interrupt handlers are not its own.
    context: usize,
}

/// Borrowed memory that calls allocate from.
pub struct Heap<'a> {
    header: NonNull<Header>,
    memory: PhantomData<&'a mut [u8]>,
}

impl<'a> Heap<'a> {
    pub fn new(memory: &'a mut [u8]) -> Result<Self, Error> {
        let (size, skipped) = (memory.len(), memory.as_ptr().align_offset(align_of::<Header>()));
        let Some(memory) = memory.get_mut(skipped..).filter(|it| it.len() > size_of::<Header>())
        else {
            let cause = format_args!("a heap of {size} bytes is too small for any model");
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        };
        let (len, header) = (memory.len(), NonNull::from(memory).cast::<Header>());
        let (blocks, exit) = (Blocks::new(), Exit::default());
        // SAFETY: the memory is aligned and large enough for a header.
        unsafe { header.write(Header { blocks, len, peak: 0, refused: 0, exit, context: 0 }) };
        let mut heap = Self { header, memory: PhantomData };
        heap.clear();
        Ok(heap)
    }

    /// Forgets every block.
    pub fn clear(&mut self) {
        // SAFETY: the bytes after the header are borrowed for as long as the heap lasts, and no
        // call is in progress.
        unsafe {
            let len = self.size() - size_of::<Header>();
            let rest = NonNull::slice_from_raw_parts(self.header.add(1).cast(), len);
            let blocks = &mut self.header.as_mut().blocks;
            *blocks = Blocks::new();
            blocks.insert_free_block_ptr(rest);
        }
    }

    pub fn size(&self) -> usize {
        // SAFETY: only a call in progress changes the header, and that has the heap to itself.
        unsafe { self.header.as_ref().len }
    }

    pub fn peak(&self) -> usize {
        // SAFETY: as above.
        unsafe { self.header.as_ref().peak }
    }

    /// Runs `work` with all its allocations in this heap, and fails if they do not fit.
    ///
    /// # Safety
    /// `work` must use no allocation from elsewhere, and leave none of its own outside the heap.
    /// After a failure, nothing that it could have changed may be used or dropped.
    pub unsafe fn run(&mut self, work: &mut dyn FnMut()) -> Result<(), Error> {
        let header = self.header.as_ptr();
        let outer = CURRENT.load(SeqCst);
        // SAFETY: the header is valid, and is reached only through pointers while `work` runs.
        let refused = unsafe {
            (*header).context = escape::context();
            CURRENT.store(header, SeqCst);
            let has_returned = escape::attempt(&raw mut (*header).exit, work);
            CURRENT.store(outer, SeqCst);
            (!has_returned).then(|| (*header).refused)
        };
        refused.map_or(Ok(()), |refused| {
            let size = self.size();
            let cause = format_args!("the heap of {size} bytes has no room for {refused} more");
            Err(Error::new(ErrorKind::OutOfMemory, cause))
        })
    }
}

/// Runs the firmware's own code, from within a call, with the firmware's own allocator.
pub fn outside<T>(work: impl FnOnce() -> T) -> T {
    let current = CURRENT.load(SeqCst);
    CURRENT.store(ptr::null_mut(), SeqCst);
    let result = work();
    CURRENT.store(current, SeqCst);
    result
}

/// The global allocator of firmware that has an [`Interpreter`](crate::Interpreter). It gives each
/// interpreter's allocations to that one's heap, and all others to the firmware's own allocator.
pub struct Allocator<Own = NoHeap>(Own);

impl<Own> Allocator<Own> {
    /// Wraps the firmware's own allocator, or [`NoHeap`].
    ///
    /// # Safety
    /// While a call into an interpreter is in progress, no other thread or core may allocate or
    /// make such a call. Interrupt handlers may on Cortex-M, but not on RISC-V. Custom ops and
    /// drivers must keep what they allocate, and anything that needs dropping, in the interpreter.
    pub const unsafe fn new(own: Own) -> Self {
        Self(own)
    }

    /// The firmware's own allocator.
    pub const fn own(&self) -> &Own {
        &self.0
    }
}

/// The heap of the call that is allocating, if one is.
fn current() -> Option<NonNull<Header>> {
    let header = NonNull::new(CURRENT.load(SeqCst))?;
    // SAFETY: a header outlives the call that made it current.
    let context = unsafe { (*header.as_ptr()).context };
    (context == escape::context()).then_some(header)
}

/// The heap that holds this block, if it is an interpreter's.
fn owner(block: *mut u8) -> Option<(NonNull<Header>, NonNull<u8>)> {
    let (header, block) = (current()?, NonNull::new(block)?);
    // SAFETY: a header outlives the call that made it current.
    let len = unsafe { (*header.as_ptr()).len };
    (block.addr().get().wrapping_sub(header.addr().get()) < len).then_some((header, block))
}

/// Notes a new block of `size` bytes, or abandons the call in progress if there is none.
///
/// # Safety
/// The header must be the current one.
unsafe fn granted(header: NonNull<Header>, block: Option<NonNull<u8>>, size: usize) -> *mut u8 {
    let (start, header) = (header.addr().get(), header.as_ptr());
    // SAFETY: the allocator was called from within `Heap::run`, whose caller answers for the rest.
    unsafe {
        let Some(block) = block else {
            (*header).refused = size;
            escape::escape(&(*header).exit)
        };
        (*header).peak = (*header).peak.max(block.addr().get() - start + size);
        block.as_ptr()
    }
}

// SAFETY: each block goes back to the allocator that gave it. By the contract of `new`, only the
// call in progress reaches its heap, so that needs no lock.
unsafe impl<Own: GlobalAlloc> GlobalAlloc for Allocator<Own> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe {
            match current() {
                Some(heap) => {
                    granted(heap, (*heap.as_ptr()).blocks.allocate(layout), layout.size())
                }
                None => self.0.alloc(layout),
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe {
            match owner(block) {
                Some((heap, block)) => (*heap.as_ptr()).blocks.deallocate(block, layout.align()),
                None => self.0.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above. The caller vouches for the new size.
        unsafe {
            let Some((heap, block)) = owner(block) else {
                return self.0.realloc(block, layout, size);
            };
            let layout = Layout::from_size_align_unchecked(size, layout.align());
            granted(heap, (*heap.as_ptr()).blocks.reallocate(block, layout), size)
        }
    }
}

/// The allocator of firmware that allocates nothing itself.
pub struct NoHeap;

// SAFETY: it gives no memory.
unsafe impl GlobalAlloc for NoHeap {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
