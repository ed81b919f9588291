//! Steps that pick the best boxes of an object detector.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::suppression::{Candidate, Corners, Ranking, Rule, intersection_over_union};

use crate::{Call, Fault};

fn overlap_among(boxes: &[Corners]) -> impl Fn(usize, usize) -> f32 {
    |first, second| intersection_over_union(boxes[first], boxes[second])
}

/// The parameters of [`suppress`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Suppression {
    /// 1 for TensorFlow's rules, 0 for LiteRT's.
    pub follows_tensorflow: u32,
}

/// Reads boxes, scores, the overlap threshold, the score threshold and perhaps a sigma. Writes the
/// indices kept, perhaps their scores, and their number; then two lists of candidates as scratch.
pub fn suppress(call: &mut Call) -> Result<(), Fault> {
    let (boxes, scores) = (call.input::<Corners>(0), call.input::<f32>(1));
    let [threshold, score_floor, sigma] =
        [2, 3, 4].map(|position| call.input::<f32>(position).first().copied().unwrap_or(0.0));
    if sigma < 0.0 {
        return Err(Fault::new("sigma is negative"));
    }
    let rule = match call.params::<Suppression>().follows_tensorflow {
        0 => Rule::of_litert(threshold, score_floor, sigma),
        _ => Rule::of_tensorflow(threshold, score_floor, sigma),
    };
    let kept =
        rule.select(scores.iter().copied(), &overlap_among(boxes), call.output(3), call.output(4));
    let padded = || kept.iter().copied().chain(core::iter::repeat(Candidate::default()));
    call.output::<u32>(0).iter_mut().zip(padded()).for_each(|(index, kept)| *index = kept.index);
    call.output::<f32>(1).iter_mut().zip(padded()).for_each(|(score, kept)| *score = kept.score);
    call.output::<i32>(2).fill(kept.len() as i32);
    Ok(())
}

/// What the elements of an input stand for. Floats have a scale of 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Meaning {
    /// The size of one step.
    pub scale: f32,
    /// The element that stands for 0.
    pub zero_point: f32,
}

impl Meaning {
    fn of(self, element: impl Into<f32>) -> f32 {
        (element.into() - self.zero_point) * self.scale
    }
}

/// The parameters of [`decode_boxes`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Decoding {
    /// What the offsets stand for.
    pub offsets: Meaning,
    /// What the anchors stand for.
    pub anchors: Meaning,
    /// What the offsets of y, x, height and width were multiplied by.
    pub scales: [f32; 4],
}

/// Reads rows that start with four offsets, and anchors as centres and sizes. Writes corners.
pub fn decode_boxes<T: Pod + Into<f32>>(call: &mut Call) -> Result<(), Fault> {
    let decoding = call.params::<Decoding>();
    let (offsets, anchors) = (call.input::<T>(0), call.input::<[T; 4]>(1));
    let rows = offsets.chunks_exact(offsets.len() / anchors.len()).zip(anchors);
    for (number, (corners, (offsets, anchor))) in
        call.output::<Corners>(0).iter_mut().zip(rows).enumerate()
    {
        let anchor = anchor.map(|element| f64::from(decoding.anchors.of(element)));
        let offset =
            |i: usize| f64::from(decoding.offsets.of(offsets[i])) / f64::from(decoding.scales[i]);
        for axis in 0..2 {
            let centre = (offset(axis) * anchor[axis + 2] + anchor[axis]) as f32;
            let half = (0.5 * libm::exp(offset(axis + 2)) * anchor[axis + 2]) as f32;
            (corners[axis], corners[axis + 2]) = (centre - half, centre + half);
            if corners[axis] > corners[axis + 2] {
                return Err(Fault::at("an anchor has a negative size", number as i64));
            }
        }
    }
    Ok(())
}

/// The parameters of [`suppress_by_best_class`] and [`suppress_each_class`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Picking {
    /// Which boxes to drop.
    pub rule: Rule,
    /// What the scores stand for.
    pub scores: Meaning,
    /// The scores of one box.
    pub columns: u32,
    /// How many of them come before the first class.
    pub background: u32,
    /// The most boxes to report.
    pub most_boxes: u32,
    /// The places that each of them has in the outputs.
    pub classes_per_box: u32,
}

/// The outputs of a detector, where a place that is not used holds zeros.
struct Detections<'a> {
    boxes: &'a mut [Corners],
    classes: &'a mut [f32],
    scores: &'a mut [f32],
}

