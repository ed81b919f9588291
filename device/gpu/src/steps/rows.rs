//! Steps that fold windows or whole rows, and those that finish means and normalisations.

use flexlite_runtime::ElementType::{self, F32, I16, I32, I64};
use flexlite_runtime::kernels::{
    fold::Pass, rank::Search, softmax::Softmax, standardize::Standardize, window::Axis,
};
use flexlite_runtime::steps::reduce::Requantize;
use flexlite_runtime::{Result, shape};

use super::functions::clamped;
use super::movement::picking;
use super::{check_turns, element, no_shader};
use crate::dispatch::{Code, Operand, Value, Writes};
use crate::flow::Step;
use crate::source::{WORKGROUP, scalar};

const WINDOW: &str = include_str!("../wgsl/window.wgsl");

/// Windows along the middle axis of a tensor that is seen as `[outer, axis, inner]`.
#[derive(Clone, Copy)]
struct Rows {
    axis: Axis,
    inner: u32,
    /// How many windows there are in all.
    count: u32,
}

impl Rows {
    /// The whole rows of a tensor of `elements`.
    fn whole(length: u32, inner: u32, elements: u32) -> Self {
        Self { axis: Axis::whole(length), inner, count: elements / length }
    }

    fn taps(&self) -> u32 {
        self.axis.size.min(self.axis.input)
    }

