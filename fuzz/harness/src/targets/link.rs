//! Both ends of the link, each against a changed record of what the other said in a real session.
//! An input holds frames without their checksums, and noise to go between them.

use std::sync::{Arc, LazyLock, Mutex};
use std::{collections::VecDeque, io::Read, mem, time::Duration};

use flexlite::delegate::ops;
use flexlite::device::{Factory, Platform};
use flexlite::link::protocol::{Frame, Header};
use flexlite::link::{
    Firmware, Line, LinkPlatform, Repertoire, Serial, Server, Transport, Trouble,
};
use flexlite::runtime::{Fault, Kernel, kernels::Cpu};
use flexlite::{InstructionSet, Interpreter, Model, Options, Result};
use prost::Message;

use crate::{Target, mutate};

/// The board's end.
pub const LINK_SERVER: Target = Target {
    name: "link_server",
    run: |bytes| {
        Record::line(bytes)
            .is_some_and(|requests| serve(&mut server(&mut [0; MEMORY]), requests).len() > 500)
    },
    seeds: || vec![session().0],
    mutate: mutate::proto::message,
};

/// The host's end.
pub const LINK_HOST: Target = Target {
    name: "link_host",
    run: |bytes| {
        Record::line(bytes)
            .is_some_and(|mut replies| drive(move |_| mem::take(&mut replies)).is_ok())
    },
    seeds: || vec![session().1],
    mutate: mutate::proto::message,
};

const MODEL: &[u8] = include_bytes!("../../../../tests/models/small_int8_cnn.tflite");
const MEMORY: usize = 128 << 10;

/// A real kernel meets bad parameters with a panic, which resets its board. These have their paths.
static KERNELS: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
    let repertoire = Repertoire::new(InstructionSet::Portable, ops::ALL, |_| true);
    load(Arc::new(repertoire.clone())).expect("the model is sound");
    let mut kernels = repertoire.kernels();
    for kernel in &mut kernels {
        kernel.run = |call| match call.inputs().iter().flatten().any(|input| input.len() == 1) {
            true => Err(Fault::at("an input has one byte", 1)),
            false => Ok(()),
        };
    }
    kernels
});

#[derive(Message)]
struct Record {
    #[prost(message, repeated, tag = "1")]
    frames: Vec<Said>,
}

#[derive(Message)]
struct Said {
    /// The words of a [`Header`].
    #[prost(uint32, repeated, tag = "1")]
    header: Vec<u32>,
    #[prost(bytes = "vec", tag = "2")]
    payload: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    noise: Vec<u8>,
}

impl Record {
    fn of(line: Vec<u8>) -> Vec<u8> {
        let mut unused = Vec::new();
        let (mut serial, mut frame) = (Serial::new(Tape(&line, &mut unused)), Frame::default());
        let next = || {
            let len = serial.receive(&mut frame).ok()?;
            let (header, payload) = frame.parts(len)?;
            let header = bytemuck::cast::<_, [u32; 5]>(header).into();
            Some(Said { header, payload: payload.into(), noise: Vec::new() })
        };
        Self { frames: std::iter::from_fn(next).collect() }.encode_to_vec()
    }

    fn line(record: &[u8]) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        for Said { mut header, payload, noise } in Self::decode(record).ok()?.frames {
            header.resize(5, 0);
            line.extend(noise);
            let header: Header = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&header));
            Serial::new(Tape(&[], &mut line)).send(&header, &payload).ok()?;
        }
        Some(line)
    }
}

/// A line with what there is to read, and what has been written.
struct Tape<'a>(&'a [u8], &'a mut Vec<u8>);

impl Line for Tape<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
        self.1.extend_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        Read::read(&mut self.0, bytes).ok().filter(|&len| len > 0).ok_or(Trouble::Timeout)
    }

    fn start_timeout(&mut self, _: Duration) {}
}

/// The host's line. When it has nothing to read, it asks for the answer to what has been written.
struct End<A> {
    unread: VecDeque<u8>,
    written: Vec<u8>,
    answer: A,
}

impl<A: FnMut(Vec<u8>) -> Vec<u8>> Line for End<A> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Trouble> {
        Tape(&[], &mut self.written).write(bytes)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, Trouble> {
        if self.unread.is_empty() {
            self.unread = (self.answer)(mem::take(&mut self.written)).into();
        }
        self.unread.read(bytes).ok().filter(|&len| len > 0).ok_or(Trouble::Timeout)
    }

    fn start_timeout(&mut self, _: Duration) {}
}

fn server(memory: &mut [u8]) -> Server<'_> {
    let cpu = Cpu::serial(InstructionSet::Portable).expect("any processor has it");
    let skipped = memory.as_ptr().align_offset(64);
    let firmware = Firmware { name: "board", is_emulated: true, cpu, kernels: &KERNELS };
    Server::new(firmware, &mut memory[skipped..][..MEMORY - 64])
}

fn serve(server: &mut Server, requests: Vec<u8>) -> Vec<u8> {
    let mut replies = Vec::new();
    server.serve(&mut Serial::new(Tape(&requests, &mut replies)));
    replies
}

fn load(platform: Arc<dyn Platform>) -> Result<Model> {
    let device = platform.device_type().to_string();
    let factory = Factory { platform, priority: Factory::PLUGIN_PRIORITY };
    Model::from_bytes(MODEL, &Options::default().threads(1).factory(factory).device(device))
}

/// Loads the model on a board that answers so, and invokes it twice.
fn drive(answer: impl FnMut(Vec<u8>) -> Vec<u8> + Send + 'static) -> Result<()> {
    let mut end = Some(End { unread: VecDeque::new(), written: Vec::new(), answer });
    let connect = move || Ok(Serial::new(end.take().expect("this line never closes")));
    let platform = LinkPlatform::new("BOARD", ops::ALL, connect).first_session(1);
    let mut interpreter = Interpreter::new(&load(Arc::new(platform))?)?;
    interpreter.invoke().and(interpreter.invoke())
}

/// The records of the requests and of the replies.
fn session() -> (Vec<u8>, Vec<u8>) {
    static RECORDS: LazyLock<(Vec<u8>, Vec<u8>)> = LazyLock::new(|| {
        let lines = Arc::new(Mutex::new((Vec::new(), Vec::new())));
        let (mut server, own) = (server(vec![0; MEMORY].leak()), lines.clone());
        let answer = move |requests: Vec<u8>| {
            let mut lines = own.lock().expect("nothing panics");
            lines.0.extend_from_slice(&requests);
            let replies = serve(&mut server, requests);
            lines.1.extend_from_slice(&replies);
            replies
        };
        drive(answer).expect("the board is sound");
        let (requests, replies) = mem::take(&mut *lines.lock().expect("nothing panics"));
        (Record::of(requests), Record::of(replies))
    });
    RECORDS.clone()
}
