//! Writes the Rust module that firmware includes: the model, and typed ways into it.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::{Compiled, Form, Interface, Loaded};
use crate::runtime::firmware::{Image, ProgramSource};
use crate::{ElementType, Port};

pub struct Module<'a> {
    pub compiled: &'a Compiled,
    pub name: &'a str,
}

impl Display for Module<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { compiled, name } = self;
        let (size, len) = (compiled.needs().arena, compiled.data().len());
        writeln!(
            f,
            "use ::flexlite_embedded::runtime::{{self as flexlite_runtime, kernels as flexlite_kernels}};
use flexlite_runtime::executor::Aligned;

/// The bytes of RAM that the model needs besides a stack.
pub const ARENA_SIZE: usize = {size};
/// Memory for a [`Model`].
pub type Arena = ::flexlite_embedded::Arena<ARENA_SIZE>;

static DATA: Aligned<[u8; {len}]> = Aligned(*include_bytes!({:?}));

/// The model, in its arena.
pub struct Model<'a>(
    /// The untyped way in.
    pub Engine<'a>,
);",
            format!("{name}.bin")
        )?;
        match &compiled.form {
            Form::Planned(image) => planned(f, image),
            Form::Loaded(model) => loaded(f, model, &compiled.interfaces),
        }?;
        let is_planned = matches!(compiled.form, Form::Planned(_));
        let keys = identifiers(compiled.interfaces.iter().map(|interface| &*interface.key));
        (compiled.interfaces.iter().zip(keys))
            .try_for_each(|(interface, key)| entry(f, interface, &key, is_planned))
    }
}

fn planned(f: &mut Formatter, image: &Image) -> fmt::Result {
    writeln!(
        f,
        "
pub use flexlite_runtime::{{Fault as Error, firmware::Runner as Engine}};

/// The model as plain data.
pub static PROGRAM: flexlite_runtime::firmware::Program = {};

/// Starts the model in memory that is like an [`Arena`].
pub fn engine(arena: &mut [u8]) -> Result<Engine<'_>, Error> {{
    Engine::new(&PROGRAM, arena)
}}

impl<'a> Model<'a> {{
    /// Starts the model. This fails only on a processor that it was not compiled for.
    pub fn new(arena: &'a mut Arena) -> Result<Self, Error> {{
        engine(arena.as_mut()).map(Self)
    }}

    /// Returns variables, and the state of recurrent and streaming ops, to their first values.
    pub fn reset(&mut self) {{
        self.0.reset();
    }}
}}",
        ProgramSource { image, data: "&DATA.0" }
    )
}

fn loaded(f: &mut Formatter, model: &Loaded, interfaces: &[Interface]) -> fmt::Result {
    writeln!(
        f,
        "
pub use ::flexlite_embedded::{{Error, Interpreter as Engine}};

/// The model's ops, and no others.
pub const OPS: ::flexlite_embedded::Ops = ::flexlite_embedded::ops!{:?};
/// The model file.
pub static FILE: &[u8] = &DATA.0;

/// Loads the model into a heap of any size.
pub fn engine(heap: &mut [u8]) -> Result<Engine<'_>, Error> {{
    let mut engine = Engine::load(FILE, OPS, heap)?;
    prepare(&mut engine).map(|()| engine)
}}

impl<'a> Model<'a> {{
    /// Loads the model.
    pub fn new(arena: &'a mut Arena) -> Result<Self, Error> {{
        engine(arena.as_mut()).map(Self)
    }}

    /// Loads the model again, which clears its state and recovers from a heap that ran out.
    pub fn reset(&mut self) -> Result<(), Error> {{
        self.0.reset().and_then(|()| prepare(&mut self.0))
    }}
}}

/// Plans for the shapes that were compiled, in an engine that has loaded [`FILE`].
pub fn prepare(engine: &mut Engine) -> Result<(), Error> {{",
        Vec::from_iter(&model.ops)
    )?;
    for Interface { key, inputs, .. } in interfaces.iter().rev() {
        writeln!(f, "    engine.use_signature({key:?})?;")?;
        for (position, Port { shape, .. }) in inputs.iter().enumerate() {
            writeln!(f, "    engine.resize_input({position}, &{shape:?})?;")?;
        }
        writeln!(f, "    engine.prepare()?;")?;
    }
    writeln!(f, "    Ok(())\n}}")
}

