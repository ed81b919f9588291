//! A fork-join thread pool for steps that last microseconds.

use crate::Threads;
use crate::simd::prefetch;
use core::any::Any;
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{boxed::Box, format, io, vec::Vec};

/// How long an idle worker spins before it sleeps: enough to bridge the serial steps of one invoke.
const SPIN_TIME: Duration = Duration::from_micros(300);

/// Polls between two looks at the clock, or two offers of the core to another thread.
const POLLS: usize = 256;

/// How much of the caller's stack, from a job upwards, usually holds what its work refers to.
const STACK_LINES: usize = 24;

/// What a mailbox holds while its worker runs a share.
const TAKEN: *mut () = ptr::dangling_mut();

/// How many forks lie between the first process that made workers and this one.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Worker threads that spin briefly between jobs and then sleep. Running a job allocates nothing.
///
/// Part `i` is offered to thread `i`, whose cache holds what it wrote in the previous step. The caller runs part 0,
/// and then any part that its worker has not started, so a sleeping or descheduled worker delays nothing.
///
/// A line of cache can take 200 ns to reach another core, so a job has few that must wait for each other.
pub struct ThreadPool {
    workers: Vec<(Arc<Mailbox>, JoinHandle<()>)>,
    /// Whether a caller has the workers. Any other runs its parts itself.
    is_busy: AtomicBool,
    /// [`FORKS`] in the process that has the workers.
    forks: usize,
}

/// On a cache line of its own, since a worker polls it.
#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    /// A [`Job`] on offer, [`TAKEN`] or null. Whoever replaces a job runs this worker's share.
    job: AtomicPtr<()>,
    closed: AtomicBool,
}

/// One call of `run`. It lives on the caller's stack until every mailbox is empty.
struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    parts: usize,
    shares: usize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Job<'_> {
    /// Never unwinds, so the job outlives every thread that uses it.
    fn run_share(&self, share: usize) {
        let parts = (share..self.parts).step_by(self.shares);
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| parts.for_each(self.work))) {
            let mut first = self.panic.lock().unwrap_or_else(PoisonError::into_inner);
            match *first {
                None => *first = Some(payload),
                // Dropping a payload may panic again.
                Some(_) => core::mem::forget(payload),
            }
        }
    }
}

impl ThreadPool {
    /// A pool of `threads` threads, of which the caller of [`Threads::run`] is one.
    pub fn new(threads: usize) -> io::Result<Self> {
        count_forks();
        let forks = FORKS.load(Ordering::Relaxed);
        let mut pool = Self { workers: Vec::new(), is_busy: AtomicBool::new(false), forks };
        for share in 1..threads {
            let mailbox = Arc::new(Mailbox::default());
            let theirs = Arc::clone(&mailbox);
            let worker = thread::Builder::new()
                .name(format!("flexlite-{share}"))
                .spawn(move || serve(&theirs, share))?;
            pool.workers.push((mailbox, worker));
        }
        Ok(pool)
    }

    /// Starts the workers again in the child of a fork, which inherits none. Until then, or if they cannot be
    /// started, the caller runs every part.
    #[inline]
    pub fn revive(&mut self) {
        if self.is_forked()
            && let Ok(pool) = Self::new(self.count())
        {
            *self = pool;
        }
    }

    #[inline]
    fn is_forked(&self) -> bool {
        self.forks != FORKS.load(Ordering::Relaxed)
    }
}

/// Has each child count its fork, since asking for the process's id would cost every invoke a system call.
fn count_forks() {
    #[cfg(unix)]
    {
        extern "C" fn count() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // Not a `Once`, which a fork could leave locked.
        static IS_COUNTING: AtomicBool = AtomicBool::new(false);
        if !IS_COUNTING.swap(true, Ordering::Relaxed) {
            // SAFETY: the handler only adds to an atomic, which the child of a fork may do.
            unsafe { libc::pthread_atfork(None, None, Some(count)) };
        }
    }
}

