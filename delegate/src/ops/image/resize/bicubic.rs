//! Blends the sixteen pixels around each position: first down the columns, then along the row.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use flexlite_runtime::ElementType::F32;
use flexlite_runtime::kernels::lanes::{MOST_LANES, Rows};
use flexlite_runtime::kernels::math::Floats;
use flexlite_runtime::kernels::{Cpu, dispatch, resize::Resize, simd::Simd};
use flexlite_runtime::ops::resize::{Sampling, image_size};
use flexlite_runtime::{Call, Fault, Op, Planner, Result, kernel, with_element};

use super::taps::{Filter, Filtering, Taps};

/// The channels that are blended at once. Rows in scratch have this many to spare. Where pixels have
/// fewer, each lane of a vector gets a row.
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
        let [from, to] = resize.row_lengths().map(|length| (length + BLOCK) as u64);
        let floats = if channels < BLOCK { MOST_LANES as u64 * (2 * from + to) } else { from + to };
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
    let together = if channels < BLOCK { cpu.lanes() } else { 1 };
    let unit = length.saturating_mul(together);
    let parts = cpu.parts(output.len().div_ceil(unit), unit + together * input_length / 2);
    cpu.split_with_scratch(parts, output, unit, call.output(1), &|first, output, scratch| {
        let (blended, rest) =
            cast_slice_mut::<_, f32>(scratch).split_at_mut(together * (input_length + BLOCK));
        blended[together * input_length..].fill(0.0);
        for (output, group) in output.chunks_mut(unit).zip(first..) {
            let lines = blended.chunks_exact_mut(input_length).take(output.len() / length);
            for (blended, row) in lines.zip(group * together..) {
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
                    },
                );
            }
            let stretch = if channels < BLOCK { stretch_in_lanes } else { stretch_in_blocks };
            stretch(cpu, resize, columns, blended, rest, output);
        }
    });
    Ok(())
}

/// Stretches as many rows as a vector has lanes, or fewer.
fn stretch_in_lanes(
    cpu: Cpu,
    resize: &Resize,
    columns: &[Taps],
    rows: &[f32],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let ([input_length, length], channels) = (resize.row_lengths(), resize.channels as usize);
    let (spread, stretched) = scratch.split_at_mut(cpu.lanes() * input_length);
    let of = |width| Rows { count: output.len() / length, stride: width, width, places: &[] };
    let (from, to) = (of(input_length), of(length));
    from.spread(cpu, cast_slice(rows), cast_slice_mut(spread));
    dispatch!(cpu, |simd| blend_vectors(simd, spread, columns, channels, stretched));
    to.collect(cpu, cast_slice(stretched), cast_slice_mut(output));
}

#[inline(always)]
fn blend_vectors<S: Simd>(
    simd: S,
    from: &[f32],
    columns: &[Taps],
    channels: usize,
    to: &mut [f32],
) {
    let pixel = channels * S::LANES;
    for (&Taps { positions, weights }, to) in columns.iter().zip(to.chunks_exact_mut(pixel)) {
        for (channel, to) in to.chunks_exact_mut(S::LANES).enumerate() {
            let mut terms = [Floats::<S>::from_bits(simd, simd.splat(0)); 4];
            for (tap, term) in terms.iter_mut().enumerate() {
                let start = positions[tap] as usize * pixel + channel * S::LANES;
                let values = simd.load_f32(&from[start..start + S::LANES]);
                term.vectors = [simd.mul_f32(values, simd.splat_f32(weights[tap]))];
            }
            (terms[0] + terms[1] + terms[2] + terms[3]).store(to);
        }
    }
}

/// Stretches one row in whole blocks: what spills past a pixel is overwritten by the next.
fn stretch_in_blocks(
    cpu: Cpu,
    resize: &Resize,
    columns: &[Taps],
    row: &[f32],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let channels = resize.channels as usize;
    cpu.vectorized(
        #[inline(always)]
        || {
            for (column, &Taps { positions, weights }) in columns.iter().enumerate() {
                for offset in (0..channels.div_ceil(BLOCK)).map(|block| block * BLOCK) {
                    let block = |tap: usize| -> [f32; BLOCK] {
                        let start = positions[tap] as usize * channels + offset;
                        row[start..start + BLOCK].as_chunks().0[0]
                    };
                    let (a, b, c, d) = (block(0), block(1), block(2), block(3));
                    let sums = &mut scratch[column * channels + offset..][..BLOCK];
                    for (lane, sum) in sums.iter_mut().enumerate() {
                        *sum = weigh([a[lane], b[lane], c[lane], d[lane]], weights);
                    }
                }
            }
        },
    );
    output.copy_from_slice(&scratch[..output.len()]);
}

#[inline(always)]
fn weigh([a, b, c, d]: [f32; 4], weights: [f32; 4]) -> f32 {
    a * weights[0] + b * weights[1] + c * weights[2] + d * weights[3]
}
