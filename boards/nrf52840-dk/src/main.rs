//! The demo on Nordic's nRF52840 DK, a Cortex-M4.
#![no_std]
#![no_main]

use defmt_rtt as _;
use flexlite_firmware::demo;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut ARENA: demo::Arena = demo::Arena::new();
    demo::run(ARENA, flexlite_firmware::Counter::CYCLES)
}
