//! Builds the harness for a model, and runs a job on it under QEMU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use flexlite::cli::engine::{Engine, Subject};
use flexlite::firmware::{Board, Build, Compiled};
use flexlite::{InstructionSet, Interpreter, Options, Port, Tensor};

use crate::cargo::{self, Firmware};
use crate::job::{self, Invoke, Job, Reply};

/// The RAM that firmware with a heap leaves to its stack and its statics.
pub const STACK_ROOM: usize = 256 << 10;

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Board")]
pub struct Loading {
    /// Load the model on the board, into a heap of this size [default: only if it needs one, with all the RAM]
    #[arg(long, value_name = "BYTES")]
    heap: Option<usize>,
    /// Refuse a model that needs a heap
    #[arg(long, conflicts_with_all = ["heap", "over_the_air"])]
    no_heap: bool,
    /// Send the model, at run time, to firmware that has every op
    #[arg(long)]
    over_the_air: bool,
}

pub struct Trial<'a> {
    board: Board,
    pub kernels: InstructionSet,
    subject: &'a Subject,
    loading: Loading,
    has_two_cores: bool,
}

impl<'a> Trial<'a> {
    pub fn new(
        board: Board,
        subject: &'a Subject,
        engine: &Engine,
        loading: Loading,
    ) -> Result<Self> {
        use InstructionSet::{Portable, Reference, Scalar};
        let Board { name, .. } = board;
        ensure_emulated(board)?;
        ensure!(engine.threads.unwrap_or(1) == 1, "--threads: firmware has one thread");
        ensure!(engine.plugins.is_empty(), "--plugins: firmware cannot load plugins");
        ensure!(
            engine.has_default_policies(),
            "--placement, --mirroring and --async: firmware has only the default policies"
        );
        let has_two_cores = match engine.device.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("cpu") => false,
            Some("core") if name == "mps2-an521" => true,
            _ => bail!("--device: firmware has the CPU, and on mps2-an521 also CORE"),
        };
        ensure!(!(has_two_cores && loading.over_the_air), "--device CORE needs a built-in model");
        let kernels = engine.kernels.unwrap_or(board.kernels);
        ensure!(
            [board.kernels, Scalar, Portable, Reference].contains(&kernels),
            "{name} cannot run the {} kernels",
            kernels.name()
        );
        Ok(Self { board, kernels, subject, loading, has_two_cores })
    }

    /// The model on this machine, which checks it and tells its inputs and outputs.
    pub fn open_here(&self) -> Result<Interpreter> {
        self.subject.open_with(Options::default().kernels(InstructionSet::Reference).threads(1))
    }

    /// Gives the firmware's reply, and its path.
    pub fn run(&self, outputs: &[Port], invokes: &[Invoke]) -> Result<(Reply, PathBuf)> {
        let Self { board, subject, loading, .. } = *self;
        let compiled = (!loading.over_the_air).then(|| self.compile(invokes)).transpose()?;
        let mut firmware =
            Firmware::of(board, "flexlite-harness", "flexlite-harness", compiled.as_ref());
        if firmware.has_heap {
            let name = board.kernels.name();
            ensure!(self.kernels == board.kernels, "a model in a heap has the {name} kernels");
            firmware.environment.push(("FLEXLITE_MEMORY", self.memory().to_string()));
        }
        if self.has_two_cores {
            let table = crate::serve::table_file(&[&subject.model], board)?;
            firmware.environment.push(("FLEXLITE_KERNELS", table));
            firmware.features.push("two-cores");
        }
        firmware.features.extend(loading.over_the_air.then_some("over-the-air"));
        let key = subject.signature.as_deref().unwrap_or_default();
        let sent = loading.over_the_air.then(|| fs::read(&subject.model)).transpose()?;
        let (compiled, sent) = (compiled.as_ref(), sent.map(|file| (file, key)));
        let job = Job { compiled, sent, heap_size: loading.heap, invokes, outputs };
        let program = firmware.build()?;
        let reply = job.decode(&emulate(board, &program, &job.encode())?)?;
        Ok((reply, program))
    }

    /// The most bytes for a heap. A second core gets as many.
    fn memory(&self) -> usize {
        (self.board.ram - STACK_ROOM) / (1 + usize::from(self.has_two_cores))
    }

    /// A plan is for one shape of each input, so invokes that differ in theirs need a heap.
    fn compile(&self, invokes: &[Invoke]) -> Result<Compiled> {
        let mut build = Build::new(&self.subject.model).board(self.board);
        if let Some(key) = &self.subject.signature {
            build = build.signature(key);
        }
        let first = invokes.first().map_or(&[][..], |invoke| invoke.inputs);
        for (position, input) in first.iter().enumerate() {
            build = build.input_shape(position, input.shape());
        }
        let differs = |invoke: &Invoke| {
            invoke.inputs.iter().map(Tensor::shape).ne(first.iter().map(Tensor::shape))
        };
        let needs_heap = self.has_two_cores || invokes.iter().any(differs);
        if self.loading.no_heap {
            ensure!(!needs_heap, "--no-heap: a second core, or shapes that change, need a heap");
            build = build.no_heap();
        } else if needs_heap || self.loading.heap.is_some() {
            build = build.heap(self.memory());
        }
        Ok(build.compile_to_fit(self.kernels)?)
    }
}

pub fn ensure_emulated(Board { name, .. }: Board) -> Result<()> {
    ensure!(
        cargo::root().join(name).join("src/board.rs").exists(),
        "QEMU has no {name}; `cargo run` in its folder runs the demo on hardware"
    );
    Ok(())
}

/// Gives the firmware its job in a folder of its own, and returns its reply.
fn emulate(board: Board, program: &Path, job: &[u8]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("job"), job)?;
    let mut qemu = Command::new(cargo::root().join("qemu"));
    qemu.arg(board.name).arg(program).current_dir(&folder).stdin(Stdio::null());
    let status = qemu.status().context("starting QEMU")?;
    if let Ok(fault) = fs::read(folder.path().join("fault")) {
        bail!("on {}: {}", board.name, job::fault(&fault)?);
    }
    ensure!(status.success(), "QEMU ended with {status}");
    Ok(fs::read(folder.path().join("reply"))?)
}
