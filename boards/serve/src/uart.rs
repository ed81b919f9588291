//! Arm's CMSDK UART, which holds one byte in each direction.

use core::time::Duration;

use flexlite_firmware::{Register, sleep_until};
use flexlite_link::{Line, Trouble};

// Bits of the state and of the interrupt status.
const SENDING: u32 = 1 << 0;
const RECEIVED: u32 = 1 << 1;
/// The transmitter, the receiver and the receiver's interrupt.
const ENABLES: u32 = 0b1011;

pub struct Uart {
    data: Register,
    state: Register,
    interrupt_clear: Register,
    interrupt: u16,
}

impl Uart {
    /// Starts the UART at its clock divided by `divisor`.
    ///
    /// # Safety
    /// `base` must be the address of a UART that nothing else uses, and `interrupt` its receiver's.
    pub unsafe fn new(base: usize, interrupt: u16, divisor: u32) -> Self {
        // SAFETY: the caller vouches for the address.
        let [data, state, control, interrupt_clear, baud_divisor] =
            [0, 4, 8, 12, 16].map(|offset| unsafe { Register::at(base + offset) });
        baud_divisor.write(divisor);
        control.write(ENABLES);
        // This drops a stale byte, and makes QEMU look for the next.
        data.read();
        Self { data, state, interrupt_clear, interrupt }
    }
}

impl Line for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
        for &byte in bytes {
            while self.state.read() & SENDING != 0 {}
            self.data.write(byte.into());
        }
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        sleep_until(&[self.interrupt], || {
            self.interrupt_clear.write(RECEIVED);
            self.state.read() & RECEIVED != 0
        });
        bytes[0] = self.data.read() as u8;
        Ok(1)
    }

    /// This end only serves.
    fn start_timeout(&mut self, _: Duration) {}
}
