//! The accelerator's end: stores bytes and runs plans. The host keeps the books of its memory.

mod plan;
#[cfg(test)]
mod tests;

use core::fmt::{self, Write};
use core::ops::Range;

use bytemuck::Zeroable;
use flexlite_runtime::executor::ALIGNMENT;
use flexlite_runtime::{Fault, Kernel, kernels::Cpu};

use crate::protocol::{
    Frame, Header, Identity, Kind, MAX_PAYLOAD, PROTOCOL, VERSION, digest, padded,
};
use crate::{Transport, Trouble};

/// What a [`Server`] offers.
#[derive(Clone, Copy)]
pub struct Firmware<'a> {
    /// The name of the board.
    pub name: &'a str,
    /// Whether an emulator runs it, so that reports do not pass its times off as the hardware's.
    pub is_emulated: bool,
    /// The instruction set that plans are to be made for.
    pub cpu: Cpu<'a>,
    /// The kernels that plans may name.
    pub kernels: &'a [Kernel],
}

/// Answers one host at a time.
pub struct Server<'a> {
    firmware: Firmware<'a>,
    identity: Identity,
    memory: &'a mut [u8],
    /// The session and sequence of the last request.
    last: Option<(u32, u32)>,
    /// How that request went, if it was to run a plan: asking again must not run it again.
    last_run: Option<Result<(), Failure>>,
    /// Room for a reply.
    digests: [u64; 32],
}

/// Why a request was not carried out.
#[derive(Clone, Copy)]
enum Failure {
    Refused(&'static str),
    OtherVersion,
    /// The fault of the step with this number.
    Fault(u32, Fault),
}

impl<'a> Server<'a> {
    /// A server that keeps weights, plans and tensors in `memory`.
    pub fn new(firmware: Firmware<'a>, memory: &'a mut [u8]) -> Self {
        let skipped = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        let memory = memory.get_mut(skipped..).unwrap_or_default();
        let target = firmware.cpu.instruction_set().name();
        let texts = [VERSION, target].into_iter().chain(firmware.kernels.iter().map(|it| it.path));
        let stamp = texts.fold(0u64, |all, text| all.rotate_left(7) ^ digest(text.as_bytes()));
        let identity = Identity {
            version: padded(VERSION),
            target: padded(target),
            name: padded(firmware.name),
            is_emulated: firmware.is_emulated.into(),
            memory: memory.len().try_into().unwrap_or(u32::MAX),
            kernels: firmware.kernels.len() as u32,
            stamp: stamp as u32,
        };
        Self { firmware, identity, memory, last: None, last_run: None, digests: [0; _] }
    }

    /// Answers requests for as long as the transport works, and gives what stopped it.
    pub fn serve(&mut self, transport: &mut dyn Transport) -> Trouble {
        let mut frame = Frame::default();
        loop {
            let sent = match transport.receive(&mut frame).map(|len| frame.parts(len)) {
                Ok(Some((request, payload))) => self.answer(&request, payload, transport),
                Ok(None) | Err(Trouble::Corrupt) => {
                    transport.send(&Header::zeroed().reply(Kind::Garbled, 0), &[])
                }
                Err(trouble) => Err(trouble),
            };
            if let Err(trouble) = sent {
                return trouble;
            }
        }
    }

    fn answer(
        &mut self,
        request: &Header,
        payload: &[u8],
        transport: &mut dyn Transport,
    ) -> Result<(), Trouble> {
        let kind = request.kind();
        // Answering a reply would never end on a line that echoes.
        if kind >= Some(Kind::Done) {
            return Ok(());
        }
        let is_hello = kind == Some(Kind::Hello);
        if request.protocol != PROTOCOL || is_hello && payload != VERSION.as_bytes() {
            return Failure::OtherVersion.tell(request, transport);
        }
        let last = self.last.filter(|&(session, _)| session == request.session);
        match last.map(|(_, sequence)| request.sequence.wrapping_sub(sequence)) {
            Some(0) => {}
            ahead if ahead.map_or(is_hello, |ahead| ahead == 1) => {
                (self.last, self.last_run) = (Some((request.session, request.sequence)), None);
            }
            _ => return transport.send(&request.reply(Kind::Stranger, 0), &[]),
        }
        match self.carry_out(request, payload, transport) {
            Ok(reply) => transport.send(&request.reply(Kind::Done, 0), reply),
            Err(failure) => failure.tell(request, transport),
        }
    }

    /// Gives the payload of the reply.
    fn carry_out(
        &mut self,
        request: &Header,
        payload: &[u8],
        transport: &mut dyn Transport,
    ) -> Result<&[u8], Failure> {
        let [first, second] = request.arguments.map(|argument| argument as usize);
        match request.kind() {
            Some(Kind::Hello) => Ok(bytemuck::bytes_of(&self.identity)),
            Some(Kind::Kernels) => {
                let kernels = self.firmware.kernels.get(first..).unwrap_or_default();
                for (place, kernel) in self.digests.iter_mut().zip(kernels) {
                    *place = digest(kernel.path.as_bytes());
                }
                Ok(bytemuck::cast_slice(&self.digests[..kernels.len().min(self.digests.len())]))
            }
            Some(Kind::Write) => {
                let range = self.range(first, payload.len())?;
                self.memory[range].copy_from_slice(payload);
                Ok(&[])
            }
            Some(Kind::Read) if second <= MAX_PAYLOAD => {
                Ok(&self.memory[self.range(first, second)?])
            }
            Some(Kind::Read) => Err(Failure::Refused("so many bytes do not fit a frame")),
            Some(Kind::Digest) => {
                self.digests[0] = digest(&self.memory[self.range(first, second)?]);
                Ok(bytemuck::bytes_of(&self.digests[0]))
            }
            Some(Kind::Run) => {
                let outcome = self.last_run.unwrap_or_else(|| {
                    self.run(first, second as u32, payload, &mut |done| {
                        if transport.queues_frames() {
                            // If the line is down, the last reply finds that out.
                            _ = transport.send(&request.reply(Kind::Progress, done), &[]);
                        }
                    })
                });
                self.last_run.insert(outcome).map(|()| &[][..])
            }
            _ => Err(Failure::Refused("there is no such request")),
        }
    }

    #[inline]
    fn range(&self, start: usize, len: usize) -> Result<Range<usize>, Failure> {
        let end = start.checked_add(len).filter(|&end| end <= self.memory.len());
        Ok(start..end.ok_or(Failure::Refused("an address is outside the memory"))?)
    }
}

impl Failure {
    fn tell(self, request: &Header, transport: &mut dyn Transport) -> Result<(), Trouble> {
        let mut text = Text { bytes: [0; _], len: 0 };
        _ = match self {
            Self::Refused(rule) => text.write_str(rule),
            Self::OtherVersion => write!(text, "its firmware is flexlite {VERSION}"),
            Self::Fault(_, fault) => write!(text, "{fault}"),
        };
        let header = match self {
            Self::Fault(step, _) => request.reply(Kind::Failed, step),
            _ => request.reply(Kind::Refused, 0),
        };
        transport.send(&header, &text.bytes[..text.len])
    }
}

/// A message, cut off where it gets too long.
struct Text {
    bytes: [u8; 160],
    len: usize,
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (place, byte) in self.bytes[self.len..].iter_mut().zip(text.bytes()) {
            *place = byte;
            self.len += 1;
        }
        Ok(())
    }
}
