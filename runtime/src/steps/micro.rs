//! The steps of microcontrollers that work row by row, so that a plan may cut them into bands.
//!
//! The inputs are the band, weights, a table for the results, and from [`IMAGES`] on the pieces of each image. Any may be
//! absent. The outputs are the results and scratch.

use bytemuck::Pod;
use flexlite_kernels::activation::Activation;
use flexlite_kernels::elementwise::quantized::{Scaling, Sum};
use flexlite_kernels::micro::add::{self, ByteSum};
use flexlite_kernels::micro::pool::{Pool, raise};
use flexlite_kernels::micro::{self, Core, Images, Integer, Kernel, Layer};
use flexlite_kernels::number::{Convert, Real};

use super::pool::rounded_quotient;
use crate::{Call, Fault};

/// The position of the band.
pub const BAND: u8 = 0;
/// The position of the first piece of the first image.
pub const IMAGES: u8 = 3;

/// Calls `work(call, images, scratch)` and applies the table. A build for another processor keeps none of it.
#[inline(always)]
fn run<C: Core>(
    call: &mut Call,
    work: impl FnOnce(&Call, &Images, &mut [u8]),
) -> Result<(), Fault> {
    if const { !C::IS_BUILT } {
        return Err(Fault::new("the plan is for another processor"));
    }
    let (output, scratch) = (call.output(0), call.output(1));
    let band = call.input(BAND.into()).first();
    work(call, &Images::new(band, &call.inputs()[IMAGES.into()..], output), scratch);
    if let Some(table) = call.input::<u8>(2).first_chunk::<256>() {
        output.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
    }
    Ok(())
}

/// A convolution or a matrix product.
pub fn convolve<K: Kernel>(call: &mut Call) -> Result<(), Fault> {
    run::<K::Core>(call, |call, images, scratch| {
        let (layer, packed) = (call.params::<Layer>(), call.input(1));
        if const { K::SHAPE.is_depthwise } {
            micro::depthwise::<K>(layer, packed, images, scratch);
        } else {
            micro::dense::<K>(layer, packed, images, scratch);
        }
    })
}

/// Adds `int8` images.
pub fn add_bytes<C: Core>(call: &mut Call) -> Result<(), Fault> {
    run::<C>(call, |call, images, _| call.params::<ByteSum>().run::<C>(images))
}

/// Adds any quantised images.
pub fn add_integers<C: Core, T: Integer>(call: &mut Call) -> Result<(), Fault> {
    run::<C>(call, |call, images, _| {
        let scaling = call.params::<Scaling>();
        add::zip(images, |a: T, b: T| scaling.apply::<Sum>(a.into(), b.into()).convert());
    })
}

/// Adds float images.
pub fn add_floats<C: Core>(call: &mut Call) -> Result<(), Fault> {
    run::<C>(call, |call, images, _| {
        let activation = *call.params::<Activation>();
        add::zip(images, |a: f32, b: f32| activation.apply(a + b));
    })
}

/// The largest of each window that is not NaN, and at least the least finite value.
pub fn max_pool<C: Core, T: Real + 'static>(call: &mut Call) -> Result<(), Fault> {
    run::<C>(call, |call, images, _| {
        let fold = |(): &mut (), most: &mut [T], values: &[T], is_first: bool| {
            if is_first {
                most.fill(if T::IS_INTEGER { T::LEAST } else { f32::MIN.convert() });
            }
            if core::any::TypeId::of::<T>() == core::any::TypeId::of::<i8>() {
                C::raise(bytemuck::cast_slice_mut(most), bytemuck::cast_slice(values));
            } else {
                raise(most, values);
            }
        };
        call.params::<Pool>().run(images, &mut (), fold, |(), _, _| {});
    })
}

/// Sums each window in scratch, and gives `divide(sum, taps)`.
#[inline(always)]
fn average<C: Core, T: Convert, S: Real + Pod>(
    call: &mut Call,
    divide: impl Fn(S, u32) -> S,
) -> Result<(), Fault> {
    run::<C>(call, |call, images, scratch| {
        let sums: &mut [S] = bytemuck::cast_slice_mut(scratch);
        sums.fill(S::ZERO);
        let fold = |sums: &mut [S], _: &mut [T], values: &[T], _| {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.plus(value.convert()));
        };
        call.params::<Pool>().run(images, sums, fold, |sums, means, taps| {
            for (mean, sum) in means.iter_mut().zip(sums) {
                *mean = divide(core::mem::replace(sum, S::ZERO), taps).convert();
            }
        });
    })
}

/// The mean of each window, to nearest with ties away from zero.
pub fn average_pool<C: Core, T: Integer>(call: &mut Call) -> Result<(), Fault> {
    average::<C, T, i32>(call, |sum, taps| rounded_quotient(sum, taps, |size| size / taps.max(1)))
}

/// The mean of each window of floats.
pub fn average_pool_floats<C: Core>(call: &mut Call) -> Result<(), Fault> {
    average::<C, f32, f32>(call, |sum, taps| sum / taps as f32)
}
