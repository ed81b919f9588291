//! The demo on the Raspberry Pi Pico 2, a Cortex-M33.
#![no_std]
#![no_main]

use defmt_rtt as _;
use flexlite_firmware::demo;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut ARENA: demo::Arena = demo::Arena::new();
    demo::run(ARENA, flexlite_firmware::Counter::CYCLES)
}
