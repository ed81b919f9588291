//! `flexlite bench --compare`: whether the delegate, or a device, pays for a model.
//!
//! Each configuration runs in a process of its own. So its memory and start-up are its own, and a
//! driver that crashes or hangs takes nothing else with it.

mod child;
mod configuration;
mod difference;
mod drawing;
mod outline;
mod page;
mod summary;
mod survey;
mod terminal;
mod trial;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use self::child::Launcher;
use self::outline::Outline;
use self::trial::Trial;
use super::bench::Arguments;
use super::engine::positive;
use super::inputs::InputFile;
use super::report::print_json;
use crate::runtime::model;

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing")]
pub struct Flags {
    /// Time it on the plain CPU, through the Flex delegate, and on each device or on --device
    #[arg(long, conflicts_with = "profile")]
    pub compare: bool,
    /// Also write the comparison as one page, with charts and the model's graph
    #[arg(long, value_name = "FILE.html", requires = "compare")]
    report: Option<PathBuf>,
    /// Give up on a configuration after this long
    #[arg(long, value_name = "SECONDS", value_parser = positive(), default_value_t = 300, requires = "compare")]
    time_limit: usize,
    /// What a child process is to do
    #[arg(long, hide = true, requires = "compare")]
    trial: Option<String>,
    /// The plugins that it is to load, in place of the user's
    #[arg(long, hide = true, requires = "trial")]
    trial_plugin: Vec<PathBuf>,
}

pub fn main(arguments: &Arguments, command_line: &[OsString], json: bool) -> Result<()> {
    let Flags { report, time_limit, trial, trial_plugin, .. } = &arguments.comparing;
    if let Some(trial) = trial {
        return Trial::parse(trial)?.carry_out(arguments, trial_plugin);
    }
    let path = &arguments.subject.model;
    let outline = super::parse_file(path, |bytes| Ok(Outline::of(&model::Model::read(&bytes)?)))?;
    check_rereadable(path)?;
    for input in &arguments.input {
        check_rereadable(&InputFile::read(input)?.path)?;
    }
    let blame = |report: &Path| format!("writing {}", report.display());
    if let Some(report) = report {
        // Better now than after minutes of timing.
        staging_for(report, path).with_context(|| blame(report))?;
    }

    let launcher = Launcher::new(command_line, Duration::from_secs(*time_limit as u64))?;
    let comparison = survey::compare(arguments, outline, &launcher);
    let mut failures = comparison.configurations.iter().filter_map(|it| Some((it, it.error()?)));
    if let (None, Some((_, error))) = (comparison.baseline(), failures.clone().next()) {
        bail!("{error}");
    }
    let saved = report.as_deref().map_or(Ok(()), |report| {
        save(&page::render(&comparison), report, path).with_context(|| blame(report))
    });
    let printed =
        if json { print_json(&comparison.json()) } else { terminal::report(&comparison).print() };
    saved?;
    printed?;
    failures.next().map_or(Ok(()), |(failed, error)| bail!("{}: {error}", failed.name))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|entries| entries.remove(key)).unwrap_or_default()
}

fn check_rereadable(path: &Path) -> Result<()> {
    let name = path.display();
    ensure!(path.is_file(), "{name}: --compare reads it several times, so it must be a file");
    Ok(())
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
