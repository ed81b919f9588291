//! Places buffers in one arena, so that those alive at the same time do not overlap.

use alloc::{vec, vec::Vec};
use core::cmp::Reverse;

use crate::executor::ALIGNMENT;

/// A buffer that needs a place.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Its size in bytes.
    pub size: u64,
    /// The first step that uses it.
    pub first: usize,
    /// The last step that uses it.
    pub last: usize,
}

/// Requests are searched in blocks, most of which end before the one being placed begins.
const BLOCK: usize = 64;

/// The offset of each request, and the arena's size. Requests must be in order of first use.
///
/// The largest goes first, each into the lowest gap that it fits.
pub fn place(requests: &[Request]) -> (Vec<u64>, u64) {
    let block_ends: Vec<usize> = (requests.chunks(BLOCK))
        .map(|block| block.iter().fold(0, |end, request| end.max(request.last)))
        .collect();
    let mut order: Vec<usize> = (0..requests.len()).collect();
    crate::sort::by_key(&mut order, |&index| Reverse(requests[index].size));

    let mut offsets = vec![None; requests.len()];
    let mut taken: Vec<(u64, u64)> = Vec::new();
    let mut total = 0;
    for index in order {
        let request = requests[index];
        let started = requests.partition_point(|other| other.first <= request.last);
        let others = (0..started.div_ceil(BLOCK))
            .filter(|&block| block_ends[block] >= request.first)
            .flat_map(|block| block * BLOCK..started.min((block + 1) * BLOCK))
            .filter(|&other| requests[other].last >= request.first);
        taken.clear();
        taken.extend(others.filter_map(|other| Some((offsets[other]?, requests[other].size))));
        taken.sort_unstable();

        let mut offset = 0;
        for &(start, size) in &taken {
            if offset + request.size <= start {
                break;
            }
            offset = offset.max((start + size).next_multiple_of(ALIGNMENT as u64));
        }
        offsets[index] = Some(offset);
        total = total.max(offset + request.size);
    }
    (offsets.into_iter().flatten().collect(), total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_needs_only_two_neighbours_at_once() {
        let sizes = [640, 1280, 320, 960, 64];
        let chain =
            sizes.iter().zip(0..).map(|(&size, first)| Request { size, first, last: first + 1 });
        assert_eq!(place(&chain.collect::<Vec<_>>()).1, 640 + 1280);
    }

    #[test]
    fn buffers_alive_together_never_overlap() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut request = |index: usize| {
                let life =
                    if random.u8(..20) == 0 { random.usize(..150) } else { random.usize(..4) };
                Request { size: random.u64(1..5000), first: index / 2, last: index / 2 + life }
            };
            let requests: Vec<Request> = (0..300).map(&mut request).collect();
            let (offsets, total) = place(&requests);
            for (index, (a, &at)) in requests.iter().zip(&offsets).enumerate() {
                assert!(at % ALIGNMENT as u64 == 0 && at + a.size <= total, "seed {seed}");
                for (b, &other) in requests[..index].iter().zip(&offsets) {
                    let apart = at + a.size <= other || other + b.size <= at;
                    assert!(apart || b.last < a.first, "seed {seed}: {a:?} and {b:?}");
                }
            }
        }
    }
}
