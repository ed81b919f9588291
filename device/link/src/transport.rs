//! What carries frames between the two ends.

use core::time::Duration;

use crate::protocol::{Frame, Header};

/// Why no frame was sent or received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The time given to [`Transport::start_timeout`] has passed.
    Timeout,
    /// What arrived does not match its checksum.
    Corrupt,
    /// The other end is gone.
    Closed,
}

/// Carries frames, each with a checksum. It may lose or repeat them.
pub trait Transport {
    /// Sends a header and up to [`MAX_PAYLOAD`](crate::protocol::MAX_PAYLOAD) bytes.
    fn send(&mut self, header: &Header, payload: &[u8]) -> Result<(), Trouble>;

    /// Waits for a frame, and gives its length with the header.
    fn receive(&mut self, frame: &mut Frame) -> Result<usize, Trouble>;

    /// Makes the other two fail once this time has passed, even if bytes keep coming. Only a host
    /// calls it: a server waits for ever.
    fn start_timeout(&mut self, timeout: Duration);

    /// Whether a frame waits its turn, rather than replace one that has not been read. Only then
    /// does a server report a plan's progress.
    fn queues_frames(&self) -> bool;
}
