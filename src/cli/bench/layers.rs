//! The flags with which `benchmark_model` gives inputs their shapes and values.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap_lex::OsStrExt;

use crate::{ElementType, Interpreter, Port, Tensor};

#[derive(clap::Args)]
#[command(next_help_heading = super::benchmark_model::HEADING, rename_all = "snake_case")]
#[group(conflicts_with = "input")]
pub struct Layers {
    /// The inputs that the next three flags are about [default: the model's, in order]
    #[arg(long, value_name = "NAME,NAME")]
    input_layer: Option<String>,
    /// A shape for each of them, as in 1,224,224,3:1,10
    #[arg(long, value_name = "SHAPE:SHAPE")]
    input_layer_shape: Option<String>,
    /// Bounds for an input's noise, as in ids,0,999:mask,1,1
    #[arg(long, value_name = "NAME,LOW,HIGH")]
    input_layer_value_range: Option<String>,
    /// Files of raw bytes for inputs, as in image:a.bin,mask:b.bin
    #[arg(long, value_name = "NAME:FILE")]
    input_layer_value_files: Option<OsString>,
}

impl Layers {
    pub fn resize(&self, interpreter: &mut Interpreter) -> Result<()> {
        let layers = self.positions(interpreter.inputs())?;
        let Some(shapes) = given(&self.input_layer_shape) else { return Ok(()) };
        let (count, inputs) = (shapes.split(':').count(), layers.len());
        ensure!(count == inputs, "--input_layer_shape has {count} shapes for {inputs} inputs");
        for ((_, position), text) in layers.into_iter().zip(shapes.split(':')) {
            let sizes = text.split_terminator(',').map(|size| size.trim().parse().ok());
            let shape: Vec<usize> = sizes.collect::<Option<_>>().with_context(|| {
                format!("--input_layer_shape: {text:?} is not a shape such as 1,224,224,3")
            })?;
            interpreter.resize_input(position, &shape)?;
        }
        Ok(())
    }

    /// A file wins over a range.
    pub fn fill(&self, interpreter: &mut Interpreter) -> Result<()> {
        let layers = self.positions(interpreter.inputs())?;
        let mut ranges = given(&self.input_layer_value_range).unwrap_or_default();
        while !ranges.is_empty() {
            let context = "--input_layer_value_range";
            let (position, rest) = after_name(ranges.as_ref(), ",", &layers).context(context)?;
            let rest = rest.to_str().unwrap_or_default();
            let (range, others) = rest.split_once(':').unwrap_or((rest, ""));
            fill_from_range(interpreter, position, range).context(context)?;
            ranges = others;
        }
        let files = self.input_layer_value_files.as_deref().unwrap_or_default();
        for entry in files.split(",").filter(|entry| !entry.is_empty()) {
            let (position, path) =
                after_name(entry, ":", &layers).context("--input_layer_value_files")?;
            crate::cli::parse_file(Path::new(path), |bytes| {
                fill_from_bytes(interpreter, position, &bytes)
            })?;
        }
        Ok(())
    }

    /// Each name, with its input's position. As in `benchmark_model`, a list of all the inputs
    /// need not have the model's own names.
    fn positions(&self, ports: &[Port]) -> Result<Vec<(String, usize)>> {
        let own: Vec<&str> = ports.iter().map(|port| &*port.name).collect();
        let in_order = |names: &[&str]| names.iter().map(|&name| name.into()).zip(0..).collect();
        let Some(names) = given(&self.input_layer) else { return Ok(in_order(&own)) };
        let names: Vec<&str> = names.split_terminator(',').map(str::trim).collect();
        let mut layers = Vec::new();
        for &name in &names {
            match own.iter().position(|&own| own == name) {
                Some(position) => layers.push((name.into(), position)),
                None if names.len() == own.len() => return Ok(in_order(&names)),
                None => bail!("there is no input {name:?}; the model's inputs are {own:?}"),
            }
        }
        Ok(layers)
    }
}

/// Scripts pass a flag that they do not use with no value.
fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

/// The position of the input whose name starts the text, and what follows the separator. A colon
/// in a name may be doubled.
fn after_name<'a>(
    text: &'a OsStr,
    separator: &str,
    layers: &[(String, usize)],
) -> Result<(usize, &'a OsStr)> {
    let matches = layers.iter().filter_map(|(name, position)| {
        let rest = text.strip_prefix(&name.replace(':', "::")).or(text.strip_prefix(name))?;
        Some((*position, rest.strip_prefix(separator)?))
    });
    matches.min_by_key(|(_, rest)| rest.len()).with_context(|| {
        let names = Vec::from_iter(layers.iter().map(|(name, _)| name));
        format!("{text:?} does not start with one of {names:?} and {separator:?}")
    })
}

fn fill_from_range(interpreter: &mut Interpreter, position: usize, range: &str) -> Result<()> {
    use ElementType::*;
    let bounds = range.split_once(',').and_then(|(low, high)| {
        Some((low.trim().parse::<i64>().ok()?, high.trim().parse::<i64>().ok()?))
    });
    let Some((low, high)) = bounds.filter(|(low, high)| low <= high) else {
        bail!("{range:?} is not two whole numbers in order, such as 0,255");
    };
    let (element, mut random) =
        (interpreter.inputs()[position].element, super::workload::noise(position));
    let all = match element {
        F32 => {
            let (low, span) = (low as f32, high as f32 - low as f32);
            interpreter.input_mut(position)?.fill_with(|| low + span * random.f32());
            return Ok(());
        }
        Bool => 0..2,
        U8 | U16 | U32 | U64 => 0..1i128 << element.bits(),
        I8 | I16 | I32 | I64 => -1 << (element.bits() - 1)..1 << (element.bits() - 1),
        _ => bail!("an input of {element} cannot have a range"),
    };
    ensure!(
        all.contains(&low.into()) && all.contains(&high.into()),
        "{range} does not fit {element}"
    );
    for bytes in interpreter.input_bytes_mut(position)?.chunks_mut(element.size()) {
        bytes.copy_from_slice(&random.i64(low..=high).to_le_bytes()[..element.size()]);
    }
    Ok(())
}

/// A zero byte separates strings, and may end the last.
fn fill_from_bytes(interpreter: &mut Interpreter, position: usize, bytes: &[u8]) -> Result<()> {
    ensure!(!bytes.starts_with(b"\x93NUMPY"), "this is a .npy file; give it with --input");
    let (input, budget) = (interpreter.input(position)?, interpreter.budget());
    let value = if input.element() == ElementType::String {
        let mut strings: Vec<&[u8]> = bytes.split(|&byte| byte == 0).collect();
        if strings.len() > input.count() {
            strings.pop_if(|last| last.is_empty());
        }
        let found = strings.len();
        ensure!(found == input.count(), "it has {found} strings, and the input is {input}");
        Tensor::from_strings(input.shape(), &strings, budget)?
    } else {
        let (found, size) = (bytes.len(), input.bytes().len());
        ensure!(found == size, "it has {found} bytes, and an input of {input} has {size}");
        Tensor::from_bytes(input.element(), input.shape(), bytes, budget)?
    };
    Ok(interpreter.set_input(position, value)?)
}
