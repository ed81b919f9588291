//! The program behind `boards/run`.

mod bench;
mod cargo;
mod job;
mod library;
mod serve;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use flexlite::cli;
use flexlite::firmware::Board;

use crate::trial::{Loading, Trial};

/// Builds firmware for a model, and runs it on a board under QEMU.
#[derive(Parser)]
#[command(name = "boards/run", bin_name = "boards/run")]
struct Arguments {
    /// The board
    #[arg(value_parser = cli::board_names())]
    board: Board,
    #[command(subcommand)]
    command: Command,
    /// Print the report as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model on .npy files, and write its outputs as .npy files
    Run {
        #[command(flatten)]
        arguments: cli::run::Arguments,
        #[command(flatten)]
        loading: Loading,
    },
    /// Count a model's instructions, RAM and flash; counts repeat, so one run is the default
    Bench {
        #[command(flatten)]
        arguments: cli::bench::Arguments,
        #[command(flatten)]
        loading: Loading,
    },
    /// Build a static library and a header, for firmware in C
    Library(library::Arguments),
    /// Start the board as a device for `flexlite --device serial:PATH`, and print the path
    Serve(serve::Arguments),
}

fn main() -> ExitCode {
    let work = |Arguments { board, command, json }| match command {
        Command::Run { arguments, loading } => run(board, &arguments, loading, json),
        Command::Bench { arguments, loading } => bench::main(board, &arguments, loading, json),
        Command::Library(arguments) => library::main(board, &arguments, json),
        Command::Serve(arguments) => serve::main(board, &arguments, json),
    };
    cli::exit_status(std::env::args_os(), work).into()
}

fn run(board: Board, arguments: &cli::run::Arguments, loading: Loading, json: bool) -> Result<()> {
    let trial = Trial::new(board, &arguments.subject, &arguments.engine, loading)?;
    cli::run::main_with(arguments, json, trial.open_here()?, |interpreter, inputs| {
        let sets = inputs.collect::<Result<Vec<_>>>()?;
        let invokes = Vec::from_iter(sets.iter().map(|inputs| job::Invoke::of(inputs)));
        let (reply, _) = trial.run(interpreter.outputs(), &invokes)?;
        Ok(Box::new(reply.invoked.into_iter().map(|invoked| Ok(invoked.outputs))))
    })
}
