//! Checks what the driver traits promise, apart from the results of ops.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Outcome::{Passed, Skipped};
use super::values::{Noise, expect_close, expect_same};
use super::{Check, Outcome};
use crate::delegate::eager::ManagedDevice;
use crate::device::{Device, DeviceTensor, Stream};
use crate::runtime::{Pool, Types, ensure};
use crate::{Budget, ElementType, ErrorKind, Options, Result, Tensor, eager};

pub struct Subject<'a> {
    pub device: &'a ManagedDevice,
    /// Another device of its platform.
    pub peer: Option<&'a dyn Device>,
    pub options: &'a Options,
}

/// What a check starts with.
struct Bench<'a> {
    subject: &'a Subject<'a>,
    driver: &'a dyn Device,
    stream: Box<dyn Stream>,
    pool: Pool,
    noise: Noise,
}

type Test = fn(&mut Bench) -> Result<Outcome>;

const TESTS: [(&str, Test); 12] = [
    ("memory: live tensors do not overlap", overlap),
    ("memory: what is dropped is freed", freeing),
    ("memory: bytes can be given a type", reinterpretation),
    ("memory: results outlast the next launch", results),
    ("copies: of every size", sizes),
    ("copies: of every type", types),
    ("copies: between devices", peers),
    ("streams: one waits for another", two_streams),
    ("streams: callbacks come in order", callbacks),
    ("events", events),
    ("timers", timers),
    ("profiler", profiler),
];

/// How far the device's clock may seem to be ahead of the host's.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

pub fn check(subject: &Subject) -> Vec<Check> {
    let driver = &*subject.device.driver;
    let run = |test: Test| {
        let (stream, pool) = (driver.create_stream()?, Pool::new(Budget::default()));
        test(&mut Bench { subject, driver, stream, pool, noise: Noise::new(1) })
    };
    TESTS.iter().map(|&(name, test)| Check::new(name, run(test))).collect()
}

/// A tensor on the host, and its copy on the device.
type Pair = (Tensor, DeviceTensor);

impl Bench<'_> {
    fn random(&mut self, element: ElementType, shape: &[usize]) -> Result<Tensor> {
        let len = element.bytes_for(shape.iter().product()) as usize;
        let most = if element == ElementType::Bool { 1 } else { 255 };
        let bytes = self.noise.values(ElementType::U8, len, 0, most);
        Tensor::from_bytes(element, shape, &bytes, self.pool.budget())
    }

    /// The driver must keep the source alive, or be done with it.
    fn upload(&mut self, element: ElementType, shape: &[usize]) -> Result<Pair> {
        let expected = self.random(element, shape)?;
        let mut source = Tensor::from_bytes(element, shape, expected.bytes(), self.pool.budget())?;
        let copy = self.stream.copy_to_device(&source)?;
        source.bytes_mut().unwrap_or_default().fill(0);
        Ok((expected, copy))
    }

    fn bytes(&mut self, len: usize) -> Result<Pair> {
        self.upload(ElementType::U8, &[len])
    }

    fn expect(&mut self, (expected, copy): &Pair) -> Result<Outcome> {
        expect_same(&self.stream.copy_to_host(copy, &mut self.pool)?, expected).map(|()| Passed)
    }

    /// Launches one kernel several times before it reads any result. `None` if it has none of these.
    fn launch_ahead(&mut self) -> Result<Option<()>> {
        let ops = [("Relu", 1), ("Sigmoid", 1), ("Tanh", 1), ("Neg", 1), ("AddV2", 2), ("Mul", 2)];
        let Some((op, arity)) = ops.into_iter().find(|(op, _)| self.driver.has_op(op)) else {
            return Ok(None);
        };
        let mut context = eager::Context::new(self.subject.options)?;
        let mut cpu = eager::Context::new(&Options::default().threads(1))?;
        let mut results = Vec::new();
        for _ in 0..4 {
            let values = self.noise.values(ElementType::F32, 1000, -4, 4);
            let x = Tensor::from_bytes(ElementType::F32, &[1000], &values, self.pool.budget())?;
            for context in [&mut context, &mut cpu] {
                let x = context.handle(x.clone());
                results.push(context.call(op, &[&x, &x][..arity], &[])?);
            }
        }
        for pair in results.chunks(2) {
            if pair[0].device() != Some(&self.subject.device.name) {
                return Ok(None);
            }
            expect_close(&context.read(&pair[0])?, &cpu.read(&pair[1])?)?;
        }
        Ok(Some(()))
    }
}

fn overlap(bench: &mut Bench) -> Result<Outcome> {
    let mut live = Vec::new();
    for round in 0..48 {
        live.push(bench.bytes(1 + round * round * 37 % 1500)?);
        if round % 3 == 2 {
            live.swap_remove(round * 7 % live.len());
        }
    }
    live.iter().try_fold(Passed, |_, pair| bench.expect(pair))
}

