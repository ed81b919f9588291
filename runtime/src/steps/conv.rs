//! Convolutions and matrix products.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::Cpu;
use flexlite_kernels::conv::{
    self, Afterwards, ByteLayer, FloatFinish, Geometry, Layout, Quantized, Schedule, reference,
};
use num_traits::AsPrimitive;

use crate::{Call, Fault};

/// An axis along which a product repeats. Strides count whole matrices, and are 0 where an operand is broadcast.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stack {
    /// The number of positions.
    pub size: u32,
    /// The step from one input to the next.
    pub input_stride: u32,
    /// The step from one filter to the next.
    pub filter_stride: u32,
}

/// What happens to the sums.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Finish {
    /// What happens to floats.
    pub afterwards: Afterwards,
    /// The zero points and the clamp of integers.
    pub quantized: Quantized,
    /// 1 for `u8`.
    pub unsigned: u32,
}

impl Finish {
    pub(super) fn bytes(&self) -> (&Quantized, bool) {
        (&self.quantized, self.unsigned != 0)
    }
}

/// Parameters of the reference steps. Inputs: the input, the filter, stacks, the bias and scales.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Reference {
    /// One product.
    pub geometry: Geometry,
    /// What happens to its sums.
    pub finish: Finish,
}

/// Parameters of the packing steps. Inputs: a stack of filters, the bias and scales.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Packing {
    /// One packed filter.
    pub layout: Layout,
    /// What will happen to its sums.
    pub finish: Finish,
}

/// Parameters of the tuned steps. Inputs: the input, packed filters, stacks, and then a residual and slopes for floats,
/// or a table for bytes. Outputs: the result and scratch.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tuned {
    /// One product.
    pub schedule: Schedule,
    /// What happens to its sums.
    pub finish: Finish,
    /// 1 if each thread takes whole products.
    pub shares_products: u32,
}

/// The input and the filter, of these `lengths`, for the product with this index.
pub fn operands<'a, I, F>(
    stacks: &[Stack],
    mut index: usize,
    (inputs, filters): (&'a [I], &'a [F]),
    lengths: [usize; 2],
) -> (&'a [I], &'a [F]) {
    let (mut input, mut filter) = (0, 0);
    for stack in stacks.iter().rev() {
        let position = index % stack.size as usize;
        index /= stack.size as usize;
        input += position * stack.input_stride as usize;
        filter += position * stack.filter_stride as usize;
    }
    (&inputs[input * lengths[0]..][..lengths[0]], &filters[filter * lengths[1]..][..lengths[1]])
}

/// Calls `product` with the input, the filter and the output of each product of a reference step.
fn each_product<I: Pod, F: Pod, O: Pod>(
    call: &mut Call,
    geometry: &Geometry,
    product: impl Fn((&[I], &[F]), &mut [O]),
) {
    let (all, lengths) =
        ((call.input(0), call.input(1)), [geometry.input_count(), geometry.filter.count()]);
    for (index, output) in call.output(0).chunks_exact_mut(geometry.output_count()).enumerate() {
        product(operands(call.input(2), index, all, lengths), output);
    }
}

/// The reference for floats.
pub fn reference_f32(call: &mut Call) -> Result<(), Fault> {
    let (Reference { geometry, finish }, bias) = (call.params(), call.input(3));
    each_product(call, geometry, |operands, output| {
        reference::convolve_f32(geometry, finish.afterwards.first, operands, bias, output)
    });
    Ok(())
}

/// The reference for `i8` and `u8`.
pub fn reference_bytes<T: Pod + Into<i32>>(call: &mut Call) -> Result<(), Fault>
where
    i32: AsPrimitive<T>,
{
    let (Reference { geometry, finish }, channels) =
        (call.params(), (call.input(3), call.input(4)));
    each_product(call, geometry, |operands, output| {
        reference::convolve_bytes::<T>(geometry, &finish.quantized, operands, channels, output);
    });
    Ok(())
}