impl<'a> Detections<'a> {
    fn cleared(call: &mut Call<'a>) -> Self {
        let [boxes, classes, scores] = [0, 1, 2].map(|position| call.output::<f32>(position));
        [&mut *boxes, classes, scores].into_iter().for_each(|output| output.fill(0.0));
        let boxes = boxes.as_chunks_mut().0;
        Self { boxes, classes, scores }
    }

    fn set(&mut self, place: usize, corners: Corners, class: u32, score: f32) {
        (self.boxes[place], self.classes[place], self.scores[place]) =
            (corners, class as f32, score);
    }

    /// Moves all but the last of the places from `start` to `end` back by one.
    fn make_room(&mut self, start: usize, end: usize) {
        self.boxes.copy_within(start..end - 1, start + 1);
        self.classes.copy_within(start..end - 1, start + 1);
        self.scores.copy_within(start..end - 1, start + 1);
    }
}

/// Suppresses once, by each box's best score, and reports the best classes of the boxes kept.
///
/// Reads corners and scores. Writes boxes, classes, scores and the number of boxes; then two lists
/// of candidates as scratch.
pub fn suppress_by_best_class<T: Pod + PartialOrd + Into<f32>>(
    call: &mut Call,
) -> Result<(), Fault> {
    let (picking, boxes, scores) = (call.params::<Picking>(), call.input(0), call.input::<T>(1));
    let (columns, places) = (picking.columns as usize, picking.classes_per_box as usize);
    let row = |number: usize| &scores[number * columns..][picking.background as usize..columns];
    let best = (0..boxes.len()).map(|number| picking.scores.of(largest(row(number))));
    let (room, mut detections) = (call.output(4), Detections::cleared(call));
    let kept = picking.rule.select(best, &overlap_among(boxes), room, call.output(5));
    for (rank, number) in kept.iter().map(|kept| kept.index as usize).enumerate() {
        let scores = row(number).iter().map(|&score| picking.scores.of(score));
        let classes = Ranking::new(room, scores, f32::NEG_INFINITY);
        for (place, class) in (rank * places..(rank + 1) * places).zip(classes) {
            detections.set(place, boxes[number], class.index, class.score);
        }
    }
    call.output::<f32>(3).fill(kept.len() as f32);
    Ok(())
}

/// Keeps a maximum in each of many lanes, so that the loop vectorises for floats too.
fn largest<T: Copy + PartialOrd>(values: &[T]) -> T {
    const LANES: usize = 16;
    let larger = |a: T, b: &T| if *b > a { *b } else { a };
    let Some(&last) = values.last_chunk::<LANES>() else {
        return values.iter().fold(values[0], larger);
    };
    let lanes = (values.as_chunks::<LANES>().0.iter())
        .fold(last, |lanes, chunk| core::array::from_fn(|i| larger(lanes[i], &chunk[i])));
    lanes.iter().fold(lanes[0], larger)
}

/// Suppresses within each class, and reports the best of all classes. Its operands are those of
/// [`suppress_by_best_class`].
pub fn suppress_each_class<T: Pod + Into<f32>>(call: &mut Call) -> Result<(), Fault> {
    let (picking, boxes, scores) = (call.params::<Picking>(), call.input(0), call.input::<T>(1));
    let (room, selected, mut detections) =
        (call.output(4), call.output(5), Detections::cleared(call));
    let (mut rule, mut count, most) = (picking.rule, 0, picking.most_boxes as usize);
    let columns = if boxes.is_empty() { 0 } else { picking.columns };
    for (column, class) in (picking.background..columns).zip(0..) {
        let scores = scores[column as usize..].iter().step_by(columns as usize);
        let scores = scores.map(|&score| picking.scores.of(score));
        for kept in rule.select(scores, &overlap_among(boxes), room, selected) {
            let place = detections.scores[..count].partition_point(|&score| score >= kept.score);
            if place < most {
                count = most.min(count + 1);
                detections.make_room(place, count);
                detections.set(place, boxes[kept.index as usize], class, kept.score);
            }
        }
        // A box that cannot enter the full list suppresses only boxes that cannot either.
        if let Some(&worst) = detections.scores[..count].last().filter(|_| count == most) {
            rule.score_floor = worst;
        }
    }
    call.output::<f32>(3).fill(count as f32);
    Ok(())
}
