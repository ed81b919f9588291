//! Small products of float matrices.

use flexlite_kernels::product::{Operands, Product};

use super::conv::operands;
use crate::{Call, Fault};

/// Inputs: the input, the weights, a bias and a residual. Outputs: the result and scratch.
pub fn single(call: &mut Call) -> Result<(), Fault> {
    let (output, scratch) = (call.output(0), call.output(1));
    call.params::<Product>().run(call.cpu, &whole(call), output, scratch);
    Ok(())
}

/// [`single`] along the [`Stack`](super::conv::Stack)s of input 4. Input 5 has the length of one
/// matrix of weights.
pub fn stacked(call: &mut Call) -> Result<(), Fault> {
    let (product, cpu, all, stacks) =
        (call.params::<Product>(), call.cpu, whole(call), call.input(4));
    let [rows, depth, outputs] =
        [product.rows, product.depth, product.outputs].map(|it| it as usize);
    let (lengths, unit) = ([rows * depth, call.input::<u32>(5)[0] as usize], rows * outputs);
    let output = call.output::<f32>(0);
    let parts = cpu.parts(output.len() / unit, unit * (depth / 4 + 1));
    cpu.split_with_scratch(parts, output, unit, call.output(1), &|first, output, scratch| {
        for (index, output) in (first..).zip(output.chunks_exact_mut(unit)) {
            let (input, weights) = operands(stacks, index, (all.input, all.weights), lengths);
            product.run(cpu, &Operands { input, weights, ..all }, output, scratch);
        }
    });
    Ok(())
}

#[inline(always)]
fn whole<'a>(call: &Call<'a>) -> Operands<'a> {
    let (input, weights) = (call.input(0), call.input(1));
    Operands { input, weights, bias: call.input(2), residual: call.input(3) }
}
