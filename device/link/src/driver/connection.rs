//! Requests and replies: sessions, timeouts and sending again.

use alloc::{boxed::Box, string::String};
use core::{fmt::Display, mem};

use flexlite_runtime::{Error, ErrorKind, Result};

use super::timeouts::Timeouts;
use crate::protocol::{Frame, Header, Identity, Kind, PROTOCOL, VERSION, padded};
use crate::{Transport, Trouble};

/// How often one request is sent.
const MOST_TRIES: u32 = 24;
/// How many sessions one piece of work may take.
const MOST_SESSIONS: u32 = 3;

pub type Connect = Box<dyn FnMut() -> Result<Box<dyn Transport + Send>> + Send>;

/// What a link has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// The bytes of weights, plans and tensors that were written to the device.
    pub written: u64,
    /// The bytes of tensors that were read from it.
    pub read: u64,
    /// The requests that were sent again.
    pub retries: u64,
    /// The handshakes: one, and another after each reset or failure.
    pub sessions: u64,
}

pub struct Connection {
    connect: Connect,
    transport: Option<Box<dyn Transport + Send>>,
    pub timeouts: Timeouts,
    pub counters: Counters,
    /// What the device said in the first handshake.
    identity: Option<Identity>,
    is_in_session: bool,
    was_reset: bool,
    /// The last request.
    pub last: Header,
    frame: Frame,
}

/// The end of a request that the server could carry out.
pub enum Answer<'a> {
    Done(&'a [u8]),
    /// The step with this number gave a fault.
    Failed(u32, Error),
}

pub fn broken(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, cause)
}

impl Connection {
    pub fn new(connect: Connect) -> Self {
        Self {
            connect,
            transport: None,
            timeouts: Timeouts::default(),
            counters: Counters::default(),
            identity: None,
            is_in_session: false,
            was_reset: false,
            last: Header { session: any_session(), ..bytemuck::Zeroable::zeroed() },
            frame: Frame::default(),
        }
    }

    /// A number for the present session, and never 0. What was written in another may be gone.
    pub fn session(&self) -> u32 {
        (self.counters.sessions as u32).max(1)
    }

    /// What the device is. This starts a session if there is none.
    pub fn identity(&mut self) -> Result<Identity> {
        self.transact(&mut |_| Ok(()))?;
        Ok(self.identity.expect("a handshake has set it"))
    }

    /// Does some work in a session, and starts it again if the device turns out to have been reset.
    pub fn transact(&mut self, work: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut sessions = 1;
        loop {
            let result = if self.is_in_session { Ok(()) } else { self.handshake() };
            let result = result.and_then(|()| work(self));
            if !mem::take(&mut self.was_reset) || sessions == MOST_SESSIONS {
                return result;
            }
            sessions += 1;
        }
    }

    fn handshake(&mut self) -> Result<()> {
        self.last.session = self.last.session.wrapping_add(1);
        let reply = self.ask(Kind::Hello, [0; 2], VERSION.as_bytes())?;
        let identity: Identity = bytemuck::try_pod_read_unaligned(reply)
            .map_err(|_| broken("the device's handshake is malformed"))?;
        if identity.version != padded(VERSION) {
            let theirs = text(&identity.version);
            return Err(broken(format_args!("its firmware is flexlite {theirs}, not {VERSION}")));
        }
        if *self.identity.get_or_insert(identity) != identity {
            return Err(broken("the device has other firmware than when it was opened"));
        }
        self.counters.sessions += 1;
        self.is_in_session = true;
        Ok(())
    }

    /// The payload of the reply to a request that runs no kernel.
    pub fn ask(&mut self, kind: Kind, arguments: [u32; 2], payload: &[u8]) -> Result<&[u8]> {
        match self.request(kind, arguments, payload, &mut |_| {})? {
            Answer::Done(payload) => Ok(payload),
            Answer::Failed(_, error) => Err(broken(error)),
        }
    }

