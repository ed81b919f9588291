//! Non-maximum suppression, alone and as the last stage of a single-shot detector.

use flexlite_kernels::suppression::{Candidate, Rule};

use crate::ElementType::{F32, I32};
use crate::steps::detection::{self as steps, Decoding, Meaning, Picking, Suppression};
use crate::{Op, Operand, Planner, Result, Storage, ensure, kernel, shape, with_element};

/// Takes boxes, scores, the most to keep, an overlap threshold, a score threshold and, if soft, a
/// sigma. Gives the indices kept, if soft their scores, and their number. Lists are padded with 0.
pub struct NonMaxSuppression {
    /// Whether overlaps may lower a score as well as drop a box.
    pub is_soft: bool,
    /// Whether to use [`Rule::of_tensorflow`] in place of [`Rule::of_litert`].
    pub follows_tensorflow: bool,
}

impl Op for NonMaxSuppression {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (boxes, scores) = (node.input(0)?, node.input(1)?);
        let [count] = scores.sizes()?;
        boxes.expect_shape(&[count, 4])?;
        boxes.expect_element(F32)?;
        scores.expect_element(F32)?;
        let mut inputs =
            [boxes.storage, scores.storage, Storage::NONE, Storage::NONE, Storage::NONE];
        for position in 3..5 + usize::from(self.is_soft) {
            let setting = node.input(position)?;
            setting.expect_element(F32)?;
            setting.expect_shape(&[])?;
            inputs[position - 1] = setting.storage;
        }
        let most = shape::size(node.int(2)?)?;
        let outputs = [
            node.output(0, I32, &[most])?.storage,
            if self.is_soft { node.output(1, F32, &[most])?.storage } else { Storage::NONE },
            node.output(1 + usize::from(self.is_soft), I32, &[])?.storage,
            candidates(node, count),
            candidates(node, count.min(most)),
        ];
        let suppression = Suppression { follows_tensorflow: self.follows_tensorflow.into() };
        node.emit(kernel!(steps::suppress), &suppression, &inputs, &outputs)
    }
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
        let boxes = self.decode(node)?;
        let (count, scores) = (boxes.shape[0], node.input(1)?);
        let [_, _, columns] = scores.sizes()?;
        scores.expect_shape(&[1, count, columns])?;
        let Self { classes, most_boxes, classes_per_box, .. } = *self;
        ensure!(
            classes > 0 && matches!(columns.checked_sub(classes), Some(0 | 1)),
            "{scores} does not hold the scores of {classes} classes"
        );
        ensure!(classes_per_box > 0, "a box needs at least one class");
        let places = shape::element_count(&[most_boxes, classes_per_box])?;
        let outputs = [
            node.output(0, F32, &[1, places, 4])?.storage,
            node.output(1, F32, &[1, places])?.storage,
            node.output(2, F32, &[1, places])?.storage,
            node.output(3, F32, &[1])?.storage,
            candidates(node, count.max(classes)),
            candidates(node, count.min(most_boxes).min(self.boxes_per_class.unwrap_or(count))),
        ];
        let picking = Picking {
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
        node.emit(kernel, &picking, &[boxes.storage, scores.storage], &outputs)
    }
}

impl DetectObjects {
    fn decode<'g>(&self, node: &mut Planner<'_, 'g>) -> Result<Operand<'g>> {
        let (offsets, anchors) = (node.input(0)?, node.input(2)?);
        let [batch, count, width] = offsets.sizes()?;
        ensure!(batch == 1 && width >= 4, "expected one batch of boxes, not {offsets}");
        anchors.expect_element(offsets.element)?;
        anchors.expect_shape(&[count, 4])?;
        let boxes = node.temporary(F32, &[count, 4])?;
        let decoding = Decoding {
            offsets: meaning(&offsets)?,
            anchors: meaning(&anchors)?,
            scales: self.scales,
        };
        let kernel =
            with_element!(offsets.element, [f32, i8, u8], |T| kernel!(steps::decode_boxes::<T>))?;
        node.emit(kernel, &decoding, &[offsets.storage, anchors.storage], &[boxes.storage])?;
        Ok(boxes)
    }
}

fn meaning(operand: &Operand) -> Result<Meaning> {
    if operand.element == F32 {
        return Ok(Meaning { scale: 1.0, zero_point: 0.0 });
    }
    let affine = operand.affine()?;
    Ok(Meaning { scale: affine.scale, zero_point: affine.zero_point as f32 })
}

fn candidates(node: &mut Planner, count: usize) -> Storage {
    node.scratch(count as u64 * size_of::<Candidate>() as u64)
}
