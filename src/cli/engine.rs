//! The flags that say how and where a model runs.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use crate::eager::{Mirroring, PlacementPolicy};
use crate::{InstructionSet, Interpreter, Model, Options, plugins};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Engine")]
pub struct Engine {
    /// Threads for one invoke [default: one for each core]
    #[arg(long, value_name = "N", value_parser = positive())]
    pub threads: Option<usize>,
    /// The kernels to use [default: the fastest that the processor has]
    #[arg(long, value_name = "NAME", value_parser = kernel_names())]
    pub kernels: Option<InstructionSet>,
    /// The device for Flex ops, by type or by name, as `devices` lists them
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]
    #[arg(long, value_name = "DIR", hide_default_value = true, default_values_os_t = plugins::from_environment())]
    pub plugins: Vec<PathBuf>,
    /// What to do when an op's input is on another device
    #[arg(long, value_name = "POLICY", default_value = "silent")]
    placement: Placement,
    /// Which copies on a remote device are kept for their next use
    #[arg(long, value_name = "POLICY", default_value = "none")]
    mirroring: Mirrors,
    /// Wait for a device only when a result is needed
    #[arg(long = "async")]
    is_asynchronous: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Placement {
    Explicit,
    Warn,
    Silent,
    SilentForInt32,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Mirrors {
    None,
    All,
}

/// The flags of the subcommands that run any model on any input.
#[derive(clap::Args)]
pub struct Subject {
    /// The .tflite file
    pub model: PathBuf,
    /// Use this signature, not the main subgraph
    #[arg(long, value_name = "KEY")]
    pub signature: Option<String>,
    /// Let the model read and write files under this folder [default: only paths that are inputs]
    #[arg(long, value_name = "DIR")]
    allow_dir: Vec<PathBuf>,
}

impl Engine {
    /// Whether `--placement`, `--mirroring` and `--async` ask for nothing but the defaults.
    pub fn has_default_policies(&self) -> bool {
        let Self { placement, mirroring, is_asynchronous, .. } = self;
        matches!((placement, mirroring, is_asynchronous), (Placement::Silent, Mirrors::None, false))
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = (self.plugins.iter().fold(Options::default(), Options::plugins))
            .asynchronous(self.is_asynchronous)
            .placement(match self.placement {
                Placement::Explicit => PlacementPolicy::Explicit,
                Placement::Warn => PlacementPolicy::Warn,
                Placement::Silent => PlacementPolicy::Silent,
                Placement::SilentForInt32 => PlacementPolicy::SilentForInt32,
            })
            .mirroring(match self.mirroring {
                Mirrors::None => Mirroring::None,
                Mirrors::All => Mirroring::All,
            });
        if let Some(threads) = self.threads {
            options = options.threads(threads);
        }
        if let Some(kernels) = self.kernels {
            options = options.kernels(kernels);
        }
        if let Some(device) = &self.device {
            options = options.device(device);
        }
        Ok(options)
    }
}

impl Subject {
    pub fn open(&self, engine: &Engine) -> Result<Interpreter> {
        self.open_with(engine.options()?)
    }

    pub fn open_with(&self, options: Options) -> Result<Interpreter> {
        let options = self.allow_dir.iter().fold(options, Options::allow_dir);
        let model = Model::open_with(&self.model, &options)?;
        let name = || self.model.display().to_string();
        let mut interpreter = Interpreter::new(&model).with_context(name)?;
        if let Some(key) = &self.signature {
            interpreter.use_signature(key).with_context(name)?;
        }
        Ok(interpreter)
    }
}

/// What `--placement warn` has to say after a model has run.
pub fn warn_of_copies(model: &Model) {
    if let count @ 1.. = model.traffic().warnings {
        _ = writeln!(
            io::stderr(),
            "flexlite: warning: {count} inputs were copied from another device"
        );
    }
}

/// Parses a count of at least 1.
pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

fn kernel_names() -> impl TypedValueParser<Value = InstructionSet> {
    PossibleValuesParser::new(InstructionSet::ALL.map(InstructionSet::name))
        .try_map(|name| InstructionSet::from_name(&name).ok_or("unknown kernels"))
}