    /// Adds a shader in which a team of threads shares each window. `own` defines what they make.
    fn survey(
        &self,
        step: &mut Step,
        (name, own): (&'static str, Code),
        output: (usize, ElementType, Writes),
    ) -> Result<()> {
        // Each thread should have a few elements, or the team spends its time at barriers.
        let team = (self.taps() / 8).next_power_of_two().min(WORKGROUP);
        check_turns(2 * u64::from(self.taps().div_ceil(team)) + 32)?;
        let code = own.declare(WINDOW).declare(include_str!("../wgsl/team.wgsl"));
        let code = code.axis("axis", self.axis);
        let code = code.sizes([("inner", self.inner), ("windows", self.count), ("team", team)]);
        let threads = shape::element_count(&[self.count as usize, team as usize])?;
        step.emit((name, code), threads as u32, output);
        Ok(())
    }

    /// The operands of a map over the rows of input 0: its elements, and then the first numbers of
    /// the vector that `own` stores for each row.
    fn with_statistics(
        &self,
        step: &mut Step,
        (name, own): (&'static str, Code),
        [element, numbers]: [ElementType; 2],
        count: usize,
    ) -> Result<Vec<Operand>> {
        let (input, statistics) = (step.input(0), step.temporary(16 * u64::from(self.count)));
        let code = own.input("input", input.clone(), element);
        self.survey(step, (name, code), (statistics, numbers, Writes::Groups))?;
        let Self { axis, inner, count: rows } = *self;
        let axes = [[inner, 4], [axis.input, 0], [rows / inner, inner.wrapping_mul(4)]];
        let number = |start| Operand::walked(Value::Computed(statistics), numbers, start, &axes);
        Ok([Operand::dense(input, element)].into_iter().chain((0..count).map(number)).collect())
    }
}

pub fn fold(step: &mut Step, rule: &str, types: [&str; 2]) -> Result<()> {
    // The CPU sums bytes in 16 bits at first. Here those sums have whole words.
    let [from, planned] = types.map(|name| if name == "i16" { Ok(I16) } else { element(name) });
    let (from, planned) = (from?, planned?);
    let [from, to] = [from, planned].map(|element| if element == I16 { I32 } else { element });
    let Pass { axis, inner, is_finite } = step.params()?;
    let [least, greatest] = match to.limits() {
        Ok(limits) => [limits.min, limits.max].map(i32::cast_unsigned),
        Err(_) if is_finite == 1 => [f32::MIN, f32::MAX].map(f32::to_bits),
        Err(_) => [f32::NEG_INFINITY, f32::INFINITY].map(f32::to_bits),
    };
    let one = if to == F32 { 1f32.to_bits() } else { 1 };
    let (identity, merge) = match (rule, to) {
        ("Sum" | "SumOfSquares", _) => (0, "a + b"),
        ("Product", _) => (one, "a * b"),
        ("Max", F32) => (least, "select(a, b, less(a, b))"),
        ("Min", F32) => (greatest, "select(a, b, less(b, a))"),
        ("MaxOrNan", F32) => (least, "select(a, b, less(a, b) | is_nan(b))"),
        ("MinOrNan", F32) => (greatest, "select(a, b, less(b, a) | is_nan(b))"),
        ("Max", _) => (least, "max(a, b)"),
        ("Min", _) => (greatest, "min(a, b)"),
        ("Any", _) => (0, "Total(vec4<bool>(a) | vec4<bool>(b))"),
        ("All", _) => (one, "Total(vec4<bool>(a) & vec4<bool>(b))"),
        _ => return Err(no_shader(rule)),
    };
    let lift = if rule == "SumOfSquares" { "a * a" } else { "a" };
    let rules = format!(
        "alias Total = vec4<{}>;
         fn lift(a: Total) -> Total {{ return {lift}; }}
         fn merge(a: Total, b: Total, turn: u32) -> Total {{ return {merge}; }}",
        scalar(to)
    );
    let (rows, input) = (Rows { axis, inner, count: step.count(planned) }, step.input(0));
    let output = step.output(to, rows.count);
    if inner == 1 && rows.taps() > 16 {
        let code = Code::new(&[include_str!("../wgsl/fold_rows.wgsl")]).declare(rules);
        let code = code.field("identity", identity).input("input", input, from);
        return rows.survey(step, ("fold", code), (output, to, Writes::Elements));
    }
    check_turns(4 * u64::from(rows.taps()))?;
    let code = picking(include_str!("../wgsl/fold.wgsl"), input, from, inner % 4 == 0);
    let code = code.declare(WINDOW).declare(rules).axis("axis", axis);
    let code = code.sizes([("inner", inner), ("identity", identity)]);
    step.emit(("fold", code), rows.count.div_ceil(4), (output, to, Writes::Everything));
    Ok(())
}

pub fn divide(step: &mut Step, from: ElementType, to: ElementType) -> Result<()> {
    let (code, sums) = (Code::default().field("count", step.params::<u32>()?), step.input(0));
    let means = if from == F32 { "quotient(a, vec4(f32(p.$count)))" } else { "a / i32(p.$count)" };
    step.map(code, means, vec![Operand::dense(sums, from)], to);
    Ok(())
}

pub fn requantize(step: &mut Step, to: ElementType) -> Result<()> {
    const RESULTS: &str =
        "bounded(scaled(a - p.$offset, p.$scale) + p.$zero_point, p.$min, p.$max)";
    let Requantize { offset, multiplier, zero_point, bounds } = step.params()?;
    let code = Code::default().field("offset", offset).field("scale", multiplier);
    let sums = vec![Operand::dense(step.input(0), I32)];
    step.map(code.field("zero_point", zero_point).bounds(bounds), RESULTS, sums, to);
    Ok(())
}

/// Divides each window's sum by its taps, which the CPU counts for each position.
pub fn average(step: &mut Step, to: ElementType) -> Result<()> {
    let (windows, trailing_taps) = (step.list::<Axis>(1)?, step.params::<u32>()?);
    let positions: u32 = windows.iter().map(|axis| axis.output).product();
    let mut taps = step.budget.vec(positions as usize)?;
    taps.extend((0..positions).map(|position| {
        let along = |(taps, rest): (u32, u32), axis: &Axis| {
            (taps * axis.taps((rest % axis.output) as usize).len() as u32, rest / axis.output)
        };
        windows.iter().rfold((trailing_taps, position), along).0
    }));
    let (from, means) = match to {
        F32 => (F32, "quotient(a, vec4f(b))"),
        _ => (I32, "sign(a) * ((abs(a) + b / 2) / max(b, vec4(1)))"),
    };
    let axes = [[step.count(to) / positions, 0], [positions, 1]];
    let sums = Operand::dense(step.input(0), from);
    let operands = vec![sums, Operand::walked(Value::data(&taps), I32, 0, &axes)];
    step.map(Code::default(), means, operands, to);
    Ok(())
}

pub fn square_root(step: &mut Step) -> Result<()> {
    let operands = vec![Operand::dense(step.old_output(), F32)];
    step.map(Code::default(), "sqrt(a)", operands, F32);
    Ok(())
}

pub fn clamp(step: &mut Step, element: ElementType) -> Result<()> {
    let clamp = if element == F32 { "within" } else { "bounded" };
    let (code, old) = (clamped(element, step.params()?), step.old_output());
    let operands = vec![Operand::dense(old, element)];
    step.map(code, &format!("{clamp}(a, p.$min, p.$max)"), operands, element);
    Ok(())
}

pub fn softmax(step: &mut Step) -> Result<()> {
    let Softmax { length, beta, is_logarithmic } = step.params()?;
    let code = Code::new(&[include_str!("../wgsl/softmax.wgsl")]).field("beta", beta);
    let rows = Rows::whole(length, 1, step.count(F32));
    let operands = rows.with_statistics(step, ("softmax", code), [F32; 2], 2)?;
    let results = match is_logarithmic {
        1 => "kept(a - b) * p.$beta - logarithm(c)",
        _ => "exponential(kept(a - b) * p.$beta) / c",
    };
    step.map(Code::default().field("beta", beta), results, operands, F32);
    Ok(())
}

pub fn byte_softmax(step: &mut Step, from: ElementType, to: ElementType) -> Result<()> {
    const RESULTS: &str = "p.$min + share(vec4(
        $powers_1(u32(b.x - a.x) & 255u), $powers_1(u32(b.y - a.y) & 255u),
        $powers_1(u32(b.z - a.z) & 255u), $powers_1(u32(b.w - a.w) & 255u)), c, d)";
    // The tables start with the power for each distance below the largest element.
    let powers = Code::default().input("powers", step.input(1), I32);
    let code = powers.clone().declare(include_str!("../wgsl/byte_softmax.wgsl"));
    let rows = Rows::whole(step.params()?, 1, step.count(to));
    let operands = rows.with_statistics(step, ("softmax", code), [from, I32], 3)?;
    step.map(powers.bounds(to.limits()?), RESULTS, operands, to);
    Ok(())
}

