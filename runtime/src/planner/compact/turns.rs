//! The steps that some choices come to, over blocks of memory that have no place yet.

use alloc::{collections::BTreeMap, vec, vec::Vec};
use core::ops::Range;

use flexlite_kernels::micro::Band;

use super::bands::Run;
use super::choices::{Choice, Way};
use super::place::Part;
use super::{Needs, Storage};
use crate::executor::Role;
use crate::steps::micro::IMAGES;

/// An operand of a turn. Blocks have the numbers of storages, and the bands of inner tensors follow those.
pub struct Use {
    pub role: Role,
    pub block: usize,
    pub bytes: Range<u64>,
}

/// A step, or one band of it.
pub struct Turn {
    pub step: usize,
    pub band: Option<Band>,
    pub uses: Vec<Use>,
}

pub struct Turns {
    pub turns: Vec<Turn>,
    /// By storage, the block that it starts.
    blocks: Vec<usize>,
    block_count: usize,
}

impl Turns {
    pub fn new(needs: &Needs, choices: &[Choice]) -> Self {
        let block_count = needs.lives.len();
        let mut turns = Self { turns: Vec::new(), blocks: (0..block_count).collect(), block_count };
        for Choice { steps, way, .. } in choices {
            let mut turn = turns.whole(needs, steps.start);
            match *way {
                Way::Whole => {}
                Way::InPlace(position) => {
                    turn.uses.retain(|it| it.role != Role::Output(0));
                    for image in turn.uses.iter_mut().filter(|it| it.role == Role::Input(position))
                    {
                        image.role = Role::Output(0);
                        turns.blocks[needs.draft.steps[steps.start].output(0).0] = image.block;
                    }
                }
                Way::Bands(count) => {
                    turns.add_bands(needs, steps, count);
                    continue;
                }
            }
            turns.turns.push(turn);
        }
        turns
    }

    fn whole(&self, needs: &Needs, step: usize) -> Turn {
        let operands = needs.draft.steps[step].operands.iter();
        let uses = operands.map(|&(role, it)| Use {
            role,
            block: self.blocks[it.0],
            bytes: 0..needs.len(it),
        });
        Turn { step, band: None, uses: uses.collect() }
    }

    fn new_block(&mut self) -> usize {
        self.block_count += 1;
        self.block_count - 1
    }

    fn add_bands(&mut self, needs: &Needs, steps: &Range<usize>, count: usize) {
        let run = Run::new(needs, steps.clone()).expect("it was a choice");
        // By member, the block of each band of inner results, with the bytes of the tensor that it holds.
        let mut pieces: Vec<Vec<(usize, Range<u64>)>> = vec![Vec::new(); steps.len()];
        for (index, rows) in run.cuts(count) {
            let (member, mut turn) = (&run.members[index], self.whole(needs, steps.start + index));
            let bytes =
                |rows: &Range<usize>, each: u64| rows.start as u64 * each..rows.end as u64 * each;
            let (read, written) = (
                bytes(&member.axis.reach(&rows), member.input_row),
                bytes(&rows, member.output_row),
            );
            turn.band = Some(Band {
                first: rows.start as u32,
                end: rows.end as u32,
                skipped: read.start as u32,
            });
            turn.uses.retain(|it| !matches!(it.role, Role::Input(IMAGES..)));
            for output in &mut turn.uses {
                match output.role {
                    Role::Output(0) if member.is_inner => {
                        (output.block, output.bytes) =
                            (self.new_block(), 0..written.end - written.start);
                        pieces[index].push((output.block, written.clone()));
                    }
                    Role::Output(0) => output.bytes = written.clone(),
                    Role::Output(_) => output.block = self.new_block(),
                    _ => {}
                }
            }
            for ((position, _), &(image, writer)) in
                needs.draft.steps[turn.step].images().zip(&member.images)
            {
                let whole = [(self.blocks[image.0], 0..needs.len(image))];
                let inner = writer.filter(|&writer| run.members[writer].is_inner);
                let parts = inner.map_or(&whole[..], |writer| &pieces[writer]).iter().filter_map(
                    |(block, held)| {
                        let (start, end) = (read.start.max(held.start), read.end.min(held.end));
                        (start < end).then(|| (*block, start - held.start..end - held.start))
                    },
                );
                let uses = parts.zip(position..).map(|((block, bytes), at)| Use {
                    role: Role::Input(at),
                    block,
                    bytes,
                });
                turn.uses.extend(uses);
            }
            self.turns.push(turn);
        }
    }

    /// For each block of the arena, which of its bytes are alive when.
    pub fn parts(&self, needs: &Needs) -> BTreeMap<usize, Vec<Part>> {
        let mut uses = BTreeMap::<usize, Vec<(usize, &Range<u64>)>>::new();
        for (time, turn) in self.turns.iter().enumerate() {
            for Use { block, bytes, .. } in &turn.uses {
                if *block >= self.blocks.len() || needs.is_in_arena(Storage(*block)) {
                    uses.entry(*block).or_default().push((time, bytes));
                }
            }
        }
        let parts = |uses: Vec<(usize, &Range<u64>)>| {
            let mut edges: Vec<u64> =
                uses.iter().flat_map(|(_, bytes)| [bytes.start, bytes.end]).collect();
            edges.sort_unstable();
            edges.dedup();
            let part = |edges: &[u64]| {
                let mut times =
                    uses.iter().filter(|(_, bytes)| bytes.contains(&edges[0])).map(|it| it.0);
                let first = times.next()?;
                Some(Part {
                    bytes: edges[0] as i64..edges[1] as i64,
                    first,
                    last: times.next_back().unwrap_or(first),
                })
            };
            edges.windows(2).filter_map(part).collect()
        };
        uses.into_iter().map(|(block, uses)| (block, parts(uses))).collect()
    }
}
