//! Steps that move data.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::elementwise::table::look_up;
use flexlite_kernels::strided::{self, Axis};

use crate::{Call, Fault};

/// Copies the input to the output.
pub fn bytes(call: &mut Call) -> Result<(), Fault> {
    call.output::<u8>(0).copy_from_slice(call.input(0));
    Ok(())
}

/// Copies the inputs, one after another.
pub fn join(call: &mut Call) -> Result<(), Fault> {
    let (mut rest, mut position) = (call.output::<u8>(0), 0);
    while !rest.is_empty() {
        let part = call.input::<u8>(position);
        rest.split_off_mut(..part.len()).unwrap_or_default().copy_from_slice(part);
        position += 1;
    }
    Ok(())
}

/// Copies input 1 if the one condition in input 0 holds, and otherwise input 2.
pub fn either(call: &mut Call) -> Result<(), Fault> {
    let position = if call.input::<u8>(0)[0] == 0 { 2 } else { 1 };
    call.output::<u8>(0).copy_from_slice(call.input(position));
    Ok(())
}

/// Where a strided copy starts. It counts bytes, or bits for [`packed`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Strided {
    /// The position in the input.
    pub from: u64,
    /// The position in the output.
    pub to: u64,
    /// What each round of the innermost loop copies.
    pub run: u64,
    /// The size of an element.
    pub width: u64,
}

impl Strided {
    /// Both positions, moved by the numbers of elements in inputs 2 and 3, if those are present.
    fn starts(&self, call: &Call) -> [u64; 2] {
        [(self.from, 2), (self.to, 3)].map(|(start, position)| {
            start + call.input::<u32>(position).first().map_or(0, |&n| u64::from(n) * self.width)
        })
    }
}

/// Copies from input 0 in the loops that input 1 lists.
pub fn strided(call: &mut Call) -> Result<(), Fault> {
    let params = call.params::<Strided>();
    let [from, to] = params.starts(call).map(|start| start as usize);
    let output = &mut call.output::<u8>(0)[to..];
    strided::copy(call.cpu, call.input(1), params.run as usize, call.input(0), from, output);
    Ok(())
}

/// [`strided()`], for elements narrower than a byte.
pub fn packed(call: &mut Call) -> Result<(), Fault> {
    fn walk(axes: &[Axis], from: u64, to: u64, visit: &mut dyn FnMut(u64, u64)) {
        let Some((axis, inner)) = axes.split_first() else { return visit(from, to) };
        for round in 0..axis.size {
            let from = from.wrapping_add_signed(round * axis.from);
            walk(inner, from, to.wrapping_add_signed(round * axis.to), visit);
        }
    }
    let params = call.params::<Strided>();
    let [from, to] = params.starts(call);
    let (input, output) = (call.input::<u8>(0), call.output::<u8>(0));
    let mask = (1u8 << params.width) - 1;
    walk(call.input(1), from, to, &mut |from, to| {
        let mut done = 0;
        if from % 8 == 0 && to % 8 == 0 {
            let [from, to, len] = [from, to, params.run].map(|bits| (bits / 8) as usize);
            output[to..][..len].copy_from_slice(&input[from..][..len]);
            done = params.run / 8 * 8;
        }
        for bit in (done..params.run).step_by(params.width as usize) {
            let (from, to) = (from + bit, to + bit);
            let value = input[(from / 8) as usize] >> (from % 8) & mask;
            let byte = &mut output[(to / 8) as usize];
            *byte = *byte & !(mask << (to % 8)) | value << (to % 8);
        }
    });
    Ok(())
}

/// Replaces each byte by its entry in the table that is the parameters.
pub fn translate(call: &mut Call) -> Result<(), Fault> {
    let (table, input) = (call.params::<[u8; 256]>(), call.input::<u8>(0));
    look_up(call.cpu, table, input, call.output(0));
    Ok(())
}

/// A tensor seen as `[any, first, between, second, row]`, where one of `first` and `second` counts
/// sequences and the other their steps.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sequences {
    /// The bytes that move together.
    pub row: u64,
    /// The number of rows from one sequence to the next.
    pub batch_stride: u32,
    /// The number of rows from one step to the next.
    pub step_stride: u32,
    /// The size of the axis of steps.
    pub steps: u64,
}

/// Reverses the start of each sequence of input 0. Input 1 has the lengths.
pub fn reverse_sequences(call: &mut Call) -> Result<(), Fault> {
    let (params, input) = (call.params::<Sequences>(), call.input::<u8>(0));
    let (lengths, row) = (call.input::<u32>(1), params.row as usize);
    let (batch_stride, step_stride) = (params.batch_stride as usize, params.step_stride as usize);
    for (at, output) in call.output::<u8>(0).chunks_exact_mut(row).enumerate() {
        let length = lengths[at / batch_stride % lengths.len()] as usize;
        let step = at / step_stride % params.steps as usize;
        let mirrored = if step < length { length - 1 - step } else { step };
        let from = at - step * step_stride + mirrored * step_stride;
        output.copy_from_slice(&input[from * row..][..row]);
    }
    Ok(())
}
