// The firmware of `boards/run` includes this file too.

// SAFETY: this is where the board has its FPGA system control registers.
pub const COUNTER: flexlite_firmware::Counter =
    unsafe { flexlite_firmware::Counter::mps(0x4930_2000, 50) };
