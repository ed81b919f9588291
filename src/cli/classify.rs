//! `flexlite classify`: names what is in pictures.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::{Value, json};

use super::census::{Census, Group};
use super::classifier::{Classifier, Normalization};
use super::engine::{Engine, positive};
use super::report::{Report, print_json};
use super::{labels, parse_file, picture};
use crate::runtime::model::metadata::ModelMetadata;
use crate::{Model, ModelFile};

const DEMO_MODEL: &[u8] = include_bytes!("../../examples/demo/model.tflite");
const DEMO_PICTURE: &[u8] = include_bytes!("../../examples/demo/picture.png");
const FEWEST_FOR_PROGRESS: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// JPEG, PNG or BMP files [default: a built-in picture of a star]
    #[arg(value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// An image classifier [default: a built-in one that knows six shapes]
    #[arg(long, short, value_name = "FILE")]
    model: Option<PathBuf>,
    /// A text file with one class name a line [default: the model's own]
    #[arg(long, short, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// How many classes to show for each picture
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive())]
    top: usize,
    /// Subtracted from levels of 0 to 255: one number, or R,G,B [default: the model's own]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, requires = "std")]
    mean: Vec<f32>,
    /// What levels are then divided by: one number, or R,G,B [default: the model's own]
    #[arg(long, value_delimiter = ',', requires = "mean")]
    std: Vec<f32>,
    #[command(flatten)]
    engine: Engine,
}

/// A model, with what its file and the flags say about it.
struct Job {
    model: Model,
    classifier: Classifier,
    census: Census,
    /// The label file's name and contents.
    label_file: Option<(String, Vec<u8>)>,
    /// Read once the number of classes is known, which may take an invoke.
    labels: Vec<String>,
}

struct Class {
    index: usize,
    label: Option<String>,
    score: f32,
}

pub fn main(arguments: &Arguments, json: bool) -> Result<()> {
    let read_labels =
        |path: &PathBuf| parse_file(path, |text| Ok((path.display().to_string(), text)));
    let label_file = arguments.labels.as_ref().map(read_labels).transpose()?;
    let mut job = match &arguments.model {
        Some(path) => parse_file(path, |bytes| Job::new(bytes, label_file, arguments))?,
        None => Job::new(DEMO_MODEL.into(), label_file, arguments)?,
    };
    let progress = match arguments.images.len() {
        ..FEWEST_FOR_PROGRESS => ProgressBar::hidden(),
        count => ProgressBar::new(count as u64).with_finish(ProgressFinish::AndClear),
    };
    let built_in = arguments.images.is_empty().then_some(None);
    let (mut results, mut failures) = (Vec::new(), Vec::new());
    for path in progress.wrap_iter(arguments.images.iter().map(Some).chain(built_in)) {
        let (name, picture) = match path {
            Some(path) => {
                (path.display().to_string(), parse_file(path, |file| picture::decode(&file)))
            }
            None => ("built-in picture".into(), picture::decode(DEMO_PICTURE)),
        };
        // One bad file should not cost the results of all the others.
        let Ok(picture) = picture.map_err(|error| failures.push(format!("{error:#}"))) else {
            continue;
        };
        let scores = job.classifier.scores(&picture).with_context(|| name.clone())?;
        let classes = job.best(&scores, arguments.top)?;
        if json {
            results.push(json!({ "file": name, "classes": Value::from_iter(classes.iter().map(Class::json)) }));
        } else {
            let mut report = Report::default();
            report.section(&name, classes.iter().map(Class::row));
            progress.suspend(|| report.print())?;
        }
    }

    let groups = job.census.groups(Some(&job.model));
    if json {
        let ops = Value::from_iter(groups.iter().map(Group::json));
        print_json(&json!({ "pictures": results, "ops": ops, "failures": failures }))?;
    } else if failures.is_empty() {
        let mut report = Report::default();
        report.section("What ran where", groups.iter().map(Group::row));
        report.print()?;
    }
    match &failures[..] {
        [] => Ok(()),
        [failure] => bail!("{failure}"),
        _ => bail!("{} pictures could not be read: {}", failures.len(), failures.join("; ")),
    }
}

impl Job {
    fn new(
        bytes: Vec<u8>,
        mut label_file: Option<(String, Vec<u8>)>,
        arguments: &Arguments,
    ) -> Result<Self> {
        let source = ModelFile::new(bytes);
        let file = source.schema()?;
        let flags = Normalization { mean: arguments.mean.clone(), std: arguments.std.clone() };
        let flags = Some(flags).filter(|flags| !flags.mean.is_empty());
        let metadata = match flags.is_some() && label_file.is_some() {
            true => None,
            false => ModelMetadata::of(&file).context("give --labels, --mean and --std")?,
        };
        let normalization = flags.or_else(|| {
            let stated = metadata?.input(0)?.normalization()?;
            Some(Normalization {
                mean: stated.mean().iter().collect(),
                std: stated.std().iter().collect(),
            })
        });
        if label_file.is_none()
            && let Some(packed) = metadata.and_then(|it| it.output(0)?.label_files().next())
        {
            label_file = Some((packed.name().into(), source.associated_file(packed.name())?));
        }
        let census = Census::of(&file);
        let model = source.compile(&arguments.engine.options()?)?;
        let classifier = Classifier::new(&model, normalization)?;
        Ok(Self { model, classifier, census, label_file, labels: Vec::new() })
    }

    /// The classes with the highest scores, best first.
    fn best(&mut self, scores: &[f32], count: usize) -> Result<Vec<Class>> {
        if let Some((name, text)) = &self.label_file
            && self.labels.len() != scores.len()
        {
            self.labels = labels::parse(text, scores.len()).with_context(|| name.clone())?;
        }
        let mut order = Vec::from_iter(0..scores.len());
        flexlite_runtime::sort::by(&mut order, |&left, &right| {
            scores[right].total_cmp(&scores[left])
        });
        let class = |index: usize| {
            let label = self.labels.get(index).filter(|label| !label.is_empty()).cloned();
            Class { index, label, score: scores[index] }
        };
        Ok(order.into_iter().take(count).map(class).collect())
    }
}

impl Class {
    fn row(&self) -> Vec<String> {
        let label = self.label.clone().unwrap_or_else(|| format!("class {}", self.index));
        vec![format!("{:.3}", self.score), label]
    }

    fn json(&self) -> Value {
        json!({ "index": self.index, "label": self.label, "score": self.score })
    }
}
