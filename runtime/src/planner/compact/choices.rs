//! Weighs the RAM that bands save against the turns that they add.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::bands::Run;
use super::{MOST_STEPS, Needs};

/// The bytes of RAM that a turn must save. It takes about 150 bytes of flash and 1000 instructions.
const TURN: u64 = 128;

/// The same for writing over an input, which may take a copy of each window.
const OVERWRITING: u64 = TURN / 4;

/// The most steps that take turns.
const LONGEST_RUN: usize = 12;

const BAND_COUNTS: [usize; 8] = [2, 3, 4, 6, 8, 12, 24, 48];

/// How some steps run.
#[derive(Clone, Copy)]
pub enum Way {
    Whole,
    /// Over the image at this position.
    InPlace(u8),
    /// In about this many bands.
    Bands(usize),
}

#[derive(Clone)]
pub struct Choice {
    pub steps: Range<usize>,
    pub way: Way,
    peak: u64,
    cost: u64,
}

/// Every way to run every step and run of steps, in the order of their first steps.
fn all(needs: &Needs) -> Vec<Choice> {
    let (mut all, steps) = (Vec::new(), &needs.draft.steps);
    // Bands do not pay among steps that need no more than some step must have anyway.
    let is_fixed = |step: &usize| {
        steps[*step]
            .row_wise
            .is_none_or(|row_wise| row_wise.rows.is_none() && !row_wise.may_overwrite)
    };
    let floor = (0..steps.len())
        .filter(is_fixed)
        .fold(16 * TURN, |floor, step| floor.max(needs.alive[step]));
    for (first, step) in steps.iter().enumerate() {
        let (peak, output) = (needs.alive[first], step.output(0));
        all.push(Choice { steps: first..first + 1, way: Way::Whole, peak, cost: 0 });
        let is_spare = |&(position, image): &(u8, _)| {
            needs.dies_before(image, first + 1)
                && step.images().all(|other| other.0 == position || other.1 != image)
        };
        if step.row_wise.is_some_and(|row_wise| row_wise.may_overwrite)
            && needs.is_in_arena(output)
            && let Some((position, _)) = step.images().find(is_spare)
        {
            let (way, peak) = (Way::InPlace(position), peak - needs.len(output));
            all.push(Choice { steps: first..first + 1, way, peak, cost: OVERWRITING });
        }
        for end in (first + 1..=steps.len()).take(LONGEST_RUN) {
            let Some(run) = Run::new(needs, first..end) else { break };
            let mut least = needs.alive[first..end].iter().fold(0, |most, &bytes| bytes.max(most));
            for count in BAND_COUNTS {
                if least <= floor {
                    break;
                }
                let cuts = run.cuts(count);
                let cost = (cuts.len() - (end - first)) as u64 * TURN;
                if let Some(peak) = run.peak(&cuts).filter(|&peak| peak < least) {
                    all.push(Choice { steps: first..end, way: Way::Bands(count), peak, cost });
                    least = peak;
                }
                if cost > least {
                    break;
                }
            }
        }
    }
    all
}

/// The cheapest choices that run all `count` steps within `limit`, with their cost and their peak.
fn cheapest(all: &[Choice], count: usize, limit: u64) -> Option<(Vec<Choice>, (u64, u64))> {
    // For each number of steps: the cost, the peak and the last choice.
    let mut best: Vec<Option<((u64, u64), usize)>> = vec![None; count + 1];
    best[0] = Some(((0, 0), 0));
    for (index, choice) in all.iter().enumerate().filter(|(_, choice)| choice.peak <= limit) {
        let Some(((cost, peak), _)) = best[choice.steps.start] else { continue };
        let (new, old) =
            (((cost + choice.cost, peak.max(choice.peak)), index), &mut best[choice.steps.end]);
        *old = Some(old.map_or(new, |old| old.min(new)));
    }
    let (total, mut choices, mut end) = (best[count]?.0, Vec::new(), count);
    while end > 0 {
        let choice = &all[best[end]?.1];
        choices.push(choice.clone());
        end = choice.steps.start;
    }
    choices.reverse();
    Some((choices, total))
}

/// The few sequences of choices whose peak and cost together promise to be least, each with its cost.
pub fn best_few(needs: &Needs) -> Vec<(Vec<Choice>, u64)> {
    let (all, mut found, mut limit) = (all(needs), Vec::new(), Some(u64::MAX));
    while let Some((choices, (cost, peak))) =
        limit.and_then(|limit| cheapest(&all, needs.alive.len(), limit))
    {
        if cost > MOST_STEPS as u64 * TURN {
            break;
        }
        found.push((cost + peak, choices, cost));
        limit = peak.checked_sub(peak / 32 + 1);
    }
    found.sort_by_key(|found| found.0);
    found.into_iter().take(6).map(|(_, choices, cost)| (choices, cost)).collect()
}
