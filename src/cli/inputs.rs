//! The files given with `--input`, and which of the model's inputs each one is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap_lex::OsStrExt;

use super::npy::Array;
use crate::{Budget, Port, Tensor};

pub struct InputFile {
    name: Option<String>,
    pub path: PathBuf,
    pub array: Array,
}

impl InputFile {
    pub fn read_all(arguments: &[PathBuf]) -> Result<Vec<Self>> {
        arguments.iter().map(|argument| Self::read(argument)).collect()
    }

    /// Reads `FILE` or `NAME=FILE`. A file that exists may have `=` in its path.
    pub fn read(argument: &Path) -> Result<Self> {
        let named = argument.as_os_str().split_once("=");
        let (name, path) = match named.filter(|_| !argument.exists()) {
            Some((name, path)) => (Some(name.display().to_string()), Path::new(path)),
            None => (None, argument),
        };
        Ok(Self { name, path: path.to_owned(), array: super::parse_file(path, Array::parse)? })
    }

    /// This array, or one entry along its first axis, as the value of an input.
    pub fn tensor(&self, port: &Port, entry: Option<usize>, budget: &Budget) -> Result<Tensor> {
        let tensor = self.array.tensor(port.element, entry, budget);
        tensor.with_context(|| format!("{} as input {:?}", self.path.display(), port.name))
    }
}

/// The file for each input. Files with no name take the inputs that are left, in order.
pub fn assign<'a>(files: &'a [InputFile], ports: &[Port]) -> Result<Vec<Option<&'a InputFile>>> {
    let names: Vec<_> = ports.iter().map(|port| &port.name).collect();
    ensure!(files.len() <= ports.len(), "too many input files: the model's inputs are {names:?}");
    let mut assigned = vec![None; ports.len()];
    for file in files {
        let Some(name) = &file.name else { continue };
        let position = names.iter().position(|&own| own == name).with_context(|| {
            format!("there is no input {name:?}; the model's inputs are {names:?}")
        })?;
        ensure!(assigned[position].replace(file).is_none(), "input {name:?} is given twice");
    }
    let mut unnamed = files.iter().filter(|file| file.name.is_none());
    Ok(assigned.into_iter().map(|file| file.or_else(|| unnamed.next())).collect())
}
