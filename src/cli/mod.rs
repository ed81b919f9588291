//! The `flexlite` command. It is part of the library so that bindings can install it too.
//!
//! The hidden modules are shared with `boards/run`, which takes the same arguments.

#[doc(hidden)]
pub mod bench;
mod census;
mod classifier;
mod classify;
mod compare;
mod completions;
mod conform;
mod ending;
#[doc(hidden)]
pub mod engine;
mod fit;
mod inputs;
mod inspect;
mod labels;
mod list;
mod npy;
mod npy_header;
mod picture;
#[doc(hidden)]
pub mod run;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
#[doc(hidden)]
pub use flexlite_report::text as report;

#[doc(hidden)]
pub use self::fit::board_names;

/// Runs TFLite models, with their Select TF (Flex) ops, without TensorFlow.
#[derive(Parser)]
#[command(name = "flexlite", bin_name = "flexlite")]
#[command(version = concat!(env!("CARGO_PKG_VERSION"), " for ", env!("FLEXLITE_TARGET")))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the report as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Name what is in pictures; with no arguments, run a built-in demo
    Classify(classify::Arguments),
    /// Run a model on .npy files, and write its outputs as .npy files
    Run {
        #[command(flatten)]
        arguments: run::Arguments,
        #[command(flatten)]
        timeout: ending::Timeout,
    },
    /// Time a model, or compare the CPU with the Flex delegate and each device
    #[command(after_help = bench::benchmark_model::HELP)]
    Bench {
        #[command(flatten)]
        arguments: Box<bench::HostArguments>,
        #[command(flatten)]
        timeout: ending::Timeout,
    },
    /// Describe a model: inputs, outputs, signatures, ops, memory and what goes to Flex
    Inspect(inspect::Arguments),
    /// List the devices and kernel sets that this machine offers
    Devices(engine::Engine),
    /// Test a driver or plugin: its memory, streams and ops, against the CPU
    Conform(engine::Engine),
    /// List the ops that flexlite runs
    Ops,
    /// Print a script with which a shell completes this command's flags
    Completions {
        /// The shell
        shell: completions::Shell,
    },
}

/// Runs a command line that starts with the program's name. The result is the exit status: 0 for
/// success, 1 for a refusal and 2 for a usage error.
///
/// `bench --compare` starts the command again. `restart` is the program and the first arguments
/// that do so, such as `python -m flexlite`, or is empty if the running executable does.
///
/// This acts as a program's `main`. While it runs it handles the process's signals, and Ctrl-C or
/// `--timeout` ends the process.
pub fn main(command_line: impl IntoIterator<Item = OsString>, restart: &[OsString]) -> u8 {
    match bench::benchmark_model::translate(Vec::from_iter(command_line)) {
        Ok(command_line) => exit_status(command_line.clone(), |arguments| {
            ending::on_signals(|| carry_out(arguments, restart, &command_line))
        }),
        Err(refusal) => status(Err(refusal)),
    }
}

fn carry_out(arguments: Arguments, restart: &[OsString], command_line: &[OsString]) -> Result<()> {
    let Arguments { command, json } = arguments;
    match command {
        Command::Classify(arguments) => classify::main(&arguments, json),
        Command::Run { arguments, timeout } => timeout.around(&|| run::main(&arguments, json)),
        Command::Bench { arguments, timeout } if arguments.comparing.compare => {
            timeout.around(&|| compare::main(&arguments, restart, command_line, json))
        }
        Command::Bench { arguments, timeout } => timeout.around(&|| bench::main(&arguments, json)),
        Command::Inspect(arguments) => inspect::main(&arguments, json),
        Command::Devices(engine) => list::devices(&engine, json),
        Command::Conform(engine) => conform::main(&engine, json),
        Command::Ops => list::ops(json),
        Command::Completions { shell } => completions::main(shell),
    }
}

/// Parses a command line, does its work, and reports what went wrong.
#[doc(hidden)]
pub fn exit_status<A: Parser>(
    command_line: impl IntoIterator<Item = OsString>,
    work: impl FnOnce(A) -> Result<()>,
) -> u8 {
    match A::try_parse_from(command_line) {
        Ok(arguments) => status(work(arguments)),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
    }
}

/// Reports an error, and gives the exit status.
fn status(outcome: Result<()>) -> u8 {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match outcome {
        Ok(()) => 0,
        // A reader such as `head` has all that it wants.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => 0,
        Err(error) => {
            let _ = writeln!(io::stderr(), "flexlite: {}", report::plain(&format!("{error:#}")));
            1
        }
    }
}

/// Reads a file and parses it. An error of either step starts with the path.
fn parse_file<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    let bytes = crate::file::read(path, crate::Options::default().memory_limit);
    bytes.map_err(Into::into).and_then(parse).with_context(|| path.display().to_string())
}
