//! Steps that pick the best boxes of an object detector.

mod anchors;
mod detections;

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::suppression::{Candidate, Corners, Ranking, Rule, intersection_over_union};

use self::anchors::Boxes;
pub use self::anchors::{Decoding, Meaning};
pub use self::detections::Detections;
use crate::{Call, Fault};

/// Whose rules a suppression follows. Its number is the parameter of [`suppress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// [`Rule::of_litert`].
    LiteRt,
    /// [`Rule::of_tensorflow`].
    TensorFlow,
    /// TensorFlow's, with a square matrix of overlaps in place of the boxes.
    GivenOverlaps,
}

/// TensorFlow's rule for boxes, whose overlaps lie between 0 and 1.
pub fn tensorflow_rule(threshold: f32, score_floor: f32, sigma: f32) -> Result<Rule, Fault> {
    match threshold {
        0.0..=1.0 => Ok(Rule::of_tensorflow(threshold, score_floor, sigma)),
        _ => Err(Fault::new("iou_threshold is not between 0 and 1")),
    }
}

/// Reads boxes, scores, the overlap threshold, the score threshold and perhaps a sigma. Writes the
/// indices kept, perhaps their scores, and their number; then two lists of candidates as scratch.
pub fn suppress(call: &mut Call) -> Result<(), Fault> {
    let (numbers, scores) = (call.input::<f32>(0), call.input::<f32>(1));
    let [threshold, score_floor, sigma] =
        [2, 3, 4].map(|position| call.input::<f32>(position).first().copied().unwrap_or(0.0));
    if sigma < 0.0 {
        return Err(Fault::new("sigma is negative"));
    }
    let boxes = numbers.as_chunks().0;
    let measured = |a: usize, b: usize| intersection_over_union(boxes[a], boxes[b]);
    let given = |a: usize, b: usize| numbers[a * scores.len() + b];
    let follows = |manner: Manner| *call.params::<u32>() == manner as u32;
    let (rule, overlap): (_, &dyn Fn(_, _) -> _) = if follows(Manner::LiteRt) {
        (Rule::of_litert(threshold, score_floor, sigma), &measured)
    } else if follows(Manner::TensorFlow) {
        (tensorflow_rule(threshold, score_floor, sigma)?, &measured)
    } else {
        (Rule::of_tensorflow(threshold, score_floor, sigma), &given)
    };
    let kept = rule.select(scores.iter().copied(), overlap, call.output(3), call.output(4));
    let padded = || kept.iter().copied().chain(core::iter::repeat(Candidate::default()));
    call.output::<u32>(0).iter_mut().zip(padded()).for_each(|(index, kept)| *index = kept.index);
    call.output::<f32>(1).iter_mut().zip(padded()).for_each(|(score, kept)| *score = kept.score);
    call.output::<i32>(2).fill(kept.len() as i32);
    Ok(())
}

/// The parameters of [`suppress_by_best_class`] and [`suppress_each_class`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Picking {
    /// How to find the boxes.
    pub decoding: Decoding,
    /// Which boxes to drop.
    pub rule: Rule,
    /// What the scores stand for.
    pub scores: Meaning,
    /// The number of boxes.
    pub count: u32,
    /// The scores of one box.
    pub columns: u32,
    /// How many of them come before the first class.
    pub background: u32,
    /// The most boxes that one suppression keeps.
    pub most_kept: u32,
    /// The most boxes to report.
    pub most_boxes: u32,
    /// The places that each of them has in the outputs.
    pub classes_per_box: u32,
}

/// The operands of a detector's step, apart from its scores and its count.
struct Detector<'a> {
    boxes: Boxes<'a>,
    detections: Detections<'a>,
    /// A float for each box.
    spare: &'a mut [f32],
    room: &'a mut [Candidate],
    selected: &'a mut [Candidate],
}

impl<'a> Detector<'a> {
    fn new(call: &mut Call<'a>, most: u32) -> Result<Self, Fault> {
        let picking = call.params::<Picking>();
        let (spare, corners) = call.output::<f32>(4).split_at_mut(picking.count as usize);
        let (selected, room) = call.output(5).split_at_mut(picking.most_kept as usize);
        let corners: &mut [Corners] = corners.as_chunks_mut().0;
        let boxes = Boxes::new(&picking.decoding, [call.input(0), call.input(2)], corners)?;
        let detections =
            Detections::new(call.output(0), call.output(1), call.output(2), most as usize);
        Ok(Self { boxes, detections, spare, room, selected })
    }
}

/// Suppresses once, by each box's best score, and reports the best classes of the boxes kept.
///
/// Reads offsets, scores and anchors. Writes boxes, classes, scores and the number of boxes; then
/// five floats for each box, and candidates, as scratch.
pub fn suppress_by_best_class<T: Pod + Sync + PartialOrd + Into<f32>>(
    call: &mut Call,
) -> Result<(), Fault> {
    let (picking, scores) = (call.params::<Picking>(), call.input::<T>(1));
    let Detector { boxes, mut detections, spare: best, room, selected } =
        Detector::new(call, picking.most_boxes * picking.classes_per_box)?;
    let (columns, places) = (picking.columns as usize, picking.classes_per_box as usize);
    let row = |number: usize| &scores[number * columns..][picking.background as usize..columns];
    call.cpu.split(best, 1, 8 + columns * size_of::<T>() / 8, |first, best| {
        for (best, number) in best.iter_mut().zip(first..) {
            *best = picking.scores.of(largest(row(number)));
        }
    });
    let overlap = |a, b| intersection_over_union(boxes.get(a), boxes.get(b));
    let kept = picking.rule.select(best.iter().copied(), &overlap, room, selected);
    for (rank, number) in kept.iter().map(|kept| kept.index as usize).enumerate() {
        let scores = row(number).iter().map(|&score| picking.scores.of(score));
        let classes = Ranking::new(room, scores, f32::NEG_INFINITY);
        for (place, class) in (rank * places..(rank + 1) * places).zip(classes) {
            detections.set(place, boxes.get(number), class.index, class.score);
        }
    }
    call.output::<f32>(3).fill(kept.len() as f32);
    Ok(())
}

/// Keeps a maximum in each of many lanes, so that the loop vectorises for floats too.
#[inline(always)]
fn largest<T: Copy + PartialOrd>(values: &[T]) -> T {
    const LANES: usize = 16;
    let larger = |a: T, b: &T| if *b > a { *b } else { a };
    let Some(mut lanes) = values.last_chunk::<LANES>().copied() else {
        return values.iter().fold(values[0], larger);
    };
    for chunk in values.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            lanes[lane] = larger(lanes[lane], &chunk[lane]);
        }
    }
    lanes.iter().fold(lanes[0], larger)
}

/// Suppresses within each class, and reports the best of all classes. Its operands are those of
/// [`suppress_by_best_class`].
pub fn suppress_each_class<T: Pod + Into<f32>>(call: &mut Call) -> Result<(), Fault> {
    let (picking, scores) = (call.params::<Picking>(), call.input::<T>(1));
    let Detector { boxes, mut detections, room, selected, .. } =
        Detector::new(call, picking.most_boxes)?;
    let columns = if scores.is_empty() { 0 } else { picking.columns };
    for (column, class) in (picking.background..columns).zip(0..) {
        let scores = scores[column as usize..].iter().step_by(columns as usize);
        let scores = scores.map(|&score| picking.scores.of(score));
        detections.add_class(picking.rule, class, scores, |at| boxes.get(at), [room, selected]);
    }
    call.output::<f32>(3).fill(detections.count() as f32);
    Ok(())
}
