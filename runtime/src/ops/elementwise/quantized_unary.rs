//! Functions of one quantised input. In 8 bits each is a table, or is turned into one by fusing.

use flexlite_kernels::activation::Activation;
use flexlite_kernels::elementwise::quantized::{Finish, Slopes};
use flexlite_kernels::fixed_point::{inverse_sqrt, sample};
use flexlite_kernels::math;
use flexlite_kernels::rescale::{Multiplier, rounding_shift};

use super::apply::emit_refusal;
use super::functions::{
    Abs, Clamp, Elu, Exp, Gelu, GeluByTanh, HardSwish, LeakyRelu, Log, Logistic, Rsqrt, Sqrt, Tanh,
};
use super::quantized_binary::{finish, power_of_two};
use super::{Destination, Table, Unary, emit};
use crate::ElementType::{self, I8, I16};
use crate::steps::elementwise::{Constants, Formula, quantized as steps};
use crate::{Affine, Error, Operand, Planner, Result, ensure, kernel, with_element};

/// Plans the form if its function has a quantised version, and tells whether it has.
pub fn plan<'g>(form: &Unary, node: &mut Planner<'_, 'g>, input: &Operand<'g>) -> Result<bool> {
    let is_linear = form.is::<Clamp>() || form.is::<LeakyRelu>() || form.is::<Abs>();
    let curve = curve(form);
    if !is_linear && curve.is_none() {
        return Ok(false);
    }
    let output = node.output_info(0)?;
    ensure!(
        output.element == input.element,
        "output 0 must be {}, not {}",
        input.element,
        output.element
    );
    let (from, to) = (input.affine()?, output.affine()?);
    let finish = finish(output, form.constants.activation)?;
    emit_refusal(node, form.function.refuses(), input, from.zero_point)?;
    let Some(curve) = curve else {
        return emit_slopes(node, input, &slopes(form, from, to, finish), input.element)
            .map(|()| true);
    };
    // Where the function has no value, it gives the nearer end of the output's range.
    let end = |bound: i32| (bound - to.zero_point) as f32 * to.scale;
    let curve = |x: f32| match x <= 0.0 {
        true if form.is::<Log>() => end(finish.bounds.min),
        true if form.is::<Rsqrt>() => end(finish.bounds.max),
        _ => curve([x], form.constants),
    };
    match input.element {
        I16 => emit_wide(form, node, input, [from, to], &curve)?,
        _ => table(form, input.element, [from, to], finish, &curve).emit(node, input)?,
    }
    Ok(true)
}

/// Plans a change of scale and type.
pub fn requantize<'g>(node: &mut Planner<'_, 'g>, input: &Operand<'g>) -> Result<()> {
    let (from, output) = (input.affine()?, node.output_info(0)?);
    let slope = Multiplier::from_real(f64::from(from.scale) / f64::from(output.affine()?.scale));
    let (zero_point, finish) = (from.zero_point, finish(output, Activation::NONE)?);
    let slopes = Slopes { zero_point, above: slope, below: slope, signs_below: [1, 1], finish };
    emit_slopes(node, input, &slopes, output.element)
}

fn slopes(form: &Unary, from: Affine, to: Affine, finish: Finish) -> Slopes {
    let [input, output] = [from.scale, to.scale].map(f64::from);
    let above = Multiplier::from_real(input / output);
    let (below, signs_below) = if form.is::<LeakyRelu>() {
        let slope = input * f64::from(form.constants.parameter) / output;
        (Multiplier::from_real(slope.abs()), [1, if slope < 0.0 { -1 } else { 1 }])
    } else {
        (above, [if form.is::<Abs>() { -1 } else { 1 }, 1])
    };
    Slopes { zero_point: from.zero_point, above, below, signs_below, finish }
}

fn emit_slopes<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    slopes: &Slopes,
    element: ElementType,
) -> Result<()> {
    let kernel = with_element!(input.element, [i8, u8, i16, i32], |T| {
        with_element!(element, [i8, u8, i16, i32], |U| kernel!(steps::slopes::<T, U>))
    })??;
    emit(node, kernel, slopes, &[input], Destination::Output(element)).map(drop)
}

type Curve = fn([f32; 1], Constants) -> f32;

/// The function on real numbers, if it is one of those that are sampled.
fn curve(form: &Unary) -> Option<Curve> {
    macro_rules! among {
        ($($function:ty),*) => { [$((form.is::<$function>(), <$function>::apply as Curve)),*] };
    }
    let rows = among![Elu, Exp, Gelu, GeluByTanh, HardSwish, Log, Logistic, Rsqrt, Sqrt, Tanh];
    rows.into_iter().find_map(|(is_it, curve)| is_it.then_some(curve))
}

