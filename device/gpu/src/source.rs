//! Writes the WGSL of a dispatch: its bindings, its own code and the maps that follow it.

use flexlite_runtime::ElementType::{self, Bool, F32, I8, I16, I64, U8};
use flexlite_runtime::kernels::elementwise::tiles::Walk;

use crate::dispatch::{Code, Dispatch, Field, Map, Operand, Value, Writes};

/// The threads of a workgroup: a multiple of every mobile GPU's vector width but the widest.
pub const WORKGROUP: u32 = 64;

/// A whole shader. It binds its uniforms, then what it reads, then its output and any status.
pub struct Source {
    /// All but the library.
    pub text: String,
    pub uniforms: Vec<u32>,
    pub reads: Vec<Value>,
    /// How many buffers it writes.
    pub writes: usize,
}

/// The text with the functions that every shader may call, and with `#` spelled out.
pub fn with_library(text: &str) -> String {
    const LIBRARY: [&str; 4] = [
        include_str!("wgsl/main.wgsl"),
        include_str!("wgsl/floats.wgsl"),
        include_str!("wgsl/curves.wgsl"),
        include_str!("wgsl/integers.wgsl"),
    ];
    let mut whole = format!("const WORKGROUP = {WORKGROUP}u;\n");
    for line in LIBRARY.into_iter().chain([text]).flat_map(str::lines) {
        let lanes = if line.contains('#') { &["0", "1", "2", "3"][..] } else { &[""] };
        lanes.iter().for_each(|lane| whole.extend([&line.replace('#', lane), "\n"]));
    }
    whole
}

impl Source {
    pub fn new(dispatch: &Dispatch) -> Self {
        let mut code = dispatch.code.clone().sizes([("threads", dispatch.threads), ("zero", 0)]);
        let (mut carried, mut result) = (dispatch.element, "value".to_owned());
        for (number, map) in dispatch.maps.iter().enumerate() {
            code = with_map(code, &format!("map{number}_"), map, carried);
            (carried, result) = (map.result, format!("map{number}_apply(group, {result})"));
        }

        let mut reads: Vec<(Value, ElementType)> = Vec::new();
        for (name, value, element) in std::mem::take(&mut code.inputs) {
            let read = (value, element);
            let number = reads.iter().position(|other| *other == read).unwrap_or(reads.len());
            if number == reads.len() {
                let name = format!("<storage> buffer{number}");
                code = code.declare(binding(number + 1, &name, stored_as(element)));
                reads.push(read);
            }
            code = code.declare(readers(&name, &format!("buffer{number}"), element));
        }
        let (stored, store) = writer(dispatch, &result);
        code = code.declare(binding(reads.len() + 1, "<storage, read_write> output", stored));
        code = code.declare(store);
        if dispatch.fault.is_some() {
            let status = binding(reads.len() + 2, "<storage, read_write> status", "atomic<u32>");
            code = code.declare(status).declare(include_str!("wgsl/fail.wgsl"));
            code = code.field("step", dispatch.step as u32);
        }

        // Vectors go first, so that nothing needs padding.
        code.fields.sort_by_key(|(_, field)| matches!(field, Field::Scalar(..)));
        let (mut text, mut uniforms) = (code.text + "struct Params {\n", Vec::new());
        for (name, field) in &code.fields {
            let (kind, bits) = match field {
                Field::Scalar(kind, bits) => (kind, std::slice::from_ref(bits)),
                Field::Vector(kind, bits) => (kind, &bits[..]),
            };
            text.extend([name, ": ", kind, ",\n"]);
            uniforms.extend(bits);
        }
        let reads = reads.into_iter().map(|(value, _)| value).collect();
        Self { text: text + "}", uniforms, reads, writes: 1 + dispatch.fault.iter().len() }
    }
}

/// The type in which shaders compute with these elements.
pub fn scalar(element: ElementType) -> &'static str {
    if element == F32 { "f32" } else { "i32" }
}

/// What a buffer of these elements is an array of.
fn stored_as(element: ElementType) -> &'static str {
    match element {
        F32 => "vec4f",
        I8 | U8 | Bool => "u32",
        I16 | I64 => "vec2i",
        _ => "vec4i",
    }
}

fn binding(number: usize, variable: &str, item: &str) -> String {
    format!("@group(0) @binding({number}) var{variable}: array<{item}>;")
}

fn readers(name: &str, buffer: &str, element: ElementType) -> String {
    let byte =
        |word: &str| format!("i32(extractBits({word}({buffer}[at / 4u]), at % 4u * 8u, 8u))");
    let (one, four) = match element {
        I8 => (byte("bitcast<i32>"), format!("unpack4xI8({buffer}[at])")),
        U8 | Bool => (byte("u32"), format!("vec4i(unpack4xU8({buffer}[at]))")),
        // These two are only ever indices.
        I16 => {
            let half = format!("extractBits({buffer}[at / 4u][at / 2u % 2u], at % 2u * 16u, 16u)");
            return format!("fn {name}_1(at: u32) -> i32 {{ return {half}; }}");
        }
        I64 => return format!("fn {name}_1(at: u32) -> i32 {{ return narrowed({buffer}[at]); }}"),
        _ => (format!("{buffer}[at / 4u][at % 4u]"), format!("{buffer}[at]")),
    };
    let scalar = scalar(element);
    format!(
        "fn {name}_1(at: u32) -> {scalar} {{ return {one}; }}
         fn {name}_4(at: u32) -> vec4<{scalar}> {{ return {four}; }}"
    )
}

