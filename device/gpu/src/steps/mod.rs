//! The shaders that stand for the runtime's steps.

mod conv;
mod elementwise;
mod functions;
mod movement;
mod resize;
mod rows;

use flexlite_runtime::ElementType::{self, Bool, F32, I8, I16, I32, I64, U8};
use flexlite_runtime::{Error, Result, unsupported};

pub use self::conv::{check_filter, check_stacks};
use crate::flow::Step;

/// The name of a dispatch that is only a map.
pub const MAP: &str = "map";

/// The most turns of loops in one thread. Mesa's software driver silently ends a shader's loops at
/// 65535, and a thread that ran so long on hardware would risk a reset.
const MOST_TURNS: u64 = 60_000;

/// Adds the dispatches for the step whose kernel has this path.
pub fn translate(path: &str, step: &mut Step) -> Result<()> {
    match words(path)[..] {
        ["conv", "reference_f32"] => conv::convolve(step, F32),
        ["conv", "reference_bytes", bytes] => conv::convolve(step, byte(bytes)?),

        ["copy", "bytes"] => movement::copy(step),
        ["copy", "join"] => movement::join(step),
        ["copy", "strided"] => movement::strided(step),
        ["copy", "either"] => elementwise::either(step),
        ["locate", "vectors", index] => movement::locate(step, index_type(index)?),
        ["locate", "take_rows", index] => movement::take_rows(step, index_type(index)?),
        ["rows", "gather"] => movement::gather(step),
        ["diagonal", "keep_band"] => movement::keep_band(step),
        ["generate", "running_range", "i32"] => elementwise::range(step),

        ["elementwise", "apply", name, from, _] => functions::apply(step, name, element(from)?),
        ["elementwise", "select", "u8"] => elementwise::select(step, U8),
        ["elementwise", "select", "u32"] => elementwise::select(step, I32),
        ["elementwise", "refuse_zero", of] => elementwise::refuse(step, element(of)?, true),
        ["elementwise", "refuse_negatives", of] => elementwise::refuse(step, element(of)?, false),
        ["convert", "cast", "i32", "i16"] => elementwise::cast(step, I32, I16),
        ["convert", "cast", from, to] => elementwise::cast(step, element(from)?, element(to)?),
        ["convert", "truncate", to] => elementwise::cast(step, F32, element(to)?),
        ["convert", "quantize", to] => elementwise::quantize(step, byte(to)?),
        ["convert", "dequantize", from] => elementwise::dequantize(step, element(from)?),
        ["quantized", "binary", formula, a, b, to] => {
            elementwise::quantized(step, formula, [byte(a)?, byte(b)?, byte(to)?])
        }
        ["quantized", "slopes", from, to] => elementwise::slopes(step, element(from)?, byte(to)?),
        ["quantized", "look_up"] | ["copy", "translate"] => elementwise::look_up(step),
        ["quantized", "offset"] => elementwise::offset(step),

        ["reduce", "pass", rule, from] => rows::fold(step, rule, [from, from]),
        ["reduce", "pass", rule, from, to] => rows::fold(step, rule, [from, to]),
        ["reduce", "divide", from, to] => rows::divide(step, element(from)?, element(to)?),
        ["reduce", "requantize", to] => rows::requantize(step, byte(to)?),
        ["pool", "average", "f32", "f32"] => rows::average(step, F32),
        ["pool", "rounded_average", to] => rows::average(step, byte(to)?),
        ["pool", "square_root"] => rows::square_root(step),
        ["pool", "clamp", of] => rows::clamp(step, element(of)?),
        ["normalize", "softmax"] => rows::softmax(step),
        ["normalize", "byte_softmax", from, to] => rows::byte_softmax(step, byte(from)?, byte(to)?),
        ["normalize", "standardize"] => rows::standardize(step),
        ["normalize", "unit_rows"] => rows::unit_rows(step),
        ["rank", "best_positions", of] => rows::best_positions(step, element(of)?),

        ["resize", "nearest"] => resize::nearest(step),
        ["resize", "plain_bilinear" | "bilinear", of, weight] => {
            resize::bilinear(step, element(of)?, weight)
        }
        _ => Err(no_shader(path)),
    }
}

/// Whether the shader for an element-wise function of floats gives the reference's last bit.
pub fn is_exact(path: &str) -> bool {
    matches!(words(path)[..], [_, "apply", name, ..] if functions::exact(name).is_some())
}

/// A kernel's module and name, and then its type arguments without their modules.
fn words(path: &str) -> Vec<&str> {
    let (function, arguments) = path.split_once('<').unwrap_or((path, ""));
    let mut words = Vec::from_iter(function.rsplit("::").take(2));
    words.reverse();
    let arguments = arguments.split(['<', '>', ',', ' ']).filter(|it| !it.is_empty());
    words.extend(arguments.filter_map(|argument| argument.rsplit("::").next()));
    words
}

fn element(name: &str) -> Result<ElementType> {
    match name {
        "f32" => Ok(F32),
        "i32" => Ok(I32),
        "Bool" => Ok(Bool),
        _ => byte(name),
    }
}

fn byte(name: &str) -> Result<ElementType> {
    match name {
        "i8" => Ok(I8),
        "u8" => Ok(U8),
        _ => Err(no_shader(name)),
    }
}

fn index_type(name: &str) -> Result<ElementType> {
    match name {
        "i16" => Ok(I16),
        "i64" => Ok(I64),
        _ => element(name),
    }
}

fn no_shader(what: &str) -> Error {
    unsupported!("the GPU has no shader for {what}")
}

fn check_turns(turns: u64) -> Result<()> {
    match turns <= MOST_TURNS {
        true => Ok(()),
        false => Err(unsupported!("each result has too many terms for one thread of the GPU")),
    }
}

#[cfg(test)]
mod tests {
    use flexlite_runtime::kernels::fold::Sum;
    use flexlite_runtime::steps::{self, elementwise::functions};
    use flexlite_runtime::{Bool, kernel};

    use super::*;

    #[test]
    fn kernels_are_known_by_their_last_names() {
        let rows: [(_, &[&str]); 3] = [
            (kernel!(steps::copy::bytes), &["copy", "bytes"]),
            (kernel!(steps::reduce::pass::<Sum<i8, i32>>), &["reduce", "pass", "Sum", "i8", "i32"]),
            (
                kernel!(steps::elementwise::apply::<functions::And, Bool, 2>),
                &["elementwise", "apply", "And", "Bool", "2"],
            ),
        ];
        rows.into_iter().for_each(|(kernel, expected)| assert_eq!(words(kernel.path), expected));
        assert!(is_exact(kernel!(steps::elementwise::apply::<functions::Div, f32, 2>).path));
        assert!(!is_exact(kernel!(steps::elementwise::apply::<functions::Exp, f32, 1>).path));
    }
}
