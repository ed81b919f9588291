//! Draws a random part of an image that covers enough of some object in it.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{I8, I16, I32, I64, U8};
use flexlite_runtime::kernels::math::{round_ties_even, sqrt};
use flexlite_runtime::kernels::random::{Philox, Variate};
use flexlite_runtime::kernels::suppression::Corners;
use flexlite_runtime::ops::elementwise::Cast;
use flexlite_runtime::{DynamicCall, DynamicOp, Form, Result, Types, ensure, invalid, shape};

use crate::ops::random::place;

const SIZES: Types = Types::of(&[I8, I16, I32, I64, U8]);

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("SampleDistortedBoundingBox", SIZES, lower),
    KernelRow::new("SampleDistortedBoundingBoxV2", SIZES, lower),
    KernelRow::new("StatelessSampleDistortedBoundingBox", SIZES, lower),
];

fn lower(node: &mut KernelNode) -> Result<()> {
    let form = Distort {
        aspect_ratios: node.op.get("aspect_ratio_range")?,
        areas: node.op.get("area_range")?,
        attempts: node.op.get("max_attempts")?,
        needs_objects: !node.op.get::<bool>("use_image_if_no_bounding_boxes")?,
    };
    ensure!(
        form.aspect_ratios.iter().all(|&ratio| ratio > 0.0),
        "aspect_ratio_range must be positive"
    );
    ensure!(
        form.areas.iter().all(|&area| area > 0.0 && area <= 1.0),
        "area_range must be above 0 and at most 1"
    );
    ensure!(form.attempts > 0, "max_attempts must be positive");
    let coverage = match node.optional_input(2) {
        Some(coverage) => coverage,
        None => {
            let coverage = node.op.get::<f32>("min_object_covered")?;
            node.scalar(coverage)?
        }
    };
    // A stateful op moves on by a block for each attempt that it may make.
    let attempts = node.scalar(form.attempts as u64)?;
    node.inputs.push(Some(attempts));
    let place = place::of(node, |call| call.input(call.inputs.len() - 1)?.scalar())?;
    let (inputs, [begin, size]) =
        ([node.input(0)?, node.input(1)?, coverage, place], [I32; 2].map(|it| node.tensor(it)));
    let outputs = [node.output(0)?, node.output(1)?, node.output(2)?];
    node.add(Form::dynamic(form), inputs, [begin, size, outputs[2]]);
    node.add(Cast, [begin], [outputs[0]]);
    node.add(Cast, [size], [outputs[1]]);
    Ok(())
}

/// Inputs: an image's shape, the boxes of its objects, the share of one that must be covered, and a
/// place in a random stream. Gives the start and the size of a slice, and the same as a box.
struct Distort {
    /// The range of the width over the height.
    aspect_ratios: [f32; 2],
    /// The range of the share of the image.
    areas: [f32; 2],
    /// After this many failures, the whole image is taken.
    attempts: usize,
    /// Whether it is an error to have no boxes. Otherwise the image is then the object.
    needs_objects: bool,
}

/// The top, left, bottom and right edges, in pixels.
type Edges = [i64; 4];

impl DynamicOp for Distort {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (image, boxes, coverage) =
            (call.input(0)?, call.input(1)?, call.input(2)?.scalar::<f32>()?);
        let [height, width, _] = image.ints()?[..] else {
            return Err(invalid!("image_size must have 3 values, unlike {image}"));
        };
        shape::from_ints([height, width])?;
        ensure!(matches!(boxes.shape(), [_, _, 4]), "expected [batch, boxes, 4], not {boxes}");
        ensure!(coverage >= 0.0, "min_object_covered must not be negative");
        let edges = boxes.as_slice::<f32>()?;
        ensure!(edges.iter().all(|edge| (0.0..=1.0).contains(edge)), "a box is outside the image");
        ensure!(!edges.is_empty() || !self.needs_objects, "there are no boxes");
        let objects: &[Corners] =
            if edges.is_empty() { &[[0.0, 0.0, 1.0, 1.0]] } else { edges.as_chunks().0 };
        let scales = [height, width, height, width].map(|length| length as f32);
        let covers = |part: Edges, object: &Corners| {
            let object: Edges = core::array::from_fn(|i| (object[i] * scales[i]) as i64);
            let shared = core::array::from_fn(|i| {
                if i < 2 { part[i].max(object[i]) } else { part[i].min(object[i]) }
            });
            let shared =
                if shared[0] > shared[2] || shared[1] > shared[3] { 0.0 } else { area(shared) };
            area(object) >= 1.0 && shared / area(object) >= coverage
        };