fn serve(mailbox: &Mailbox, share: usize) {
    while wait_for_offer(mailbox) {
        let offer = mailbox.job.load(Ordering::Relaxed);
        (0..STACK_LINES).for_each(|line| prefetch(offer.cast::<u8>().wrapping_add(64 * line)));
        // The job that is there now may be a later one at the same address, so its pointer is the one to use.
        let claim =
            || mailbox.job.compare_exchange(offer, TAKEN, Ordering::Acquire, Ordering::Relaxed);
        if !offer.is_null()
            && let Ok(job) = claim()
        {
            // SAFETY: the job's caller waits for as long as the mailbox says that it is taken.
            unsafe { (*job.cast::<Job<'_>>()).run_share(share) };
            mailbox.job.store(null_mut(), Ordering::Release);
        }
    }
}

/// False once the pool is dropped.
fn wait_for_offer(mailbox: &Mailbox) -> bool {
    let mut idle_since = None;
    while !mailbox.closed.load(Ordering::Relaxed) {
        if poll(|| !mailbox.job.load(Ordering::Relaxed).is_null()) {
            return true;
        }
        if idle_since.get_or_insert_with(Instant::now).elapsed() < SPIN_TIME {
            thread::yield_now();
        } else {
            thread::park();
            idle_since = None;
        }
    }
    false
}

/// Whether `ready` becomes true within a few microseconds.
fn poll(ready: impl Fn() -> bool) -> bool {
    (0..POLLS).any(|_| {
        ready() || {
            core::hint::spin_loop();
            false
        }
    })
}

// SAFETY: each share is run by whoever takes it from its mailbox, and `run` waits for them all.
unsafe impl Threads for ThreadPool {
    fn count(&self) -> usize {
        self.workers.len() + 1
    }

    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        let shares = parts.min(self.count());
        if shares <= 1 || self.is_busy.swap(true, Ordering::Acquire) {
            return (0..parts).for_each(work);
        }
        let job = Job { work, parts, shares, panic: Mutex::new(None) };
        let offer = ptr::from_ref(&job).cast_mut().cast::<()>();
        let helpers = || (1..shares).zip(&self.workers);
        helpers().for_each(|(_, (mailbox, _))| mailbox.job.store(offer, Ordering::Release));
        helpers().for_each(|(_, (_, worker))| worker.thread().unpark());
        job.run_share(0);
        for (share, (mailbox, _)) in helpers() {
            let slot = &mailbox.job;
            let take_back =
                || slot.compare_exchange(offer, null_mut(), Ordering::Relaxed, Ordering::Relaxed);
            if slot.load(Ordering::Relaxed) == offer && take_back().is_ok() {
                job.run_share(share);
            }
        }
        for (_, (mailbox, _)) in helpers() {
            while !poll(|| mailbox.job.load(Ordering::Acquire).is_null()) {
                thread::yield_now();
            }
        }
        self.is_busy.store(false, Ordering::Release);
        if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            panic::resume_unwind(payload);
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if self.is_forked() {
            // The handles name no thread here, or by now another one.
            return self.workers.drain(..).for_each(core::mem::forget);
        }
        for (mailbox, worker) in self.workers.drain(..) {
            mailbox.closed.store(true, Ordering::Relaxed);
            worker.thread().unpark();
            // A worker hands every panic to its caller, so it has none to report.
            let _ = worker.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn every_part_runs_once_even_when_calls_nest_and_overlap() {
        let pool = ThreadPool::new(3).unwrap();
        let caller = || {
            for parts in (0..8).cycle().take(400) {
                let runs = [const { AtomicUsize::new(0) }; 16];
                pool.run(parts, &|outer| {
                    pool.run(2, &|inner| {
                        _ = runs[outer * 2 + inner].fetch_add(1, Ordering::Relaxed)
                    })
                });
                assert!(
                    runs.map(AtomicUsize::into_inner)
                        .into_iter()
                        .eq((0..16).map(|run| usize::from(run < parts * 2)))
                );
            }
        };
        thread::scope(|scope| {
            scope.spawn(caller);
            caller();
        });
    }

    #[test]
    fn a_sleeping_worker_wakes_and_its_panic_reaches_the_caller() {
        let pool = ThreadPool::new(2).unwrap();
        for _ in 0..2 {
            thread::sleep(SPIN_TIME * 20);
            let both = Barrier::new(2);
            let work = |part| {
                both.wait();
                assert!(part == 0, "the worker's part");
            };
            let payload = panic::catch_unwind(AssertUnwindSafe(|| pool.run(2, &work))).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&"the worker's part"));
        }
    }
}
