//! The driver conformance suite passes a sound driver, and finds what is wrong with broken ones.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flexlite::conformance::{self, Outcome, Report};
use flexlite::device::allocator::{AllocatorStats, Strategy};
use flexlite::device::{
    CpuPlatform, Description, Device, DeviceTensor, Event, Executable, Factory, Platform,
    ProfileEvent, Reach, Stream, Task, Timer,
};
use flexlite::runtime::{Compiler, Graph, Invocation, Node, Pool, unsupported};
use flexlite::{ElementType, Options, Result, Tensor, delegate::ops};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    CopiesWholeWords,
    ReusesLiveMemory,
    Leaks,
    OverwritesResults,
    RepeatsItsFirstResult,
    IntegersOffByOne,
    FloatsOffByAThousandth,
    BreaksItsWord,
    DropsCallbacks,
    EventsNeverPass,
    ClockRunsFast,
}

/// A device with memory of its own, which computes with the CPU's kernels. It is all the traits at once.
#[derive(Clone)]
struct Driver {
    fault: Fault,
    cpu: Arc<dyn Device>,
    in_use: Arc<AtomicU64>,
    last_upload: Option<Arc<Cell>>,
}

struct Cell(Mutex<Vec<u8>>, Driver);

impl Drop for Cell {
    fn drop(&mut self) {
        if self.1.fault != Fault::Leaks {
            self.1.in_use.fetch_sub(self.0.lock().unwrap().len() as u64, Relaxed);
        }
    }
}

impl Driver {
    fn store(&self, tensor: &Tensor) -> DeviceTensor {
        self.in_use.fetch_add(tensor.bytes().len() as u64, Relaxed);
        let owner = Self { last_upload: None, ..self.clone() };
        let memory = Arc::new(Cell(Mutex::new(tensor.bytes().to_vec()), owner));
        DeviceTensor::Own { element: tensor.element(), shape: tensor.shape().into(), memory }
    }
}

impl Platform for Driver {
    fn name(&self) -> &str {
        "TESTED"
    }

    fn device_type(&self) -> &str {
        "TESTED"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, _: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Device for Driver {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn ops(&self) -> Vec<&str> {
        if self.fault == Fault::None { self.cpu.ops() } else { vec!["Relu"] }
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        let mut operands = node.reads().chain(node.outputs.iter().copied());
        let is_wanted =
            self.fault == Fault::None || ["ADD", "FlexRelu", "Relu"].contains(&&*node.origin.op);
        match is_wanted && operands.all(|id| graph[id].element.bits() > 0) {
            true => Ok(()),
            false => Err(unsupported!("it does not want to")),
        }
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        if self.fault == Fault::BreaksItsWord && &*partition.nodes[0].origin.op == "ADD" {
            return Err(unsupported!("it has changed its mind"));
        }
        Ok(Box::new(Program(self.clone(), self.cpu.compile(partition, compiler)?)))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.clone()))
    }

    fn describe(&self) -> Description {
        let stats = AllocatorStats {
            strategy: Strategy::Simple,
            limit: None,
            allocations: 0,
            largest_allocation: 0,
            in_use: self.in_use.load(Relaxed),
            peak_in_use: 0,
            reserved: 0,
            peak_reserved: 0,
            largest_free: 0,
        };
        Description { allocator: Some(stats), ..Default::default() }
    }

    fn stop_profiling(&self) -> Result<Vec<ProfileEvent>> {
        let (track, name, start) = ("track".into(), "work".into(), Duration::ZERO);
        Ok(vec![ProfileEvent { track, name, start, duration: self.elapsed() }])
    }
}

impl Driver {
    fn elapsed(&self) -> Duration {
        Duration::from_secs(if self.fault == Fault::ClockRunsFast { 3600 } else { 0 })
    }
}

impl Stream for Driver {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        let copy = self.store(tensor);
        let (cell, len) = (copy.memory::<Cell>()?, tensor.bytes().len());
        if self.fault == Fault::CopiesWholeWords {
            cell.0.lock().unwrap()[len / 4 * 4..].fill(0);
        }
        if self.fault == Fault::ReusesLiveMemory
            && let Some(before) = self.last_upload.replace(cell)
        {
            before.0.lock().unwrap().iter_mut().take(1).for_each(|byte| *byte ^= 1);
        }
        Ok(copy)
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        let bytes = tensor.memory::<Cell>()?.0.lock().unwrap().clone();
        Tensor::from_bytes(tensor.element(), tensor.shape(), &bytes, pool.budget())
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        Ok(Box::new(self.clone()))
    }

    fn call_host(&mut self, callback: Box<dyn FnOnce() + Send>) -> Result<()> {
        (self.fault != Fault::DropsCallbacks).then(callback);
        Ok(())
    }

    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        Ok(Some(Box::new(self.clone())))
    }
}

