//! The numbered inputs of a run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flexlite::runtime::model::Model;
use flexlite_fuzz::{Target, targets, with_recorded_inputs};

pub struct Inputs {
    pub target: &'static Target,
    seed: u64,
    pub seeds: Vec<Vec<u8>>,
    /// The files that the seeds are from, if any.
    pub paths: Vec<PathBuf>,
    /// For each seed, the sum of the weights up to it.
    weights: Vec<f64>,
}

impl Inputs {
    /// `source` is a target's name, or a folder of models.
    pub fn new(source: &str, seed: u64) -> Result<Self> {
        let (target, paths) = match targets::named(source) {
            Some(target) => (target, Vec::new()),
            None => {
                (&targets::CORPUS, models(source.as_ref()).context("it is no target or folder")?)
            }
        };
        let mut seeds = (target.seeds)();
        for path in &paths {
            let file = fs::read(path)?;
            let recorded = path.parent().and_then(|folder| with_recorded_inputs(&file, folder));
            seeds.push(recorded.unwrap_or(file));
        }
        ensure!(!seeds.is_empty(), "{source} has no models");
        let weight =
            |file: &Vec<u8>| if paths.is_empty() { 1.0 } else { cost(file).sqrt().recip() };
        let weights = seeds.iter().map(weight).scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        });
        Ok(Self { target, seed, weights: weights.collect(), seeds, paths })
    }

    /// The seed that a case starts from. The golden ratio spreads cases evenly over the weights.
    pub fn origin(&self, number: u64) -> usize {
        let share = (number.wrapping_add(self.seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11)
            as f64
            / 2f64.powi(53);
        self.weights.partition_point(|&sum| sum < share * self.weights[self.weights.len() - 1])
    }

    pub fn get(&self, number: u64) -> Vec<u8> {
        self.target.input(self.seeds[self.origin(number)].clone(), self.seed, number)
    }
}

fn models(path: &Path) -> Result<Vec<PathBuf>> {
    if path.extension().is_some_and(|extension| extension == "tflite") {
        return Ok(vec![path.into()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        let path = entry?.path();
        if path.is_dir() || path.extension().is_some_and(|extension| extension == "tflite") {
            found.extend(models(&path)?);
        }
    }
    found.sort();
    Ok(found)
}

/// Roughly the nanoseconds of a case, so that large models get fewer.
fn cost(file: &[u8]) -> f64 {
    let graphs = Model::read(file).into_iter().flat_map(|model| model.subgraphs());
    let count = |tensor: flexlite::runtime::model::schema::Tensor| {
        tensor.shape().iter().map(f64::from).product::<f64>()
    };
    let tensors = graphs.flat_map(|graph| graph.tensors()).map(|tensor| 1e4 + 8.0 * count(tensor));
    1e5 + 2.0 * file.len() as f64 + tensors.sum::<f64>()
}
