//! Core 1 of Arm's SSE-200 subsystem, as in mps2-an521, as the accelerator of core 0.
//!
//! Core 0 calls [`start`] once, and makes a `LinkPlatform` of [`mailbox`]. The two cores
//! run one program, and take the first message handling unit and the first timer for themselves.
#![no_std]

mod doorbell;

use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use core::{mem::MaybeUninit, ptr};

use flexlite_embedded::runtime::Fault;
use flexlite_firmware::Register;
use flexlite_link::{Firmware, Letterbox, Mailbox, Server};

pub use crate::doorbell::Mhu;

/// What core 1 takes of its memory for its stack.
const STACK_SIZE: usize = 32 << 10;

// SAFETY: these are the system control registers for core 1's vector table and for holding it back,
// and the register in each core that enables floats.
const VECTOR_TABLE: Register = unsafe { Register::at(0x5002_1114) };
// SAFETY: as above.
const WAIT: Register = unsafe { Register::at(0x5002_1118) };
// SAFETY: as above.
const COPROCESSOR_ACCESS: Register = unsafe { Register::at(0xe000_ed88) };

/// By the core that reads it.
static LETTERBOXES: [Letterbox; 2] = [const { Letterbox::new() }; 2];

/// The stack, the entry, and the two exceptions that cannot be masked.
#[repr(C, align(1024))]
struct Vectors([AtomicPtr<()>; 4]);

static VECTORS: Vectors = Vectors([const { AtomicPtr::new(ptr::null_mut()) }; 4]);
static mut SERVER: MaybeUninit<Server<'static>> = MaybeUninit::uninit();

/// Core 0's end of the link, for one host at a time.
pub fn mailbox() -> Result<Mailbox<'static, Mhu>, Fault> {
    let has_started = !VECTORS.0[0].load(SeqCst).is_null();
    has_started.then(|| end_of(0)).ok_or(Fault::new("core 1 has not been started"))
}

fn end_of(core: usize) -> Mailbox<'static, Mhu> {
    Mailbox { inbox: &LETTERBOXES[core], outbox: &LETTERBOXES[1 - core], doorbell: Mhu::of(core) }
}

/// Starts core 1, with `memory` for its stack and for what it is sent.
///
/// # Safety
/// Only core 0 of an SSE-200 may call it, and only once. A kernel's panic reaches the program's
/// panic handler on core 1.
///
/// # Panics
/// If the memory is under 32 KiB.
pub unsafe fn start(firmware: Firmware<'static>, memory: &'static mut [u8]) {
    let (stack, memory) = memory.split_at_mut(STACK_SIZE);
    let top = stack.as_mut_ptr_range().end.map_addr(|address| address & !7);
    // SAFETY: this runs once, and before core 1 does.
    unsafe { (&raw mut SERVER).write(MaybeUninit::new(Server::new(firmware, memory))) };
    let vectors = [top.cast(), enter as *mut (), halt as *mut (), halt as *mut ()];
    VECTORS.0.iter().zip(vectors).for_each(|(place, vector)| place.store(vector, SeqCst));
    cortex_m::asm::dsb();
    VECTOR_TABLE.write((&raw const VECTORS).addr() as u32);
    WAIT.write(0);
}

extern "C" fn enter() -> ! {
    COPROCESSOR_ACCESS.write(0xf << 20);
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
    serve();
    halt()
}

/// Apart from `enter`, so that no float register is touched before floats are enabled.
#[inline(never)]
fn serve() {
    // SAFETY: `start` has written it, and from then on it is core 1's alone.
    let server = unsafe { &mut *(&raw mut SERVER).cast::<Server>() };
    server.serve(&mut end_of(1));
}

/// Core 0 then runs into its timeout.
extern "C" fn halt() -> ! {
    loop {
        cortex_m::asm::wfi();
    }
}
