//! Functions of two quantised inputs.
//!
//! Multipliers are worked out in `f64`, as in LiteRT 2.4.1. That decides their last bits.

use flexlite_kernels::activation::{Activation, Bounds};
use flexlite_kernels::elementwise::bytes::{Arithmetic, Operation};
use flexlite_kernels::elementwise::quantized::{self as formulas, Finish, Formula, Scaling};
use flexlite_kernels::rescale::Multiplier;

use super::apply::emit_refusal;
use super::functions::{
    Add, Div, Equal, Less, LessEqual, Mul, NotEqual, Prelu, SquaredDifference, Sub,
};
use super::{Binary, Destination, emit};
use crate::ElementType::{self, I8, I16};
use crate::ops::micro;
use crate::shape::Shape;
use crate::steps::elementwise::quantized as steps;
use crate::{Affine, Kernel, Operand, Planner, Result, TensorInfo, kernel, with_element};

/// Plans the form if its function has a quantised version, and tells whether it has.
pub fn plan<'g>(
    form: &Binary,
    node: &mut Planner<'_, 'g>,
    [a, b]: [&Operand<'g>; 2],
) -> Result<bool> {
    if is_equality(form) || form.is::<Less>() || form.is::<LessEqual>() {
        return compare(form, node, [a, b]).map(|()| true);
    }
    let Some(kernel) = kernel(form, a.element, node.output_info(0)?.element)? else {
        return Ok(false);
    };
    let output = node.output_info(0)?;
    b.expect_element(if form.is::<Prelu>() && a.element == I16 { I8 } else { a.element })?;
    if form.needs_equal_shapes {
        b.expect_shape(&a.shape)?;
    }
    let scaling = form.scaling([a.affine()?, b.affine()?], output)?;
    if form.is::<Add>() && micro::add(node, [a, b], Some(&scaling), form.constants.activation)? {
        return Ok(true);
    }
    emit_refusal(node, form.function.refuses(), b, scaling.zero_points[1])?;
    let element = if form.is::<Mul>() && a.element == I16 { output.element } else { a.element };
    let destination = Destination::Output(element);
    let has_vectors = node.target().instruction_set.has_vectors();
    match in_vectors(form, a.element, scaling).filter(|_| has_vectors) {
        Some(tuned) => emit(node, kernel!(steps::arithmetic), &tuned, &[a, b], destination),
        None => emit(node, kernel, &scaling, &[a, b], destination),
    }
    .map(|_| true)
}

fn in_vectors(form: &Binary, element: ElementType, scaling: Scaling) -> Option<Arithmetic> {
    let rows = [
        (form.is::<Add>(), Operation::Sum),
        (form.is::<Sub>(), Operation::Difference),
        (form.is::<Mul>(), Operation::Product),
        (form.is::<SquaredDifference>(), Operation::SquaredDifference),
    ];
    let (_, operation) = rows.into_iter().find(|row| row.0 && element.size() == 1)?;
    Arithmetic::new(operation, element == I8, scaling)
}

fn kernel(form: &Binary, input: ElementType, output: ElementType) -> Result<Option<Kernel>> {
    let kernel = if form.is::<Add>() {
        of_one_type::<formulas::Sum>(input)
    } else if form.is::<Sub>() {
        of_one_type::<formulas::Difference>(input)
    } else if form.is::<Mul>() && input == I16 && output != I16 {
        with_element!(output, [i8, u8], |T| kernel!(
            steps::binary::<formulas::ProductOfFractions, i16, i16, T>
        ))
    } else if form.is::<Mul>() {
        of_one_type::<formulas::Product>(input)
    } else if form.is::<Div>() {
        of_one_type::<formulas::Quotient>(input)
    } else if form.is::<SquaredDifference>() {
        with_element!(input, [i8, u8], |T| kernel!(
            steps::binary::<formulas::SquaredDifference, T, T, T>
        ))
    } else if form.is::<Prelu>() && input == I16 {
        Ok(kernel!(steps::binary::<formulas::Prelu, i16, i8, i16>))
    } else if form.is::<Prelu>() {
        of_one_type::<formulas::Prelu>(input)
    } else {
        return Ok(None);
    };
    kernel.map(Some)
}

