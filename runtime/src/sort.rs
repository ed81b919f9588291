//! One sort for all the lists whose speed hardly matters. Each use of the library's own would add
//! several kilobytes of code.

use core::cmp::Ordering;

use smallvec::SmallVec;

/// Sorts, and keeps equal items in their order.
pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    swaps.iter().enumerate().for_each(|(place, &other)| items.swap(place, other));
}

/// [`by`], from the least key up.
pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

/// For each place in turn, the place to swap it with.
#[inline(never)]
fn swaps(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> SmallVec<[usize; 16]> {
    let mut sources: SmallVec<[usize; 16]> = (0..len).collect();
    sources.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    for place in 0..len {
        // An item whose place is done has been swapped away from it.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    #[test]
    fn it_agrees_with_the_stable_sort() {
        let mut random = fastrand::Rng::with_seed(0);
        for len in 0..100 {
            let mut items: Vec<_> = (0..len).map(|position| (random.u8(..20), position)).collect();
            let mut wanted = items.clone();
            wanted.sort_by_key(|item| item.0);
            super::by_key(&mut items, |item| item.0);
            assert_eq!(items, wanted);
        }
    }
}
