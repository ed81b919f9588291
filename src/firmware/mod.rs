//! Compiles a model for a microcontroller, from a build script.
//!
//! ```no_run
//! // In `build.rs`. The firmware then has `flexlite_embedded::include_model!(keywords)`.
//! flexlite::firmware::Build::new("models/keywords.tflite").run();
//! ```

mod board;
mod compiled;
#[cfg(feature = "link")]
mod kernel_table;
mod needs;
mod source;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

pub use self::board::Board;
pub use self::compiled::{Compiled, Form, Interface, Loaded};
#[cfg(feature = "link")]
pub use self::kernel_table::kernel_table;
pub use self::needs::Needs;
pub use self::source::identifier;
use crate::{Error, ErrorKind, InstructionSet, ModelFile, Options, Result};

/// How to compile a model for firmware.
///
/// A model whose tensors all have sizes that are known now becomes a plan, which needs no heap. Any
/// other is loaded on the board, with only its own ops, into a heap of fixed size.
#[derive(Clone, Debug)]
pub struct Build {
    model: PathBuf,
    name: Option<String>,
    ram: Option<usize>,
    flash: Option<usize>,
    heap: Heap,
    /// By signature key, the input shapes that differ from the model's. The main subgraph has no key.
    entries: Vec<(String, BTreeMap<usize, Vec<usize>>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Heap {
    IfNeeded,
    Never,
    Of(usize),
}

impl Build {
    /// A build of the main subgraph of this `.tflite` file.
    pub fn new(model: impl Into<PathBuf>) -> Self {
        let (model, entries) = (model.into(), vec![Default::default()]);
        Self { model, name: None, ram: None, flash: None, heap: Heap::IfNeeded, entries }
    }

    /// The name for `include_model!`. By default, the file's without its extension.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Fails if the model, with a stack, needs more bytes of RAM. Without this, the linker is
    /// the first to notice.
    pub fn ram(self, bytes: usize) -> Self {
        Self { ram: Some(bytes), ..self }
    }

    /// Fails if the model's data alone needs more bytes of flash.
    pub fn flash(self, bytes: usize) -> Self {
        Self { flash: Some(bytes), ..self }
    }

    /// The [`ram`](Self::ram) and [`flash`](Self::flash) of a board.
    pub fn board(self, board: Board) -> Self {
        self.ram(board.ram).flash(board.flash)
    }

    /// Loads the model on the board, whatever its ops, into a heap of this many bytes.
    pub fn heap(self, bytes: usize) -> Self {
        Self { heap: Heap::Of(bytes), ..self }
    }

    /// Fails if the model needs a heap.
    pub fn no_heap(self) -> Self {
        Self { heap: Heap::Never, ..self }
    }

    /// Compiles this signature in place of the main subgraph. Several share the arena and variables.
    pub fn signature(mut self, key: impl Into<String>) -> Self {
        let key = key.into();
        self.entries.retain(|(own, _)| !own.is_empty() && *own != key);
        self.entries.push((key, BTreeMap::new()));
        self
    }

    /// Gives another shape to an input of the signature named last, or else of the main subgraph.
    pub fn input_shape(mut self, position: usize, shape: &[usize]) -> Self {
        let (_, shapes) = self.entries.last_mut().expect("there is always an entry");
        shapes.insert(position, shape.into());
        self
    }

    /// Does a build script's whole job, for the kernels that `flexlite-embedded` is built with.
    /// A refusal fails the build, with its cause.
    pub fn run(self) {
        println!("cargo::rerun-if-changed={}", self.model.display());
        if let Err(error) = self.write_for_cargo() {
            println!("cargo::error={error}");
        }
    }

    /// Compiles the model for these kernels. This does not check that it fits.
    pub fn compile(&self, kernels: InstructionSet) -> Result<Compiled> {
        let file = ModelFile::read(&self.model, &Options::default())?;
        self.compile_bytes(file.bytes().to_vec(), kernels).map_err(|error| file.blame(error))
    }

    /// [`compile`](Self::compile), for a model that must fit.
    pub fn compile_to_fit(&self, kernels: InstructionSet) -> Result<Compiled> {
        let compiled = self.compile(kernels)?;
        let [ram, flash] = [self.ram, self.flash].map(|limit| limit.unwrap_or(usize::MAX));
        compiled.needs().check(ram, flash).map_err(|error| error.within(self.model.display()))?;
        Ok(compiled)
    }

    /// [`compile`](Self::compile), with these bytes in place of the file's.
    pub fn compile_bytes(&self, file: Vec<u8>, kernels: InstructionSet) -> Result<Compiled> {
        Compiled::new(self, file, kernels)
    }

    fn write_for_cargo(&self) -> Result<()> {
        let usage = |cause: String| Error::new(ErrorKind::Usage, cause);
        let kernels = env::var("DEP_FLEXLITE_KERNELS").ok();
        let (Some(kernels), Some(folder)) =
            (kernels.and_then(|name| InstructionSet::from_name(&name)), env::var_os("OUT_DIR"))
        else {
            return Err(usage("the package must depend on flexlite-embedded".into()));
        };
        let compiled = self.compile_to_fit(kernels)?;
        if let Form::Loaded(Loaded { reason, .. }) = &compiled.form
            && env::var_os("DEP_FLEXLITE_HEAP").is_none()
        {
            let model = self.model.display();
            return Err(usage(format!(
                "{model} needs the `heap` feature of flexlite-embedded, since {reason}"
            )));
        }
        let stem = self.model.file_stem().unwrap_or_default().to_string_lossy();
        compiled.write(Path::new(&folder), self.name.as_deref().unwrap_or(&stem))
    }
}
