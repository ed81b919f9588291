//! Hands the gradient of each resized pixel back to the pixels that it was made from.

use flexlite_runtime::ElementType::{F32, F64};
use flexlite_runtime::kernels::number::{Convert, Number};
use flexlite_runtime::ops::resize::{Sampling, image_size};
use flexlite_runtime::{Call, Fault, Op, Planner, Result, kernel, with_element};

use super::taps::{Filter, Filtering, Taps};
use crate::ops::image::with_channels;

/// Inputs: the gradients of resized images, and the original images or, for the nearest pixel,
/// their height and width.
pub struct Gradient {
    pub filter: Filter,
    pub sampling: Sampling,
}

impl Op for Gradient {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (gradients, element) = (node.input(0)?, node.output_info(0)?.element);
        let [batch, height, width, channels] = gradients.sizes()?;
        let (size, kernel) = if self.filter == Filter::Nearest {
            gradients.expect_element(element)?;
            let kernel = with_element!(element, [f32, f64, i32], |T| kernel!(add_back::<T>))?;
            (image_size(node, 1)?, kernel)
        } else {
            gradients.expect_element(F32)?;
            let [_, height, width, _] = node.input(1)?.sizes()?;
            let kernel = match (element, self.filter) {
                (F64, Filter::Cubic) => kernel!(share_back::<f64, f64>),
                (F64, _) => kernel!(share_back::<f32, f64>),
                _ => kernel!(share_back::<f32, f32>),
            };
            ([height, width], kernel)
        };
        let resize = self.sampling.between(size, [height, width], channels as u64)?;
        let output = node.output(0, element, &[batch, size[0], size[1], channels])?;
        if output.count() == 0 {
            return Ok(());
        }
        let filtering = Filtering { resize, taps: self.filter as u32 };
        let table = filtering.tabulate(node)?;
        node.emit(kernel, &filtering, &[gradients.storage, table], &[output.storage])
    }
}

fn add_back<T: Number>(call: &mut Call) -> Result<(), Fault> {
    spread::<T, T>(call, |gradient, _, _| gradient);
    Ok(())
}

/// The products are of type `P`, and their sums of type `T`.
fn share_back<P: Number, T: Number>(call: &mut Call) -> Result<(), Fault> {
    spread::<f32, T>(call, |gradient, by_row, by_column| {
        gradient.convert::<P>().times(by_row.convert()).times(by_column.convert()).convert()
    });
    Ok(())
}

/// Each thread takes some rows of the result, and skips the taps that fall in other rows.
fn spread<G: Number, T: Number>(call: &mut Call, share: impl Fn(G, f32, f32) -> T + Sync) {
    let (&Filtering { resize, taps }, gradients) = (call.params(), call.input::<G>(0));
    let (rows, columns) = call.input::<Taps>(1).split_at(resize.rows.output as usize);
    let ([length, resized_length], taps) = (resize.row_lengths(), taps as usize);
    let (output, height) = (call.output::<T>(0), resize.rows.input as usize);
    let cost = (gradients.len() / (output.len() / length)).saturating_mul(taps * taps);
    call.cpu.split(output, length, cost, |first, output| {
        output.fill(T::ZERO);
        for (row, gradients) in gradients.chunks(resized_length).enumerate() {
            let Taps { positions, weights } = rows[row % rows.len()];
            for (position, by_row) in positions.into_iter().zip(weights).take(taps) {
                let target = (row / rows.len() * height + position as usize).wrapping_sub(first);
                let Some(sums) = output.chunks_mut(length).nth(target) else { continue };
                with_channels(
                    resize.channels as usize,
                    #[inline(always)]
                    |channels| {
                        for (x, column) in columns.iter().enumerate() {
                            let pixel = &gradients[x * channels..][..channels];
                            for tap in 0..taps.min(4) {
                                let (at, by_column) =
                                    (column.positions[tap] as usize, column.weights[tap]);
                                for (channel, sum) in
                                    sums[at * channels..][..channels].iter_mut().enumerate()
                                {
                                    *sum = sum.plus(share(pixel[channel], by_row, by_column));
                                }
                            }
                        }
                    },
                );
            }
        }
    });
}