pub(super) fn pack<T: Pod + Sync>(
    call: &mut Call,
    layout: &Layout,
    pack_one: impl Fn(Cpu, &[T], &mut [u8]) + Sync,
) {
    let (cpu, filters, packed) = (call.cpu, call.input::<T>(0), call.output(0));
    let (count, bytes) = (layout.filter.count(), layout.bytes() as usize);
    if packed.len() == bytes {
        return pack_one(cpu, filters, packed);
    }
    cpu.split(packed, bytes, count, |first, packed| {
        for (index, packed) in (first..).zip(packed.chunks_exact_mut(bytes)) {
            pack_one(cpu.one_thread(), &filters[index * count..][..count], packed);
        }
    });
}

/// Packs float filters.
pub fn pack_f32(call: &mut Call) -> Result<(), Fault> {
    let (Packing { layout, .. }, bias) = (call.params(), call.input(1));
    pack(call, layout, |cpu, filter, packed| conv::pack_f32(cpu, layout, filter, bias, packed));
    Ok(())
}

/// Packs `i8` or `u8` filters.
pub fn pack_bytes(call: &mut Call) -> Result<(), Fault> {
    let (Packing { layout, finish }, channels) = (call.params(), (call.input(1), call.input(2)));
    pack(call, layout, |cpu, filter, packed| {
        conv::pack_bytes(cpu, layout, finish.bytes(), filter, channels, packed)
    });
    Ok(())
}

fn convolve<T: Pod + Send + Sync>(
    call: &mut Call,
    params: &Tuned,
    product: impl Fn(Cpu, (&[T], &[u8]), &mut [T], &mut [u8]) + Sync,
) {
    let (cpu, all, stacks) = (call.cpu, (call.input(0), call.input(1)), call.input(2));
    let (output, scratch) = (call.output(0), call.output(1));
    if stacks.is_empty() {
        return product(cpu, all, output, scratch);
    }
    let geometry = params.schedule.geometry();
    let (lengths, unit) = (
        [geometry.input_count(), params.schedule.layout.bytes() as usize],
        geometry.output_count(),
    );
    let products = |cpu: Cpu, first: usize, output: &mut [T], scratch: &mut [u8]| {
        for (index, output) in (first..).zip(output.chunks_exact_mut(unit)) {
            product(cpu, operands(stacks, index, all, lengths), output, scratch);
        }
    };
    if params.shares_products == 0 {
        return products(cpu, 0, output, scratch);
    }
    let parts =
        cpu.parts(output.len() / unit, unit.saturating_mul(geometry.filter.products() / 4 + 1));
    cpu.split_with_scratch(parts, output, unit, scratch, &|first, output, scratch| {
        products(cpu.one_thread(), first, output, scratch);
    });
}

/// The finish whose residual is the input at this position, and whose slopes are the next.
pub(super) fn float_finish<'a>(
    call: &Call<'a>,
    afterwards: Afterwards,
    position: usize,
) -> FloatFinish<'a> {
    FloatFinish { afterwards, residual: call.input(position), slopes: call.input(position + 1) }
}

/// Convolves floats with packed filters.
pub fn convolve_f32(call: &mut Call) -> Result<(), Fault> {
    let params @ Tuned { schedule, finish, .. } = call.params();
    let finish = float_finish(call, finish.afterwards, 3);
    convolve(call, params, |cpu, operands, output, scratch| {
        conv::convolve_f32(cpu, (schedule, &finish), operands, output, scratch);
    });
    Ok(())
}

/// Finishes floats in place, in pixels of as many channels as the residual has.
pub fn finish_f32(call: &mut Call) -> Result<(), Fault> {
    let finish = float_finish(call, *call.params(), 0);
    finish.apply_plainly(finish.afterwards.residual_channels as usize, call.output(0));
    Ok(())
}

/// Convolves `i8` or `u8` values with packed filters.
pub fn convolve_bytes(call: &mut Call) -> Result<(), Fault> {
    let params @ Tuned { schedule, finish, .. } = call.params();
    let ((&quantized, is_unsigned), table) = (finish.bytes(), call.input(3).first_chunk());
    convolve(call, params, |cpu, (input, packed), output, scratch| {
        ByteLayer { input, is_unsigned, quantized, table }
            .convolve(cpu, schedule, packed, output, scratch);
    });
    Ok(())
}
