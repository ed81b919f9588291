//! Steps in which each result depends on one element of each operand.
//!
//! Their first three inputs are the operands, and the fourth is their layout if they need one.
//! The second output is then scratch.

pub mod convert;
mod declare;
pub mod functions;
pub mod quantized;

use core::{any::Any, array};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_kernels::activation::Activation;
use flexlite_kernels::elementwise::broadcast::{Broadcast, MAX_OPERANDS, Run};
use flexlite_kernels::elementwise::formula::Program;
use flexlite_kernels::number::{Convert, Real};

use crate::{Bool, Call, Element, ElementType, Fault, Kernel};

/// The numbers that some functions take besides their operands.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Constants {
    /// The bounds of a clamp, or of the four arithmetic functions.
    pub activation: Activation,
    /// A number such as the slope of a leaky ReLU.
    pub parameter: f32,
}

impl Constants {
    /// Applies the activation to a number of any type.
    #[inline(always)]
    pub fn clamp<T: Real>(self, value: T) -> T {
        value.within(self.activation.min.convert(), self.activation.max.convert())
    }
}

/// Which integers a function refuses as its last operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refuses {
    /// None.
    Nothing,
    /// A divisor of zero.
    Zero,
    /// Those below zero.
    Negatives,
}

/// A function of `N` operands of one type. [`functions!`](crate::functions) declares them.
pub trait Function<const N: usize>: Any + Sync {
    /// Its step and the type of its results, if it takes this type.
    fn kernel(&self, element: ElementType) -> Option<(Kernel, ElementType)>;

    /// The integers that are an error.
    fn refuses(&self) -> Refuses {
        Refuses::Nothing
    }
}

/// A [`Function`] for one type.
pub trait Formula<T, const N: usize> {
    /// The type of its results.
    type Output: Element;

    /// One result. This never panics.
    fn apply(operands: [T; N], constants: Constants) -> Self::Output;
}

/// Applies a function to `N` operands.
pub fn apply<F: Formula<T, N>, T: Element, const N: usize>(call: &mut Call) -> Result<(), Fault> {
    let sizes = array::from_fn(|index| if index < N { size_of::<T>() as u8 } else { 0 });
    each(call, sizes, size_of::<F::Output>(), |call, &operands, output| {
        let (cpu, constants) = (call.cpu, *call.params());
        // Only the types that models spend their time in are compiled for each instruction set.
        if const { matches!(T::TYPE, ElementType::F32 | ElementType::Complex64) } {
            cpu.vectorized(
                #[inline(always)]
                || apply_to_run::<F, T, N>(operands, constants, output),
            );
        } else {
            apply_to_run::<F, T, N>(operands, constants, output);
        }
    })
}

#[inline(always)]
fn apply_to_run<F: Formula<T, N>, T: Element, const N: usize>(
    operands: [&[u8]; MAX_OPERANDS],
    constants: Constants,
    output: &mut [u8],
) {
    let [a, b, c] = operands;
    let (a, b, c) = (a, if N > 1 { b } else { a }, if N > 2 { c } else { a });
    let operands = cast_slice::<_, T>(a).iter().zip(cast_slice(b)).zip(cast_slice(c));
    for (result, ((&a, &b), &c)) in cast_slice_mut(output).iter_mut().zip(operands) {
        *result = F::apply(*[a, b, c].first_chunk().expect("N is at most 3"), constants);
    }
}

/// Evaluates the [`Program`] in the parameters, whose terms are the inputs.
pub fn formula(call: &mut Call) -> Result<(), Fault> {
    let (output, scratch) = (call.output(0), call.output(1));
    call.params::<Program>().run(call.cpu, call.inputs(), output, scratch);
    Ok(())
}

/// [`formula`] for a few results, which needs no scratch.
pub fn short_formula(call: &mut Call) -> Result<(), Fault> {
    let output = call.output(0);
    call.params::<Program>().run_short(call.cpu, call.inputs(), output);
    Ok(())
}

/// Takes each element from the second operand where the first is true, and else from the third.
pub fn select<T: Pod>(call: &mut Call) -> Result<(), Fault> {
    let size = size_of::<T>();
    each(call, [1, size as u8, size as u8], size, |_, &[conditions, a, b], output| {
        let pairs = cast_slice::<_, T>(a).iter().zip(cast_slice(b));
        let choices = cast_slice::<_, Bool>(conditions).iter().zip(pairs);
        for (result, (&condition, (&a, &b))) in cast_slice_mut(output).iter_mut().zip(choices) {
            *result = core::hint::select_unpredictable(condition.into(), a, b);
        }
    })
}

/// Fails if an input is the parameter, which stands for zero.
pub fn refuse_zero<T: Real>(call: &mut Call) -> Result<(), Fault> {
    match call.input::<T>(0).contains(call.params()) {
        true => Err(Fault::new("division by zero")),
        false => Ok(()),
    }
}

/// Fails if an input is below the parameter, which stands for zero.
pub fn refuse_negatives<T: Real>(call: &mut Call) -> Result<(), Fault> {
    match call.input::<T>(0).iter().any(|value| value < call.params()) {
        true => Err(Fault::new("an integer exponent, or what is under a root, is negative")),
        false => Ok(()),
    }
}

/// Computes a run of the output from as many elements of each operand.
pub type Loop = fn(&Call, &[&[u8]; MAX_OPERANDS], &mut [u8]);

/// [`broadcast`] for a loop that captures nothing. The loop is then all the code that a step adds.
#[inline(never)]
pub fn each(
    call: &mut Call,
    sizes: [u8; MAX_OPERANDS],
    output_size: usize,
    run: Loop,
) -> Result<(), Fault> {
    let (output, scratch, call) = (call.output(0), call.output(1), &*call);
    let run = |operands: [&[u8]; _], output: &mut [u8]| run(call, &operands, output);
    operands(call, sizes.map(usize::from), output_size).run(call.cpu, 2, output, scratch, &run);
    Ok(())
}

/// Runs a step whose operands and output have elements of these sizes.
#[inline(never)]
pub fn broadcast(
    call: &mut Call,
    sizes: [usize; MAX_OPERANDS],
    output_size: usize,
    cost: usize,
    run: &Run,
) -> Result<(), Fault> {
    operands(call, sizes, output_size).run(call.cpu, cost, call.output(0), call.output(1), run);
    Ok(())
}

#[inline(always)]
fn operands<'a>(
    call: &Call<'a>,
    sizes: [usize; MAX_OPERANDS],
    output_size: usize,
) -> Broadcast<'a> {
    let (layout, operands) =
        (call.input(MAX_OPERANDS).first(), array::from_fn(|index| call.input(index)));
    Broadcast { layout, operands, sizes, output_size }
}

/// Runs a step that makes each result from the element of its one operand.
#[inline(always)]
pub fn map<T: Pod, U: Pod>(call: &mut Call, function: impl Fn(T) -> U + Sync) -> Result<(), Fault> {
    broadcast(call, [size_of::<T>(), 0, 0], size_of::<U>(), 2, &|[input, ..], output| {
        for (result, &value) in cast_slice_mut(output).iter_mut().zip(cast_slice(input)) {
            *result = function(value);
        }
    })
}