/// What the output is an array of, and the function `store`.
fn writer(dispatch: &Dispatch, result: &str) -> (&'static str, String) {
    /// Other threads write the other bytes of the word.
    const ONE_BYTE: &str = "
        atomicAnd(&output[at / 4u], ~(255u << (at % 4u * 8u)));
        atomicOr(&output[at / 4u], u32(value & 255) << (at % 4u * 8u));";
    let (computed, element) = (scalar(dispatch.element), dispatch.result());
    if dispatch.writes == Writes::Elements {
        let (stored, body) = match element {
            I8 | U8 | Bool => ("atomic<u32>", ONE_BYTE),
            I64 => ("vec2i", "output[at] = vec2(value, value >> 31u);"),
            _ => (computed, "output[at] = value;"),
        };
        return (stored, format!("fn store(at: u32, value: {computed}) {{ {body} }}"));
    }
    let pack = match element.size() {
        1 => "pack4xI8",
        2 => "pack_halves",
        _ => "",
    };
    let body = format!("output[group] = {pack}({result});");
    (stored_as(element), format!("fn store(group: u32, value: vec4<{computed}>) {{ {body} }}"))
}

/// Adds a map as the function `apply`. All its names get the prefix.
fn with_map(mut code: Code, prefix: &str, map: &Map, carried: ElementType) -> Code {
    let (mut own, mut body) = (map.code.clone(), String::new());
    for (name, Operand { value, element, walk }) in ["a", "b", "c", "d"].iter().zip(&map.operands) {
        let read = match (value, walk) {
            (None, _) => reinterpreted(*element).to_owned(),
            (Some(_), None) => format!("${name}_4(group)"),
            (Some(_), Some(walk)) => {
                own = own
                    .field(&format!("{name}_start"), walk.start)
                    .field(&format!("{name}_sizes"), walk.axes.map(|axis| axis.size))
                    .field(&format!("{name}_strides"), walk.axes.map(|axis| axis.stride));
                walked(name, walk)
            }
        };
        own.inputs.extend(value.iter().map(|value| (name.to_string(), value.clone(), *element)));
        body += &format!("let {name} = {read};\n");
    }
    // Each function of floats rounds its own results, whatever follows it.
    let keep = if map.result == F32 { "kept" } else { "" };
    let (from, to, expression) = (scalar(carried), scalar(map.result), &map.expression);
    let function = format!(
        "fn $apply(group: u32, carried: vec4<{from}>) -> vec4<{to}> {{
            {body}return {keep}({expression});
        }}"
    );
    let named = |name| format!("{prefix}{name}");
    code.fields.extend(own.fields.into_iter().map(|(name, field)| (named(name), field)));
    code.inputs.extend(own.inputs.into_iter().map(|(name, value, it)| (named(name), value, it)));
    code.declare(function.replace('$', prefix))
}

/// The carried results, as if they had been stored and then read as this type.
fn reinterpreted(element: ElementType) -> &'static str {
    match element {
        F32 => "bitcast<vec4f>(carried)",
        I8 => "(carried << vec4(24u)) >> vec4(24u)",
        U8 | Bool => "carried & vec4(255)",
        _ => "bitcast<vec4i>(carried)",
    }
}

/// Reads a group's elements of an operand with as few loads and divisions as its walk allows.
fn walked(name: &str, walk: &Walk) -> String {
    let [run, outer @ ..] = walk.axes;
    let rank = walk.axes.iter().rposition(|axis| axis.stride > 0 && axis.size > 1);
    let rank = rank.map_or(0, |last| last + 1);
    let place = |lane: u32| {
        let walk = format!("p.${name}_sizes, p.${name}_strides, {rank}u");
        format!("p.${name}_start + place(group * 4u + {lane}u, {walk})")
    };
    let starts = outer.iter().map(|axis| axis.stride).chain([walk.start]);
    let (is_whole, is_aligned) = (run.size % 4 == 0, starts.into_iter().all(|at| at % 4 == 0));
    if rank == 0 || is_whole && run.stride == 0 {
        format!("vec4(${name}_1({}))", place(0))
    } else if is_whole && is_aligned {
        format!("${name}_4(({}) / 4u)", place(0))
    } else {
        format!(
            "vec4({})",
            [0, 1, 2, 3].map(|lane| format!("${name}_1({})", place(lane))).join(",")
        )
    }
}
