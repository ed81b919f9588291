//! The list of objects that a detector reports.

use flexlite_kernels::suppression::{Candidate, Corners, Rule, intersection_over_union};

/// The best objects so far, best first. A place that is not used holds zeros.
pub struct Detections<'a> {
    boxes: &'a mut [Corners],
    classes: &'a mut [f32],
    scores: &'a mut [f32],
    count: usize,
}

impl<'a> Detections<'a> {
    /// Clears these lists, which have the same length, and keeps at most `most` objects in them.
    pub fn new(
        boxes: &'a mut [Corners],
        classes: &'a mut [f32],
        scores: &'a mut [f32],
        most: usize,
    ) -> Self {
        boxes.fill([0.0; 4]);
        classes.fill(0.0);
        scores.fill(0.0);
        Self { boxes, classes, scores: &mut scores[..most], count: 0 }
    }

    /// How many objects have entered the list and are still in it.
    pub fn count(&self) -> usize {
        self.count
    }

    pub(super) fn set(&mut self, place: usize, corners: Corners, class: u32, score: f32) {
        (self.boxes[place], self.classes[place], self.scores[place]) =
            (corners, class as f32, score);
    }

    /// Suppresses the boxes of one class, and merges those that are left into the list. The scratch
    /// is that of [`Rule::select`].
    pub fn add_class(
        &mut self,
        mut rule: Rule,
        class: u32,
        scores: impl Iterator<Item = f32>,
        corners: impl Fn(usize) -> Corners,
        [room, selected]: [&mut [Candidate]; 2],
    ) {
        let most = self.scores.len();
        // A box that cannot enter the full list suppresses only boxes that cannot either.
        if let Some(&worst) = self.scores.last().filter(|_| self.count == most) {
            rule.score_floor = worst;
        }
        let overlap = |a, b| intersection_over_union(corners(a), corners(b));
        for kept in rule.select(scores, &overlap, room, selected) {
            let place = self.scores[..self.count].partition_point(|&score| score >= kept.score);
            if place < most {
                self.count = most.min(self.count + 1);
                let moved = place..self.count - 1;
                self.boxes.copy_within(moved.clone(), place + 1);
                self.classes.copy_within(moved.clone(), place + 1);
                self.scores.copy_within(moved, place + 1);
                self.set(place, corners(kept.index as usize), class, kept.score);
            }
        }
    }
}
