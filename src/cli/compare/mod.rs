//! `flexlite bench --compare`: whether the delegate, or a device, pays for a model.

mod trial;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use flexlite_report::{Outline, Request, Trial};

use super::bench::HostArguments;
use super::engine::positive;
use super::inputs::InputFile;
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

pub fn main(
    arguments: &HostArguments,
    restart: &[OsString],
    command_line: &[OsString],
    json: bool,
) -> Result<()> {
    let Flags { report, time_limit, trial, trial_plugin, .. } = &arguments.comparing;
    if let Some(trial) = trial {
        return trial::carry_out(&Trial::parse(trial)?, arguments, trial_plugin);
    }
    let arguments = &arguments.common;
    let path = &arguments.subject.model;
    let outline = super::parse_file(path, |bytes| Ok(Outline::of(&model::Model::read(&bytes)?)))?;
    check_rereadable(path)?;
    for input in &arguments.input {
        check_rereadable(&InputFile::read(input)?.path)?;
    }
    let request = Request {
        restart,
        command_line,
        model: path,
        device: arguments.engine.device.as_deref(),
        plugins: &crate::plugins::files(&arguments.engine.plugins),
        time_limit: Duration::from_secs(*time_limit as u64),
        page: report.as_deref(),
        json,
    };
    flexlite_report::compare(&request, outline)
}

fn check_rereadable(path: &Path) -> Result<()> {
    let name = path.display();
    ensure!(path.is_file(), "{name}: --compare reads it several times, so it must be a file");
    Ok(())
}
