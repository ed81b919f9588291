//! Counts instructions under QEMU, and cycles on hardware.

use core::arch::asm;

use cortex_m::peripheral::DWT;

/// A board's way to count.
#[derive(Clone, Copy)]
pub struct Counter(Kind);

#[derive(Clone, Copy)]
enum Kind {
    Instructions { block: usize, tick_ns: u32 },
    Cycles,
}

/// What a [`Counter`] read at some moment.
#[derive(Clone, Copy)]
pub struct Reading {
    ticks: u32,
    /// The hundredths of a second, which tell how often `ticks` has wrapped.
    coarse: u32,
}

/// `boards/qemu` makes each instruction take 2 to this power of nanoseconds.
const ICOUNT_SHIFT: u32 = 7;
const CLK100HZ: usize = 0x14;
const COUNTER: usize = 0x18;

impl Counter {
    /// The core's cycle counter, which QEMU lacks. It wraps after 2³² cycles.
    pub const CYCLES: Self = Self(Kind::Cycles);

    /// The counter of an MPS board under QEMU, where time is a multiple of the instructions.
    ///
    /// # Safety
    /// `block` must be the address of the board's FPGA system control registers.
    pub const unsafe fn mps(block: usize, tick_ns: u32) -> Self {
        Self(Kind::Instructions { block, tick_ns })
    }

    /// What it counts.
    pub const fn unit(self) -> &'static str {
        match self.0 {
            Kind::Instructions { .. } => "instructions",
            Kind::Cycles => "cycles",
        }
    }

    /// Whether it gives the instructions of a loop whose length is known.
    pub fn counts_instructions(self) -> bool {
        const TURNS: u32 = 5000;
        let start = self.now();
        // SAFETY: it only counts a register down.
        unsafe { asm!("2:", "subs {0}, #1", "bne 2b", inout(reg) TURNS => _, options(nostack)) };
        self.since(start).abs_diff(2 * u64::from(TURNS)) < 50
    }

    /// Reads it, and starts it if it has to be.
    #[inline(always)]
    pub fn now(self) -> Reading {
        match self.0 {
            Kind::Instructions { block, .. } => {
                // SAFETY: whoever made the counter vouches for these registers.
                let read = |offset| unsafe { ((block + offset) as *const u32).read_volatile() };
                Reading { coarse: read(CLK100HZ), ticks: read(COUNTER) }
            }
            Kind::Cycles => {
                // SAFETY: this only sets two enable bits, which nothing here clears.
                let mut core = unsafe { cortex_m::Peripherals::steal() };
                core.DCB.enable_trace();
                core.DWT.enable_cycle_counter();
                Reading { coarse: 0, ticks: DWT::cycle_count() }
            }
        }
    }

    /// The count since a reading.
    #[inline(always)]
    pub fn since(self, start: Reading) -> u64 {
        let end = self.now();
        let ticks = u64::from(end.ticks.wrapping_sub(start.ticks));
        let Kind::Instructions { tick_ns, .. } = self.0 else { return ticks };
        let roughly = u64::from(end.coarse.wrapping_sub(start.coarse));
        let wraps =
            (roughly * u64::from(10_000_000 / tick_ns) + (1 << 31)).saturating_sub(ticks) >> 32;
        (((wraps << 32) + ticks) * u64::from(tick_ns)) >> ICOUNT_SHIFT
    }
}
