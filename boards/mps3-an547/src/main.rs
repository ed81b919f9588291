//! The demo on Arm's MPS3 with the AN547 image, a Cortex-M55.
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
