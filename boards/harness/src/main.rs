//! Runs one model on the inputs in the host's file `job`, and writes the file `reply`.
//!
//! Both hold little-endian words, and runs of bytes after their lengths. `runner/src/job.rs` has
//! their layout. `FLEXLITE_MODEL` is the folder of the model's generated module.
#![no_std]
#![no_main]

#[cfg_attr(feature = "heap", path = "loaded.rs")]
#[cfg_attr(not(feature = "heap"), path = "planned.rs")]
mod engine;
#[cfg(feature = "two-cores")]
mod two_cores;
mod wire;

mod board {
    include!(concat!("../../", env!("FLEXLITE_BOARD"), "/src/board.rs"));
    /// So that cargo links again when this changes.
    const _: &str = include_str!(concat!("../../", env!("FLEXLITE_BOARD"), "/memory.x"));
}

#[cfg(not(feature = "over-the-air"))]
#[allow(clippy::all, non_camel_case_types, non_snake_case, unused)]
mod model {
    include!(concat!(env!("FLEXLITE_MODEL"), "/model.rs"));
}

use board::COUNTER;
use flexlite_embedded::Arena;
use flexlite_firmware::{exit, memory};
use wire::{Job, Reply};

/// What the job asks for next.
const END: usize = 0;
const PROFILED_INVOKE: usize = 2;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: Arena<{ engine::MEMORY_SIZE }> = Arena::new();
    memory::paint_stack();
    if !COUNTER.counts_instructions() {
        wire::fail(&["the board's counter does not count instructions"], None);
    }
    let (job, reply) = (&mut Job::open(), &mut Reply::create());
    let mut engine = engine::start(MEMORY.as_mut(), job, reply);
    loop {
        let request = job.word();
        if request == END {
            break;
        }
        for position in 0..job.word() {
            engine.read_input(position, job);
        }
        let start = COUNTER.now();
        if request == PROFILED_INVOKE {
            engine.profile(reply)
        } else {
            engine.invoke()
        }
        let count = COUNTER.since(start);
        reply.word(END);
        reply.count(count);
        (0..job.word()).for_each(|position| engine.write_output(position, reply));
    }
    let statics = memory::statics() - engine::MEMORY_SIZE;
    for bytes in [engine.peak_arena(), statics, memory::peak_stack(), memory::flash()] {
        reply.word(bytes);
    }
    #[cfg(feature = "two-cores")]
    reply.word(two_cores::waited());
    exit(0)
}

/// Formatting the message would link more code than some models have.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    #[cfg(feature = "heap")]
    semihosting::eprintln!("{}", info.message());
    let place = info.location().map(|place| (place.file(), Some(place.line().into())));
    let (file, line) = place.unwrap_or_default();
    wire::fail(&["the firmware panicked in ", file], line)
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    wire::fail(&["the processor faulted at an address"], Some(frame.pc().into()))
}
