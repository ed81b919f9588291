//! Non-maximum suppression, alone and as the last stage of a single-shot detector.

use flexlite_kernels::suppression::{Candidate, Corners, Rule};

use crate::ElementType::{F32, I8, I32, U8};
use crate::steps::detection::{self as steps, Decoding, Manner, Meaning, Picking};
use crate::{Error, Op, Operand, Planner, Result, Storage, ensure, kernel, shape, with_element};

/// Takes boxes, scores, the most to keep, an overlap threshold, a score threshold and, if soft, a
/// sigma. Gives the indices kept, if soft their scores, and their number. Lists are padded with 0.
pub struct NonMaxSuppression {
    /// Whether overlaps may lower a score as well as drop a box.
    pub is_soft: bool,
    /// Whether the lists have the most to keep as their length even if there are fewer boxes.
    pub is_padded: bool,
    /// Whose rules it follows.
    pub manner: Manner,
}

impl Op for NonMaxSuppression {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (boxes, scores) = (node.input(0)?, node.input(1)?);
        let [count] = scores.sizes()?;
        boxes
            .expect_shape(&[count, if self.manner == Manner::GivenOverlaps { count } else { 4 }])?;
        boxes.expect_element(F32)?;
        scores.expect_element(F32)?;
        let mut inputs =
            [boxes.storage, scores.storage, Storage::NONE, Storage::NONE, Storage::NONE];
        for position in 3..5 + usize::from(self.is_soft) {
            inputs[position - 1] = threshold(node, position)?;
        }
        let most = shape::size(node.int(2)?)?;
        let most = if self.is_padded { most } else { most.min(count) };
        let outputs = [
            node.output(0, I32, &[most])?.storage,
            if self.is_soft { node.output(1, F32, &[most])?.storage } else { Storage::NONE },
            node.output(1 + usize::from(self.is_soft), I32, &[])?.storage,
            candidates(node, count),
            candidates(node, count.min(most)),
        ];
        node.emit(kernel!(steps::suppress), &(self.manner as u32), &inputs, &outputs)
    }
}

/// The input at this position, which must be a float scalar.
pub fn threshold(node: &mut Planner, position: usize) -> Result<Storage> {
    let setting = node.input(position)?;
    setting.expect_element(F32)?;
    setting.expect_shape(&[])?;
    Ok(setting.storage)
}

/// Takes a detector's box offsets, class scores and anchors. Gives the best boxes, their classes,
/// their scores and their number.
pub struct DetectObjects {
    /// What the offsets of y, x, height and width were multiplied by.
    pub scales: [f32; 4],
    /// The classes, apart from a background class that may come before them.
    pub classes: usize,
    /// Which boxes to drop.
    pub rule: Rule,
    /// The most boxes to report.
    pub most_boxes: usize,
    /// The most classes to report for a box.
    pub classes_per_box: usize,
    /// If set, each class is suppressed on its own, and keeps at most this many boxes.
    pub boxes_per_class: Option<usize>,
}

impl Op for DetectObjects {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (offsets, scores, anchors) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let [batch, count, width] = offsets.sizes()?;
        ensure!(batch == 1 && width >= 4, "expected one batch of boxes, not {offsets}");
        anchors.expect_element(offsets.element)?;
        anchors.expect_shape(&[count, 4])?;
        let [_, _, columns] = scores.sizes()?;
        scores.expect_shape(&[1, count, columns])?;
        let Self { classes, most_boxes, classes_per_box, .. } = *self;
        ensure!(
            classes > 0 && matches!(columns.checked_sub(classes), Some(0 | 1)),
            "{scores} does not hold the scores of {classes} classes"
        );
        ensure!(classes_per_box > 0, "a box needs at least one class");
        let most_kept = count.min(most_boxes).min(self.boxes_per_class.unwrap_or(count));
        let places = shape::element_count(&[most_boxes, classes_per_box])?;
        let outputs = [
            node.output(0, F32, &[1, places, 4])?.storage,
            node.output(1, F32, &[1, places])?.storage,
            node.output(2, F32, &[1, places])?.storage,
            node.output(3, F32, &[1])?.storage,
            node.scratch(count as u64 * (size_of::<Corners>() + size_of::<f32>()) as u64),
            candidates(node, most_kept + count.max(classes)),
        ];
        let decoding = Decoding {
            offsets: meaning(&offsets)?,
            anchors: meaning(&anchors)?,
            scales: self.scales,
            width: width as u32,
        };
        let picking = Picking {
            decoding,
            count: count as u32,
            most_kept: most_kept as u32,
            rule: self.rule,
            scores: meaning(&scores)?,
            columns: columns as u32,
            background: (columns - classes) as u32,
            most_boxes: most_boxes as u32,
            classes_per_box: classes_per_box as u32,
        };
        let kernel =
            with_element!(scores.element, [f32, i8, u8], |T| match self.boxes_per_class {
                Some(_) => kernel!(steps::suppress_each_class::<T>),
                None => kernel!(steps::suppress_by_best_class::<T>),
            })?;
        node.emit(kernel, &picking, &[offsets.storage, scores.storage, anchors.storage], &outputs)
    }
}

fn meaning(operand: &Operand) -> Result<Meaning> {
    let element = operand.element as u32;
    match operand.element {
        F32 => Ok(Meaning { element, scale: 1.0, zero_point: 0.0 }),
        I8 | U8 => {
            let affine = operand.affine()?;
            Ok(Meaning { element, scale: affine.scale, zero_point: affine.zero_point as f32 })
        }
        other => Err(Error::unsupported_type(other)),
    }
}

/// Scratch for this many candidates.
pub fn candidates(node: &mut Planner, count: usize) -> Storage {
    node.scratch(count as u64 * size_of::<Candidate>() as u64)
}
