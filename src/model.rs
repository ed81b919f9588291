//! A model, loaded and compiled.

use std::{fmt, path::Path, sync::Arc};

use crate::catalog::{self, DeviceInfo};
use crate::delegate::eager::{Context, Traffic};
use crate::delegate::{Fallback, Placement};
use crate::runtime::{Compiler, Program, Request, SharedBytes, Target};
use crate::session::Setup;
use crate::{Budget, Entry, InstructionSet, ModelFile, Options, Port, Result};

/// A checked and compiled model. Clones share its weights, and may be used from any thread.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub program: Arc<Program>,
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
        ModelFile::read(path, options)?.compile(options)
    }

    /// Loads a model from memory. The bytes are dropped before this returns.
    pub fn from_bytes(
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
        options: &Options,
    ) -> Result<Self> {
        ModelFile::new(bytes).compile(options)
    }

    pub(crate) fn compile(file: SharedBytes, folder: &Path, options: &Options) -> Result<Self> {
        let target = options.target()?;
        let setup = Setup::new(options)?;
        let weights = Budget::new(options.memory_limit);
        let delegate = options.has_delegate().then(|| options.delegate()).transpose()?;
        let compiler = Compiler {
            ops: &options.ops,
            delegate: delegate.as_ref().filter(|_| cfg!(feature = "flex")).map(|it| it as _),
            target,
            budget: &weights,
            keeps_file: false,
        };
        // Packing pads weights a little.
        let expected = (*file).as_ref().len().saturating_mul(9) / 8;
        let read = &|name: &str| setup.read(&folder.join(name), &weights);
        let request = Request { read, keeps_intermediates: options.keeps_intermediates };
        let program = weights.in_bulk(expected, || compiler.compile_with(file, &request))?;
        let (context, fallbacks, placements) = delegate.map_or_else(Default::default, |delegate| {
            (delegate.context().cloned(), delegate.take_fallbacks(), delegate.into_placements())
        });
        Ok(Self(Arc::new(Compiled {
            program: Arc::new(program),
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

    /// The signature with this key.
    pub fn signature(&self, key: &str) -> Result<&Entry> {
        Ok(&self.signatures()[self.0.program.signature(key)?])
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

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .field("signatures", &self.signatures())
            .field("kernels", &self.kernels())
            .field("threads", &self.threads())
            .finish_non_exhaustive()
    }
}