/// Each row's elements, mean and sum of squares about that.
fn with_moments(step: &mut Step, rows: Rows, is_centered: u32) -> Result<Vec<Operand>> {
    let code = Code::new(&[include_str!("../wgsl/moments.wgsl")]).field("is_centered", is_centered);
    rows.with_statistics(step, ("moments", code), [F32; 2], 2)
}

pub fn standardize(step: &mut Step) -> Result<()> {
    let Standardize { length, inner, epsilon, is_centered } = step.params()?;
    let operands = with_moments(step, Rows::whole(length, inner, step.count(F32)), is_centered)?;
    let code = Code::default().field("epsilon", epsilon).field("length", length as f32);
    step.map(code, "kept(a - b) * inverseSqrt(c / p.$length + p.$epsilon)", operands, F32);
    Ok(())
}

pub fn unit_rows(step: &mut Step) -> Result<()> {
    let operands = with_moments(step, Rows::whole(step.params()?, 1, step.count(F32)), 0)?;
    step.map(Code::default(), "a / at_least(sqrt(c), vec4(1e-6))", operands, F32);
    Ok(())
}

pub fn best_positions(step: &mut Step, element: ElementType) -> Result<()> {
    let Search { length, inner, is_for_smallest, words } = step.params()?;
    let key = match element {
        F32 => "select(order(vec4(value)).x ^ p.flip, LEAST, is_nan(vec4(value)).x)",
        _ => "value ^ p.flip",
    };
    let code = Code::new(&[include_str!("../wgsl/best.wgsl")])
        .declare(format_args!("fn key(value: {}) -> i32 {{ return {key}; }}", scalar(element)))
        .field("flip", -is_for_smallest.cast_signed())
        .input("input", step.input(0), element);
    let to = if words == 2 { I64 } else { I32 };
    let rows = Rows { axis: Axis::whole(length), inner, count: step.count(to) };
    let output = step.output(to, rows.count);
    rows.survey(step, ("best", code), (output, to, Writes::Elements))
}
