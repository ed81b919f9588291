//! Ops that pick the best boxes of an object detector.

use flexlite_kernels::suppression::Rule;

use super::named_options::NamedOptions;
use crate::ElementType::{F32, I8, U8};
use crate::model::schema::BuiltinOperator as Code;
use crate::ops::detection::{DetectObjects, NonMaxSuppression};
use crate::steps::detection::Manner;
use crate::{Lowering, OpRow, Result, Types, ensure};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::NON_MAX_SUPPRESSION_V4, Types::of(&[F32]), suppress),
    OpRow::builtin(Code::NON_MAX_SUPPRESSION_V5, Types::of(&[F32]), suppress),
    OpRow::custom("TFLite_Detection_PostProcess", Types::of(&[F32, I8, U8]), detect),
];

fn suppress(node: &mut Lowering) -> Result<()> {
    let is_soft = node.inputs.len() == 6;
    node.lower_to(NonMaxSuppression { is_soft, is_padded: true, manner: Manner::LiteRt })
}

fn detect(node: &mut Lowering) -> Result<()> {
    let options = NamedOptions::of(node)?;
    let most_overlap = options.float("nms_iou_threshold")?;
    ensure!(
        most_overlap > 0.0 && most_overlap <= 1.0,
        "nms_iou_threshold {most_overlap} is not above 0 and at most 1"
    );
    let score_floor = options.float("nms_score_threshold")?.next_down();
    let boxes_per_class = match options.has("detections_per_class")? {
        true => options.size("detections_per_class")?,
        false => 100,
    };
    let [y, x, height, width] =
        ["y_scale", "x_scale", "h_scale", "w_scale"].map(|name| options.float(name));
    node.lower_to(DetectObjects {
        scales: [y?, x?, height?, width?],
        classes: options.size("num_classes")?,
        rule: Rule { score_floor, most_overlap, sigma: 0.0 },
        most_boxes: options.size("max_detections")?,
        classes_per_box: options.size("max_classes_per_detection")?,
        boxes_per_class: options.flag("use_regular_nms")?.then_some(boxes_per_class),
    })
}
