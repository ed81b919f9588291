//! Runs this command again for one trial, and carries what it found back.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use flexlite_runtime::Tensor;
use serde_json::{Value, json};

use crate::Request;
use crate::trial::Trial;

/// Starts each message, since a driver may print to standard output too.
const MARK: &[u8] = b"\0flexlite\0";

/// The trial in progress.
static RUNNING: Mutex<Option<Child>> = Mutex::new(None);

/// One thing that a child found.
pub struct Message {
    pub header: Value,
    pub data: Vec<u8>,
}

pub struct Launcher<'a> {
    program: PathBuf,
    /// The arguments up to the subcommand, and after it.
    arguments: (Vec<OsString>, &'a [OsString]),
    time_limit: Duration,
}

impl<'a> Launcher<'a> {
    pub fn new(request: &Request<'a>) -> Result<Self> {
        let Request { restart, command_line, time_limit, .. } = *request;
        let arguments = &command_line[1..];
        let subcommand = arguments.iter().position(|word| word == "bench").unwrap_or(0);
        let (before, after) = arguments.split_at(subcommand + 1);
        let (program, first) = match restart {
            [] => (std::env::current_exe().context("finding this program")?, restart),
            [program, first @ ..] => (program.into(), first),
        };
        // Or else the first trial alone would wait for the disk.
        _ = File::open(&program).and_then(|mut file| file.read_to_end(&mut Vec::new()));
        Ok(Self { program, arguments: ([first, before].concat(), after), time_limit })
    }

    pub fn run(&self, trial: &Trial, plugins: &[PathBuf]) -> Result<Vec<Message>> {
        // Files with no name never fill up as a pipe does, and are never left behind.
        let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new(&self.program);
        command.args(&self.arguments.0).arg(format!("--trial={trial}"));
        for plugin in plugins {
            command.arg(OsString::from_iter(["--trial-plugin=".as_ref(), plugin.as_os_str()]));
        }
        command.args(self.arguments.1);
        command.stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let status = self.run_to_end(command)?;
        if status.success() {
            return parse(&contents(output)?).context("what it measured is damaged");
        }
        let errors = contents(errors)?;
        let errors = String::from_utf8_lossy(&errors);
        // A panic ends with a note on backtraces.
        let last = errors.lines().rfind(|line| !line.is_empty() && !line.starts_with("note: "));
        match last.map(|line| line.strip_prefix("flexlite: ").ok_or(line)) {
            Some(Ok(refusal)) if status.code() == Some(1) => bail!("{refusal}"),
            Some(Ok(words) | Err(words)) => bail!("it crashed, with {status}: {words}"),
            None => bail!("it crashed, with {status}"),
        }
    }

    fn run_to_end(&self, mut command: Command) -> Result<ExitStatus> {
        let (mut held, start) = (running(), Instant::now());
        *held = Some(command.spawn().context("starting a process")?);
        drop(held);
        loop {
            std::thread::sleep(Duration::from_millis(25));
            let mut held = running();
            let child = held.as_mut().context("the trial was abandoned")?;
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            if start.elapsed() >= self.time_limit {
                child.kill()?;
                child.wait()?;
                bail!("it did not finish in {} s; see --time-limit", self.time_limit.as_secs());
            }
        }
    }
}

fn running() -> MutexGuard<'static, Option<Child>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the trial in progress, and lets no other start.
pub fn abandon() {
    let mut held = running();
    _ = held.as_mut().map(Child::kill);
    std::mem::forget(held);
}

/// Gives the parent a message.
pub fn send(header: &Value, data: &[u8]) -> io::Result<()> {
    let (header, mut output) = (header.to_string(), io::stdout().lock());
    output.write_all(MARK)?;
    for part in [header.as_bytes(), data] {
        output.write_all(&part.len().to_ne_bytes())?;
        output.write_all(part)?;
    }
    output.flush()
}

/// Gives the parent one of the model's outputs.
pub fn send_output(name: &str, value: &Tensor) -> io::Result<()> {
    send(
        &json!({ "name": name, "type": value.element() as i32, "shape": value.shape() }),
        value.bytes(),
    )
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

fn parse(mut rest: &[u8]) -> Option<Vec<Message>> {
    let mut messages = Vec::new();
    while let Some(start) = rest.windows(MARK.len()).position(|bytes| bytes == MARK) {
        rest = &rest[start + MARK.len()..];
        let mut part = || {
            let (len, after) = rest.split_first_chunk()?;
            rest = after;
            rest.split_off(..usize::from_ne_bytes(*len))
        };
        messages
            .push(Message { header: serde_json::from_slice(part()?).ok()?, data: part()?.into() });
    }
    Some(messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_among_other_text() {
        let message = [MARK, &1usize.to_ne_bytes(), b"7", &MARK.len().to_ne_bytes(), MARK].concat();
        let stream = [b"hello", &message[..], b"\n", &message, b"bye"].concat();
        let found = parse(&stream).unwrap();
        assert!(found.len() == 2 && found.iter().all(|it| it.header == 7 && it.data == MARK));
        assert!(parse(&message[..message.len() - 1]).is_none());
    }
}