impl Event for Driver {
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn has_passed(&self) -> Result<bool> {
        Ok(self.fault != Fault::EventsNeverPass)
    }
}

impl Timer for Driver {
    fn stop(self: Box<Self>, _: &mut dyn Stream) -> Result<Duration> {
        Ok(self.elapsed())
    }
}

struct Program(Driver, Box<dyn Executable>);

impl Executable for Program {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(Run(self.0.clone(), self.1.instantiate(), None))
    }
}

/// With its first result.
struct Run(Driver, Box<dyn Task>, Option<DeviceTensor>);

impl Task for Run {
    fn launch(
        &mut self,
        stream: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let Self(driver, task, first) = self;
        for operand in operands.iter_mut() {
            *operand =
                DeviceTensor::Host(stream.copy_to_host(operand, &mut invocation.session.pool)?);
        }
        task.launch(stream, invocation, operands)?;
        for operand in operands.iter_mut() {
            let DeviceTensor::Host(tensor) = operand else { unreachable!() };
            match (driver.fault, tensor.element()) {
                (Fault::IntegersOffByOne, ElementType::I8) => tensor.bytes_mut()?[0] ^= 1,
                (Fault::FloatsOffByAThousandth, ElementType::F32) => {
                    tensor.as_mut_slice::<f32>()?.iter_mut().for_each(|value| *value *= 1.001);
                }
                _ => {}
            }
            *operand = driver.store(tensor);
        }
        match (driver.fault, &*first) {
            (_, None) => *first = operands.first().cloned(),
            (Fault::RepeatsItsFirstResult, Some(first)) => operands[0] = first.clone(),
            (Fault::OverwritesResults, Some(first)) => {
                let new = operands[0].memory::<Cell>()?.0.lock().unwrap().clone();
                *first.memory::<Cell>()?.0.lock().unwrap() = new;
            }
            _ => {}
        }
        Ok(())
    }
}

fn report(fault: Fault) -> Report {
    let cpu = CpuPlatform(ops::ALL).open(0).unwrap();
    let platform = Arc::new(Driver { fault, cpu, in_use: Arc::default(), last_upload: None });
    let factory = Factory { platform, priority: Factory::PLUGIN_PRIORITY };
    conformance::run(&Options::default().factory(factory)).unwrap()
}

#[test]
fn a_sound_driver_passes_every_case() {
    let report = report(Fault::None);
    assert!(report.passed() && report.cases.len() > 990, "{report}");
    assert!(report.cases.iter().all(|case| case.outcome == Outcome::Passed), "{report}");
    let skipped = report.basics.iter().filter(|check| check.outcome != Outcome::Passed);
    assert!(skipped.map(|check| &check.name).eq(["copies: between devices"]), "{report}");
    // Of the ops on plain tensors, these are the ones that drivers have first.
    let common =
        ops::nn::ROWS.iter().chain(ops::math::elementwise::ROWS).chain(ops::movement::ROWS);
    let mut missing = Vec::from_iter(common.map(|row| row.name));
    missing.retain(|name| report.untested.iter().any(|op| op == name));
    assert_eq!(missing, ["Const"]);
}

#[test]
fn each_fault_fails_its_check() {
    let rows = [
        (Fault::CopiesWholeWords, "copies: of every size"),
        (Fault::ReusesLiveMemory, "memory: live tensors"),
        (Fault::Leaks, "memory: what is dropped"),
        (Fault::OverwritesResults, "memory: results outlast"),
        (Fault::RepeatsItsFirstResult, "of the second invoke"),
        (Fault::IntegersOffByOne, "ADD of int8"),
        (Fault::FloatsOffByAThousandth, "FlexRelu of float32"),
        (Fault::BreaksItsWord, "changed its mind"),
        (Fault::DropsCallbacks, "streams: callbacks"),
        (Fault::EventsNeverPass, "events"),
        (Fault::ClockRunsFast, "timers"),
    ];
    for (fault, symptom) in rows {
        let report = report(fault);
        let shows = |(name, cause): (&str, &str)| name.contains(symptom) || cause.contains(symptom);
        assert!(report.failures().any(shows), "{fault:?}: {report}");
        assert_eq!(fault == Fault::ClockRunsFast, report.failures().any(|it| it.0 == "profiler"));
    }
}
