//! Lays out the arena of a microcontroller.
//!
//! A step that works row by row may write over its input, and a run of such steps may take turns in bands of rows. A
//! tensor between them then never exists as a whole, and one before or after them only holds the rows that are still, or
//! already, needed. No row is computed twice.

mod bands;
mod choices;
mod place;
mod turns;

use alloc::{vec, vec::Vec};
use core::ops::Range;

use flexlite_kernels::window::Axis;

use self::turns::{Turns, Use};
use super::Storage;
use super::draft::{Draft, Home, PendingStep};
use crate::executor::{Region, Role};
use crate::steps::micro::{BAND, IMAGES};

/// Placing takes quadratic time. So a stage of more steps keeps its tensors whole, and bands add no
/// more turns than this.
pub(super) const MOST_STEPS: usize = 1024;

/// What the planner may do with one of the [steps](crate::steps::micro) that work row by row.
#[derive(Clone, Copy)]
pub struct RowWise {
    /// Which rows of its images each row of results reads, if it can work in bands.
    pub rows: Option<Axis>,
    /// Whether its results may start where one of its images does.
    pub may_overwrite: bool,
}

/// The steps of a draft, and what they need of the arena if each runs as a whole.
struct Needs<'a> {
    draft: &'a Draft<'a>,
    /// By storage, the steps from its first use to its last. Empty unless it is in the arena.
    lives: Vec<Range<usize>>,
    /// By step, the bytes that are alive.
    alive: Vec<u64>,
}

impl<'a> Needs<'a> {
    fn new(draft: &'a Draft<'a>, places: &[Option<(Region, usize)>]) -> Self {
        let mut lives = vec![0..0; draft.storages.len()];
        for (step, pending) in draft.steps.iter().enumerate() {
            for &(_, Storage(storage)) in
                pending.operands.iter().filter(|(_, it)| places[it.0].is_none())
            {
                lives[storage] =
                    if lives[storage].is_empty() { step } else { lives[storage].start }..step + 1;
            }
        }
        let mut alive = vec![0; draft.steps.len()];
        for (life, storage) in lives.iter().zip(&draft.storages) {
            alive[life.clone()].iter_mut().for_each(|bytes| *bytes += storage.len);
        }
        Self { draft, lives, alive }
    }

    fn len(&self, storage: Storage) -> u64 {
        self.draft.storages[storage.0].len
    }

    fn is_in_arena(&self, storage: Storage) -> bool {
        !self.lives[storage.0].is_empty()
    }

    /// Whether a storage is in the arena, and no step from `end` on needs it.
    fn dies_before(&self, storage: Storage, end: usize) -> bool {
        self.is_in_arena(storage) && self.lives[storage.0].end <= end
    }
}

impl PendingStep {
    /// The images of a step that works row by row, each with its position.
    fn images(&self) -> impl Iterator<Item = (u8, Storage)> {
        self.operands.iter().filter_map(|&(role, storage)| match role {
            Role::Input(position @ IMAGES..) => Some((position, storage)),
            _ => None,
        })
    }

    fn output(&self, position: u8) -> Storage {
        let found = self.operands.iter().find(|(role, _)| *role == Role::Output(position));
        found.map_or(Storage::NONE, |&(_, storage)| storage)
    }
}

/// Rewrites the steps, and places all operands that have no place yet. Gives the size of the arena.
pub(super) fn lay_out(draft: &mut Draft, places: &mut Vec<Option<(Region, usize)>>) -> u64 {
    let needs = Needs::new(draft, places);
    // An estimate knows nothing of gaps, so the best few are placed in earnest.
    let placed = choices::best_few(&needs).into_iter().map(|(choices, cost)| {
        let turns = Turns::new(&needs, &choices);
        let (offsets, size) = place::place(&turns.parts(&needs));
        (size + cost, size, offsets, turns)
    });
    let (_, size, offsets, turns) =
        placed.min_by_key(|placed| placed.0).expect("whole steps are always a choice");

    let whole = core::mem::take(&mut draft.steps);
    for turn in turns.turns {
        let mut operands = smallvec::SmallVec::new();
        let band = turn.band.map(|band| {
            let offset = draft.add_data(bytemuck::bytes_of(&band), align_of_val(&band));
            (Role::Input(BAND), size_of_val(&band) as u64, (Region::Data, offset))
        });
        let uses = turn.uses.into_iter().map(|Use { role, block, bytes }| {
            let place = match (offsets.get(&block), places.get(block)) {
                (None, Some(&Some((region, start)))) => (region, start + bytes.start as usize),
                _ => (Region::Buffer(0), (offsets[&block] + bytes.start as i64) as usize),
            };
            (role, bytes.end - bytes.start, place)
        });
        for (role, len, place) in Vec::from_iter(uses.chain(band)) {
            operands.push((role, draft.add_storage(Home::Computed, len)));
            places.push(Some(place));
        }
        draft.steps.push(PendingStep { operands, ..whole[turn.step] });
    }
    size
}
