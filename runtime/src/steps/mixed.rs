//! Convolutions and matrix products whose operands differ in type.
//!
//! The inputs of each are the input, the filters, stacks, the bias and scales, and for dynamic
//! range the scales of the images, a residual and slopes. Tuned steps have scratch as a second output.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::conv::{
    Afterwards, DynamicRange, Geometry, Layout, Schedule, Wide, WideQuantized,
};
use flexlite_kernels::dynamic_range::{self, Symmetry};
use flexlite_kernels::number::Convert;

use super::conv::{float_finish, operands, pack};
use crate::{Call, Fault};

/// The parameters of a product. The reference steps have no use for the schedule.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// One product.
    pub geometry: Geometry,
    /// Its plan.
    pub schedule: Schedule,
    /// What happens to float results.
    pub afterwards: Afterwards,
    /// What happens to integer results.
    pub quantized: WideQuantized,
}

/// Quantises floats, as one row for each scale of the second output.
pub fn quantize_rows<const SYMMETRIC: bool>(call: &mut Call) -> Result<(), Fault> {
    let symmetry = if SYMMETRIC { Symmetry::Symmetric } else { Symmetry::Asymmetric };
    dynamic_range::quantize_rows(call.cpu, symmetry, call.input(0), call.output(0), call.output(1));
    Ok(())
}

/// Takes the zero point in the parameters from bytes, which leaves 16-bit values.
pub fn center<T: Pod + Into<i16>>(call: &mut Call) -> Result<(), Fault> {
    let zero_point = *call.params::<i16>();
    for (centered, &byte) in call.output::<i16>(0).iter_mut().zip(call.input::<T>(0)) {
        *centered = byte.into() - zero_point;
    }
    Ok(())
}

/// Puts a matrix of bytes that is stored in tiles of 4 by 16 into rows of the given length.
pub fn unshuffle(call: &mut Call) -> Result<(), Fault> {
    let across = *call.params::<u32>() as usize / 16;
    let (tiles, runs) = (call.input::<[[u8; 16]; 4]>(0), call.output::<[u8; 16]>(0));
    for (index, run) in runs.iter_mut().enumerate() {
        let (row, column) = (index / across, index % across);
        *run = tiles[row / 4 * across + column][row % 4];
    }
    Ok(())
}

/// Packs filters for [`dynamic_range()`].
pub fn pack_dynamic_range(call: &mut Call) -> Result<(), Fault> {
    let layout = call.params::<Layout>();
    pack(call, layout, |cpu, filter, packed| DynamicRange::pack(cpu, layout, filter, packed));
    Ok(())
}

/// Packs filters for [`wide`].
pub fn pack_wide(call: &mut Call) -> Result<(), Fault> {
    let layout = call.params::<Layout>();
    pack(call, layout, |cpu, filter, packed| Wide::pack(cpu, layout, filter, packed));
    Ok(())
}

fn each_dynamic_range<Filter: Pod>(
    call: &mut Call,
    filter_length: usize,
    mut product: impl FnMut(DynamicRange, &[Filter], &mut [f32]),
) {
    let &Params { geometry, afterwards, .. } = call.params();
    let finish = float_finish(call, afterwards, 6);
    let (filters, stacks, bias, scales) =
        (call.input(1), call.input(2), call.input(3), call.input(4));
    for (index, output) in call.output(0).chunks_exact_mut(geometry.output_count()).enumerate() {
        let (input, filter) = operands(
            stacks,
            index,
            (call.input(0), filters),
            [geometry.input_count(), filter_length],
        );
        let (images, _) =
            operands(stacks, index, (call.input(5), filters), [geometry.batches as usize, 0]);
        product(DynamicRange { input, images, scales, bias, finish }, filter, output);
    }
}

/// The reference for float results from images that [`quantize_rows`] made.
pub fn reference_dynamic_range(call: &mut Call) -> Result<(), Fault> {
    let Params { geometry, .. } = call.params();
    each_dynamic_range(call, geometry.filter.count(), |layer, filter, output| {
        layer.convolve_plainly(geometry, filter, output)
    });
    Ok(())
}

/// The same with packed filters.
pub fn dynamic_range(call: &mut Call) -> Result<(), Fault> {
    let (Params { schedule, .. }, cpu, scratch) = (call.params(), call.cpu, call.output(1));
    each_dynamic_range(call, schedule.layout.bytes() as usize, |layer, packed, output| {
        layer.convolve(cpu, schedule, packed, output, scratch);
    });
    Ok(())
}

fn each_wide<Filter: Pod, Output: Pod>(
    call: &mut Call,
    filter_length: usize,
    mut product: impl FnMut(Wide, &[Filter], &mut [Output]),
) {
    let &Params { geometry, quantized, .. } = call.params();
    let (all, stacks, bias, scales) =
        ((call.input(0), call.input(1)), call.input(2), call.input(3), call.input(4));
    for (index, output) in call.output(0).chunks_exact_mut(geometry.output_count()).enumerate() {
        let (input, filter) = operands(stacks, index, all, [geometry.input_count(), filter_length]);
        product(Wide { input, scales, bias, quantized }, filter, output);
    }
}

/// The reference for 16-bit images.
pub fn reference_wide<Filter: Convert, Output: Convert>(call: &mut Call) -> Result<(), Fault> {
    let Params { geometry, .. } = call.params();
    each_wide::<Filter, Output>(call, geometry.filter.count(), |layer, filter, output| {
        layer.convolve_plainly(geometry, filter, output)
    });
    Ok(())
}

/// The same with packed filters.
pub fn wide(call: &mut Call) -> Result<(), Fault> {
    let (Params { schedule, .. }, cpu, scratch) = (call.params(), call.cpu, call.output(1));
    each_wide::<u8, i16>(call, schedule.layout.bytes() as usize, |layer, packed, output| {
        layer.convolve(cpu, schedule, packed, output, scratch);
    });
    Ok(())
}