/// A curve in 8 bits.
fn table(
    form: &Unary,
    element: ElementType,
    [from, to]: [Affine; 2],
    finish: Finish,
    curve: &dyn Fn(f32) -> f32,
) -> Table {
    let steps = |input: i32| {
        let real = from.scale * input as f32;
        if form.is::<HardSwish>() {
            hard_swish(input, from.scale, to.scale)
        } else if form.is::<Rsqrt>() {
            rsqrt(input, from.scale, to.scale)
        } else if form.is::<Sqrt>() {
            (curve(real) / to.scale) as i32
        } else {
            math::round(curve(real) * (1.0 / to.scale)) as i32
        }
    };
    let values = core::array::from_fn(|byte| {
        let value = if element == I8 { (byte as i8).into() } else { byte as i32 };
        finish.apply(steps(value - from.zero_point)) as u8
    });
    Table { values, min_rank: 0 }
}

/// Hard swish in 16-bit fixed point: the input times a gate that rises from -3 to 3.
fn hard_swish(input: i32, from: f32, to: f32) -> i32 {
    let saturate = |value: i64| value.clamp(i16::MIN.into(), i16::MAX.into());
    let times = |value: i64, scale: Multiplier| {
        let fraction = saturate((i64::from(scale.multiplier) + (1 << 15)) >> 16);
        (value * fraction + (1 << 14)) >> 15
    };
    let (fine, fine_scale) = (i64::from(input) << 7, from / 128.0);
    let to_output = Multiplier::from_real((fine_scale / to).into());
    let to_gate = Multiplier::from_real((fine_scale / (3.0 / 32768.0)).into());
    let gate = match to_gate.left_shift() {
        0 => rounding_shift(times(fine, to_gate) as i32, to_gate.right_shift()).into(),
        shift => saturate(times(saturate(fine << (shift - 1)), to_gate) << 1),
    };
    let gated = ((gate + (1 << 15)) >> 1) * times(fine, to_output) / (1 << 15);
    rounding_shift(saturate(gated << to_output.left_shift()) as i32, to_output.right_shift())
}

fn rsqrt(input: i32, from: f32, to: f32) -> i32 {
    const FRACTION_BITS: i32 = 20;
    if input <= 0 {
        return i32::MAX;
    }
    let (root, scale) = (
        inverse_sqrt(input),
        Multiplier::from_real(1.0 / (libm::sqrt(from.into()) * f64::from(to))),
    );
    let fine = Multiplier { shift: root.shift + FRACTION_BITS, ..root }.apply(1);
    Multiplier { shift: scale.shift - FRACTION_BITS, ..scale }.apply(fine)
}

/// A curve in 16 bits.
fn emit_wide<'g>(
    form: &Unary,
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    [from, to]: [Affine; 2],
    curve: &dyn Fn(f32) -> f32,
) -> Result<()> {
    ensure!(from.zero_point == 0 && to.zero_point == 0, "int16 zero points must be 0");
    let output = Destination::Output(I16);
    let planned = if form.is::<Logistic>() || form.is::<Tanh>() {
        ensure!(power_of_two(to.scale) == Some(-15), "the output's scale must be 2^-15");
        let (kernel, scales) = match form.is::<Tanh>() {
            true => (kernel!(steps::sigmoid::<true>), -12..=-11),
            false => (kernel!(steps::sigmoid::<false>), -12..=-12),
        };
        let scaling = match power_of_two(from.scale).filter(|power| scales.contains(power)) {
            Some(power) => [3 << (power + 12), 0],
            None => sigmoid_scaling(from.scale),
        };
        emit(node, kernel, &scaling, &[input], output)
    } else if form.is::<Sqrt>() {
        emit(node, kernel!(steps::sqrt_i16), &[from.scale, to.scale], &[input], output)
    } else if form.is::<HardSwish>() {
        Err(Error::unsupported_type(I16))
    } else {
        let samples = sample((from.scale, 0), to.scale, curve);
        emit(node, kernel!(steps::interpolate), &samples, &[input], output)
    };
    planned.map(drop)
}

/// A 15-bit factor and a shift that bring inputs to units of 1 / (3 * 4096).
fn sigmoid_scaling(scale: f32) -> [i64; 2] {
    let (mut factor, mut shift) = (f64::from(scale) * 4096.0 * 3.0, 0);
    while factor <= 32767.0 / 2.0 && shift <= 30 {
        (factor, shift) = (factor * 2.0, shift + 1);
    }
    [(factor as i32).into(), shift]
}
