//! How long to wait for a reply, learned without a clock.
//!
//! A timeout does not tell a lost frame from a slow line. An *echo* does: if a request that was sent
//! again is answered twice, its first reply was only late.

use core::{mem, time::Duration};

const SHORTEST: Duration = Duration::from_millis(250);

pub struct Timeouts {
    /// How long the device may be silent.
    pub patience: Duration,
    /// How long the first try of a request waits.
    first: Duration,
    /// How long the present try waits.
    wait: Duration,
    /// The sum of the timeouts since the device was last heard.
    silence: Duration,
    present: Delay,
    previous: Delay,
}

/// The timeouts of one request.
#[derive(Default)]
struct Delay {
    timeouts: u32,
    /// A wait that would have had none.
    enough: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let (silence, present, previous) = Default::default();
        let patience = Duration::from_secs(10);
        Self { patience, first: SHORTEST, wait: SHORTEST, silence, present, previous }
    }
}

impl Timeouts {
    /// How long to wait now, which is zero when the patience has run out.
    pub fn wait(&self) -> Duration {
        self.wait.min(self.patience.saturating_sub(self.silence))
    }

    pub fn begin_request(&mut self) {
        // A line that was slow for a moment gets its short waits back.
        self.first = (self.first - self.first / 64).max(SHORTEST);
        self.previous = mem::take(&mut self.present);
        (self.wait, self.silence) = (self.first, Duration::ZERO);
    }

    /// Notes that the device is at work.
    pub fn restart(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// Notes a timeout, after which the wait doubles.
    pub fn expire(&mut self) {
        self.silence = self.silence.saturating_add(self.wait());
        self.wait = self.silence.saturating_add(self.first);
        self.present.timeouts = self.present.timeouts.saturating_add(1);
        self.present.enough = self.present.enough.max(self.silence.saturating_add(self.wait));
    }

    /// Notes another reply to the previous request, and says whether the wait starts anew. It does
    /// once for each timeout of that request, so that a device cannot keep the host for ever.
    pub fn take_echo(&mut self) -> bool {
        let Some(left) = self.previous.timeouts.checked_sub(1) else { return false };
        self.previous.timeouts = left;
        // There must still be time to send a lost frame again.
        self.first = self.first.max(self.previous.enough.min(self.patience / 4));
        self.wait = self.wait.max(self.first);
        self.restart();
        true
    }
}

#[cfg(test)]
mod tests {
    use alloc::{boxed::Box, collections::VecDeque};

    use super::*;
    use crate::driver::connection::Connection;
    use crate::protocol::{Frame, Header, Kind};
    use crate::{Transport, Trouble};

    /// A device that answers one frame after another, in simulated time.
    #[derive(Clone, Default)]
    struct Simulated {
        per_frame: Duration,
        loses_every_other: bool,
        frames: u32,
        now: Duration,
        deadline: Duration,
        replies: VecDeque<(Duration, Header)>,
    }

    impl Transport for Simulated {
        fn send(&mut self, header: &Header, _: &[u8]) -> Result<(), Trouble> {
            self.frames += 1;
            if !self.loses_every_other || self.frames.is_multiple_of(2) {
                let start = self.replies.back().map_or(self.now, |&(time, _)| time);
                self.replies.push_back((start + self.per_frame, header.reply(Kind::Done, 0)));
            }
            Ok(())
        }

        fn receive(&mut self, frame: &mut Frame) -> Result<usize, Trouble> {
            let reply = self.replies.pop_front_if(|(time, _)| *time <= self.deadline);
            self.now = reply.map_or(self.deadline, |(time, _)| time);
            let (_, header) = reply.ok_or(Trouble::Timeout)?;
            frame.0[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
            Ok(size_of::<Header>())
        }

        fn start_timeout(&mut self, timeout: Duration) {
            self.deadline = self.now + timeout;
        }

        fn queues_frames(&self) -> bool {
            true
        }
    }

    fn after_100_requests(device: Simulated) -> Connection {
        let mut connection = Connection::new(Box::new(move || Ok(Box::new(device.clone()))));
        for _ in 0..100 {
            connection.ask(Kind::Write, [0; 2], &[]).unwrap();
        }
        connection
    }

    #[test]
    fn a_slow_line_gets_few_requests_twice() {
        for per_frame in [300, 900, 2000].map(Duration::from_millis) {
            let connection = after_100_requests(Simulated { per_frame, ..Default::default() });
            let retries = connection.counters.retries;
            assert!(retries < 20, "{retries} at {per_frame:?}");
        }
    }

    #[test]
    fn lost_frames_leave_the_wait_short() {
        let connection =
            after_100_requests(Simulated { loses_every_other: true, ..Default::default() });
        assert_eq!((connection.counters.retries, connection.timeouts.first), (100, SHORTEST));
    }
}
