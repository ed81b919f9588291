//! What the `flexlite` command prints, and its comparison of devices. No inference waits on any of
//! it, so it is a crate of its own, which is built small.
//!
//! Each configuration of a comparison runs in a process of its own. So its memory and start-up are
//! its own, and a driver that crashes or hangs takes nothing else with it.
#![forbid(unsafe_code)]

mod child;
mod configuration;
mod difference;
mod drawing;
mod outline;
mod page;
pub mod saving;
mod summary;
mod survey;
mod terminal;
pub mod text;
mod trial;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::child::Launcher;
pub use crate::child::{send, send_output};
pub use crate::outline::Outline;
use crate::text::print_json;
pub use crate::trial::Trial;

/// What a user asks of `bench --compare`.
pub struct Request<'a> {
    /// The program and first arguments that start the command; none if this executable is it.
    pub restart: &'a [OsString],
    /// The whole command line, which each child process is given too.
    pub command_line: &'a [OsString],
    /// The model's file.
    pub model: &'a Path,
    /// The only device to try, in place of all that are found.
    pub device: Option<&'a str>,
    /// The plugins' libraries.
    pub plugins: &'a [PathBuf],
    /// How long one configuration may take.
    pub time_limit: Duration,
    /// Where to write the page.
    pub page: Option<&'a Path>,
    /// Whether to print JSON.
    pub json: bool,
}

/// Tries each configuration, and reports. If any fails, that is the error once all is reported.
pub fn compare(request: &Request, outline: Outline) -> Result<()> {
    let Request { model, page, json, .. } = *request;
    page.map_or(Ok(()), |path| saving::check(path, model))?;
    let launcher = Launcher::new(request)?;
    let comparison = survey::compare(request, outline, &launcher);
    let mut failures = comparison.configurations.iter().filter_map(|it| Some((it, it.error()?)));
    if let (None, Some((_, error))) = (comparison.baseline(), failures.clone().next()) {
        bail!("{error}");
    }
    let saved = page.map_or(Ok(()), |path| {
        saving::save(path, &|file| file.write_all(page::render(&comparison).as_bytes()))
    });
    let printed =
        if json { print_json(&comparison.json()) } else { terminal::report(&comparison).print() };
    saved?;
    printed?;
    failures.next().map_or(Ok(()), |(failed, error)| bail!("{}: {error}", failed.name))
}

/// Ends any trial and removes unfinished files, for a process that is about to end.
pub fn abandon() {
    child::abandon();
    flexlite_delegate::draft::Draft::abandon_all();
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|entries| entries.remove(key)).unwrap_or_default()
}
