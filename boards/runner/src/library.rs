//! `boards/run BOARD library`: a model as a static library and a header.

use std::fmt::{self, Display, Formatter};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flexlite::cli::report::{Report, print_json};
use flexlite::delegate::draft::Draft;
use flexlite::firmware::{Board, Build, Compiled, Form, Interface, identifier};
use flexlite::{ElementType, Port};
use serde_json::json;

use crate::cargo::Firmware;

#[derive(clap::Args)]
pub struct Arguments {
    /// The .tflite file
    model: PathBuf,
    /// The folder for libNAME.a and NAME.h
    #[arg(long, short, value_name = "DIR")]
    output_dir: PathBuf,
    /// What the functions' names start with
    #[arg(long, default_value = "model")]
    name: String,
    /// Compile these signatures, not the main subgraph
    #[arg(long, value_name = "KEY")]
    signature: Vec<String>,
    /// Load the model on the board, into a heap of this size [default: only if it needs one]
    #[arg(long, value_name = "BYTES")]
    heap: Option<usize>,
    /// Refuse a model that needs a heap
    #[arg(long, conflicts_with = "heap")]
    no_heap: bool,
}

pub fn main(board: Board, arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { model, output_dir, name, signature, heap, no_heap } = arguments;
    ensure!(
        identifier(name) == *name && name.starts_with(char::is_alphabetic),
        "--name takes a small letter, then small letters, digits and underscores"
    );
    let build = signature.iter().fold(Build::new(model).board(board), Build::signature);
    let build = if *no_heap { build.no_heap() } else { build };
    let compiled = heap.iter().copied().fold(build, Build::heap).compile_to_fit(board.kernels)?;
    let product = "libflexlite_c_library.a";
    let mut firmware = Firmware::of(board, "flexlite-c-library", product, Some(&compiled));
    firmware.environment.push(("FLEXLITE_NAME", name.clone()));
    let built = firmware.build()?;

    let [library, header] =
        [format!("lib{name}.a"), format!("{name}.h")].map(|it| output_dir.join(it));
    let write = |path: &Path, bytes: &[u8]| Draft::write(path, |file| file.write_all(bytes));
    let text = Header { board, name, compiled: &compiled }.to_string();
    let save = || {
        fs::create_dir_all(output_dir)?;
        Draft::commit(&[write(&library, &fs::read(built)?)?, write(&header, text.as_bytes())?])
    };
    save().with_context(|| format!("writing to {}", output_dir.display()))?;
    let [library, header] = [library, header].map(|path| path.display().to_string());
    if json {
        return Ok(print_json(&json!({ "library": library, "header": header }))?);
    }
    let mut report = Report::default();
    [library, header].iter().for_each(|path| report.line(path));
    Ok(report.print()?)
}

struct Header<'a> {
    board: Board,
    name: &'a str,
    compiled: &'a Compiled,
}

impl Display for Header<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { board: Board { triple, kernels, .. }, name, compiled } = self;
        let (capitals, size) = (name.to_uppercase(), compiled.needs().arena);
        let (kernels, alignment) = (kernels.name(), flexlite::runtime::executor::ALIGNMENT);
        let arena = match compiled.form {
            Form::Planned(_) => "The arena holds every tensor, and must have at least this size.",
            Form::Loaded(_) => "The arena is the model's heap, and may have another size.",
        };
        writeln!(
            f,
            "/* A model, compiled by flexlite for {triple} with the {kernels} kernels.
 * Calls must not overlap. None uses malloc. */
#ifndef {capitals}_H
#define {capitals}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {{
#endif

/* {arena} */
#define {capitals}_ARENA_SIZE {size}
#define {capitals}_ARENA_ALIGNMENT {alignment}

enum {name}_status {{
    {capitals}_OK = 0,
    {capitals}_FAILED = 1,
    /* A streaming model has taken its input, and needs more before it has outputs. */
    {capitals}_NOT_READY = 2
}};

/* Starts the model, or starts it afresh. The arena is the model's until the next start. */
int {name}_start(void *arena, size_t size);

/* Makes the next three refer to a signature that was compiled. The first is in use at the start. */
int {name}_use_signature(const char *key);

/* An input to fill before each invoke, or NULL. Its bytes are stored in size, unless that is NULL. */
void *{name}_input(size_t position, size_t *size);

/* Runs the model. This may overwrite its inputs. */
int {name}_invoke(void);

/* An output of the last invoke, or NULL. It lasts until an input is next asked for or written. */
const void *{name}_output(size_t position, size_t *size);

/* Why the last call that failed did. */
const char *{name}_error(void);"
        )?;
        compiled.interfaces.iter().try_for_each(|interface| self.ports(f, interface))?;
        writeln!(f, "\n#ifdef __cplusplus\n}}\n#endif\n#endif")
    }
}

impl Header<'_> {
    /// Typed functions and constants for each input and output.
    fn ports(&self, f: &mut Formatter, interface: &Interface) -> fmt::Result {
        let Interface { key, inputs, outputs } = interface;
        let prefix = match key.is_empty() {
            true => self.name.into(),
            false => format!("{}_{}", self.name, identifier(key)),
        };
        for (side, constness, ports) in [("input", "", inputs), ("output", "const ", outputs)] {
            for (position, (port, name)) in ports.iter().zip(interface.names(ports)).enumerate() {
                let Port { element, shape, quantization, .. } = port;
                let (function, c) = (format!("{prefix}_{side}_{name}"), c_type(*element));
                let (capitals, count) = (function.to_uppercase(), shape.iter().product::<usize>());
                if side == "input" || matches!(self.compiled.form, Form::Planned(_)) {
                    writeln!(f, "\n/* {element}{shape:?} */\n#define {capitals}_COUNT {count}")?;
                } else {
                    writeln!(f, "\n/* {element}, of the size that {}_output gives */", self.name)?;
                }
                if let Some(it) = quantization.as_ref().filter(|it| it.scales.len() == 1) {
                    writeln!(f, "#define {capitals}_SCALE {:e}f", it.scales[0])?;
                    writeln!(f, "#define {capitals}_ZERO_POINT ({})", it.zero_points[0])?;
                }
                writeln!(
                    f,
                    "static inline {constness}{c} *{function}(void) {{\n    \
                     return ({constness}{c} *){}_{side}({position}, NULL);\n}}",
                    self.name
                )?;
            }
        }
        Ok(())
    }
}

/// Types that C lacks are given as their bits.
fn c_type(element: ElementType) -> String {
    match element {
        ElementType::F32 | ElementType::Complex64 => "float".into(),
        ElementType::F64 | ElementType::Complex128 => "double".into(),
        _ if element.is_integer() && element.size() > 0 => format!("{element}_t"),
        _ => format!("uint{}_t", element.bits().max(8)),
    }
}
