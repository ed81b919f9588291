//! The flags that say how and where a model runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use crate::{InstructionSet, Interpreter, Model, Options};

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct Engine {
    /// Threads for one invoke [default: one for each core]
    #[arg(long, value_name = "N", value_parser = positive())]
    threads: Option<usize>,
    /// The kernels to use [default: the fastest that the processor has]
    #[arg(long, value_name = "NAME", value_parser = kernel_names())]
    kernels: Option<InstructionSet>,
    /// The device for Flex ops, by type or by name, as `devices` lists them
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// A folder of TensorFlow device plugins (not supported yet)
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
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

    /// An interpreter for a signature of this model, or for its main subgraph.
    pub fn open(&self, path: &Path, signature: Option<&str>) -> Result<Interpreter> {
        let model = Model::open_with(path, &self.options()?)?;
        let name = || path.display().to_string();
        let mut interpreter = Interpreter::new(&model).with_context(name)?;
        if let Some(key) = signature {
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
