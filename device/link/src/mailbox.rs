//! Frames in memory that two cores share, with an interrupt to say that one is there.

use core::sync::atomic::{AtomicU32, Ordering, Ordering::Relaxed, fence};
use core::{cell::Cell, time::Duration};

use crate::protocol::{Frame, Header, MAX_PAYLOAD};
use crate::{Transport, Trouble};

const HEADER_WORDS: usize = size_of::<Header>() / 4;

/// One core's end of a mailbox peripheral.
pub trait Doorbell {
    /// Wakes the other core.
    fn ring(&mut self);

    /// Sleeps until the other core has rung, and clears that.
    fn wait(&mut self) -> Result<(), Trouble>;

    /// [`Transport::start_timeout`].
    fn start_timeout(&mut self, timeout: Duration);
}

/// Room for one frame, which one core writes and the other reads. No cache may hide it from either.
#[repr(C)]
pub struct Letterbox {
    len: AtomicU32,
    checksum: [AtomicU32; 2],
    words: [AtomicU32; HEADER_WORDS + MAX_PAYLOAD / 4],
}

impl Letterbox {
    /// An empty one, for a `static`.
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            len: AtomicU32::new(0),
            checksum: [const { AtomicU32::new(0) }; _],
            words: [const { AtomicU32::new(0) }; _],
        }
    }

    fn put(&self, header: &Header, payload: &[u8]) {
        let len = (size_of::<Header>() + payload.len()) as u32;
        let mut checksum = Checksum::new(len);
        let (whole, rest) = payload.as_chunks();
        let mut last = [0; 4];
        last.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
        let last = &[last][..usize::from(!rest.is_empty())];
        let mut words = &self.words[..];
        for part in [bytemuck::bytes_of(header).as_chunks().0, whole, last] {
            zip_unrolled(&words[..part.len()], part, |word, &bytes| {
                word.store(checksum.add(u32::from_le_bytes(bytes)), Relaxed);
            });
            words = &words[part.len()..];
        }
        self.len.store(len, Relaxed);
        self.checksum.iter().zip(checksum.0).for_each(|(to, from)| to.store(from, Relaxed));
        fence(Ordering::Release);
    }

    /// The other core may be writing again, so only the copy is checked and used.
    fn take(&self, Frame(frame): &mut Frame) -> Option<usize> {
        fence(Ordering::Acquire);
        let len = self.len.load(Relaxed);
        let words = self.words.get(..len.div_ceil(4) as usize)?;
        let mut checksum = Checksum::new(len);
        let frame = Cell::from_mut(&mut frame.as_chunks_mut().0[..words.len()]).as_slice_of_cells();
        zip_unrolled(words, frame, |word, bytes| {
            bytes.set(checksum.add(word.load(Relaxed)).to_le_bytes());
        });
        let stated = self.checksum.each_ref().map(|word| word.load(Relaxed));
        (checksum.0 == stated).then_some(len as usize)
    }
}

/// The transport between two cores.
pub struct Mailbox<'a, D> {
    /// What the other core writes.
    pub inbox: &'a Letterbox,
    /// What the other core reads.
    pub outbox: &'a Letterbox,
    /// This core's doorbell.
    pub doorbell: D,
}

/// A sum and a multiplicative hash, at three instructions a word where a CRC takes over ten.
struct Checksum([u32; 2]);

impl Checksum {
    fn new(len: u32) -> Self {
        Self([len, !len])
    }

    #[inline(always)]
    fn add(&mut self, word: u32) -> u32 {
        let [sum, hash] = self.0;
        self.0 = [sum.wrapping_add(word), (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1)];
        word
    }
}

/// Calls `work` on each pair of two equally long lists. Compilers do not unroll loops over atomics.
#[inline(always)]
fn zip_unrolled<A, B>(a: &[A], b: &[B], mut work: impl FnMut(&A, &B)) {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        macro_rules! at {
            ($($position:literal)*) => { $(work(&a[$position], &b[$position]);)* };
        }
        at!(0 1 2 3 4 5 6 7);
    }
    a_rest.iter().zip(b_rest).for_each(|(a, b)| work(a, b));
}

impl<D: Doorbell> Transport for Mailbox<'_, D> {
    fn send(&mut self, header: &Header, payload: &[u8]) -> Result<(), Trouble> {
        self.outbox.put(header, payload);
        self.doorbell.ring();
        Ok(())
    }

    fn receive(&mut self, frame: &mut Frame) -> Result<usize, Trouble> {
        self.doorbell.wait()?;
        self.inbox.take(frame).ok_or(Trouble::Corrupt)
    }

    fn start_timeout(&mut self, timeout: Duration) {
        self.doorbell.start_timeout(timeout);
    }

    fn queues_frames(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use bytemuck::Zeroable;

    use super::*;

    struct AlwaysRung;

    impl Doorbell for AlwaysRung {
        fn ring(&mut self) {}

        fn wait(&mut self) -> Result<(), Trouble> {
            Ok(())
        }

        fn start_timeout(&mut self, _: Duration) {}
    }

    #[test]
    fn frames_cross_and_any_flipped_bit_is_noticed() {
        let (letterbox, mut frame) = (Letterbox::new(), Frame::default());
        let mut mailbox = Mailbox { inbox: &letterbox, outbox: &letterbox, doorbell: AlwaysRung };
        assert_eq!(mailbox.receive(&mut frame), Err(Trouble::Corrupt));
        let header = Header { sequence: 7, ..Header::zeroed() };
        for len in [MAX_PAYLOAD, MAX_PAYLOAD - 1, 0, 1, 4, 6] {
            let payload = Vec::from_iter((1..=len).map(|position| position as u8));
            mailbox.send(&header, &payload).unwrap();
            let len = mailbox.receive(&mut frame).unwrap();
            assert_eq!(frame.parts(len), Some((header, &payload[..])));
        }
        let used = &letterbox.words[..HEADER_WORDS + 2];
        for word in used.iter().chain(&letterbox.checksum).chain([&letterbox.len]) {
            for bit in 0..32 {
                word.fetch_xor(1 << bit, Relaxed);
                assert_eq!(mailbox.receive(&mut frame), Err(Trouble::Corrupt));
                word.fetch_xor(1 << bit, Relaxed);
            }
        }
    }
}
