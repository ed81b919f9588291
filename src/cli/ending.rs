//! Ends the process early, at `--timeout` or on a signal, and leaves nothing behind.
//!
//! Other threads do this, so it does not wait for a load, a long step or a pipe, and an invoke
//! pays nothing for being watched.
#![allow(unsafe_code, reason = "signals and `_exit` are the C library's")]

use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

#[derive(clap::Args)]
pub struct Timeout {
    /// Fail if the whole command, loading included, takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout, help_heading = None)]
    timeout: Option<Duration>,
}

impl Timeout {
    /// Does the work, unless the time runs out first: then the process ends with status 1.
    pub fn around(&self, work: &dyn Fn() -> Result<()>) -> Result<()> {
        let Some(limit) = self.timeout else { return work() };
        let finish = Arc::new((Mutex::new(false), Condvar::new()));
        let watched = finish.clone();
        spawn(Box::new(move || {
            let (is_done, change) = &*watched;
            let waited = change.wait_timeout_while(is_done.lock().unwrap(), limit, |done| !*done);
            // With the lock held, the work cannot report a success as well.
            let (is_done, _) = waited.unwrap();
            if !*is_done {
                flexlite_report::abandon();
                let seconds = limit.as_secs_f64();
                exit(super::status(Err(anyhow!("timed out after {seconds} s; see --timeout"))));
            }
        }))?;
        let outcome = work();
        *finish.0.lock().unwrap() = true;
        finish.1.notify_one();
        outcome
    }
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of seconds above 0")
}

fn spawn(watch: Box<dyn FnOnce() + Send>) -> Result<JoinHandle<()>> {
    thread::Builder::new().stack_size(256 << 10).spawn(watch).context("starting a thread")
}

/// Runs no exit handlers, since a driver's would pull its state from under the working threads.
fn exit(status: u8) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Does the work. Ctrl-C, a hang-up or a request to terminate ends the process by that signal, once
/// unfinished files are gone. A file size limit is a failed write, and no signal.
#[cfg(unix)]
pub fn on_signals(work: impl FnOnce() -> Result<()>) -> Result<()> {
    use std::io::Read;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

    static PIPE: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn forward(signal: libc::c_int) {
        // SAFETY: a handler may call `write`, which reads one byte here.
        unsafe { libc::write(PIPE.load(SeqCst), [signal as u8].as_ptr().cast(), 1) };
    }

    let (mut reader, writer) = std::io::pipe().context("watching for signals")?;
    PIPE.store(writer.as_raw_fd(), SeqCst);
    let watcher = spawn(Box::new(move || {
        let mut signal = [0];
        if reader.read_exact(&mut signal).is_ok() {
            flexlite_report::abandon();
            // Only if a signal ends this process does a shell end the loop that started it.
            // SAFETY: the default action runs none of this program's code.
            unsafe {
                libc::signal(signal[0].into(), libc::SIG_DFL);
                libc::raise(signal[0].into());
            }
            // A container's first process outlives such a signal.
            exit(128 + signal[0]);
        }
    }))?;
    let forward = forward as extern "C" fn(_) as libc::sighandler_t;
    let actions = [
        // A second Ctrl-C has the default action, in case the removal of files is stuck.
        Action::set(libc::SIGINT, forward, libc::SA_RESETHAND),
        Action::set(libc::SIGHUP, forward, 0),
        Action::set(libc::SIGTERM, forward, 0),
        Action::set(libc::SIGXFSZ, libc::SIG_IGN, 0),
    ];
    let outcome = work();
    drop(actions);
    drop(writer);
    _ = watcher.join();
    outcome
}

#[cfg(not(unix))]
pub fn on_signals(work: impl FnOnce() -> Result<()>) -> Result<()> {
    work()
}

/// What a signal did before, and does again once this is dropped.
#[cfg(unix)]
struct Action(libc::c_int, libc::sigaction);

#[cfg(unix)]
impl Action {
    /// A signal that is ignored, as under `nohup`, stays so.
    fn set(signal: libc::c_int, handler: libc::sighandler_t, flags: libc::c_int) -> Self {
        // SAFETY: zeros are a valid action, and this module's one handler is safe in a signal.
        unsafe {
            let [mut old, mut new] = [std::mem::zeroed::<libc::sigaction>(); 2];
            libc::sigaction(signal, std::ptr::null(), &mut old);
            if old.sa_sigaction != libc::SIG_IGN {
                (new.sa_sigaction, new.sa_flags) = (handler, flags | libc::SA_RESTART);
                libc::sigaction(signal, &new, std::ptr::null_mut());
            }
            Self(signal, old)
        }
    }
}

#[cfg(unix)]
impl Drop for Action {
    fn drop(&mut self) {
        // SAFETY: the system gave this action for this signal.
        unsafe { libc::sigaction(self.0, &self.1, std::ptr::null_mut()) };
    }
}
