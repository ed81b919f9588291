//! Where the pixels of a crop lie in its image.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::suppression::Corners;
use flexlite_runtime::{Call, Fault, Result, ensure};

/// The parameters of the steps that crop.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cropping {
    /// The number of images.
    pub batch: u32,
    /// Their height and width.
    pub image: [u32; 2],
    /// The height and width of a crop.
    pub crop: [u32; 2],
    pub channels: u32,
    pub is_nearest: u32,
    /// The value of pixels outside the image.
    pub fill: f32,
}

impl Cropping {
    pub fn new(images: [usize; 4], crops: [usize; 4], is_nearest: bool) -> Result<Self> {
        ensure!(images[3] == crops[3], "images {images:?} and crops {crops:?} differ in channels");
        let [image, crop] = [images, crops].map(|shape| [shape[1] as u32, shape[2] as u32]);
        ensure!(!image.contains(&0) && !crop.contains(&0), "an image or a crop has no pixels");
        let (batch, channels) = (images[0] as u32, images[3] as u32);
        Ok(Self { batch, image, crop, channels, is_nearest: is_nearest.into(), fill: 0.0 })
    }

    /// The first two inputs, checked: boxes, and the image of each.
    pub fn boxes<'a>(&self, call: &Call<'a>) -> Result<(&'a [Corners], &'a [u32]), Fault> {
        let (boxes, owners) = (call.input::<Corners>(0), call.input::<u32>(1));
        if let Some(&owner) = owners.iter().find(|&&owner| owner >= self.batch) {
            return Err(Fault::at(
                "a box names an image that is out of range",
                (owner as i32).into(),
            ));
        }
        if !boxes.as_flattened().iter().all(|edge| edge.is_finite()) {
            return Err(Fault::new("a box is not finite"));
        }
        Ok((boxes, owners))
    }

    /// The elements in a row of an image, and in one of a crop.
    pub fn row_lengths(&self) -> [usize; 2] {
        [self.image[1], self.crop[1]].map(|width| width as usize * self.channels as usize)
    }

    /// The number of row `y` of an image, counted across the batch.
    pub fn row(&self, image: u32, y: usize) -> usize {
        image as usize * self.image[0] as usize + y
    }

    /// The rows of a box for axis 0, and its columns for axis 1.
    pub fn line(&self, corners: Corners, axis: usize) -> Line {
        let (from, to, last) = (corners[axis], corners[axis + 2], (self.image[axis] - 1) as f32);
        let (start, step) = match self.crop[axis] - 1 {
            0 => (0.5 * (from + to) * last, 0.0),
            steps => (from * last, (to - from) * last / steps as f32),
        };
        Line { start, step, last, end: self.image[axis] - 1, is_nearest: self.is_nearest == 1 }
    }
}

/// Evenly spaced positions along one axis of an image.
#[derive(Clone, Copy)]
pub struct Line {
    start: f32,
    pub step: f32,
    /// The last position that is inside.
    pub last: f32,
    /// That position without rounding.
    end: u32,
    is_nearest: bool,
}

/// A position that is `share` of the way from one pixel to the next.
#[derive(Clone, Copy)]
pub struct Between {
    pub pixels: [usize; 2],
    pub share: f32,
}

impl Between {
    /// Each of the two pixels, with its weight.
    #[inline(always)]
    pub fn weighted(self) -> [(usize, f32); 2] {
        [(self.pixels[0], 1.0 - self.share), (self.pixels[1], self.share)]
    }
}

impl Line {
    /// The position with this number, unless it is outside the image.
    #[inline(always)]
    pub fn at(&self, number: usize) -> Option<Between> {
        let position = self.start + number as i32 as f32 * self.step;
        if !(0.0..=self.last).contains(&position) {
            return None;
        }
        let low = (position as i32 as u32).min(self.end);
        let (share, low) = (position - low as i32 as f32, low as usize);
        Some(match self.is_nearest {
            true => Between { pixels: [low + usize::from(share >= 0.5); 2], share: 0.0 },
            false => Between { pixels: [low, low + usize::from(share > 0.0)], share },
        })
    }
}