fn freeing(bench: &mut Bench) -> Result<Outcome> {
    let driver = bench.driver;
    let in_use = || driver.describe().allocator.map(|stats| stats.in_use);
    // A driver may set up buffers at its first copy.
    let mut round_trip = || {
        let pair = bench.bytes(5000)?;
        bench.expect(&pair)?;
        let during = in_use();
        drop(pair);
        bench.stream.synchronize().map(|()| during.zip(in_use()))
    };
    let (Some((_, before)), Some((during, after))) = (round_trip()?, round_trip()?) else {
        return Ok(Skipped("it keeps no statistics"));
    };
    ensure!(
        after <= before && during >= after + 5000,
        "{before} bytes were in use before a tensor of 5000, {during} with it and {after} after it"
    );
    Ok(Passed)
}

fn reinterpretation(bench: &mut Bench) -> Result<Outcome> {
    let (bytes, copy) = bench.bytes(60)?;
    let floats = Tensor::from_bytes(ElementType::F32, &[3, 5], bytes.bytes(), bench.pool.budget())?;
    let view = bench.stream.reinterpret(&copy, ElementType::F32, &[3, 5], &mut bench.pool)?;
    bench.expect(&(floats, view))?;
    bench.expect(&(bytes, copy))
}

fn results(bench: &mut Bench) -> Result<Outcome> {
    Ok(bench.launch_ahead()?.map_or(Skipped("it takes no simple float op"), |()| Passed))
}

fn sizes(bench: &mut Bench) -> Result<Outcome> {
    [0, 1, 2, 3, 4, 255, 256, 4097, 65539].into_iter().try_fold(Passed, |_, len| {
        let pair = bench.bytes(len)?;
        bench.expect(&pair)
    })
}

fn types(bench: &mut Bench) -> Result<Outcome> {
    for element in Types::PLAIN.iter() {
        for shape in [&[][..], &[3, 1, 5], &[2, 0]] {
            match bench.upload(element, shape) {
                // It then has no kernel for the type.
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                pair => _ = bench.expect(&pair?)?,
            }
        }
    }
    Ok(Passed)
}

fn peers(bench: &mut Bench) -> Result<Outcome> {
    let Some(peer) = bench.subject.peer else { return Ok(Skipped("there is one device")) };
    let (expected, source) = bench.bytes(4097)?;
    let (ready, mut stream) = (bench.stream.record_event()?, peer.create_stream()?);
    let Some(copy) = stream.copy_from_peer(&source, &*ready)? else {
        return Ok(Skipped("they go through the host"));
    };
    drop(source);
    expect_same(&stream.copy_to_host(&copy, &mut bench.pool)?, &expected).map(|()| Passed)
}

fn two_streams(bench: &mut Bench) -> Result<Outcome> {
    let mut other = bench.driver.create_stream()?;
    for _ in 0..4 {
        let (expected, copy) = bench.bytes(4097)?;
        other.wait_for(Arc::from(bench.stream.record_event()?))?;
        expect_same(&other.copy_to_host(&copy, &mut bench.pool)?, &expected)?;
    }
    Ok(Passed)
}

fn callbacks(bench: &mut Bench) -> Result<Outcome> {
    let calls = Arc::new(Mutex::new(Vec::new()));
    for number in 0..3u8 {
        let calls = calls.clone();
        bench.bytes(100)?;
        bench
            .stream
            .call_host(Box::new(move || _ = calls.lock().map(|mut all| all.push(number))))?;
    }
    bench.stream.synchronize()?;
    let calls = calls.lock().map(|all| all.clone()).unwrap_or_default();
    ensure!(
        calls == [0, 1, 2],
        "of callbacks 0, 1 and 2, {calls:?} had run when the stream was done"
    );
    Ok(Passed)
}

fn events(bench: &mut Bench) -> Result<Outcome> {
    let first = bench.stream.record_event()?;
    let pair = bench.bytes(4097)?;
    let second = bench.stream.record_event()?;
    second.wait()?;
    ensure!(second.has_passed()?, "an event has not passed after a wait for it");
    ensure!(first.has_passed()?, "an event has not passed, though a later one has");
    second.wait()?;
    bench.expect(&pair)
}

fn timers(bench: &mut Bench) -> Result<Outcome> {
    let start = Instant::now();
    let Some(timer) = bench.stream.start_timer()? else { return Ok(Skipped("it has none")) };
    bench.bytes(65539)?;
    let (time, outside) = (timer.stop(&mut *bench.stream)?, start.elapsed());
    ensure!(time <= outside + CLOCK_SLACK, "it measured {time:?} within {outside:?}");
    Ok(Passed)
}

fn profiler(bench: &mut Bench) -> Result<Outcome> {
    let start = Instant::now();
    bench.driver.start_profiling()?;
    // Other checks report wrong results.
    _ = bench.launch_ahead();
    let (events, outside) = (bench.driver.stop_profiling()?, start.elapsed());
    for event in &events {
        let (name, end) = (&event.name, event.start.saturating_add(event.duration));
        ensure!(end <= outside + CLOCK_SLACK, "{name} ends at {end:?} of a profile of {outside:?}");
    }
    Ok(if events.is_empty() { Skipped("it notes nothing") } else { Passed })
}
