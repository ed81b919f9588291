//! Cuts a run of steps into bands of rows, and tells the memory that they then need.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use flexlite_kernels::micro::PIECES;
use flexlite_kernels::window::Axis;
use smallvec::SmallVec;

use super::{Needs, Storage};

/// One of the steps.
pub struct Member {
    pub axis: Axis,
    /// The bytes in a row of its images, and in one of its results.
    pub input_row: u64,
    pub output_row: u64,
    /// Its images, each with the member that writes it.
    pub images: SmallVec<[(Storage, Option<usize>); 2]>,
    pub output: Storage,
    /// Whether only members read its results, so that each band of them can lie anywhere.
    pub is_inner: bool,
    scratch: u64,
}

/// Consecutive steps that can all work in bands.
pub struct Run<'a> {
    needs: &'a Needs<'a>,
    steps: Range<usize>,
    pub members: Vec<Member>,
}

/// A member, and the rows that it computes in one turn.
pub type Cut = (usize, Range<usize>);

impl<'a> Run<'a> {
    pub fn new(needs: &'a Needs<'a>, steps: Range<usize>) -> Option<Self> {
        let mut members: Vec<Member> = Vec::new();
        for step in &needs.draft.steps[steps.clone()] {
            let (axis, output) = (step.row_wise?.rows?, step.output(0));
            let writer = |image| members.iter().position(|member| member.output == image);
            let images: SmallVec<[_; 2]> =
                step.images().map(|(_, image)| (image, writer(image))).collect();
            let input = images.first().map(|&(image, _): &(Storage, _)| needs.len(image))?;
            // A reshape may have changed what a row is.
            let mut writers = images.iter().filter_map(|&(_, writer)| writer);
            (writers.all(|writer| members[writer].axis.output == axis.input) && input < 1 << 32)
                .then_some(())?;
            members.push(Member {
                axis,
                input_row: input / u64::from(axis.input),
                output_row: needs.len(output) / u64::from(axis.output),
                images,
                output,
                is_inner: needs.dies_before(output, steps.end),
                scratch: needs.len(step.output(1)),
            });
        }
        Some(Self { needs, steps, members })
    }

    /// The turns for about `count` bands. Each member keeps just ahead of its readers, and all start at the same pace.
    pub fn cuts(&self, count: usize) -> Vec<Cut> {
        let (count, members) = (count as i64, &self.members);
        let (mut cuts, mut done, mut goals) =
            (Vec::new(), vec![0; members.len()], vec![None; members.len()]);
        for band in -count..=count + 1 {
            // Goals count rows in units of `1 / count`, and may lie before the image.
            goals.fill(None);
            for (index, Member { axis, images, .. }) in members.iter().enumerate().rev() {
                let all = i64::from(axis.output) * count;
                let mut goal =
                    goals[index].unwrap_or(i64::from(axis.output) * band).clamp(-all, all);
                if band > count {
                    goal = all;
                }
                goals[index] = Some(goal);
                let reach = (axis.span() as i64 - i64::from(axis.padding)) * count;
                let demand =
                    (goal - count).saturating_mul(axis.stride.into()).saturating_add(reach);
                for &writer in images.iter().filter_map(|(_, writer)| writer.as_ref()) {
                    goals[writer] = goals[writer].max(Some(demand));
                }
            }
            for (index, (goal, done)) in goals.iter().flatten().zip(&mut done).enumerate() {
                let end = (goal / count).max(0) as usize;
                if end > *done {
                    cuts.push((index, core::mem::replace(done, end)..end));
                }
            }
        }
        cuts
    }

    /// The most bytes that are alive in any turn. `None` if one would read too many pieces.
    pub fn peak(&self, cuts: &[Cut]) -> Option<u64> {
        let (Self { needs, steps, members }, first) = (self, &self.members[0]);
        let in_arena = |storage, bytes| if needs.is_in_arena(storage) { bytes } else { 0 };
        let mut alive = needs.alive[steps.start]
            - first.scratch
            - in_arena(first.output, needs.len(first.output));
        // By member, where each of its turns so far has ended, and the first byte of its images that it still needs.
        let (mut ends, mut needed) = (vec![Vec::new(); members.len()], vec![0; members.len()]);
        let mut peak = 0;
        for (index, rows) in cuts {
            let member @ Member { axis, images, .. } = &members[*index];
            alive += in_arena(member.output, rows.len() as u64 * member.output_row);
            peak = peak.max(alive + member.scratch);
            ends[*index].push(rows.end);
            let read = axis.reach(rows);
            for writer in
                images.iter().filter_map(|image| image.1).filter(|&writer| members[writer].is_inner)
            {
                let piece = |row: usize| ends[writer].partition_point(|&end| end <= row);
                (read.is_empty() || piece(read.end - 1) - piece(read.start) < PIECES)
                    .then_some(())?;
            }
            let spent = |needed: &[u64]| -> u64 {
                let distinct = images
                    .iter()
                    .enumerate()
                    .filter(|(at, image)| *at == 0 || **image != images[0]);
                let dying = distinct
                    .map(|(_, image)| image)
                    .filter(|image| needs.dies_before(image.0, steps.end));
                let spent = |image: &(Storage, _)| {
                    let readers = members
                        .iter()
                        .zip(needed)
                        .filter(|(member, _)| member.images.contains(image));
                    readers.map(|(_, &needed)| needed).min().unwrap_or(0)
                };
                dying.map(spent).sum()
            };
            let before = spent(&needed);
            let next = axis.reach(&(rows.end..rows.end + 1)).start.min(read.end);
            needed[*index] = member.input_row
                * if rows.end < axis.output as usize { next as u64 } else { axis.input.into() };
            alive = alive.saturating_sub(spent(&needed) - before);
        }
        Some(peak)
    }
}
