//! Makes core 1 the device of the model's eager context. `FLEXLITE_KERNELS` is its kernel table.

extern crate alloc;

use alloc::{boxed::Box, sync::Arc};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use flexlite_embedded::delegate::{FlexDelegate, eager::ContextOptions};
use flexlite_embedded::device::{CpuPlatform, Factory, FactoryRegistry, KernelRegistry};
use flexlite_embedded::runtime::kernels::{Cpu, InstructionSet};
use flexlite_embedded::runtime::{self, Kernel, delegate::Delegate};
use flexlite_embedded::{Arena, Error, Interpreter, Ops};
use flexlite_link::{Doorbell, Firmware, LinkPlatform, Mailbox, Trouble};

use crate::{COUNTER, engine::MEMORY_SIZE, model};

/// An emulated second is under 8 million instructions.
const PATIENCE: Duration = Duration::from_secs(400);

static KERNELS: &[Kernel] = include!(env!("FLEXLITE_KERNELS"));

static WAITED: AtomicU32 = AtomicU32::new(0);

/// The instructions for which core 0 has waited, and which core 1 has therefore run.
pub fn waited() -> usize {
    WAITED.load(Relaxed) as usize
}

pub fn load(heap: &mut [u8]) -> Result<Interpreter<'_>, Error> {
    static mut MEMORY: Arena<MEMORY_SIZE> = Arena::new();
    let cpu = Cpu::serial(InstructionSet::best()).unwrap_or(Cpu::REFERENCE);
    let firmware = Firmware { name: "core 1", is_emulated: true, cpu, kernels: KERNELS };
    // SAFETY: this runs once, on core 0 of mps2-an521.
    unsafe { flexlite_two_cores::start(firmware, (*core::ptr::addr_of_mut!(MEMORY)).as_mut()) };
    let ops = Ops { delegate: Some(delegate), ..model::OPS };
    let mut interpreter = Interpreter::load(model::FILE, ops, heap)?;
    model::prepare(&mut interpreter).map(|()| interpreter)
}

fn delegate(ops: KernelRegistry) -> runtime::Result<Box<dyn Delegate>> {
    let core = LinkPlatform::new("CORE", ops, || {
        let Mailbox { inbox, outbox, doorbell } = flexlite_two_cores::mailbox()?;
        Ok(Mailbox { inbox, outbox, doorbell: Counted(doorbell) })
    });
    let (core, cpu) = (Arc::new(core.patience(PATIENCE)), Arc::new(CpuPlatform(ops)));
    let mut factories = FactoryRegistry::default();
    factories.register(Factory { platform: core, priority: Factory::PLUGIN_PRIORITY })?;
    factories.register(Factory { platform: cpu, priority: Factory::CPU_PRIORITY })?;
    let options = ContextOptions { offers_builtins: true, ..Default::default() };
    let delegate = FlexDelegate::new(factories, options);
    delegate.prepare()?;
    Ok(Box::new(delegate))
}

struct Counted<D>(D);

impl<D: Doorbell> Doorbell for Counted<D> {
    fn ring(&mut self) {
        self.0.ring();
    }

    fn wait(&mut self) -> Result<(), Trouble> {
        let start = COUNTER.now();
        let result = self.0.wait();
        WAITED.store(WAITED.load(Relaxed).saturating_add(COUNTER.since(start) as u32), Relaxed);
        result
    }

    fn start_timeout(&mut self, timeout: Duration) {
        self.0.start_timeout(timeout);
    }
}
