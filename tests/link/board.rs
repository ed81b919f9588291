//! A board inside the test's process, on a line that goes wrong as a seed decides.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::{io::Read, mem, time::Duration};

use fastrand::Rng;
use flexlite::delegate::ops;
use flexlite::device::{Factory, Platform};
use flexlite::link::protocol::{Frame, Header};
use flexlite::link::{
    Firmware, Line, LinkPlatform, Repertoire, Serial, Server, Transport, Trouble,
};
use flexlite::runtime::{Kernel, kernels::Cpu};
use flexlite::{InstructionSet, Model, Options};

pub const MEMORY: usize = 4 << 20;

/// What firmware would have for the test models, were it without the delegate's own kernels.
pub static KERNELS: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
    let can_link = |path: &str| !path.contains("flexlite_delegate");
    let repertoire = Repertoire::new(InstructionSet::Portable, ops::ALL, can_link);
    let options = options_with(Arc::new(repertoire.clone()));
    for name in ["common_layers", "small_int8_cnn", "all_flex_cnn"] {
        Model::open_with(crate::path(name), &options).unwrap();
    }
    repertoire.kernels()
});

pub fn options_with(platform: Arc<dyn Platform>) -> Options {
    let device_type = platform.device_type().to_string();
    let factory = Factory { platform, priority: Factory::PLUGIN_PRIORITY };
    Options::default().threads(1).factory(factory).device(device_type)
}

pub fn server(kernels: &'static [Kernel], memory: usize) -> Server<'static> {
    let cpu = Cpu::serial(InstructionSet::Portable).unwrap();
    let firmware = Firmware { name: "test \x1b[2J", is_emulated: true, cpu, kernels };
    let room = vec![0xa5; memory + 64].leak();
    let start = room.as_ptr().align_offset(64);
    Server::new(firmware, &mut room[start..][..memory])
}

type Tamper = Box<dyn FnMut(&mut Header, &mut Vec<u8>) + Send>;

pub struct State {
    server: Server<'static>,
    pub kernels: &'static [Kernel],
    memory: usize,
    /// Bytes on their way to the board, and to the host.
    queues: [VecDeque<u8>; 2],
    /// What has been held up on each way.
    late: [Vec<u8>; 2],
    pub random: Rng,
    /// The chance that a write is damaged, lost, repeated or held up.
    pub damage: f64,
    /// The chance that the board is reset before a request.
    pub resets: f64,
    pub is_cut: bool,
    pub is_unplugged: bool,
    /// Changes replies before they get their checksum.
    pub tamper: Option<Tamper>,
    /// No time passes here: this is the sum of the timeouts that the host has run into.
    pub waited: Duration,
    timeout: Duration,
}

#[derive(Clone)]
pub struct Board {
    state: Arc<Mutex<State>>,
    pub platform: Arc<LinkPlatform>,
}

impl Board {
    pub fn new() -> Self {
        Self::with(&KERNELS, MEMORY)
    }

    pub fn with(kernels: &'static [Kernel], memory: usize) -> Self {
        Self::on(Arc::new(Mutex::new(State {
            server: server(kernels, memory),
            kernels,
            memory,
            queues: Default::default(),
            late: Default::default(),
            random: Rng::with_seed(0),
            damage: 0.0,
            resets: 0.0,
            is_cut: false,
            is_unplugged: false,
            tamper: None,
            waited: Duration::ZERO,
            timeout: Duration::ZERO,
        })))
    }

    /// The same board, as the next program to open it sees it.
    pub fn with_new_host(&self) -> Self {
        Self::on(self.state.clone())
    }

    fn on(state: Arc<Mutex<State>>) -> Self {
        let end = state.clone();
        let connect = move || Ok(Serial::new(HostEnd(end.clone())));
        let session = state.lock().unwrap().random.u32(..);
        let platform = LinkPlatform::new("BOARD", ops::ALL, connect).first_session(session);
        Self { state, platform: Arc::new(platform) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn options(&self) -> Options {
        options_with(self.platform.clone())
    }
}

impl State {
    pub fn reset(&mut self) {
        self.server = server(self.kernels, self.memory);
    }

    fn carry(&mut self, way: usize, bytes: &[u8]) {
        let (mut bytes, random) = (bytes.to_vec(), &mut self.random);
        let place = random.usize(..bytes.len());
        match (random.f64() < self.damage).then(|| random.u8(..7)) {
            _ if self.is_cut => return,
            None => {}
            Some(0) => bytes[place] ^= 1 << random.u8(..8),
            Some(1) => _ = bytes.remove(place),
            Some(2) => bytes.insert(place, random.u8(..)),
            Some(3) => random.fill(&mut bytes[place..]),
            Some(4) => bytes.truncate(place),
            Some(5) => bytes.extend_from_within(..),
            Some(_) => mem::swap(&mut bytes, &mut self.late[way]),
        }
        self.queues[way].extend(bytes);
    }

    fn answer_requests(&mut self) {
        if self.random.f64() < self.resets {
            self.reset();
        }
        let requests = mem::take(&mut self.queues[0]);
        let mut replies = Vec::new();
        let serial = Serial::new(BoardEnd(requests, &mut replies));
        self.server.serve(&mut Tampered(serial, &mut self.tamper));
        replies.iter().for_each(|bytes| self.carry(1, bytes));
    }
}

fn take(queue: &mut VecDeque<u8>, bytes: &mut [u8]) -> Result<usize, Trouble> {
    queue.read(bytes).ok().filter(|&len| len > 0).ok_or(Trouble::Timeout)
}

struct HostEnd(Arc<Mutex<State>>);

impl Line for HostEnd {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
        let mut state = self.0.lock().unwrap();
        (!state.is_unplugged).then(|| state.carry(0, bytes)).ok_or(Trouble::Closed)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        let state = &mut *self.0.lock().unwrap();
        if state.queues[1].is_empty() {
            state.answer_requests();
        }
        take(&mut state.queues[1], bytes).inspect_err(|_| state.waited += state.timeout)
    }

    fn start_timeout(&mut self, timeout: Duration) {
        self.0.lock().unwrap().timeout = timeout;
    }
}

struct BoardEnd<'a>(VecDeque<u8>, &'a mut Vec<Vec<u8>>);

impl Line for BoardEnd<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
        self.1.push(bytes.into());
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        take(&mut self.0, bytes)
    }

    fn start_timeout(&mut self, _: Duration) {}
}

struct Tampered<'a>(Serial<BoardEnd<'a>>, &'a mut Option<Tamper>);

impl Transport for Tampered<'_> {
    fn send(&mut self, header: &Header, payload: &[u8]) -> Result<(), Trouble> {
        let (mut header, mut payload) = (*header, payload.to_vec());
        self.1.iter_mut().for_each(|tamper| tamper(&mut header, &mut payload));
        self.0.send(&header, &payload)
    }

    fn receive(&mut self, frame: &mut Frame) -> Result<usize, Trouble> {
        self.0.receive(frame)
    }

    fn start_timeout(&mut self, _: Duration) {}

    fn queues_frames(&self) -> bool {
        true
    }
}
