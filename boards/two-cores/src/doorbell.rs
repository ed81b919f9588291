//! The SSE-200's first message handling unit, with its first timer for core 0's timeouts.

use core::time::Duration;

use flexlite_firmware::{Register, sleep_until};
use flexlite_link::{Doorbell, Trouble};

const MHU: usize = 0x5000_3000;
const TIMER: usize = 0x5000_0000;
const MHU_INTERRUPT: u16 = 6;
const TIMER_INTERRUPT: u16 = 3;
const TIMER_HERTZ: u32 = 20_000_000;
/// The timer and its interrupt.
const TIMER_ENABLES: u32 = 0b1001;

/// One core's doorbell.
pub struct Mhu {
    status: Register,
    clear: Register,
    set_other: Register,
    timer_control: Register,
    timer_value: Register,
    /// Whether the timer has run out. Writing 1 clears that.
    timer_status: Register,
    has_timeout: bool,
}

impl Mhu {
    pub(crate) fn of(core: usize) -> Self {
        let (own, other) = (MHU + 0x10 * core, MHU + 0x10 * (1 - core));
        // SAFETY: only an SSE-200 gets this far, where the link has these peripherals to itself.
        let [status, clear, set_other, timer_control, timer_value, timer_status] =
            [own, own + 8, other + 4, TIMER, TIMER + 4, TIMER + 12]
                .map(|address| unsafe { Register::at(address) });
        Self {
            status,
            clear,
            set_other,
            timer_control,
            timer_value,
            timer_status,
            has_timeout: false,
        }
    }

    fn has_run_out(&self) -> bool {
        self.has_timeout && self.timer_status.read() != 0
    }
}

impl Doorbell for Mhu {
    fn ring(&mut self) {
        cortex_m::asm::dsb();
        self.set_other.write(1);
    }

    fn wait(&mut self) -> Result<(), Trouble> {
        let interrupts = &[MHU_INTERRUPT, TIMER_INTERRUPT][..1 + usize::from(self.has_timeout)];
        sleep_until(interrupts, || self.status.read() != 0 || self.has_run_out());
        if self.has_run_out() {
            return Err(Trouble::Timeout);
        }
        self.clear.write(1);
        Ok(())
    }

    fn start_timeout(&mut self, timeout: Duration) {
        let ticks = (timeout.as_secs().saturating_mul(TIMER_HERTZ.into()))
            .saturating_add((timeout.subsec_nanos() / (1_000_000_000 / TIMER_HERTZ)).into());
        self.timer_control.write(0);
        self.timer_status.write(1);
        self.timer_value.write(ticks.clamp(1, u32::MAX.into()) as u32);
        self.timer_control.write(TIMER_ENABLES);
        self.has_timeout = true;
    }
}
