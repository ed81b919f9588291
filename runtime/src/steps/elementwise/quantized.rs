//! Steps on quantised values.

use bytemuck::{cast_slice, cast_slice_mut};
use flexlite_kernels::elementwise::quantized::{Formula, Scaling, Slopes};
use flexlite_kernels::elementwise::{bytes::Arithmetic, table};
use flexlite_kernels::number::Convert;
use flexlite_kernels::{fixed_point, math};

use super::{broadcast, each, map};
use crate::{Call, Fault};

/// Applies a formula to two operands.
pub fn binary<F: Formula, A: Convert, B: Convert, Output: Convert>(
    call: &mut Call,
) -> Result<(), Fault> {
    let sizes = [size_of::<A>() as u8, size_of::<B>() as u8, 0];
    each(call, sizes, size_of::<Output>(), |call, [a, b, _], output| {
        let scaling = call.params::<Scaling>();
        let pairs = cast_slice::<_, A>(a).iter().zip(cast_slice::<_, B>(b));
        for (result, (a, b)) in cast_slice_mut::<_, Output>(output).iter_mut().zip(pairs) {
            *result = scaling.apply::<F>(a.convert(), b.convert()).convert();
        }
    })
}

/// Adds, subtracts or multiplies 8-bit operands in vectors.
pub fn arithmetic(call: &mut Call) -> Result<(), Fault> {
    let (cpu, arithmetic) = (call.cpu, call.params::<Arithmetic>());
    broadcast(call, [1, 1, 0], 1, 2, &|[a, b, _], output| arithmetic.run(cpu, a, b, output))
}

/// Applies [`Slopes`].
pub fn slopes<T: Convert, U: Convert>(call: &mut Call) -> Result<(), Fault> {
    let slopes = *call.params::<Slopes>();
    map(call, move |value: T| slopes.apply(value.convert()).convert::<U>())
}

/// Looks each byte up in the parameters.
pub fn look_up(call: &mut Call) -> Result<(), Fault> {
    let (cpu, values) = (call.cpu, call.params());
    broadcast(call, [1, 0, 0], 1, 1, &|[input, ..], output| {
        table::look_up(cpu, values, input, output);
    })
}

/// Adds the parameter to each byte.
pub fn offset(call: &mut Call) -> Result<(), Fault> {
    let offset = *call.params::<u8>();
    map(call, move |value: u8| value.wrapping_add(offset))
}

/// Applies the function that the parameters sample.
pub fn interpolate(call: &mut Call) -> Result<(), Fault> {
    let samples = call.params();
    map(call, |value| fixed_point::interpolate(samples, value))
}

/// The 16-bit logistic function or hyperbolic tangent. The parameters scale the input: a factor,
/// and a shift to the right.
pub fn sigmoid<const IS_TANH: bool>(call: &mut Call) -> Result<(), Fault> {
    let &[factor, shift] = call.params::<[i64; 2]>();
    map(call, move |value: i16| {
        let scaled = (i64::from(value) * factor + (1 << shift >> 1)) >> shift;
        let scaled = scaled.clamp(-1 << 30, 1 << 30) as i32;
        if IS_TANH { fixed_point::tanh_i16(scaled) } else { fixed_point::logistic_i16(scaled) }
    })
}

/// The square root, rounded down, with the scales of the input and the output as parameters.
pub fn sqrt_i16(call: &mut Call) -> Result<(), Fault> {
    let &[from, to] = call.params::<[f32; 2]>();
    map(call, move |value: i16| (math::sqrt(from * f32::from(value)) / to) as i16)
}
