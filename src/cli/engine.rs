//! The flags that say how and where a model runs.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use crate::{InstructionSet, Interpreter, Model, Options};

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
    /// A folder of TensorFlow device plugins (not supported yet)
    #[arg(long, value_name = "DIR")]
    pub plugins: Option<PathBuf>,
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
    pub fn options(&self) -> Result<Options> {
        ensure!(self.plugins.is_none(), "--plugins: this version cannot load device plugins");
        let mut options = Options::default();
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

/// Parses a count of at least 1.
pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

fn kernel_names() -> impl TypedValueParser<Value = InstructionSet> {
    PossibleValuesParser::new(InstructionSet::ALL.map(InstructionSet::name))
        .try_map(|name| InstructionSet::from_name(&name).ok_or("unknown kernels"))
}
