//! Ops that make or search sorted sequences.

use core::ops::Div;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::*;
use flexlite_runtime::kernels::number::{Convert, Real};
use flexlite_runtime::ops::{elementwise::wider, generate::Range};
use flexlite_runtime::{Call, Fault, Op, Planner, Result, Types};
use flexlite_runtime::{ensure, kernel, shape, with_element};
use half::{bf16, f16};

use super::{FLOATS, REALS, element};
use crate::ops::compose::{Compose, lower_through};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Range", FLOATS.and(&[I32, I64]), |node| match element(node)?.is_integer() {
        true => node.lower_to(Range),
        false => node.lower_to(FloatRange),
    }),
    KernelRow::new("LinSpace", Types::of(&[F32, F64]), |node| node.lower_to(EvenlySpaced)),
    KernelRow::new("UpperBound", REALS, upper_bound),
];

/// [`Range`] for floats, by multiples of the difference, so that rounding errors do not add up.
struct FloatRange;

impl Op for FloatRange {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (first, difference) = (node.input(0)?, node.input(2)?);
        let values = [node.value(0)?, node.value(1)?, node.value(2)?];
        let (numbers, kernel) = with_element!(first.element, [f16, bf16, f32, f64], |T| {
            let [start, limit, delta] =
                [values[0].scalar::<T>()?, values[1].scalar()?, values[2].scalar()?];
            (
                [start, limit, delta, (limit - start) / delta].map(T::convert::<f64>),
                kernel!(range::<T>),
            )
        })?;
        let [start, limit, delta, len] = numbers;
        ensure!(len >= 0.0, "steps of {delta} do not lead from {start} to {limit}");
        let output = node.output(0, first.element, &[shape::size(libm::ceil(len) as i64)?])?;
        node.emit(kernel, &(), &[first.storage, difference.storage], &[output.storage])
    }
}

/// Inputs: the first value, the last, and how many there are.
struct EvenlySpaced;

impl Op for EvenlySpaced {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (first, last, count) = (node.input(0)?, node.input(1)?, node.int(2)?);
        first.expect_shape(&[])?;
        last.expect_shape(&[])?;
        ensure!(count > 0, "num must be positive, not {count}");
        let output = node.output(0, first.element, &[shape::size(count)?])?;
        let kernel = with_element!(first.element, [f32, f64], |T| kernel!(evenly_spaced::<T>))?;
        node.emit(kernel, &(), &[first.storage, last.storage], &[output.storage])
    }
}

/// Writes input 0 plus each multiple of input 1.
pub fn range<T: Real>(call: &mut Call) -> core::result::Result<(), Fault> {
    ramp::<T>(call.input(0)[0], call.input(1)[0], call.output(0));
    Ok(())
}

/// Goes from input 0 to input 1 in equal steps.
pub fn evenly_spaced<T: Real + Div<Output = T>>(
    call: &mut Call,
) -> core::result::Result<(), Fault> {
    let (first, last, output) = (call.input::<T>(0)[0], call.input::<T>(1)[0], call.output::<T>(0));
    let steps = output.len() - 1;
    ramp(first, last.minus(first) / (steps as i32).convert(), output);
    (output[steps], output[0]) = (last, first);
    Ok(())
}

fn ramp<T: Real>(start: T, step: T, output: &mut [T]) {
    for (position, value) in output.iter_mut().enumerate() {
        *value = start.plus(step.times((position as i32).convert()));
    }
}

fn upper_bound(node: &mut KernelNode) -> Result<()> {
    let element = wider(element(node)?);
    let inputs = [node.input(0)?, node.input(1)?].map(|id| node.cast(id, element));
    lower_through(node, UpperBound.into(), &inputs, I32)
}

/// Inputs: sorted rows, and a row of values for each. Counts the elements that are not above each value.
struct UpperBound;

impl Op for UpperBound {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (sorted, values) = (node.input(0)?, node.input(1)?);
        let ([rows, length], [value_rows, width]) = (sorted.sizes()?, values.sizes()?);
        ensure!(rows == value_rows, "{sorted} and {values} have different numbers of rows");
        let output = node.output(0, I32, &values.shape)?;
        let kernel = with_element!(sorted.element, [f32, f64, i32, i64, u64], |T| kernel!(
            upper_bounds::<T>
        ))?;
        let sizes = [length as u32, width as u32];
        node.emit(kernel, &sizes, &[sorted.storage, values.storage], &[output.storage])
    }
}

/// Searches the rows of input 0 for those of input 1. The parameters are the lengths of both.
pub fn upper_bounds<T: Real>(call: &mut Call) -> core::result::Result<(), Fault> {
    let [length, width] = call.params::<[u32; 2]>().map(|size| size as usize);
    let (sorted, values) = (call.input::<T>(0), call.input::<T>(1));
    call.cpu.split(call.output::<i32>(0), 1, 32, |first, output| {
        for (count, position) in output.iter_mut().zip(first..) {
            let is_above = |element: &T| *element > values[position];
            let row = &sorted[position / width * length..][..length];
            *count = row.partition_point(|element| !is_above(element)) as i32;
        }
    });
    Ok(())
}
