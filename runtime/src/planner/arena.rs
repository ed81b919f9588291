//! Places buffers in one arena, so that those alive at the same time do not overlap.

use alloc::{vec, vec::Vec};
use core::cmp::Reverse;

use crate::{executor::ALIGNMENT, sort, tensor::class_of};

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

/// The offset of each request, and the arena's size. Requests must be in order of first use.
pub fn place(requests: &[Request]) -> (Vec<u64>, u64) {
    // Placing by size takes time for each pair that is alive together, and a wide fan has too many.
    let later =
        requests.iter().enumerate().map(|(index, it)| started_by(requests, it.last) - index);
    match later.map(|count| count as u64).sum::<u64>() <= 256 * requests.len() as u64 + (1 << 18) {
        true => by_size(requests),
        false => by_time(requests),
    }
}

/// How many requests are first used no later than this step.
fn started_by(requests: &[Request], step: usize) -> usize {
    requests.partition_point(|request| request.first <= step)
}

/// The largest goes first, each into the lowest gap that it fits.
fn by_size(requests: &[Request]) -> (Vec<u64>, u64) {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    sort::by_key(&mut order, |&index| Reverse(requests[index].size));

    // A binary tree over the requests, with the step after the last use of any placed below a node.
    let leaves = requests.len().next_power_of_two();
    let mut ends = vec![0; 2 * leaves];
    let (mut offsets, mut total) = (vec![0; requests.len()], 0);
    let (mut open, mut taken) = (Vec::new(), Vec::<(u64, u64)>::new());
    for index in order {
        let (request, started) = (requests[index], started_by(requests, requests[index].last));
        open.push((1, leaves));
        while let Some((node, width)) = open.pop() {
            let first = node * width - leaves;
            match width {
                _ if ends[node] <= request.first || first >= started => {}
                1 => taken.push((offsets[first], requests[first].size)),
                _ => open.extend([(2 * node + 1, width / 2), (2 * node, width / 2)]),
            }
        }
        taken.sort_unstable();

        let mut offset = 0;
        for (start, size) in taken.drain(..) {
            if offset + request.size <= start {
                break;
            }
            offset = offset.max((start + size).next_multiple_of(ALIGNMENT as u64));
        }
        (offsets[index], total) = (offset, total.max(offset + request.size));
        for level in 0..=leaves.ilog2() {
            let end = &mut ends[(leaves + index) >> level];
            *end = (*end).max(request.last + 1);
        }
    }
    (offsets, total)
}

/// Each in turn takes the place of an earlier one of its size class, or else a new place.
fn by_time(requests: &[Request]) -> (Vec<u64>, u64) {
    let mut ending: Vec<usize> = (0..requests.len()).collect();
    sort::by_key(&mut ending, |&index| requests[index].last);
    let mut ending = ending.into_iter().peekable();
    let (mut offsets, mut total, mut free) = (Vec::new(), 0u64, Vec::<Vec<u64>>::new());
    for request in requests {
        while let Some(ended) = ending.next_if(|&index| requests[index].last < request.first) {
            free[class_of(requests[ended].size).0].push(offsets[ended]);
        }
        let (class, capacity) = class_of(request.size);
        free.resize(free.len().max(class + 1), Vec::new());
        offsets.push(free[class].pop().unwrap_or(total));
        total = total.max(offsets[offsets.len() - 1].saturating_add(capacity));
    }
    (offsets, total)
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
    fn wide_fans_in_turn_share_their_places() {
        const WIDTH: usize = 50_000;
        let request = |first| Request { size: 64, first, last: first / WIDTH * WIDTH + WIDTH - 1 };
        assert_eq!(place(&Vec::from_iter((0..3 * WIDTH).map(request))).1, 64 * WIDTH as u64);
    }

    #[test]
    fn buffers_alive_together_never_overlap() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut request = |index: usize| {
                let life =
                    if random.u8(..20) == 0 { random.usize(..150) } else { random.usize(..4) };
                Request { size: random.u64(1..5000), first: index / 2, last: index / 2 + life }
            };
            let requests: Vec<Request> = (0..300).map(&mut request).collect();
            let (offsets, total) = [by_size, by_time][seed as usize % 2](&requests);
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
