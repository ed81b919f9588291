//! Runs an integer model with no heap, and succeeds if it gives the bits that the host gave.
#![no_std]
#![no_main]

use cortex_m_semihosting::{debug, hprintln};
use flexlite_runtime::kernels::{Cpu, InstructionSet};

mod compiled {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

const INPUT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/input.bin"));
const HOST_OUTPUT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/output.bin"));

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MODEL: compiled::Model = compiled::Model::new();
    MODEL.input_0().copy_from_slice(INPUT);
    MODEL.invoke(Cpu::serial(InstructionSet::Portable).unwrap()).unwrap();
    assert_eq!(MODEL.output_0(), HOST_OUTPUT);
    hprintln!("the output has the host's bits, in {} bytes of RAM", size_of_val(MODEL));
    exit(debug::EXIT_SUCCESS)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    hprintln!("{}", info);
    exit(debug::EXIT_FAILURE)
}

fn exit(status: debug::ExitStatus) -> ! {
    debug::exit(status);
    loop {
        cortex_m::asm::wfi();
    }
}
