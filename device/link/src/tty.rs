//! A serial port, or a pseudo-terminal, on Unix.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, ControlModes, InputModes, OptionalActions, QueueSelector};

use crate::{Line, Trouble, protocol::Frame};

/// A port with 8 data bits, no parity, one stop bit and no flow control.
pub struct Tty {
    file: File,
    /// How long the longest frame is on its way, which a timeout does not count.
    frame_time: Duration,
    deadline: Option<Instant>,
}

impl Tty {
    /// Opens a port at this many bits a second, and locks it against other hosts.
    pub fn open(path: &Path, baud: u32) -> io::Result<Self> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another host is using it"),
            TryLockError::Error(error) => error,
        })?;
        Self::new(file, baud)
    }

    /// Sets up a terminal that is open already, and does not block.
    pub fn new(file: File, baud: u32) -> io::Result<Self> {
        if !termios::isatty(&file) {
            return Err(io::Error::other("it is not a serial port"));
        }
        let longest_frame = Duration::from_secs(2 * 10 * size_of::<Frame>() as u64);
        let frame_time = longest_frame.checked_div(baud);
        let frame_time = frame_time.ok_or_else(|| io::Error::other("the speed cannot be 0"))?;
        let mut settings = termios::tcgetattr(&file)?;
        settings.make_raw();
        settings.set_speed(baud)?;
        settings.input_modes -= InputModes::IXOFF;
        settings.control_modes -= ControlModes::CSTOPB | ControlModes::CRTSCTS;
        settings.control_modes |= ControlModes::CLOCAL | ControlModes::CREAD;
        termios::tcsetattr(&file, OptionalActions::Now, &settings)?;
        termios::tcflush(&file, QueueSelector::IOFlush)?;
        Ok(Self { file, frame_time, deadline: None })
    }

    /// Waits until `transfer` has moved at least one byte.
    fn when_ready(
        &self,
        readiness: PollFlags,
        mut transfer: impl FnMut(&File) -> io::Result<usize>,
    ) -> Result<usize, Trouble> {
        loop {
            let left = |deadline: Instant| deadline.checked_duration_since(Instant::now());
            let left = self.deadline.map(|it| left(it).ok_or(Trouble::Timeout)).transpose()?;
            match transfer(&self.file).map_err(|error| error.kind()) {
                Ok(len @ 1..) => return Ok(len),
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => return Err(Trouble::Closed),
            }
            let left = left.and_then(|left| Timespec::try_from(left).ok());
            // Whatever ends the wait, the next transfer tells more.
            _ = poll(&mut [PollFd::new(&self.file, readiness)], left.as_ref());
        }
    }
}

impl Line for Tty {
    fn write(&mut self, mut bytes: &[u8]) -> Result<(), Trouble> {
        while !bytes.is_empty() {
            bytes = &bytes[self.when_ready(PollFlags::OUT, |mut file| file.write(bytes))?..];
        }
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        self.when_ready(PollFlags::IN, |mut file| file.read(bytes))
    }

    fn start_timeout(&mut self, timeout: Duration) {
        self.deadline = Instant::now().checked_add(timeout.saturating_add(self.frame_time));
    }
}
