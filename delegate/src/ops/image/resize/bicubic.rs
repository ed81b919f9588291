//! Blends the sixteen pixels around each position: first down the columns, then along the row.

use bytemuck::Pod;
use flexlite_runtime::ElementType::F32;
use flexlite_runtime::kernels::resize::Resize;
use flexlite_runtime::ops::resize::{Sampling, image_size};
use flexlite_runtime::{Call, Fault, Op, Planner, Result, kernel, with_element};

use super::taps::{Filter, Filtering, Taps};

/// The most values that are blended at once. Rows in scratch have this many to spare.
const BLOCK: usize = 8;

/// Inputs: images of float32 or uint8, and their new height and width.
pub struct Bicubic {
    pub sampling: Sampling,
}

impl Op for Bicubic {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, size) = (node.input(0)?, image_size(node, 1)?);
        let [batch, height, width, channels] = input.sizes()?;
        let resize = self.sampling.between([height, width], size, channels as u64)?;
        let output = node.output(0, F32, &[batch, size[0], size[1], channels])?;
        if output.count() == 0 {
            return Ok(());
        }
        let table = Filtering { resize, taps: Filter::Cubic as u32 }.tabulate(node)?;
        let floats: u64 = resize.row_lengths().map(|length| (length + BLOCK) as u64).iter().sum();
        let scratch =
            node.scratch((4 * floats).next_multiple_of(64) * node.target().threads as u64);
        let kernel = with_element!(input.element, [f32, u8], |T| kernel!(bicubic::<T>))?;
        node.emit(kernel, &resize, &[input.storage, table], &[output.storage, scratch])
    }
}

fn bicubic<T: Pod + Sync + Into<f32>>(call: &mut Call) -> Result<(), Fault> {
    let (cpu, resize, input) = (call.cpu, call.params::<Resize>(), call.input::<T>(0));
    let (rows, columns) = call.input::<Taps>(1).split_at(resize.rows.output as usize);
    let (output, [input_length, length]) = (call.output::<f32>(0), resize.row_lengths());
    let channels = resize.channels as usize;
    let parts = cpu.parts(output.len() / length, length + input_length / 2);
    cpu.split_with_scratch(parts, output, length, call.output(1), &|first, output, scratch| {
        let scratch: &mut [f32] = bytemuck::cast_slice_mut(scratch);
        let (blended, stretched) = scratch.split_at_mut(input_length + BLOCK);
        blended[input_length..].fill(0.0);
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let Taps { positions, weights } = rows[row % rows.len()];
            let [a, b, c, d] =
                positions.map(|source| resize.input_row(input, row, source as usize));
            cpu.vectorized(
                #[inline(always)]
                || {
                    for ((((sum, &a), &b), &c), &d) in
                        blended.iter_mut().zip(a).zip(b).zip(c).zip(d)
                    {
                        *sum = weigh([a.into(), b.into(), c.into(), d.into()], weights);
                    }
                    match channels {
                        1 => stretch::<1>(blended, columns, 1, stretched),
                        2..=4 => stretch::<4>(blended, columns, channels, stretched),
                        _ => stretch::<BLOCK>(blended, columns, channels, stretched),
                    }
                },
            );
            output.copy_from_slice(&stretched[..length]);
        }
    });
    Ok(())
}

/// Works in whole blocks of `N`: what spills past a pixel is overwritten by the next.
#[inline(always)]
fn stretch<const N: usize>(row: &[f32], columns: &[Taps], channels: usize, stretched: &mut [f32]) {
    let blocks = if N < BLOCK { 1 } else { channels.div_ceil(N) };
    for (column, &Taps { positions, weights }) in columns.iter().enumerate() {
        for offset in (0..blocks).map(|block| block * N) {
            let block = |tap: usize| -> [f32; N] {
                let start = positions[tap] as usize * channels + offset;
                row[start..start + N].as_chunks().0[0]
            };
            let (a, b, c, d) = (block(0), block(1), block(2), block(3));
            for (lane, sum) in stretched[column * channels + offset..][..N].iter_mut().enumerate() {
                *sum = weigh([a[lane], b[lane], c[lane], d[lane]], weights);
            }
        }
    }
}

#[inline(always)]
fn weigh([a, b, c, d]: [f32; 4], weights: [f32; 4]) -> f32 {
    a * weights[0] + b * weights[1] + c * weights[2] + d * weights[3]
}
