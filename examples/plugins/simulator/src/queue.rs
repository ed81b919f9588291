//! An asynchronous stream: a thread that works through jobs.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flexlite_sdk::device::{DeviceTensor, Event, Stream, Timer};
use flexlite_sdk::runtime::{Budget, Error, ErrorKind, Pool, Result, Session, Tensor, invalid};

use crate::chip::{self, Chip, lock};

/// What it is called in a trace, if anything, and what it does.
type Job = (Option<Arc<str>>, Box<dyn FnOnce(&mut Session) -> Result<()> + Send>);

pub struct Queue {
    pub chip: Arc<Chip>,
    /// `None` only while it is dropped.
    worker: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    /// Just after the last job.
    end: Mark,
}

/// The point at which so many of a queue's jobs are done.
#[derive(Clone, Default)]
struct Mark {
    jobs: u64,
    progress: Arc<(Mutex<Progress>, Condvar)>,
}

#[derive(Default)]
struct Progress {
    done: u64,
    /// The first that nobody has been told of.
    error: Option<Error>,
}

impl Queue {
    pub fn start(chip: &Arc<Chip>) -> Result<Box<dyn Stream>> {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let track = format!("stream {}", STARTED.fetch_add(1, Relaxed));
        let ((sender, jobs), end) = (mpsc::channel(), Mark::default());
        let (own_chip, progress) = (chip.clone(), end.progress.clone());
        let thread = thread::Builder::new().spawn(move || work(&own_chip, &track, jobs, &progress));
        let thread = thread.map_err(|error| Error::new(ErrorKind::Io, error))?;
        Ok(Box::new(Self { chip: chip.clone(), worker: Some((sender, thread)), end }))
    }

    /// A stream that the host hands back is one of ours.
    pub fn of(stream: &mut dyn Stream) -> Result<&mut Self> {
        (stream as &mut dyn Any).downcast_mut().ok_or_else(|| invalid!("it is another's stream"))
    }

    pub fn push(
        &mut self,
        name: Option<Arc<str>>,
        job: impl FnOnce(&mut Session) -> Result<()> + Send + 'static,
    ) {
        self.end.jobs += 1;
        let (jobs, _) = self.worker.as_ref().expect("it has not been dropped");
        jobs.send((name, Box::new(job))).expect("the thread lasts as long as the queue");
    }

    /// Queues a job, and gives the way to wait for its result.
    pub fn ask<T: Send + 'static>(
        &mut self,
        name: Option<Arc<str>>,
        job: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let (sender, answer) = mpsc::channel();
        self.push(name, move |session| {
            _ = sender.send(job(session));
            Ok(())
        });
        Answer(answer)
    }
}

pub struct Answer<T>(mpsc::Receiver<Result<T>>);

impl<T> Answer<T> {
    pub fn wait(self) -> Result<T> {
        self.0.recv().unwrap_or_else(|_| Err(crashed()))
    }
}

fn crashed() -> Error {
    Error::new(ErrorKind::Io, "the simulator panicked")
}

fn work(
    chip: &Chip,
    track: &str,
    jobs: mpsc::Receiver<Job>,
    progress: &(Mutex<Progress>, Condvar),
) {
    let mut session = Session::new(Budget::default());
    for (name, job) in jobs {
        let start = Instant::now();
        let result = catch_unwind(AssertUnwindSafe(|| job(&mut session)));
        if let Some(name) = name {
            chip.note(track, &name, start);
        }
        let mut state = lock(&progress.0);
        state.done += 1;
        state.error = state.error.take().or(result.unwrap_or_else(|_| Err(crashed())).err());
        progress.1.notify_all();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.worker.take() {
            drop(jobs);
            _ = thread.join();
        }
    }
}

impl Stream for Queue {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        let copy = self.chip.allocate(tensor.element(), tensor.shape())?;
        lock(&self.chip.copied).to_device += tensor.bytes().len() as u64;
        let (source, target) = (tensor.clone(), copy.clone());
        self.push(Some("copy to device".into()), move |_| chip::fill(&target, Ok(&source)));
        Ok(copy)
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        self.synchronize()?;
        let copy = chip::read(tensor, pool)?;
        lock(&self.chip.copied).to_host += copy.bytes().len() as u64;
        Ok(copy)
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        Ok(Box::new(self.end.clone()))
    }

    fn wait_for(&mut self, event: Arc<dyn Event>) -> Result<()> {
        let mark = (&*event as &dyn Any).downcast_ref::<Mark>().cloned();
        let mark = mark.ok_or_else(|| invalid!("it is another's event"))?;
        // The other stream's error is for whoever waits there, or reads what it spoilt.
        self.push(None, move |_| {
            drop(mark.reach());
            Ok(())
        });
        Ok(())
    }

    fn call_host(&mut self, callback: Box<dyn FnOnce() + Send>) -> Result<()> {
        self.push(None, move |_| {
            callback();
            Ok(())
        });
        Ok(())
    }

    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        Ok(Some(Box::new(self.ask(None, |_| Ok(Instant::now())))))
    }
}

impl Timer for Answer<Instant> {
    fn stop(self: Box<Self>, stream: &mut dyn Stream) -> Result<Duration> {
        let end = Queue::of(stream)?.ask(None, |_| Ok(Instant::now()));
        Ok(end.wait()? - self.wait()?)
    }
}

impl Mark {
    fn reach(&self) -> std::sync::MutexGuard<'_, Progress> {
        let (progress, moved) = &*self.progress;
        let reached = moved.wait_while(lock(progress), |progress| progress.done < self.jobs);
        reached.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Event for Mark {
    fn wait(&self) -> Result<()> {
        self.reach().error.take().map_or(Ok(()), Err)
    }

    fn has_passed(&self) -> Result<bool> {
        Ok(lock(&self.progress.0).done >= self.jobs)
    }
}