        let mut random =
            Random { start: bytemuck::pod_read_unaligned(call.input(3)?.bytes()), drawn: 0 };
        let mut chosen = [0, 0, height, width];
        for _ in 0..self.attempts {
            call.invocation.check_cancelled()?;
            let part = self.draw(&mut random, height, width);
            if let Some(part) =
                part.filter(|&part| objects.iter().any(|object| covers(part, object)))
            {
                chosen = part;
                break;
            }
        }
        let [top, left, bottom, right] = chosen.map(|edge| edge as i32);
        call.output(0, &[3])?.copy_from_slice(&[top, left, 0]);
        call.output(1, &[3])?.copy_from_slice(&[bottom - top, right - left, -1]);
        let corners: Corners = core::array::from_fn(|i| chosen[i] as f32 / scales[i]);
        call.output(2, &[1, 1, 4])?.copy_from_slice(&corners);
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

fn area([top, left, bottom, right]: Edges) -> f32 {
    ((bottom - top) * (right - left)) as f32
}

impl Distort {
    /// One attempt, which uses random words just as TensorFlow's does.
    fn draw(&self, random: &mut Random, image_height: i64, image_width: i64) -> Option<Edges> {
        let [narrowest, widest] = self.aspect_ratios;
        let ratio = f32::uniform([random.word(); 4])[0] * (widest - narrowest) + narrowest;
        let [least, most] =
            self.areas.map(|share| share * image_width as f32 * image_height as f32);
        if self.areas[0] > self.areas[1] || image_height * image_width == 0 {
            return None;
        }
        let nearest = |length: f32| i64::from(round_ties_even(length) as i32);
        let width_for = |height: i64| nearest(height as f32 * ratio);
        let area_for = |height: i64| (height * width_for(height)) as f32;

        let [lowest, mut highest] = [least, most].map(|area| nearest(sqrt(area / ratio)));
        if width_for(highest) > image_width {
            highest = ((image_width as f64 + 0.5 - 1e-7) / f64::from(ratio)) as i32 as i64;
            highest -= i64::from(width_for(highest) > image_width);
        }
        let highest = highest.min(image_height);
        let mut height =
            if lowest < highest { lowest + random.below(highest - lowest + 1) } else { highest };
        // Rounding may have taken the area just out of its range.
        height += i64::from(area_for(height) < least);
        height -= i64::from(area_for(height) > most);
        let width = width_for(height);
        let fits = (1..=image_height).contains(&height) && (1..=image_width).contains(&width);
        (fits && (least..=most).contains(&area_for(height))).then(|| {
            let [top, left] = [image_height - height, image_width - width]
                .map(|room| if room > 0 { random.below(room) } else { 0 });
            [top, left, top + height, left + width]
        })
    }
}

/// The words of a Philox stream, one by one.
struct Random {
    start: Philox,
    drawn: u64,
}

impl Random {
    fn word(&mut self) -> u32 {
        let word = self.start.skip(self.drawn / 4).block()[self.drawn as usize % 4];
        self.drawn += 1;
        word
    }

    /// Words that would favour small results are drawn again.
    fn below(&mut self, bound: i64) -> i64 {
        loop {
            let word = i64::from(self.word());
            if word >= (1 << 32) % bound {
                return word % bound;
            }
        }
    }
}
