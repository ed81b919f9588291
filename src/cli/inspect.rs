//! `flexlite inspect`: what a model holds. It also describes a model that cannot run.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::census::{Census, Group};
use super::engine::Engine;
use super::fit::{Fit, board_names};
use super::report::{self, Report, print_json};
use crate::firmware::Board;
use crate::runtime::model::metadata::ModelMetadata;
use crate::runtime::model::{self, Vector, schema};
use crate::{ElementType, Interpreter, Model};

#[derive(clap::Args)]
pub struct Arguments {
    /// The .tflite file
    model: PathBuf,
    /// Also say what the model needs on this board, and whether it fits
    #[arg(long, value_name = "BOARD", value_parser = board_names())]
    target: Option<Board>,
    #[command(flatten)]
    engine: Engine,
}

/// What the file says of itself.
struct Contents {
    size: usize,
    subgraphs: usize,
    about: Vec<(&'static str, String)>,
    main: Entry,
    signatures: Vec<Entry>,
    census: Census,
}

/// The main subgraph or a signature.
struct Entry {
    key: String,
    inputs: Vec<Operand>,
    outputs: Vec<Operand>,
}

struct Operand {
    name: String,
    element: String,
    shape: Vec<i32>,
    shape_signature: Vec<i32>,
    scales: Vec<f32>,
    zero_points: Vec<i64>,
}

pub fn main(arguments: &Arguments, json: bool) -> Result<()> {
    let options = arguments.engine.options()?;
    let (contents, fit, interpreter) = super::parse_file(&arguments.model, |bytes| {
        let contents = Contents::of(&model::Model::read(&bytes)?);
        Ok((
            contents,
            arguments.target.map(|board| Fit::new(bytes.clone(), board)),
            Model::from_bytes(bytes, &options).and_then(|model| Interpreter::new(&model)),
        ))
    })?;
    if json {
        let mut object = contents.json(&interpreter);
        fit.inspect(|fit| object["target"] = fit.json());
        return Ok(print_json(&object)?);
    }
    let mut report = contents.report(&interpreter);
    fit.inspect(|fit| fit.add_to(&mut report));
    Ok(report.print()?)
}

impl Contents {
    fn of(file: &model::Model<'_>) -> Self {
        let graph = |index: u32| file.subgraphs().get(index as usize).unwrap_or_default();
        let by_position = |tensors: Vector<'_, i32>| {
            tensors.iter().map(|tensor| Operand::of(graph(0), tensor as usize, None)).collect()
        };
        let (inputs, outputs) = (by_position(graph(0).inputs()), by_position(graph(0).outputs()));
        let signatures = file.signature_defs().iter().map(|signature| {
            let graph = graph(signature.subgraph_index());
            let [inputs, outputs] = [signature.inputs(), signature.outputs()].map(|entries| {
                let operand = |entry: schema::TensorMap<'_>| {
                    Operand::of(graph, entry.tensor_index() as usize, Some(entry.name()))
                };
                entries.iter().map(operand).collect()
            });
            Entry { key: signature.signature_key().into(), inputs, outputs }
        });
        Self {
            size: file.bytes().len(),
            subgraphs: file.subgraphs().len(),
            about: about(file),
            main: Entry { key: String::new(), inputs, outputs },
            signatures: signatures.collect(),
            census: Census::of(file),
        }
    }

    fn json(&self, interpreter: &crate::Result<Interpreter>) -> Value {
        let problem = interpreter.as_ref().err().map(ToString::to_string);
        let interpreter = interpreter.as_ref().ok();
        let model = interpreter.map(Interpreter::model);
        let operands = |operands: &[Operand]| Value::from_iter(operands.iter().map(Operand::json));
        let signature = |Entry { key, inputs, outputs }: &Entry| json!({ "key": key, "inputs": operands(inputs), "outputs": operands(outputs) });
        json!({
            "about": Value::from_iter(self.about.iter().cloned()),
            "subgraphs": self.subgraphs,
            "inputs": operands(&self.main.inputs),
            "outputs": operands(&self.main.outputs),
            "signatures": Value::from_iter(self.signatures.iter().map(signature)),
            "ops": Value::from_iter(self.census.groups(model).iter().map(Group::json)),
            "file_bytes": self.size,
            "weight_bytes": model.map(Model::weight_bytes),
            "arena_bytes": interpreter.map(|it| it.memory_use().arena_bytes),
            "interpreter_bytes": interpreter.map(|it| it.memory_use().total_bytes),
            "problem": problem,
        })
    }

    fn report(&self, interpreter: &crate::Result<Interpreter>) -> Report {
        let mut report = Report::default();
        report.section(
            "About",
            self.about.iter().map(|(key, text)| vec![(*key).into(), text.clone()]),
        );
        report.section("Inputs and outputs", self.main.rows());
        for signature in &self.signatures {
            report.section(&format!("Signature {}", signature.key), signature.rows());
        }
        let groups = self.census.groups(interpreter.as_ref().ok().map(Interpreter::model));
        let heading = match self.subgraphs {
            1 => "Ops".into(),
            subgraphs => format!("Ops, in {subgraphs} subgraphs"),
        };
        report.section(&heading, groups.iter().map(Group::row));
        let mut memory = vec![(self.size, "file")];
        if let Ok(interpreter) = interpreter {
            let used = interpreter.memory_use();
            memory.push((interpreter.model().weight_bytes(), "weights, as packed for the kernels"));
            memory.push((used.arena_bytes, "arena, for the stated shapes"));
            memory.push((used.total_bytes, "each interpreter, with its arena"));
        }
        let row = |(size, what): (usize, &str)| vec![report::bytes(size as u64), what.into()];
        report.section("Memory", memory.into_iter().map(row));
        report.section(
            "It cannot run",
            interpreter.as_ref().err().map(|error| vec![error.to_string()]),
        );
        report
    }
}

