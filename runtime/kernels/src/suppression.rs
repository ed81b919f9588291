//! Non-maximum suppression: keeps the best boxes, and drops those that overlap a better one.

use bytemuck::{Pod, Zeroable};

/// Two opposite corners of a box, as `[y, x, y, x]`.
pub type Corners = [f32; 4];

/// The area that two boxes share, over the area that they cover. An empty box overlaps nothing.
pub fn intersection_over_union(first: Corners, second: Corners) -> f32 {
    let ordered = |[y1, x1, y2, x2]: Corners| [y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)];
    let area =
        |[top, left, bottom, right]: Corners| (bottom - top).max(0.0) * (right - left).max(0.0);
    let (a, b) = (ordered(first), ordered(second));
    if area(a) <= 0.0 || area(b) <= 0.0 {
        return 0.0;
    }
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared)
}

/// A box and its score.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    /// Its position among the scores.
    pub index: u32,
    /// Its score, after any decay.
    pub score: f32,
    /// How many of the selected boxes it has been compared with.
    compared: u32,
}

impl Candidate {
    fn beats(self, other: Self) -> bool {
        self.score > other.score || (self.score == other.score && self.index < other.index)
    }
}

/// Gives up candidates from the highest score down, and the lower index first among equals. It is
/// a binary heap, since few of them are ever asked for.
pub struct Ranking<'a>(&'a mut [Candidate]);

impl<'a> Ranking<'a> {
    /// Ranks the scores that are above `floor`. `room` has a place for each score.
    pub fn new(room: &'a mut [Candidate], scores: impl Iterator<Item = f32>, floor: f32) -> Self {
        let mut len = 0;
        for (score, index) in scores.zip(0..).filter(|&(score, _)| score > floor) {
            room[len] = Candidate { index, score, compared: 0 };
            len += 1;
        }
        let mut ranking = Self(&mut room[..len]);
        (0..len / 2).rev().for_each(|position| ranking.sink(position));
        ranking
    }

    fn sink(&mut self, mut parent: usize) {
        loop {
            let children = (2 * parent + 1..self.0.len()).take(2);
            let better =
                |best: usize, i: usize| if self.0[i].beats(self.0[best]) { i } else { best };
            let best = children.fold(parent, better);
            if best == parent {
                return;
            }
            self.0.swap(parent, best);
            parent = best;
        }
    }
}

impl Iterator for Ranking<'_> {
    type Item = Candidate;

    fn next(&mut self) -> Option<Candidate> {
        let last = *self.0.split_off_last_mut()?;
        let best = self.0.first_mut().map_or(last, |first| core::mem::replace(first, last));
        self.sink(0);
        Some(best)
    }
}

/// Which boxes to drop.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rule {
    /// A box needs a score above this.
    pub score_floor: f32,
    /// A box is dropped if it overlaps a selected one by more than this.
    pub most_overlap: f32,
    /// If positive, each lesser overlap multiplies a score by `exp(-overlap² / (2 sigma))`.
    pub sigma: f32,
}

impl Rule {
    /// LiteRT drops a box whose overlap reaches the threshold, whatever sigma is.
    pub fn of_litert(overlap_threshold: f32, score_floor: f32, sigma: f32) -> Self {
        Self { score_floor, most_overlap: overlap_threshold.next_down(), sigma }
    }

    /// TensorFlow drops a box whose overlap passes the threshold, and only if sigma is 0.
    pub fn of_tensorflow(overlap_threshold: f32, score_floor: f32, sigma: f32) -> Self {
        let most_overlap = if sigma > 0.0 { f32::INFINITY } else { overlap_threshold };
        Self { score_floor, most_overlap, sigma }
    }

    /// Fills the front of `selected` with the boxes to keep, best first, and returns that part.
    /// `room` has a place for each score, and `overlap` takes a candidate and a selected box.
    pub fn select<'a>(
        self,
        scores: impl Iterator<Item = f32>,
        overlap: &dyn Fn(usize, usize) -> f32,
        room: &mut [Candidate],
        selected: &'a mut [Candidate],
    ) -> &'a [Candidate] {
        let mut ranking = Ranking::new(room, scores, self.score_floor);
        let mut count = 0;
        while let Some(&best) = ranking.0.first().filter(|_| count < selected.len()) {
            let mut unseen = selected[best.compared as usize..count].iter().rev();
            let score = unseen.try_fold(best.score, |score, other| {
                self.weigh(score, overlap(best.index as usize, other.index as usize))
            });
            match score {
                Some(score) if score != best.score => {
                    ranking.0[0] = Candidate { score, compared: count as u32, ..best };
                    ranking.sink(0);
                    continue;
                }
                Some(_) => {
                    selected[count] = best;
                    count += 1;
                }
                None => {}
            }
            ranking.next();
        }
        &selected[..count]
    }

    /// What is left of a score after one overlap, unless the box is dropped.
    fn weigh(self, mut score: f32, overlap: f32) -> Option<f32> {
        if overlap > self.most_overlap {
            return None;
        }
        if self.sigma > 0.0 {
            score *= libm::expf(-0.5 / self.sigma * overlap * overlap);
        }
        (score > self.score_floor).then_some(score)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn a_ranking_is_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..40 {
            let scores: Vec<f32> = (0..len).map(|_| random.u8(0..6).into()).collect();
            let mut expected: Vec<usize> = (0..len).filter(|&i| scores[i] > 0.0).collect();
            expected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            let mut room = [Candidate::default(); 40];
            let ranking = Ranking::new(&mut room, scores.iter().copied(), 0.0);
            assert_eq!(ranking.map(|found| found.index as usize).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn the_rules_differ_at_the_threshold_and_when_soft() {
        let boxes = [[0.0, 0.0, 1.0, 2.0], [0.0, 0.0, 1.0, 1.0], [0.0, 0.0, 1.0, 2.0]];
        let overlap = |a: usize, b: usize| intersection_over_union(boxes[a], boxes[b]);
        let cases: [(Rule, &[f32]); 4] = [
            (Rule::of_litert(0.5, 0.0, 0.0), &[0.9]),
            (Rule::of_litert(0.5, 0.0, 0.5), &[0.9]),
            (Rule::of_tensorflow(0.5, 0.0, 0.0), &[0.9, 0.8]),
            (Rule::of_tensorflow(0.5, 0.0, 0.5), &[0.9, 0.623_040_6, 0.200_553_36]),
        ];
        for (rule, expected) in cases {
            let [room, selected] = &mut [[Candidate::default(); 3]; 2];
            let kept = rule.select([0.9, 0.8, 0.7].into_iter(), &overlap, room, selected);
            assert_eq!(
                kept.iter().map(|kept| kept.score).collect::<Vec<_>>(),
                expected,
                "{rule:?}"
            );
        }
    }
}
