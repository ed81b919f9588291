//! The demo on Arm's MPS2 with the AN386 image, a Cortex-M4.
#![no_std]
#![no_main]

mod board;

use defmt_semihosting as _;
use flexlite_firmware::demo;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut ARENA: demo::Arena = demo::Arena::new();
    demo::run(ARENA, board::COUNTER)
}