    /// `progress` is told how many steps of a plan are done, whenever the server tells.
    pub fn request(
        &mut self,
        kind: Kind,
        arguments: [u32; 2],
        payload: &[u8],
        progress: &mut dyn FnMut(u32),
    ) -> Result<Answer<'_>> {
        let sequence = self.last.sequence.wrapping_add(1);
        self.last =
            Header { protocol: PROTOCOL, kind: kind as u16, sequence, arguments, ..self.last };
        // Until it is answered, nobody knows whether the server has seen the request.
        let was_in_session = mem::take(&mut self.is_in_session);
        let len = self.exchange(payload, progress)?;
        let (reply, payload) = self.frame.parts(len).expect("its header has been read");
        let answer = match reply.kind() {
            Some(Kind::Refused) if kind == Kind::Hello => {
                let cause =
                    format_args!("the device refuses flexlite {VERSION}: {}", text(payload));
                return Err(broken(cause));
            }
            _ if reply.protocol != PROTOCOL => {
                return Err(broken(format_args!("the device speaks protocol {}", reply.protocol)));
            }
            Some(Kind::Done) => Answer::Done(payload),
            Some(Kind::Failed) => {
                Answer::Failed(reply.arguments[0], Error::new(ErrorKind::Invalid, text(payload)))
            }
            Some(Kind::Stranger) => {
                self.was_reset = true;
                return Err(broken("the device keeps being reset"));
            }
            _ => return Err(broken(format_args!("the device refuses: {}", text(payload)))),
        };
        self.is_in_session = was_in_session;
        Ok(answer)
    }

    /// Sends the last request until its reply is in the frame, and gives the reply's length.
    fn exchange(&mut self, payload: &[u8], progress: &mut dyn FnMut(u32)) -> Result<usize> {
        let Self { connect, transport: place, last: request, frame, timeouts, counters, .. } = self;
        let transport = match place {
            Some(transport) => transport,
            None => place.insert(connect()?),
        };
        let steps = if request.kind == Kind::Run as u16 { request.arguments[1] } else { 0 };
        let (mut tries, mut done) = (0, 0);
        timeouts.begin_request();
        loop {
            transport.start_timeout(timeouts.wait());
            // A busy server reads nothing, and may have to be heard before it can.
            let mut trouble = transport.send(request, payload).err();
            if trouble.take_if(|trouble| *trouble == Trouble::Timeout).is_some() {
                transport.start_timeout(timeouts.wait());
            }
            while trouble.is_none() {
                match transport.receive(frame).map(|len| (frame.parts(len), len)) {
                    Ok((Some((reply, _)), len)) => match (reply.kind(), reply.arguments[0]) {
                        (Some(Kind::Garbled), _) => trouble = Some(Trouble::Corrupt),
                        _ if reply.session != request.session => {}
                        _ if reply.sequence != request.sequence => {
                            let is_echo = reply.sequence == request.sequence.wrapping_sub(1);
                            if is_echo && timeouts.take_echo() {
                                transport.start_timeout(timeouts.wait());
                            }
                        }
                        // Only a step forward earns more time, so that this ends.
                        (Some(Kind::Progress), step) if done < step && step < steps => {
                            (tries, done) = (0, step);
                            timeouts.restart();
                            transport.start_timeout(timeouts.wait());
                            progress(done);
                        }
                        (Some(kind), _) if kind < Kind::Done || kind == Kind::Progress => {}
                        _ => return Ok(len),
                    },
                    Ok((None, _)) => trouble = Some(Trouble::Corrupt),
                    Err(found) => trouble = Some(found),
                }
            }
            tries += 1;
            match trouble {
                Some(Trouble::Closed) => {
                    *place = None;
                    return Err(broken("the line to the device is closed"));
                }
                Some(Trouble::Timeout) => timeouts.expire(),
                _ => {}
            }
            if timeouts.wait().is_zero() {
                let patience = timeouts.patience;
                return Err(broken(format_args!("the device has not answered for {patience:?}")));
            }
            if tries == MOST_TRIES {
                return Err(broken(format_args!("frames were damaged {tries} times in a row")));
            }
            counters.retries += 1;
        }
    }
}

/// A text from the device, up to its padding, with nothing that could steer a terminal.
pub fn text(bytes: &[u8]) -> String {
    let letter = |&byte: &u8| if matches!(byte, b' '..=b'~') { byte.into() } else { '?' };
    bytes.iter().take_while(|&&byte| byte != 0).map(letter).collect()
}

fn any_session() -> u32 {
    #[cfg(feature = "std")]
    return std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()) as u32;
    #[cfg(not(feature = "std"))]
    0
}