fn about(file: &model::Model<'_>) -> Vec<(&'static str, String)> {
    let metadata = ModelMetadata::of(file);
    let damage = metadata.err().map(|error| error.to_string()).unwrap_or_default();
    let metadata = metadata.ok().flatten().unwrap_or_default();
    let outputs = metadata.subgraph_metadata().get(0).unwrap_or_default().output_tensor_metadata();
    let labels = outputs.iter().flat_map(|output| output.label_files()).map(|file| file.name());
    let facts = [
        ("name", metadata.name()),
        ("description", metadata.description()),
        ("version", metadata.version()),
        ("author", metadata.author()),
        ("license", metadata.license()),
        ("labels", &Vec::from_iter(labels).join(", ")),
        ("converter", file.description()),
        ("warning", &damage),
    ];
    facts.iter().filter(|fact| !fact.1.is_empty()).map(|&(key, text)| (key, text.into())).collect()
}

impl Entry {
    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let inputs = self.inputs.iter().map(|operand| operand.row("in"));
        inputs.chain(self.outputs.iter().map(|operand| operand.row("out")))
    }
}

impl Operand {
    fn of(graph: schema::SubGraph<'_>, index: usize, name: Option<&str>) -> Self {
        let tensor = graph.tensors().get(index).unwrap_or_default();
        let element = ElementType::from_code(tensor.r#type().0.into());
        let quantization = tensor.quantization().unwrap_or_default();
        let signature = Some(tensor.shape_signature()).filter(|sizes| !sizes.is_empty());
        Self {
            name: name.unwrap_or(tensor.name()).into(),
            element: element.map_or_else(|| tensor.r#type().to_string(), |known| known.to_string()),
            shape: tensor.shape().iter().collect(),
            shape_signature: signature.unwrap_or(tensor.shape()).iter().collect(),
            scales: quantization.scale().iter().collect(),
            zero_points: quantization.zero_point().iter().collect(),
        }
    }

    fn row(&self, direction: &str) -> Vec<String> {
        let shape = self.shape_signature.iter().map(|&size| match size {
            -1 => "?".into(),
            _ => size.to_string(),
        });
        let shape = format!("{}[{}]", self.element, Vec::from_iter(shape).join(", "));
        let quantization = match (&self.scales[..], &self.zero_points[..]) {
            ([], _) => String::new(),
            ([scale], [zero_point]) => format!("scale {scale}, zero point {zero_point}"),
            (scales, _) => format!("{} scales", scales.len()),
        };
        vec![direction.into(), self.name.clone(), shape, quantization]
    }

    fn json(&self) -> Value {
        json!({
            "name": self.name, "type": self.element, "shape": self.shape,
            "shape_signature": self.shape_signature,
            "scales": self.scales, "zero_points": self.zero_points,
        })
    }
}
