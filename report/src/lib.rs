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
mod summary;
mod survey;
mod terminal;
pub mod text;
mod trial;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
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
    let Request { model: path, page: report, json, .. } = *request;
    let blame = |report: &Path| format!("writing {}", report.display());
    if let Some(report) = report {
        // Better now than after minutes of timing.
        staging_for(report, path).with_context(|| blame(report))?;
    }

    let launcher = Launcher::new(request)?;
    let comparison = survey::compare(request, outline, &launcher);
    let mut failures = comparison.configurations.iter().filter_map(|it| Some((it, it.error()?)));
    if let (None, Some((_, error))) = (comparison.baseline(), failures.clone().next()) {
        bail!("{error}");
    }
    let saved = report.map_or(Ok(()), |report| {
        save(&page::render(&comparison), report, path).with_context(|| blame(report))
    });
    let printed =
        if json { print_json(&comparison.json()) } else { terminal::report(&comparison).print() };
    saved?;
    printed?;
    failures.next().map_or(Ok(()), |(failed, error)| bail!("{}: {error}", failed.name))
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|entries| entries.remove(key)).unwrap_or_default()
}

/// A folder beside the page, from which it can be renamed into place.
fn staging_for(page: &Path, model: &Path) -> Result<tempfile::TempDir> {
    if let Ok(old) = fs::symlink_metadata(page) {
        ensure!(old.is_file(), "it is not a regular file");
        ensure!(page.canonicalize()? != model.canonicalize()?, "it is the model");
    }
    Ok(tempfile::tempdir_in(page.parent().unwrap_or(page))?)
}

/// The page gets its name only once it is complete on the disk.
fn save(contents: &str, page: &Path, model: &Path) -> Result<()> {
    let staging = staging_for(page, model)?;
    let draft = staging.path().join("page");
    let mut file = File::create(&draft)?;
    file.write_all(contents.as_bytes())?;
    file.sync_all()?;
    Ok(fs::rename(draft, page)?)
}
