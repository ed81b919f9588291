//! Element-wise steps other than plain functions: conversions, choices and quantised arithmetic.

use flexlite_runtime::ElementType::{self, Bool, F32, I8, I32, U8};
use flexlite_runtime::Result;
use flexlite_runtime::kernels::elementwise::broadcast::Layout;
use flexlite_runtime::kernels::elementwise::quantized::{Finish, Scaling, Slopes};

use super::no_shader;
use crate::dispatch::{Code, Operand, Value, Writes};
use crate::flow::Step;

/// The operands of a step of the runtime's `steps::elementwise`, which have these types.
pub fn operands(step: &mut Step, elements: &[ElementType]) -> Result<Vec<Operand>> {
    let layout = step.list::<Layout>(3)?.pop();
    let operand = |(&element, position): (&ElementType, u8)| {
        // An absent operand is the output itself.
        let is_own = step.input_len(position) > 0;
        let value = Some(if is_own { step.input(position) } else { step.old_output() });
        let walk = layout.map(|layout| layout.walks[usize::from(position)]).filter(|walk| {
            let [run, outer @ ..] = walk.axes;
            !(walk.start == 0 && run.stride == 1 && outer.iter().all(|axis| axis.size == 1))
        });
        Operand { value, element, walk }
    };
    Ok(elements.iter().zip(0..).map(operand).collect())
}

fn emit(
    step: &mut Step,
    (code, expression): (Code, &str),
    elements: &[ElementType],
    result: ElementType,
) -> Result<()> {
    operands(step, elements).map(|operands| step.map(code, expression, operands, result))
}

pub fn select(step: &mut Step, element: ElementType) -> Result<()> {
    let formula = (Code::default(), "select(c, b, vec4<bool>(a))");
    emit(step, formula, &[Bool, element, element], element)
}

pub fn either(step: &mut Step) -> Result<()> {
    let condition = Operand::walked(step.input(0), Bool, 0, &[]);
    let [b, c] = [1, 2].map(|position| Operand::dense(step.input(position), I32));
    step.map(Code::default(), "select(c, b, vec4<bool>(a))", vec![condition, b, c], I32);
    Ok(())
}

pub fn range(step: &mut Step) -> Result<()> {
    let operands = [0, 1].map(|position| Operand::walked(step.input(position), I32, 0, &[]));
    step.map(Code::default(), "a + b * vec4i(group * 4u + LANES)", operands.into(), I32);
    Ok(())
}

/// Fails if an element is the parameter, which stands for zero, or else if one is below it.
pub fn refuse(step: &mut Step, element: ElementType, refuses_zero: bool) -> Result<()> {
    let zero = match element {
        I8 => step.params::<i8>()?.into(),
        U8 => step.params::<u8>()?.into(),
        _ => step.params::<i32>()?,
    };
    let code = Code::new(&[include_str!("../wgsl/refuse.wgsl")])
        .constant("REFUSES_ZERO", refuses_zero)
        .field("zero_point", zero)
        .input("input", step.input(0), element);
    let (count, nothing) = (step.input_len(0) / element.size(), step.temporary(0));
    step.emit(("refuse", code), count as u32, (nothing, I32, Writes::Elements)).fault =
        Some(match refuses_zero {
            true => "division by zero",
            false => "an integer exponent, or what is under a root, is negative",
        });
    Ok(())
}

pub fn cast(step: &mut Step, from: ElementType, to: ElementType) -> Result<()> {
    let (code, expression) = match (from, to) {
        (F32, F32) => (Code::default(), "a"),
        (F32, Bool) => (Code::default(), "vec4i(!equal(a, vec4f()))"),
        (F32, _) => (Code::default().bounds(to.limits()?), "bounded(truncated(a), p.$min, p.$max)"),
        (Bool, F32) => (Code::default(), "vec4f(vec4<bool>(a))"),
        (Bool, _) | (_, Bool) => (Code::default(), "vec4i(vec4<bool>(a))"),
        (_, F32) => (Code::default(), "vec4f(a)"),
        _ => (Code::default(), "a"),
    };
    emit(step, (code, expression), &[from], to)
}

pub fn quantize(step: &mut Step, to: ElementType) -> Result<()> {
    let code = Code::default().bounds(step.params()?);
    let expression = "bounded(nearest_step(quotient(a, b)) + c, p.$min, p.$max)";
    emit(step, (code, expression), &[F32, F32, I32], to)
}

pub fn dequantize(step: &mut Step, from: ElementType) -> Result<()> {
    emit(step, (Code::default(), "b * vec4f(a - c)"), &[from, F32, I32], F32)
}

/// Brings the results of an expression to the output's zero point and range.
fn finished(Finish { zero_point, bounds }: Finish, results: &str) -> (Code, String) {
    let code = Code::default().field("zero_point", zero_point).bounds(bounds);
    (code, format!("placed({results}, p.$zero_point, p.$min, p.$max)"))
}

pub fn quantized(step: &mut Step, formula: &str, [a, b, to]: [ElementType; 3]) -> Result<()> {
    const A: &str = "(a - p.$a_zero)";
    const B: &str = "(b - p.$b_zero)";
    let common = |operand, scale| format!("scaled({operand} << vec4(p.$fraction_bits), {scale})");
    let (first, second) = (common(A, "p.$a_scale"), common(B, "p.$b_scale"));
    let product = format!("scaled({A} * {B}, p.$scale)");
    let results = match formula {
        "Sum" => format!("scaled({first} + {second}, p.$scale)"),
        "Difference" => format!("scaled({first} - {second}, p.$scale)"),
        "SquaredDifference" => format!("scaled(squared({first} - {second}), p.$scale)"),
        "Order" => format!("sign({first} - {second})"),
        "Product" => product,
        "Prelu" => format!("select({product}, scaled({A}, p.$a_scale), {A} >= vec4i())"),
        _ => return Err(no_shader(formula)),
    };
    let Scaling { zero_points, fraction_bits, inputs, output, finish } = step.params()?;
    let (code, expression) = finished(finish, &results);
    let code = code.field("a_zero", zero_points[0]).field("a_scale", inputs[0]);
    let code = code.field("b_zero", zero_points[1]).field("b_scale", inputs[1]);
    let code = code.field("fraction_bits", fraction_bits).field("scale", output);
    emit(step, (code, &expression), &[a, b], to)
}

pub fn slopes(step: &mut Step, from: ElementType, to: ElementType) -> Result<()> {
    const RESULTS: &str = "select(
        scaled((a - p.$a_zero) * p.$before, p.$below) * p.$after,
        scaled(a - p.$a_zero, p.$above),
        a - p.$a_zero >= vec4i())";
    let Slopes { zero_point, above, below, signs_below: [before, after], finish } =
        step.params()?;
    let (code, expression) = finished(finish, RESULTS);
    let code = code.field("a_zero", zero_point).field("above", above).field("below", below);
    emit(step, (code.field("before", before).field("after", after), &expression), &[from], to)
}

pub fn look_up(step: &mut Step) -> Result<()> {
    const ENTRIES: &str =
        "vec4($table_1(u32(a.x)), $table_1(u32(a.y)), $table_1(u32(a.z)), $table_1(u32(a.w)))";
    let table = Value::data(&step.params::<[u8; 256]>()?);
    emit(step, (Code::default().input("table", table, U8), ENTRIES), &[U8], U8)
}

pub fn offset(step: &mut Step) -> Result<()> {
    let code = Code::default().field("offset", i32::from(step.params::<u8>()?));
    emit(step, (code, "a + p.$offset"), &[U8], U8)
}
