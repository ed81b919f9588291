//! Non-maximum suppression.

use bytemuck::{Pod, Zeroable};
use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{F16, F32, I32};
use flexlite_runtime::kernels::number::Real;
use flexlite_runtime::kernels::suppression::Corners;
use flexlite_runtime::ops::detection::{NonMaxSuppression, candidates, threshold};
use flexlite_runtime::ops::elementwise::Cast;
use flexlite_runtime::steps::detection::{Detections, Manner, tensorflow_rule};
use flexlite_runtime::{Call, DynamicCall, DynamicOp, Fault, Form, Op, Planner, Result, Types};
use flexlite_runtime::{ensure, kernel, shape};

use crate::ops::compose::cast_input;

const SINGLE: Types = Types::of(&[F32]);
const NARROW: Types = Types::of(&[F16, F32]);

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("CombinedNonMaxSuppression", SINGLE, |node| {
        let (pads_per_class, clips) = (node.op.get("pad_per_class")?, node.op.get("clip_boxes")?);
        node.lower_to(Combined { pads_per_class, clips })
    }),
    KernelRow::new("NonMaxSuppression", SINGLE, |node| {
        let threshold = node.op.get::<f32>("iou_threshold")?;
        let threshold = node.scalar(threshold)?;
        node.inputs.push(Some(threshold));
        by_boxes(node)
    }),
    KernelRow::new("NonMaxSuppressionV2", NARROW, by_boxes),
    KernelRow::new("NonMaxSuppressionV3", NARROW, by_boxes),
    KernelRow::new("NonMaxSuppressionV4", NARROW, by_boxes),
    KernelRow::new("NonMaxSuppressionV5", NARROW, by_boxes),
    KernelRow::new("NonMaxSuppressionWithOverlaps", SINGLE, |node| {
        lower(node, Manner::GivenOverlaps)
    }),
];

fn by_boxes(node: &mut KernelNode) -> Result<()> {
    lower(node, Manner::TensorFlow)
}

fn lower(node: &mut KernelNode, manner: Manner) -> Result<()> {
    if node.inputs.len() == 4 {
        let score_floor = node.scalar(f32::MIN)?;
        node.inputs.push(Some(score_floor));
    }
    for position in (0..node.inputs.len()).filter(|&position| position != 2) {
        cast_input(node, position, &[F32])?;
    }
    let (is_soft, is_padded) =
        (node.inputs.len() == 6, node.op.get_or("pad_to_max_output_size", false)?);
    let types = if is_soft { &[I32, F32][..] } else { &[I32] };
    let lists: smallvec::SmallVec<[_; 2]> =
        types.iter().map(|&element| node.tensor(element)).collect();
    let count = node.output(lists.len()).unwrap_or_else(|_| node.tensor(I32));
    let inputs = node.inputs.clone();
    node.add(
        NonMaxSuppression { is_soft, is_padded, manner },
        inputs,
        lists.iter().copied().chain([count]),
    );
    for (position, mut list) in lists.into_iter().enumerate() {
        if !is_padded {
            list = node.compute(Form::dynamic(Front), [list, count], types[position]);
        }
        let output = node.output(position)?;
        node.add(Cast, [list], [output]);
    }
    Ok(())
}

/// Inputs: a vector, and how many of its elements to keep. A slice would be planned anew for each count.
struct Front;

impl DynamicOp for Front {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (list, count) = (call.input(0)?, shape::size(call.input(1)?.scalar::<i32>()?)?);
        let output = call.output_bytes(0, list.element(), &[count.min(list.count())])?;
        output.copy_from_slice(&list.bytes()[..output.len()]);
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Suppresses within each class of each image, and reports the best of all classes.
///
/// Inputs: boxes as `[batch, boxes, 1 or classes, 4]`, scores as `[batch, boxes, classes]`, the most
/// to keep for a class and in all, an overlap threshold and a score threshold. Gives boxes, scores,
/// classes, and how many each image has.
struct Combined {
    /// Whether the lists are no longer than all classes together can fill.
    pads_per_class: bool,
    /// Whether the boxes that are reported are cut to the image.
    clips: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Combining {
    count: u32,
    classes: u32,
    /// The boxes that go with one row of scores: one, or one for each class.
    variants: u32,
    places: u32,
    clips: u32,
}

impl Op for Combined {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (boxes, scores) = (node.input(0)?, node.input(1)?);
        let ([batch, count, classes], [_, _, variants, _]) = (scores.sizes()?, boxes.sizes()?);
        boxes.expect_shape(&[batch, count, if variants == 1 { 1 } else { classes }, 4])?;
        let (per_class, total) = (shape::size(node.int(2)?)?, shape::size(node.int(3)?)?);
        ensure!(per_class > 0 && total > 0, "the most boxes to keep must be positive");
        let places =
            if self.pads_per_class { total.min(per_class.saturating_mul(classes)) } else { total };
        let inputs = [boxes.storage, scores.storage, threshold(node, 4)?, threshold(node, 5)?];
        let outputs = [
            node.output(0, F32, &[batch, places, 4])?.storage,
            node.output(1, F32, &[batch, places])?.storage,
            node.output(2, F32, &[batch, places])?.storage,
            node.output(3, I32, &[batch])?.storage,
            candidates(node, count),
            candidates(node, count.min(per_class).min(places)),
        ];
        let [count, classes, variants, places] =
            [count, classes, variants, places].map(|n| n as u32);
        let combining = Combining { count, classes, variants, places, clips: self.clips.into() };
        node.emit(kernel!(combined), &combining, &inputs, &outputs)
    }
}

fn combined(call: &mut Call) -> Result<(), Fault> {
    let Combining { count, classes, variants, places, clips } = *call.params();
    let [count, classes, variants, places] = [count, classes, variants, places].map(|n| n as usize);
    let (boxes, scores) = (call.input::<Corners>(0), call.input::<f32>(1));
    let rule = tensorflow_rule(call.input(2)[0], call.input(3)[0], 0.0)?;
    let (kept, kept_scores, kept_classes) =
        (call.output::<Corners>(0), call.output::<f32>(1), call.output::<f32>(2));
    let (room, selected) = (call.output(4), call.output(5));
    for (image, found) in call.output::<i32>(3).iter_mut().enumerate() {
        let own = || image * places..(image + 1) * places;
        let mut detections = Detections::new(
            &mut kept[own()],
            &mut kept_classes[own()],
            &mut kept_scores[own()],
            places,
        );
        let scores = &scores[image * count * classes..][..count * classes];
        for class in 0..classes.min(scores.len()) {
            let boxes = &boxes[image * count * variants + class % variants..];
            let scores = scores[class..].iter().step_by(classes).copied();
            detections.add_class(
                rule,
                class as u32,
                scores,
                |at| boxes[at * variants],
                [room, selected],
            );
        }
        *found = detections.count() as i32;
    }
    if clips == 1 {
        kept.as_flattened_mut().iter_mut().for_each(|edge| *edge = edge.within(0.0, 1.0));
    }
    Ok(())
}
