//! Frames on a stream of bytes: SLIP's delimiters and escapes, around the frame and its CRC-32.

use core::{mem, ops::Range, time::Duration};

use crate::protocol::{Frame, Header};
use crate::{Transport, Trouble};

const END: u8 = 0xc0;
const ESCAPE: u8 = 0xdb;
const ESCAPED_END: u8 = 0xdc;
const ESCAPED_ESCAPE: u8 = 0xdd;
/// The bytes that go to or come from a [`Line`] at once.
const CHUNK: usize = 256;

/// A stream of bytes in each direction, such as a UART.
pub trait Line {
    /// Writes all the bytes.
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble>;

    /// Waits for at least one byte, and gives how many it has read.
    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble>;

    /// [`Transport::start_timeout`].
    fn start_timeout(&mut self, timeout: Duration);
}

/// The transport over a [`Line`].
pub struct Serial<L> {
    line: L,
    received: [u8; CHUNK],
    unread: Range<usize>,
}

impl<L: Line> Serial<L> {
    /// The transport over this line.
    pub fn new(line: L) -> Self {
        Self { line, received: [0; _], unread: 0..0 }
    }

    fn next_byte(&mut self) -> Result<u8, Trouble> {
        loop {
            match self.unread.next() {
                Some(position) => return Ok(self.received[position]),
                None => self.unread = 0..self.line.read(&mut self.received)?,
            }
        }
    }
}

impl<L: Line> Transport for Serial<L> {
    fn send(&mut self, header: &Header, payload: &[u8]) -> Result<(), Trouble> {
        let (header, mut crc) = (bytemuck::bytes_of(header), crc32fast::Hasher::new());
        crc.update(header);
        crc.update(payload);
        // An `END` in front cuts off whatever noise came before.
        let (mut chunk, mut len) = ([END; CHUNK], 1);
        for &byte in header.iter().chain(payload).chain(&crc.finalize().to_le_bytes()) {
            if len + 3 > CHUNK {
                self.line.write(&chunk[..mem::take(&mut len)])?;
            }
            let spelling: &[u8] = match byte {
                END => &[ESCAPE, ESCAPED_END],
                ESCAPE => &[ESCAPE, ESCAPED_ESCAPE],
                _ => &[byte],
            };
            for &byte in spelling {
                chunk[len] = byte;
                len += 1;
            }
        }
        chunk[len] = END;
        self.line.write(&chunk[..=len])
    }

    fn receive(&mut self, Frame(frame): &mut Frame) -> Result<usize, Trouble> {
        let (mut len, mut is_escaped) = (0usize, false);
        loop {
            let byte = match (self.next_byte()?, mem::take(&mut is_escaped)) {
                (END, _) if len > 4 => break,
                // So little is what an overrun leaves, and not worth a complaint.
                (END, _) => {
                    len = 0;
                    continue;
                }
                (ESCAPE, _) => {
                    is_escaped = true;
                    continue;
                }
                (ESCAPED_END, true) => END,
                (ESCAPED_ESCAPE, true) => ESCAPE,
                (byte, _) => byte,
            };
            if let Some(place) = frame.get_mut(len) {
                *place = byte;
            }
            len = len.saturating_add(1);
        }
        match frame.get(..len).and_then(<[u8]>::split_last_chunk) {
            Some((bytes, &crc)) if crc32fast::hash(bytes).to_le_bytes() == crc => Ok(bytes.len()),
            _ => Err(Trouble::Corrupt),
        }
    }

    fn start_timeout(&mut self, timeout: Duration) {
        self.line.start_timeout(timeout);
    }

    fn queues_frames(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, io::Read, vec::Vec};

    use bytemuck::Zeroable;

    use super::*;
    use crate::protocol::MAX_PAYLOAD;

    impl Line for VecDeque<u8> {
        fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
            self.extend(bytes);
            Ok(())
        }

        fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
            Read::read(self, bytes).ok().filter(|&len| len > 0).ok_or(Trouble::Timeout)
        }

        fn start_timeout(&mut self, _: Duration) {}
    }

    fn payloads(serial: &mut Serial<VecDeque<u8>>) -> Vec<Vec<u8>> {
        let (mut frame, mut all) = (Frame::default(), Vec::new());
        loop {
            match serial.receive(&mut frame) {
                Ok(len) => all.push(frame.parts(len).unwrap().1.to_vec()),
                Err(Trouble::Corrupt) => {}
                Err(_) => return all,
            }
        }
    }

    #[test]
    fn any_bytes_cross() {
        let mut serial = Serial::new(VecDeque::new());
        let special = [END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, 0];
        let mut random = fastrand::Rng::with_seed(0);
        for len in (0..300).chain([MAX_PAYLOAD]) {
            let payload = Vec::from_iter((0..len).map(|_| special[random.usize(..5)]));
            serial.send(&Header::zeroed(), &payload).unwrap();
            assert_eq!(payloads(&mut serial), [payload]);
        }
    }

    #[test]
    fn a_flipped_bit_or_a_flood_costs_one_frame_at_most() {
        let mut serial = Serial::new(VecDeque::new());
        serial.send(&Header::zeroed(), &[1, END, ESCAPE, 2]).unwrap();
        let sound = mem::take(&mut serial.line);
        for bit in 0..8 * sound.len() {
            serial.line = sound.clone();
            serial.line[bit / 8] ^= 1 << (bit % 8);
            serial.line.extend(core::iter::repeat_n(7, 3 * MAX_PAYLOAD));
            serial.send(&Header::zeroed(), &[9]).unwrap();
            assert_eq!(payloads(&mut serial), [[9]], "bit {bit}");
        }
    }
}
