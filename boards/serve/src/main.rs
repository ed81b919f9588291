//! Makes an MPS board a host's device, over its first UART. It has no heap.
//!
//! `boards/run BOARD serve` builds it. `FLEXLITE_KERNELS` is the file of its kernel table, and
//! `FLEXLITE_MEMORY` the bytes that it offers.
#![no_std]
#![no_main]

mod uart;

use cortex_m::peripheral::SCB;
use flexlite_embedded::Arena;
use flexlite_embedded::runtime::Kernel;
use flexlite_embedded::runtime::kernels::{Cpu, InstructionSet};
use flexlite_link::{Firmware, Serial, Server};

use crate::uart::Uart;

const BOARD: &str = env!("FLEXLITE_BOARD");
const MEMORY_SIZE: usize = match usize::from_str_radix(env!("FLEXLITE_MEMORY"), 10) {
    Ok(size) => size,
    Err(_) => panic!("FLEXLITE_MEMORY must be a number of bytes"),
};

static KERNELS: &[Kernel] = include!(env!("FLEXLITE_KERNELS"));

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: Arena<MEMORY_SIZE> = Arena::new();
    // The registers, the interrupt for a received byte, and the clock.
    let (registers, interrupt, hertz) = match BOARD {
        "mps2-an386" => (0x4000_4000, 0, 25_000_000),
        "mps2-an521" => (0x5020_0000, 32, 20_000_000),
        "mps3-an547" => (0x4930_3000, 33, 25_000_000),
        _ => panic!("the board's UART is unknown"),
    };
    // SAFETY: the board has its first UART there, and nothing else uses it.
    let uart = unsafe { Uart::new(registers, interrupt, hertz / 115_200) };
    let cpu = Cpu::serial(InstructionSet::best()).unwrap_or(Cpu::REFERENCE);
    let firmware = Firmware { name: BOARD, is_emulated: true, cpu, kernels: KERNELS };
    Server::new(firmware, MEMORY.as_mut()).serve(&mut Serial::new(uart));
    SCB::sys_reset()
}

/// A kernel panics on parameters that do not suit its operands. The host notices the reset.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    SCB::sys_reset()
}

#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    SCB::sys_reset()
}