/// The main subgraph's methods are the model's own, and a signature's belong to a view of it.
fn entry(f: &mut Formatter, interface: &Interface, name: &str, is_planned: bool) -> fmt::Result {
    let Interface { key, inputs, outputs } = interface;
    if key.is_empty() {
        writeln!(f, "\nimpl Model<'_> {{")?;
    } else {
        let (result, value) = match is_planned {
            true => (format!("Signature_{name}<'_, 'a>"), ".expect(\"it was compiled\");\n       "),
            false => (format!("Result<Signature_{name}<'_, 'a>, Error>"), "?;\n        Ok"),
        };
        writeln!(
            f,
            "
/// A signature of the model.
pub struct Signature_{name}<'m, 'a>(&'m mut Engine<'a>);

impl<'a> Model<'a> {{
    /// The signature {key:?}.
    pub fn signature_{name}(&mut self) -> {result} {{
        self.0.use_signature({key:?}){value}(Signature_{name}(&mut self.0))
    }}
}}

impl Signature_{name}<'_, '_> {{"
        )?;
    }
    writeln!(
        f,
        "    /// Runs it. Every input must have been filled since the last invoke.
    pub fn invoke(&mut self) -> Result<(), Error> {{
        self.0.invoke()
    }}"
    )?;
    for (side, ports) in [("input", inputs), ("output", outputs)] {
        for (position, (port, name)) in ports.iter().zip(interface.names(ports)).enumerate() {
            accessor(f, side, position, port, &name, is_planned)?;
        }
    }
    writeln!(f, "}}")
}

fn accessor(
    f: &mut Formatter,
    side: &str,
    position: usize,
    port: &Port,
    name: &str,
    is_planned: bool,
) -> fmt::Result {
    let Port { element, shape, quantization, .. } = port;
    let (scale, zero_point) = match quantization.as_deref() {
        Some(it) if it.scales.len() == 1 => (it.scales[0], it.zero_points[0]),
        _ => (1.0, 0),
    };
    writeln!(
        f,
        "
    /// The {side} {:?}.
    pub const {}: ::flexlite_embedded::Port = ::flexlite_embedded::Port {{
        shape: &{shape:?},
        scale: f32::from_bits({}), // {scale}
        zero_point: {zero_point},
    }};",
        port.name,
        format!("{side}_{name}").to_uppercase(),
        scale.to_bits(),
    )?;
    let Some(rust) = rust_type(*element) else { return Ok(()) };
    let len = element.bytes_for(shape.iter().product()) / element.size().max(1) as u64;
    let (mutable, suffix) = if side == "input" { ("mut ", "_mut") } else { ("", "") };
    let bytes = format!("self.0.{side}_bytes{suffix}({position})");
    let (result, value) = match is_planned {
        true => (
            format!("&{mutable}[{rust}; {len}]"),
            format!("::flexlite_embedded::array{suffix}({bytes}.unwrap_or_default())"),
        ),
        false => (
            format!("Result<&{mutable}[{rust}], Error>"),
            format!("{bytes}.map(::flexlite_embedded::slice{suffix})"),
        ),
    };
    writeln!(
        f,
        "
    /// The elements of the {side} {:?}, {element}{shape:?}.
    pub fn {side}_{name}(&{mutable}self) -> {result} {{
        {value}
    }}",
        port.name
    )
}

/// Types that Rust lacks are given as bytes, and those of no fixed width are left to the engine.
fn rust_type(element: ElementType) -> Option<&'static str> {
    use ElementType::*;
    Some(match element {
        F16 => "flexlite_runtime::f16",
        Bf16 => "flexlite_runtime::bf16",
        F32 => "f32",
        F64 => "f64",
        I8 => "i8",
        I16 => "i16",
        I32 => "i32",
        I64 => "i64",
        U8 | I2 | I4 | U4 | F8E4M3 | F8E5M2 => "u8",
        U16 => "u16",
        U32 => "u32",
        U64 => "u64",
        Bool => "flexlite_runtime::Bool",
        Complex64 => "flexlite_runtime::Complex<f32>",
        Complex128 => "flexlite_runtime::Complex<f64>",
        String | Resource | Variant => return None,
    })
}

impl Interface {
    /// What source code calls its inputs or its outputs: their names in a signature, and else their
    /// positions.
    pub fn names(&self, ports: &[Port]) -> Vec<String> {
        match self.key.is_empty() {
            true => (0..ports.len()).map(|position| position.to_string()).collect(),
            false => identifiers(ports.iter().map(|port| &*port.name)),
        }
    }
}

/// A name from a model as the end of an identifier, in Rust or C.
pub fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_lowercase()
}

/// One for each name, and all different.
fn identifiers<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let unique = |(position, name)| {
        let mut name = identifier(name);
        while !taken.insert(name.clone()) {
            name += &format!("_{position}");
        }
        name
    };
    names.enumerate().map(unique).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_from_a_model_become_distinct_identifiers() {
        let names = super::identifiers(["a:0", "A/0", "é*/\n", "a_0_1"].into_iter());
        assert_eq!(names, ["a_0", "a_0_1", "____", "a_0_1_3"]);
    }
}