fn of_one_type<F: Formula>(element: ElementType) -> Result<Kernel> {
    with_element!(element, [i8, u8, i16], |T| kernel!(steps::binary::<F, T, T, T>))
}

impl Binary {
    /// What the function's quantised formula works with, for inputs and an output like these.
    pub fn scaling(&self, [a, b]: [Affine; 2], output: &TensorInfo) -> Result<Scaling> {
        let (finish, to) = (finish(output, self.constants.activation)?, output.affine()?.scale);
        let [first, second, result] = [a.scale, b.scale, to].map(f64::from);
        let common = 2.0 * first.max(second);
        let mut inputs = [first, second].map(|input| Multiplier::from_real(input / common));
        let mut fraction_bits = if output.element == I16 { 15 } else { 20 };
        let real = if self.is::<Add>() || self.is::<Sub>() {
            common / (f64::from(1 << fraction_bits) * result)
        } else if self.is::<SquaredDifference>() {
            fraction_bits = 7;
            common * common / (f64::from(1 << 14) * result)
        } else if self.is::<Div>() {
            first / (second * result)
        } else {
            inputs[0] = Multiplier::from_real(first / result);
            first * second / result
        };
        let zero_points = [a.zero_point, b.zero_point];
        if self.prefers_shifts
            && output.element == I16
            && let Some(shifts) = shifts([a.scale, b.scale], to)
        {
            // On 16-bit values, a multiplier this near to 1 leaves only the shift.
            let by = |shift| Multiplier { multiplier: i32::MAX, shift };
            let (inputs, output) = (shifts.map(by), by(0));
            return Ok(Scaling { zero_points, fraction_bits: 0, inputs, output, finish });
        }
        let output = Multiplier::from_real(real);
        Ok(Scaling { zero_points, fraction_bits, inputs, output, finish })
    }
}

/// The shifts that bring two inputs to the output's scale, if one needs none and the other shrinks.
fn shifts(inputs: [f32; 2], output: f32) -> Option<[i32; 2]> {
    let output = power_of_two(output)?;
    let shifts = [power_of_two(inputs[0])? - output, power_of_two(inputs[1])? - output];
    (shifts[0].max(shifts[1]) == 0).then_some(shifts)
}

/// The power of two that a scale is, to within what converters round it by.
pub fn power_of_two(scale: f32) -> Option<i32> {
    let power = libm::log(scale.into()) as f32 * core::f32::consts::LOG2_E;
    ((power - libm::roundf(power)).abs() < 1e-3).then_some(libm::roundf(power) as i32)
}

/// How results become values of this output.
pub fn finish(output: &TensorInfo, activation: Activation) -> Result<Finish> {
    let Affine { scale, zero_point } = output.affine()?;
    Ok(Finish {
        zero_point,
        bounds: activation.quantized(scale, zero_point, output.element.limits()?),
    })
}

fn is_equality(form: &Binary) -> bool {
    form.is::<Equal>() || form.is::<NotEqual>()
}

/// Finds the order of each pair, and then applies the comparison to that and zero.
fn compare<'g>(form: &Binary, node: &mut Planner<'_, 'g>, [a, b]: [&Operand<'g>; 2]) -> Result<()> {
    b.expect_element(a.element)?;
    let affines = [a.affine()?, b.affine()?];
    let coarser = affines[0].scale.max(affines[1].scale);
    // LiteRT counts in 256ths, except that it orders 16-bit values without losing any bit.
    let (fraction_bits, unit) = match a.element == I16 && !is_equality(form) {
        true => (13, coarser),
        false => (8, coarser.max(1.0)),
    };
    let scaling = Scaling {
        zero_points: affines.map(|affine| affine.zero_point),
        fraction_bits,
        inputs: affines.map(|affine| Multiplier::from_real((affine.scale / unit).into())),
        output: Multiplier::default(),
        finish: Finish { zero_point: 0, bounds: Bounds::signed(8) },
    };
    let kernel = with_element!(a.element, [i8, u8, i16], |T| kernel!(
        steps::binary::<formulas::Order, T, T, i8>
    ))?;
    let order = emit(node, kernel, &scaling, &[a, b], Destination::Temporary(I8))?;
    let zero = Operand { element: I8, shape: Shape::new(), storage: node.data(&[0i8]), info: None };
    form.emit(node, [&order, &zero])
}
