//! What drivers of peripherals share.

use cortex_m::interrupt::{self, InterruptNumber};
use cortex_m::peripheral::NVIC;

/// A word of a peripheral.
#[derive(Clone, Copy)]
pub struct Register(usize);

impl Register {
    /// The register at this address.
    ///
    /// # Safety
    /// There must be one, and no use of it may upset memory or another driver.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    /// Reads it.
    #[inline]
    pub fn read(self) -> u32 {
        // SAFETY: whoever made it vouches for the address.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    /// Writes it.
    #[inline]
    pub fn write(self, value: u32) {
        // SAFETY: as above.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

#[derive(Clone, Copy)]
struct Number(u16);

// SAFETY: it stands for one interrupt, always the same.
unsafe impl InterruptNumber for Number {
    fn number(self) -> u16 {
        self.0
    }
}

/// Sleeps until `is_ready` holds, which one of these interrupts must announce. They wake the core
/// but are never taken, so they need no handlers. Other interrupts are served meanwhile.
pub fn sleep_until(interrupts: &[u16], mut is_ready: impl FnMut() -> bool) {
    let numbers = || interrupts.iter().copied().map(Number);
    while !is_ready() {
        interrupt::free(|_| {
            numbers().for_each(NVIC::unpend);
            // SAFETY: they are masked again before the critical section ends.
            numbers().for_each(|number| unsafe { NVIC::unmask(number) });
            // What came before the interrupts were cleared would not wake the core.
            if !is_ready() {
                cortex_m::asm::wfi();
            }
            numbers().for_each(NVIC::mask);
            cortex_m::asm::dsb();
        });
    }
}
