//! A model, loaded and compiled.

use std::{fs::File, io, io::Read, path::Path, sync::Arc};

use crate::delegate::eager::{Context, Traffic};
use crate::runtime::{Buffer, Compiler, Program, SharedBytes, Target};
use crate::session::Setup;
use crate::{Budget, Entry, Error, ErrorKind, InstructionSet, Options, Placement, Port, Result};
use crate::{DeviceInfo, Fallback, catalog};

/// A checked and compiled model. Clones share its weights, and may be used from any thread.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub program: Program,
    pub target: Target,
    pub setup: Setup,
    weights: Budget,
    pub context: Option<Arc<Context>>,
    placements: Vec<Placement>,
    fallbacks: Vec<Fallback>,
}

impl Model {
    /// Loads a `.tflite` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::default())
    }

    /// Loads a `.tflite` file with these options. Weights in other files are looked for from its
    /// folder, and must be in an [allowed](Options::allow_dir) one.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let limit = options.memory_limit;
        let file: io::Result<SharedBytes> = match read_regular(path, limit) {
            Some(bytes) => Ok(Arc::new(bytes)),
            None => read(path, limit).map(|bytes| Arc::new(bytes) as SharedBytes),
        };
        file.map_err(|error| Error::new(ErrorKind::Io, error))
            .and_then(|file| Self::compile(file, path.parent().unwrap_or(path), options))
            .map_err(|error| error.within(path.display()))
    }

    /// Loads a model from memory. The bytes are dropped before this returns.
    pub fn from_bytes(
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
        options: &Options,
    ) -> Result<Self> {
        Self::compile(Arc::new(bytes), Path::new(""), options)
    }

    fn compile(file: SharedBytes, folder: &Path, options: &Options) -> Result<Self> {
        let target = options.target()?;
        let setup = Setup::new(options)?;
        let (weights, delegate) = (Budget::new(options.memory_limit), options.delegate()?);
        let compiler = Compiler {
            ops: &options.ops,
            delegate: Some(&delegate),
            target,
            budget: &weights,
            keeps_file: false,
        };
        // Packing pads weights a little.
        let expected = (*file).as_ref().len().saturating_mul(9) / 8;
        let program = weights.in_bulk(expected, || {
            compiler.compile_with(file, &|name| setup.read(&folder.join(name), &weights))
        })?;
        let context = delegate.context().cloned();
        let (fallbacks, placements) = (delegate.take_fallbacks(), delegate.into_placements());
        Ok(Self(Arc::new(Compiled {
            program,
            target,
            setup,
            weights,
            context,
            placements,
            fallbacks,
        })))
    }

    /// The inputs of the main subgraph.
    pub fn inputs(&self) -> &[Port] {
        &self.0.program.main.inputs
    }

    /// The outputs of the main subgraph.
    pub fn outputs(&self) -> &[Port] {
        &self.0.program.main.outputs
    }

    /// The model's signatures.
    pub fn signatures(&self) -> &[Entry] {
        &self.0.program.signatures
    }

    /// The operators that go to the Flex delegate. The runtime runs all others itself.
    pub fn placements(&self) -> &[Placement] {
        &self.0.placements
    }

    /// The operators that stay on the CPU, and why. One that is neither here nor among the
    /// [placements](Self::placements) was folded away while loading.
    pub fn fallbacks(&self) -> &[Fallback] {
        &self.0.fallbacks
    }

    /// The devices that were opened for it, as they are now.
    pub fn devices(&self) -> Vec<DeviceInfo> {
        self.0.context.as_deref().map(catalog::describe_devices).unwrap_or_default()
    }

    /// What its interpreters have copied between devices so far.
    pub fn traffic(&self) -> Traffic {
        self.0.context.as_ref().map(|context| context.traffic()).unwrap_or_default()
    }

    /// The kernels that it was compiled for.
    pub fn kernels(&self) -> InstructionSet {
        self.0.target.instruction_set
    }

    /// The threads that each of its interpreters uses.
    pub fn threads(&self) -> usize {
        self.0.target.threads
    }

    /// The bytes that its weights take, as packed for the kernels.
    pub fn weight_bytes(&self) -> usize {
        self.0.weights.used()
    }
}

/// A regular file, in huge pages if it is large. [`read`] takes what this does not, and says why it fails.
fn read_regular(path: &Path, limit: usize) -> Option<Buffer> {
    let len = std::fs::metadata(path).ok().filter(|it| it.is_file() && it.len() > 0)?.len();
    let budget = Budget::new(limit);
    let mut bytes = budget.in_bulk(len.try_into().ok()?, || budget.allocate(len)).ok()?;
    File::open(path).ok()?.read_exact(&mut bytes).ok().map(|()| bytes)
}

/// Stops at the limit, since a device or a pipe may never end.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(file.metadata()?.len().min(limit as u64) as usize)?;
    if file.take(limit as u64).read_to_end(&mut bytes)? == limit {
        return Err(io::Error::other(format!(
            "the file is over the memory limit of {limit} bytes"
        )));
    }
    Ok(bytes)
}
