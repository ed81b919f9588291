//! A model as firmware will hold it: as a plan, or as a file to load.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path, sync::Arc};

use super::{Build, Heap, Needs, source};
use crate::delegate::{self, PREFIX};
use crate::runtime::executor::Step;
use crate::runtime::firmware::{Image, Request};
use crate::runtime::{Compiler, Program, Target, model, op_name, unsupported};
use crate::{Budget, Error, ErrorKind, InstructionSet, Interpreter, Model, Options};
use crate::{Port, Result};

/// A model, compiled for firmware.
pub struct Compiled {
    /// The kernels that it is for.
    pub kernels: InstructionSet,
    /// The main subgraph, or the chosen signatures.
    pub interfaces: Vec<Interface>,
    /// What the firmware holds.
    pub form: Form,
}

/// The operands of the main subgraph or of a signature.
pub struct Interface {
    /// The signature's key; empty for the main subgraph.
    pub key: String,
    /// The inputs, with the shapes that were compiled.
    pub inputs: Vec<Port>,
    /// The outputs. Their shapes are sure only in a [`Form::Planned`] model.
    pub outputs: Vec<Port>,
}

/// How firmware holds a model.
pub enum Form {
    /// As a plan, which needs no heap.
    Planned(Box<Image>),
    /// As a file, which it loads into a heap.
    Loaded(Loaded),
}

/// A model that firmware loads when it starts.
pub struct Loaded {
    /// The model file.
    pub file: Arc<Vec<u8>>,
    /// The names of its ops.
    pub ops: BTreeSet<String>,
    /// Why it is not a plan.
    pub reason: String,
    /// The bytes of heap that it gets.
    pub heap_size: usize,
}

impl Compiled {
    pub(super) fn new(build: &Build, file: Vec<u8>, kernels: InstructionSet) -> Result<Self> {
        let (file, options) = (Arc::new(file), Options::default());
        let read = model::Model::read(&file)?;
        let ops = op_names(&read)?;
        let (target, budget) =
            (Target { instruction_set: kernels, threads: 1 }, &Budget::new(options.memory_limit));
        let delegate = options.delegate()?;
        let compiler = Compiler {
            ops: &options.ops,
            delegate: Some(&delegate),
            target,
            budget,
            keeps_file: true,
        };
        let program = compiler.compile(file.clone())?;
        let weights = budget.used();
        let entries = build.entries.iter().map(|(key, shapes)| interface(&program, key, shapes));
        let (requests, mut interfaces): (Vec<_>, Vec<_>) = entries.collect::<Result<_>>()?;

        let image = match build.heap {
            Heap::Of(_) => Err(unsupported!("a heap was asked for")),
            _ => Image::new(&requests, target, budget).and_then(without_the_delegate),
        };
        let reason = match image {
            Ok(image) => {
                for (interface, entry) in interfaces.iter_mut().zip(&image.entries) {
                    let outputs = interface.outputs.iter_mut().zip(&entry.output_shapes);
                    outputs.for_each(|(port, shape)| port.shape = shape.clone());
                }
                return Ok(Self { kernels, interfaces, form: Form::Planned(Box::new(image)) });
            }
            Err(reason) => reason.to_string(),
        };
        // A model that could not run with a heap either is refused here, for its own fault.
        let tensors = rehearse(&file, &interfaces)?;
        let heap_size = match build.heap {
            Heap::Never => return Err(unsupported!("it needs a heap, since {reason}")),
            Heap::IfNeeded => Needs::heap(&read, weights + tensors),
            Heap::Of(size) if size >= weights => size,
            Heap::Of(size) => {
                let cause = format_args!("its weights take {weights} bytes of a heap of {size}");
                return Err(Error::new(ErrorKind::OutOfMemory, cause));
            }
        };
        let form = Form::Loaded(Loaded { file: file.clone(), ops, reason, heap_size });
        Ok(Self { kernels, interfaces, form })
    }

    /// What it needs of a board.
    pub fn needs(&self) -> Needs {
        Needs::of(&self.form)
    }

    /// The bytes that its [`source`](Self::source) includes: a plan's data, or the model file.
    pub fn data(&self) -> &[u8] {
        match &self.form {
            Form::Planned(image) => &image.data,
            Form::Loaded(loaded) => &loaded.file,
        }
    }

    /// The items of a Rust module, which finds its [`data`](Self::data) beside it in `NAME.bin`.
    pub fn source(&self, name: &str) -> String {
        source::Module { compiled: self, name }.to_string()
    }

    /// Writes `NAME.rs` and `NAME.bin` into a folder.
    pub fn write(&self, folder: &Path, name: &str) -> Result<()> {
        fs::write(folder.join(format!("{name}.bin")), self.data())
            .and_then(|()| fs::write(folder.join(format!("{name}.rs")), self.source(name)))
            .map_err(|error| Error::new(ErrorKind::Io, error).within(folder.display()))
    }
}

/// The delegate's own kernels are in a crate that needs a heap.
fn without_the_delegate(image: Image) -> Result<Image> {
    let is_foreign = |step: &Step| image.kernel_paths[step.kernel].contains("flexlite_delegate");
    match image.steps.iter().position(is_foreign) {
        Some(step) => Err(unsupported!("{} has its kernel in the delegate", image.notes[step].0)),
        None => Ok(image),
    }
}

/// The ops that a model uses, unless a board cannot have one.
fn op_names(file: &model::Model) -> Result<BTreeSet<String>> {
    let operators = file.subgraphs().iter().flat_map(|subgraph| subgraph.operators().iter());
    let codes =
        operators.filter_map(|node| file.operator_codes().get(node.opcode_index() as usize));
    let names: BTreeSet<String> = codes.map(|code| op_name(code).into()).collect();
    let is_for_hosts = |name: &&String| {
        name.strip_prefix(PREFIX).is_some_and(|name| delegate::ops::HOSTED.find(name).is_some())
    };
    match Vec::from_iter(names.iter().filter(is_for_hosts).map(String::as_str))[..] {
        [] => Ok(names),
        ref missing => Err(unsupported!(
            "boards have no files, codecs or regular expressions, which these ops need: {}",
            missing.join(", ")
        )),
    }
}

fn interface<'a>(
    program: &'a Program,
    key: &str,
    shapes: &BTreeMap<usize, Vec<usize>>,
) -> Result<(Request<'a>, Interface)> {
    let entry = program.entry((!key.is_empty()).then(|| program.signature(key)).transpose()?);
    let mut inputs = entry.inputs.clone();
    for (&position, shape) in shapes {
        let absent = || Error::new(ErrorKind::Usage, format_args!("there is no input {position}"));
        inputs.get_mut(position).ok_or_else(absent)?.shape = shape[..].into();
    }
    let shapes = inputs.iter().map(|port| port.shape.clone()).collect();
    let interface = Interface { key: key.into(), inputs, outputs: entry.outputs.clone() };
    Ok((Request { entry, shapes }, interface))
}

/// Checks and plans the model on this machine, and gives the bytes of its tensors.
fn rehearse(file: &[u8], interfaces: &[Interface]) -> Result<usize> {
    let options = Options::default().kernels(InstructionSet::Portable).threads(1);
    let mut interpreter = Interpreter::unprepared(&Model::from_bytes(file.to_vec(), &options)?)?;
    for Interface { key, inputs, .. } in interfaces {
        if !key.is_empty() {
            interpreter.use_signature(key)?;
        }
        for (position, port) in inputs.iter().enumerate() {
            interpreter.resize_input(position, &port.shape)?;
        }
        interpreter.prepare()?;
    }
    Ok(interpreter.memory_use().total_bytes)
}
