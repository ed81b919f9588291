//! Places blocks whose parts are alive at different times, so that one can grow into another as that is used up.

use alloc::{collections::BTreeMap, vec::Vec};
use core::cmp::Reverse;
use core::ops::Range;

/// Enough for any element.
const ALIGNMENT: i64 = 8;

/// Some bytes of a block, with the first and the last turn that use them.
#[derive(Clone, Debug)]
pub struct Part {
    pub bytes: Range<i64>,
    pub first: usize,
    pub last: usize,
}

/// The offset of each block, and the size of the arena. The parts of a block must be in order.
pub fn place(blocks: &BTreeMap<usize, Vec<Part>>) -> (BTreeMap<usize, i64>, u64) {
    let extent = |parts: &[Part]| parts[parts.len() - 1].bytes.end - parts[0].bytes.start;
    let mut by_size: Vec<(usize, &[Part])> =
        blocks.iter().map(|(&block, parts)| (block, &parts[..])).collect();
    by_size.sort_by_key(|(_, parts)| Reverse(extent(parts)));
    // A chain of large tensors packs best link by link, with the small ones around it afterwards.
    let (mut by_time, large) =
        (by_size.clone(), by_size.first().map_or(0, |(_, parts)| extent(parts) / 4));
    by_time
        .sort_by_key(|(_, parts)| if extent(parts) >= large { parts[0].first } else { usize::MAX });
    let tries = [(&by_size, false), (&by_size, true), (&by_time, false), (&by_time, true)];
    let placed = tries.into_iter().map(|(order, prefers_top)| in_order(order, prefers_top));
    placed.min_by_key(|&(_, size)| size).expect("there are some")
}

/// Puts each block where the arena grows least, at either end.
fn in_order(order: &[(usize, &[Part])], prefers_top: bool) -> (BTreeMap<usize, i64>, u64) {
    let (mut offsets, mut placed, mut arena) = (BTreeMap::new(), Vec::<Part>::new(), 0..0);
    let (down, up) = (|at: i64| at & -ALIGNMENT, |at: i64| (at + ALIGNMENT - 1) & -ALIGNMENT);
    for &(block, parts) in order {
        let (start, end) = (parts[0].bytes.start, parts[parts.len() - 1].bytes.end);
        // The offsets strictly between each pair would overlap something.
        let mut barred = Vec::new();
        for own in parts {
            let others =
                placed.iter().filter(|other| other.first <= own.last && own.first <= other.last);
            barred.extend(others.map(|it| {
                (down(it.bytes.start - own.bytes.end), up(it.bytes.end - own.bytes.start))
            }));
        }
        barred.sort_unstable();
        let wish = if prefers_top { down(arena.end - end) } else { up(arena.start - start) };
        let (mut candidates, mut free) = (Vec::new(), i64::MIN);
        for (below, above) in barred {
            if free <= below {
                candidates.push(wish.clamp(free, below));
            }
            free = free.max(above);
        }
        candidates.push(wish.max(free));
        let grown = |offset: i64| arena.start.min(offset + start)..arena.end.max(offset + end);
        let rank = |&offset: &i64| (grown(offset).end - grown(offset).start, offset.abs_diff(wish));
        let offset = candidates.into_iter().min_by_key(rank).expect("there is room above all else");
        arena = grown(offset);
        placed.extend(parts.iter().map(|part| Part {
            bytes: part.bytes.start + offset..part.bytes.end + offset,
            ..*part
        }));
        offsets.insert(block, offset);
    }
    offsets.values_mut().for_each(|offset| *offset -= down(arena.start));
    (offsets, (arena.end - down(arena.start)) as u64)
}
