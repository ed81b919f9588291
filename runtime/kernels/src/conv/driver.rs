//! The walk over blocks and panels, which every kind of number shares.

use super::layout::Panel;
use super::schedule::{Block, Schedule};
use super::tile::{Offsets, Product, Rows};
use crate::Cpu;
use crate::cpu::{Disjoint, share};
use bytemuck::{Pod, cast_slice_mut};

/// What differs between floats and the kinds of integers.
pub(super) trait Kind: Sync {
    type Output: Pod + Send;

    /// The input of a block for a dense layout: staged in `space`, or as it lies.
    fn stage_block<'a>(&'a self, block: &Block, space: &'a mut [u8]) -> &'a [u8];

    /// Stages the input of a block for one panel of a depthwise layout.
    fn stage_panel(&self, block: &Block, panel: &Panel, space: &mut [u8]);

    /// Computes the outputs of one panel for a block.
    fn compute(&self, work: Work<'_, Self::Output>);
}

/// One panel of one block.
pub(super) struct Work<'a, T> {
    pub product: Product<'a>,
    /// The rest of the panel's header.
    pub scales: &'a [i32],
    /// Room for a strip of sums.
    pub sums: &'a mut [i32],
    /// The panel's channels of each pixel.
    pub output: Rows<'a, T>,
    /// The first of those pixels, counted over all images.
    pub pixel: usize,
    /// The first of those channels.
    pub channel: usize,
}

pub(super) fn drive<T: Pod + Send>(
    cpu: Cpu,
    schedule: &Schedule,
    kind: &dyn Kind<Output = T>,
    packed: &[u8],
    output: &mut [T],
    scratch: &mut [u8],
) {
    let layout = &schedule.layout;
    let (height, width) = (schedule.rows.output as usize, schedule.columns.output as usize);
    let (outputs, sizes) =
        (layout.filter.outputs as usize, schedule.scratch_sizes().map(|bytes| bytes as usize));
    let count = [height, width, outputs]
        .into_iter()
        .try_fold(schedule.batches as usize, usize::checked_mul);
    assert!(count == Some(output.len()));
    assert!(schedule.block_rows == 1 || schedule.block_columns as usize >= width);
    if output.is_empty() {
        return;
    }
    let (output, is_depthwise) = (Disjoint::new(output), layout.is_depthwise());
    let steps = (!is_depthwise).then(|| layout.run_steps());
    cpu.fork(schedule.parts as usize, scratch, sizes.iter().sum(), &|part, parts, scratch| {
        let (space, scratch) = scratch.split_at_mut(sizes[0]);
        let (sums, scratch) = scratch.split_at_mut(sizes[1]);
        let (pixels, runs) = scratch.split_at_mut(sizes[2]);
        let (pixels, runs) = schedule.offsets(cast_slice_mut(pixels), cast_slice_mut(runs));
        let (pixels, runs, sums) = (Offsets::new(pixels), Offsets::new(runs), cast_slice_mut(sums));
        let (blocks, panels) = match schedule.shares_panels {
            0 => (share(schedule.block_count(), part, parts), 0..layout.panel_count()),
            _ => (0..schedule.block_count(), share(layout.panel_count(), part, parts)),
        };
        let panels = layout.panels().take(panels.end).skip(panels.start);
        for block in blocks.map(|index| schedule.block(index)) {
            let first_pixel =
                (block.image * height + block.rows.start) * width + block.columns.start;
            let count = block.rows.len() * block.columns.len();
            let mut compute = |panel: &Panel, input: &[u8]| {
                let lanes = panel.vectors * layout.lanes as usize;
                let (header, weights) =
                    packed[panel.bytes.clone()].split_at(lanes * layout.header_bytes());
                let (starts, scales) = header.split_at(4 * lanes);
                let product =
                    Product { input, pixels: pixels.slice(0..count), runs, steps, starts, weights };
                let start = first_pixel * outputs + panel.channels.start;
                // SAFETY: blocks cover different pixels of the output and panels different channels, and only one part
                // has both this block and this panel.
                let output = unsafe {
                    Rows::from_raw(output.at(start), outputs, count, panel.channels.len())
                };
                kind.compute(Work {
                    product,
                    scales: bytemuck::cast_slice(scales),
                    sums,
                    output,
                    pixel: first_pixel,
                    channel: panel.channels.start,
                });
            };
            if is_depthwise {
                for panel in panels.clone() {
                    kind.stage_panel(&block, &panel, space);
                    compute(&panel, space);
                }
            } else {
                let input = kind.stage_block(&block, space);
                let group_bytes = layout.filter.depth as usize * layout.dot.value_bytes();
                panels
                    .clone()
                    .for_each(|panel| compute(&panel, &input[panel.group * group_bytes..]));
            }
        }
    });
}
