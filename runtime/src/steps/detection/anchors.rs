//! Turns a detector's offsets and anchors into boxes.

use core::cell::Cell;

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::suppression::Corners;

use crate::{ElementType, Fault};

/// What the elements of an input stand for. Floats have a scale of 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Meaning {
    /// The code of their type: float32, int8 or uint8.
    pub element: u32,
    /// The size of one step.
    pub scale: f32,
    /// The element that stands for 0.
    pub zero_point: f32,
}

impl Meaning {
    #[inline(always)]
    pub(super) fn of(self, element: impl Into<f32>) -> f32 {
        (element.into() - self.zero_point) * self.scale
    }

    #[inline(always)]
    fn at(self, elements: &[u8], index: usize) -> f32 {
        if self.element == ElementType::U8 as u32 {
            self.of(elements[index])
        } else if self.element == ElementType::I8 as u32 {
            self.of(elements[index] as i8)
        } else {
            bytemuck::cast_slice(elements)[index]
        }
    }
}

/// How to read rows that start with four offsets, and anchors as centres and sizes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Decoding {
    /// What the offsets stand for.
    pub offsets: Meaning,
    /// What the anchors stand for.
    pub anchors: Meaning,
    /// What the offsets of y, x, height and width were multiplied by.
    pub scales: [f32; 4],
    /// The length of a row of offsets.
    pub width: u32,
}

/// Boxes that are decoded when first asked for, which most never are.
pub(super) struct Boxes<'a> {
    decoding: &'a Decoding,
    offsets: &'a [u8],
    anchors: &'a [u8],
    /// NaN until decoded.
    known: &'a [Cell<Corners>],
}

impl<'a> Boxes<'a> {
    /// `room` has a place for each box.
    pub(super) fn new(
        decoding: &'a Decoding,
        [offsets, anchors]: [&'a [u8]; 2],
        room: &'a mut [Corners],
    ) -> Result<Self, Fault> {
        room.fill([f32::NAN; 4]);
        let known = Cell::from_mut(room).as_slice_of_cells();
        let boxes = Self { decoding, offsets, anchors, known };
        for number in 0..known.len() {
            let size = |axis: usize| decoding.anchors.at(anchors, 4 * number + 2 + axis);
            if size(0) < 0.0 || size(1) < 0.0 {
                let [top, left, bottom, right] = boxes.get(number);
                if top > bottom || left > right {
                    return Err(Fault::at("an anchor has a negative size", number as i64));
                }
            }
        }
        Ok(boxes)
    }

    #[inline]
    pub(super) fn get(&self, number: usize) -> Corners {
        if self.known[number].get()[0].is_nan() {
            self.known[number].set(self.decode(number));
        }
        self.known[number].get()
    }

    fn decode(&self, number: usize) -> Corners {
        let Decoding { offsets, anchors, scales, width } = *self.decoding;
        let anchor = |i: usize| f64::from(anchors.at(self.anchors, 4 * number + i));
        let offset = |i: usize| {
            f64::from(offsets.at(self.offsets, width as usize * number + i)) / f64::from(scales[i])
        };
        let [(y, half_height), (x, half_width)] = [0, 1].map(|axis| {
            let centre = offset(axis) * anchor(axis + 2) + anchor(axis);
            (centre as f32, (0.5 * libm::exp(offset(axis + 2)) * anchor(axis + 2)) as f32)
        });
        [y - half_height, x - half_width, y + half_height, x + half_width]
    }
}
