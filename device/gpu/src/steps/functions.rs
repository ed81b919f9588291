//! The element-wise functions, by their names in the runtime and the delegate.

use flexlite_runtime::ElementType::{self, Bool, F32, I32};
use flexlite_runtime::kernels::activation::Bounds;
use flexlite_runtime::{Result, steps::elementwise::Constants};

use super::elementwise::operands;
use super::no_shader;
use crate::dispatch::Code;
use crate::flow::Step;

/// A function's number of operands, and its expression.
type Formula = (usize, &'static str);

const COMPARISONS: [&str; 4] = ["Equal", "NotEqual", "Less", "LessEqual"];

/// The functions of floats that have the reference's bits.
pub fn exact(name: &str) -> Option<Formula> {
    Some(match name {
        "Add" => (2, "within(a + b, p.$min, p.$max)"),
        "Sub" => (2, "within(a - b, p.$min, p.$max)"),
        "Mul" => (2, "within(a * b, p.$min, p.$max)"),
        "Div" => (2, "within(quotient(a, b), p.$min, p.$max)"),
        "SquaredDifference" => (2, "kept(a - b) * kept(a - b)"),
        "Maximum" => (2, "select(b, a, less(b, a))"),
        "Minimum" => (2, "select(b, a, less(a, b))"),
        "MaximumOrNan" => (2, "select(a, b, less(a, b) | is_nan(b))"),
        "MinimumOrNan" => (2, "select(a, b, less(b, a) | is_nan(b))"),
        "Prelu" => (2, "select(a * b, a, at_most(vec4f(), a))"),
        "Equal" => (2, "vec4i(equal(a, b))"),
        "NotEqual" => (2, "vec4i(!equal(a, b))"),
        "Less" => (2, "vec4i(less(a, b))"),
        "LessEqual" => (2, "vec4i(at_most(a, b))"),
        "Clip" => (3, "at_least(select(a, c, less(c, a)), b)"),
        "Abs" => (1, "magnitude(a)"),
        "Neg" => (1, "with_bits(bits(a) ^ SIGN)"),
        "Square" => (1, "a * a"),
        "Reciprocal" => (1, "quotient(vec4(1.0), a)"),
        "Floor" => (1, "signed_as(floor(a), a)"),
        "Ceil" => (1, "signed_as(ceil(a), a)"),
        "Round" => (1, "signed_as(round(a), a)"),
        "Clamp" => (1, "within(a, p.$min, p.$max)"),
        "LeakyRelu" => (1, "select(a * p.$parameter, a, less(vec4f(), a))"),
        "Softsign" => (1, "quotient(a, magnitude(a) + 1.0)"),
        _ => return None,
    })
}

/// The functions of one float that are within a few units in the last place.
fn approximate(name: &str) -> Option<&'static str> {
    Some(match name {
        "Sqrt" => "sqrt(a)",
        "Rsqrt" => "inverseSqrt(a)",
        "Exp" => "exponential(a)",
        "Log" => "logarithm(a)",
        "Erf" => "error_function(a)",
        "Tanh" => "hyperbolic_tangent(a)",
        "Logistic" => "logistic(a)",
        "Swish" => "a * logistic(a)",
        "Softplus" => "softplus(a)",
        "Elu" => "select(a, exp_minus_one(a), less(a, vec4f()))",
        "Selu" => "select(1.050701 * a, 1.7580993 * exp_minus_one(a), less(a, vec4f()))",
        "Gelu" => "0.5 * a * kept(1.0 + error_function(a * 0.70710678))",
        "GeluByTanh" => "a * logistic(1.5957692 * (a + 0.044715 * a * a * a))",
        "HardSwish" => "a * (within(a + 3.0, 0.0, 6.0) * (1.0 / 6.0))",
        _ => return None,
    })
}

fn of_integers(name: &str, element: ElementType) -> Option<Formula> {
    Some(match (name, element) {
        ("And", Bool) => (2, "vec4i(vec4<bool>(a) & vec4<bool>(b))"),
        ("Or", Bool) => (2, "vec4i(vec4<bool>(a) | vec4<bool>(b))"),
        ("Not", Bool) => (1, "vec4i(!vec4<bool>(a))"),
        ("Equal", Bool) => (2, "vec4i(vec4<bool>(a) == vec4<bool>(b))"),
        ("NotEqual", Bool) => (2, "vec4i(vec4<bool>(a) != vec4<bool>(b))"),
        ("Equal", _) => (2, "vec4i(a == b)"),
        ("NotEqual", _) => (2, "vec4i(a != b)"),
        ("Less", _) => (2, "vec4i(a < b)"),
        ("LessEqual", _) => (2, "vec4i(a <= b)"),
        ("Maximum", _) => (2, "max(a, b)"),
        ("Minimum", _) => (2, "min(a, b)"),
        ("Clamp", _) => (1, "bounded(a, p.$min, p.$max)"),
        ("Add", I32) => (2, "bounded(a + b, p.$min, p.$max)"),
        ("Sub", I32) => (2, "bounded(a - b, p.$min, p.$max)"),
        ("Mul", I32) => (2, "bounded(a * b, p.$min, p.$max)"),
        ("Div", I32) => (2, "bounded(saturated_quotient(a, b), p.$min, p.$max)"),
        ("Quotient", I32) => (2, "a / b"),
        ("FloorDiv", I32) => (2, "floored_quotient(a, b)"),
        ("FloorMod", I32) => (2, "a - floored_quotient(a, b) * b"),
        ("Neg", I32) => (1, "-a"),
        ("Abs", I32) => (1, "abs(a)"),
        _ => return None,
    })
}

pub fn apply(step: &mut Step, name: &str, element: ElementType) -> Result<()> {
    let formula = match element {
        F32 => exact(name).or_else(|| Some((1, approximate(name)?))),
        _ => of_integers(name, element),
    };
    let (count, expression) = formula.ok_or_else(|| no_shader(name))?;
    let Constants { activation, parameter } = step.params()?;
    let code = clamped(element, [activation.min, activation.max]).field("parameter", parameter);
    let operands = operands(step, &[element; 3][..count])?;
    step.map(code, expression, operands, if COMPARISONS.contains(&name) { Bool } else { element });
    Ok(())
}

/// Code with these bounds in its fields `min` and `max`, as values of this type.
pub fn clamped(element: ElementType, [min, max]: [f32; 2]) -> Code {
    match element.limits() {
        Ok(limits) => Code::default()
            .bounds(Bounds { min: limits.apply(min as i32), max: limits.apply(max as i32) }),
        Err(_) => Code::default().field("min", min).field("max", max),
    }
}
