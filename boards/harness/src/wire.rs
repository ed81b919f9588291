//! The host's files, by semihosting.

use flexlite_firmware::exit;
use semihosting::fs::File;
use semihosting::io::{self, Read, Write};

/// The status when the host's files fail, and so cannot say why.
const BROKEN: i32 = 3;

fn sure<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|_| exit(BROKEN))
}

pub struct Job(File);

impl Job {
    pub fn open() -> Self {
        Self(sure(File::open(c"job")))
    }

    pub fn word(&mut self) -> usize {
        let mut word = [0; 4];
        sure(self.0.read_exact(&mut word));
        u32::from_le_bytes(word) as usize
    }

    /// Reads a run of bytes into the start of `room`, and takes that part.
    pub fn bytes<'a>(&mut self, room: &mut &'a mut [u8]) -> &'a [u8] {
        let len = self.word();
        let bytes = room.split_off_mut(..len);
        let bytes = bytes.unwrap_or_else(|| fail(&["RAM has too few bytes"], Some(len as i64)));
        sure(self.0.read_exact(bytes));
        bytes
    }
}

pub struct Reply(File);

impl Reply {
    pub fn create() -> Self {
        Self(sure(File::create(c"reply")))
    }

    pub fn word(&mut self, word: usize) {
        self.raw(&(word as u32).to_le_bytes());
    }

    pub fn count(&mut self, count: u64) {
        self.raw(&count.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len());
        self.raw(bytes);
    }

    #[inline(never)]
    fn raw(&mut self, bytes: &[u8]) {
        sure(self.0.write_all(bytes));
    }
}

/// Writes the file `fault`, and ends the run.
#[inline(never)]
pub fn fail(cause: &[&str], value: Option<i64>) -> ! {
    let mut fault = Reply(sure(File::create(c"fault")));
    fault.word(value.is_some().into());
    fault.count(value.unwrap_or(0) as u64);
    cause.iter().for_each(|part| fault.raw(part.as_bytes()));
    exit(1)
}
