//! Steps that change the type of elements.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_kernels::activation::{Activation, Bounds};
use flexlite_kernels::number::{Convert, Real, Wide};
use flexlite_kernels::{math, packed};

use super::{broadcast, each, map};
use crate::{Bool, Call, Element, Fault};

impl Convert for Bool {
    #[inline(always)]
    fn widen(self) -> Wide {
        Wide::Unsigned(bool::from(self).into())
    }

    #[inline(always)]
    fn narrow(value: Wide) -> Self {
        Self::from(match value {
            Wide::Signed(value) => value != 0,
            Wide::Unsigned(value) => value != 0,
            real => f64::narrow(real) != 0.0,
        })
    }
}

/// Converts each element. NaN becomes the greatest integer.
pub fn cast<T: Convert, U: Convert + Element>(call: &mut Call) -> Result<(), Fault> {
    each(call, [size_of::<T>() as u8, 0, 0], size_of::<U>(), |_, [input, ..], output| {
        for (result, &value) in
            cast_slice_mut::<_, U>(output).iter_mut().zip(cast_slice::<_, T>(input))
        {
            let is_lost = const { U::TYPE.is_integer() } && value.convert::<f64>().is_nan();
            *result = if is_lost { f32::INFINITY.convert() } else { value.convert() };
        }
    })
}

/// [`cast`] from `f32` to integers that `i32` holds, in vectors, which `as` would prevent.
pub fn truncate<U: Real>(call: &mut Call) -> Result<(), Fault> {
    /// Adding this to a whole number leaves that number in the low bits of the sum.
    const INTEGER_PLACE: f64 = (3u64 << 51) as f64;
    each(call, [4, 0, 0], size_of::<U>(), |call, &[input, ..], output| {
        let (least, greatest) = (U::LEAST.convert::<f64>(), U::GREATEST.convert::<f64>());
        let pairs = cast_slice_mut::<_, U>(output).iter_mut().zip(cast_slice::<_, f32>(input));
        call.cpu.vectorized(
            #[inline(always)]
            || {
                for (result, &value) in pairs {
                    let whole = f64::from(math::floor(value.abs()).copysign(value));
                    let lowered = if whole < greatest { whole } else { greatest };
                    let raised = if lowered > least { lowered } else { least };
                    *result = (raised + INTEGER_PLACE).to_bits().convert();
                }
            },
        );
    })
}

/// [`cast`] from `f32` to `f16`, in vectors.
pub fn to_half(call: &mut Call) -> Result<(), Fault> {
    map_in_vectors(call, math::to_half)
}

/// [`cast`] from `f16` to `f32`, in vectors.
pub fn from_half(call: &mut Call) -> Result<(), Fault> {
    map_in_vectors(call, math::from_half)
}

#[inline(always)]
fn map_in_vectors<T: Pod, U: Pod>(
    call: &mut Call,
    function: impl Fn(T) -> U + Sync,
) -> Result<(), Fault> {
    let cpu = call.cpu;
    broadcast(call, [size_of::<T>(), 0, 0], size_of::<U>(), 1, &|[input, ..], output| {
        cpu.vectorized(
            #[inline(always)]
            || {
                for (result, &value) in cast_slice_mut(output).iter_mut().zip(cast_slice(input)) {
                    *result = function(value);
                }
            },
        );
    })
}

/// Operands: floats, their scales and their zero points.
pub fn quantize<T: Convert>(call: &mut Call) -> Result<(), Fault> {
    /// Beyond every 16-bit result, whatever the zero point.
    const FAR: f32 = (1 << 20) as f32;
    let (cpu, bounds) = (call.cpu, *call.params::<Bounds>());
    broadcast(call, [4; 3], size_of::<T>(), 2, &|operands, output| {
        cpu.vectorized(
            #[inline(always)]
            || {
                for (result, (value, scale, zero_point)) in affine::<f32, T>(operands, output) {
                    let steps = if value / scale > -FAR { value / scale } else { -FAR };
                    let steps = math::round_to_small_int(if steps < FAR { steps } else { FAR });
                    *result = bounds.apply(steps.wrapping_add(zero_point)).convert();
                }
            },
        );
    })
}

/// Operands: integers, their scales and their zero points.
pub fn dequantize<T: Convert>(call: &mut Call) -> Result<(), Fault> {
    let cpu = call.cpu;
    broadcast(call, [size_of::<T>(), 4, 4], 4, 1, &|operands, output| {
        cpu.vectorized(
            #[inline(always)]
            || {
                for (result, (value, scale, zero_point)) in affine::<T, f32>(operands, output) {
                    *result = scale * value.convert::<i32>().wrapping_sub(zero_point) as f32;
                }
            },
        );
    })
}

/// Each result with its input, scale and zero point.
#[inline(always)]
fn affine<'a, T: Pod, U: Pod>(
    [values, scales, zero_points]: [&'a [u8]; 3],
    output: &'a mut [u8],
) -> impl Iterator<Item = (&'a mut U, (T, f32, i32))> {
    let inputs = cast_slice(values).iter().zip(cast_slice(scales)).zip(cast_slice(zero_points));
    let inputs = inputs.map(|((&value, &scale), &zero_point)| (value, scale, zero_point));
    cast_slice_mut(output).iter_mut().zip(inputs)
}

/// Spreads packed integers over bytes.
pub fn unpack<const BITS: usize, const SIGNED: bool>(call: &mut Call) -> Result<(), Fault> {
    packed::unpack::<BITS, SIGNED, i8>(call.input(0), 0, call.output(0));
    Ok(())
}

/// Packs bytes into integers of the parameter's bits, lowest first, after clamping them.
pub fn pack(call: &mut Call) -> Result<(), Fault> {
    let &[bits, min, max] = call.params::<[i8; 3]>();
    let groups = call.input::<i8>(0).chunks(8 / bits as usize);
    for (byte, values) in call.output::<i8>(0).iter_mut().zip(groups) {
        let low_bits = values.iter().rev().map(|&value| value.clamp(min, max) & ((1 << bits) - 1));
        *byte = low_bits.fold(0, |byte, value| byte << bits | value);
    }
    Ok(())
}

/// The evenly spaced values that fake quantisation rounds to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Grid {
    /// The first and the last.
    pub range: Activation,
    /// The distance between neighbours.
    pub step: f32,
}

/// Rounds floats to a [`Grid`].
pub fn round_to_grid(call: &mut Call) -> Result<(), Fault> {
    let Grid { range, step } = *call.params();
    let per_unit = 1.0 / step;
    map(call, move |value: f32| {
        let offset = value.max(range.min).min(range.max) - range.min;
        math::round(offset * per_unit) * step + range.min
    })
}

/// Counts the boundaries, the fifth input, that are not above each value once it is a `Float`.
pub fn bucketize<T: Convert, Float: Convert + PartialOrd>(call: &mut Call) -> Result<(), Fault> {
    let boundaries = call.input::<f32>(4);
    map(call, |value: T| {
        let is_above = |boundary: &f32| boundary.convert::<Float>() > value.convert();
        boundaries.partition_point(|boundary| !is_above(boundary)) as i32
    })
}
