//! `flexlite run`: from `.npy` files to `.npy` files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flexlite_report::saving;
use serde_json::json;

use super::engine::{Engine, Subject};
use super::inputs::{self, InputFile};
use super::npy;
use super::report::{Report, print_json};
use crate::delegate::draft::Draft;
use crate::runtime::steers_display;
use crate::{Interpreter, Port, Tensor};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub subject: Subject,
    /// A .npy file for each input, by name or in order; another shape resizes the input
    #[arg(long, short, value_name = "[NAME=]FILE", num_args = 1..)]
    input: Vec<PathBuf>,
    /// The folder for output_0.npy and so on, or for output_NAME.npy with --signature
    #[arg(long, short, value_name = "DIR")]
    output_dir: PathBuf,
    /// Invoke once for each entry along the inputs' first axis, keeping state in between
    #[arg(long)]
    stream: bool,
    #[command(flatten)]
    pub engine: Engine,
}

/// One output's value from each invoke.
struct Output {
    name: String,
    file_name: String,
    values: Vec<Tensor>,
}

/// The inputs of each invoke.
pub type Inputs<'a> = dyn Iterator<Item = Result<Vec<Tensor>>> + 'a;
/// The outputs of each invoke.
pub type Outputs<'a> = Box<dyn Iterator<Item = Result<Vec<Tensor>>> + 'a>;

pub fn main(arguments: &Arguments, json: bool) -> Result<()> {
    let interpreter = arguments.subject.open(&arguments.engine)?;
    main_with(arguments, json, interpreter, |interpreter, inputs| {
        Ok(Box::new(inputs.map(|inputs| invoke(interpreter, inputs?))))
    })
}

/// Reads the inputs and writes the outputs of `interpreter`'s model, wherever `invoke_all` runs it.
pub fn main_with(
    arguments: &Arguments,
    json: bool,
    mut interpreter: Interpreter,
    invoke_all: impl for<'a> FnOnce(&'a mut Interpreter, &'a mut Inputs<'a>) -> Result<Outputs<'a>>,
) -> Result<()> {
    let files = InputFile::read_all(&arguments.input)?;
    let inputs = all_inputs(&files, interpreter.inputs())?;
    let mut outputs = name_outputs(interpreter.outputs(), arguments.subject.signature.is_some())?;
    let entries = arguments.stream.then(|| stream_length(&files)).transpose()?;
    let (ports, budget) = (interpreter.inputs().to_vec(), interpreter.budget().clone());
    let mut sets = (0..entries.unwrap_or(1)).map(|entry| {
        let files = inputs.iter().zip(&ports);
        files.map(|(file, port)| file.tensor(port, entries.and(Some(entry)), &budget)).collect()
    });
    for (entry, results) in invoke_all(&mut interpreter, &mut sets)?.enumerate() {
        let stacked = results.and_then(|results| stack(&mut outputs, results));
        match entries {
            None => stacked?,
            Some(_) => stacked.with_context(|| format!("entry {entry} of the stream"))?,
        }
    }

    super::engine::warn_of_copies(interpreter.model());
    let folder = &arguments.output_dir;
    let shape = |output: &Output| [entries.as_slice(), output.values[0].shape()].concat();
    save(folder, &outputs, shape)?;
    let path = |output: &Output| folder.join(&output.file_name).display().to_string();
    let element = |output: &Output| output.values[0].element().name();
    if json {
        let describe = |output: &Output| {
            json!({
                "name": output.name, "file": path(output),
                "type": element(output), "shape": shape(output),
            })
        };
        return Ok(print_json(
            &json!({ "outputs": Vec::from_iter(outputs.iter().map(describe)) }),
        )?);
    }
    let mut report = Report::default();
    report.table(outputs.iter().map(|output| {
        vec![path(output), format!("{}{:?}", element(output), shape(output)), output.name.clone()]
    }));
    Ok(report.print()?)
}

fn all_inputs<'a>(files: &'a [InputFile], ports: &[Port]) -> Result<Vec<&'a InputFile>> {
    let assigned = inputs::assign(files, ports)?.into_iter().zip(ports);
    let present = assigned.map(|(file, Port { name, element, shape, .. })| {
        file.with_context(|| {
            format!("input {name:?} needs a file of {element}{shape:?}; use --input")
        })
    });
    present.collect()
}

fn name_outputs(ports: &[Port], by_name: bool) -> Result<Vec<Output>> {
    let mut file_names = std::collections::HashSet::new();
    let outputs = ports.iter().enumerate().map(|(position, Port { name, .. })| {
        // A name from the model must not lead out of the folder.
        let is_unsafe = |letter: char| steers_display(letter) || "/\\".contains(letter);
        let file_name = match by_name {
            true => format!("output_{}.npy", name.replace(is_unsafe, "_")),
            false => format!("output_{position}.npy"),
        };
        ensure!(file_names.insert(file_name.clone()), "two outputs would both be {file_name}");
        Ok(Output { name: name.clone(), file_name, values: Vec::new() })
    });
    outputs.collect()
}

fn stream_length(files: &[InputFile]) -> Result<usize> {
    let length = |file: &InputFile| file.array.shape().first().copied().unwrap_or(0);
    let Some(first) = files.first() else { bail!("--stream needs a model that has inputs") };
    let (entries, path) = (length(first), first.path.display());
    ensure!(entries > 0, "--stream: {path} has no entries along a first axis");
    if let Some(other) = files.iter().find(|file| length(file) != entries) {
        bail!(
            "--stream: {path} has {entries} entries, and {} has {}",
            other.path.display(),
            length(other)
        );
    }
    Ok(entries)
}

fn invoke(interpreter: &mut Interpreter, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
    for (position, input) in inputs.into_iter().enumerate() {
        interpreter.set_input(position, input)?;
    }
    interpreter.invoke()?;
    (0..interpreter.outputs().len()).map(|at| Ok(interpreter.output(at)?.clone())).collect()
}

fn stack(outputs: &mut [Output], results: Vec<Tensor>) -> Result<()> {
    for (Output { name, values, .. }, value) in outputs.iter_mut().zip(results) {
        if let Some(first) = values.first().filter(|first| first.shape() != value.shape()) {
            bail!("output {name:?} was {first} and is now {value}, so it cannot be stacked");
        }
        values.push(value);
    }
    Ok(())
}

/// No file appears under its own name until all of them are complete on the disk.
fn save(folder: &Path, outputs: &[Output], shape: impl Fn(&Output) -> Vec<usize>) -> Result<()> {
    let blame = || format!("writing to {}", folder.display());
    fs::create_dir_all(folder).with_context(blame)?;
    let mut drafts = Vec::new();
    for output in outputs {
        drafts.push(saving::draft(&folder.join(&output.file_name), &|file| {
            npy::write(file, &shape(output), &output.values).map_err(std::io::Error::other)
        })?);
    }
    Draft::commit(&drafts).with_context(blame)
}
