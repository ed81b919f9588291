//! Feeds pictures to a model as it expects them, and reads its scores.

use anyhow::{Context, Result, bail, ensure};
use flexlite_runtime::Affine;
use image::RgbImage;

use super::picture;
use crate::reals::{self, UNSCALED};
use crate::{ElementType, Interpreter, Model, Port, Tensor};

/// The model takes `(level - mean) / std`, with one value for all channels or one for each.
#[derive(Clone, PartialEq)]
pub struct Normalization {
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
}

impl Normalization {
    pub fn uniform(mean: f32, std: f32) -> Self {
        Self { mean: vec![mean], std: vec![std] }
    }

    fn check(&self, channels: usize) -> Result<()> {
        let Self { mean, std } = self;
        let fits = |values: &[f32]| [1, channels].contains(&values.len());
        let is_sound = mean.iter().all(|x| x.is_finite()) && std.iter().all(|x| x.is_normal());
        ensure!(
            fits(mean) && fits(std) && is_sound,
            "mean {mean:?} and std {std:?} cannot normalise a {channels}-channel picture"
        );
        Ok(())
    }

    fn apply(&self, level: u8, channel: usize) -> f32 {
        let of_channel = |values: &[f32]| values[channel % values.len()];
        (f32::from(level) - of_channel(&self.mean)) / of_channel(&self.std)
    }
}

/// Which axes of the input are the picture's.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Layout {
    /// The width's axis is the next.
    height_axis: usize,
    channels: usize,
    /// Each channel is a plane of its own, as in PyTorch.
    planar: bool,
}

impl Layout {
    fn of(shape: &[usize]) -> Option<Self> {
        let (height_axis, channels, planar) = match *shape {
            [1, _, _, channels @ (1 | 3)] => (1, channels, false),
            [1, channels @ (1 | 3), _, _] => (2, channels, true),
            [_, _, channels @ (1 | 3)] => (0, channels, false),
            [channels @ (1 | 3), _, _] => (1, channels, true),
            _ => return None,
        };
        Some(Self { height_axis, channels, planar })
    }

    /// Each level with its channel, in the order of the input's elements.
    fn levels(self, pixels: &[[u8; 3]]) -> impl Iterator<Item = (u8, usize)> {
        (0..pixels.len() * self.channels).map(move |index| {
            let (pixel, channel) = match self.planar {
                true => (pixels[index % pixels.len()], index / pixels.len()),
                false => (pixels[index / self.channels], index % self.channels),
            };
            let [red, green, blue] = pixel.map(f32::from);
            let grey = (0.299 * red + 0.587 * green + 0.114 * blue).round() as u8;
            (if self.channels == 1 { grey } else { pixel[channel] }, channel)
        })
    }
}

/// A model with one picture in and one list of scores out.
pub struct Classifier {
    interpreter: Interpreter,
    input: Port,
    layout: Layout,
    normalization: Normalization,
    /// From normalised values to the input's integers.
    quantization: Affine,
}

impl Classifier {
    pub fn new(model: &Model, stated: Option<Normalization>) -> Result<Self> {
        let ([input], [_]) = (model.inputs(), model.outputs()) else {
            let (inputs, outputs) = (model.inputs().len(), model.outputs().len());
            bail!(
                "a classifier has one input and one output, not {inputs} and {outputs}; use `run`"
            );
        };
        let Port { element, shape, .. } = input;
        let layout = Layout::of(shape).with_context(|| {
            format!("the input {element}{shape:?} is not one grey or RGB picture; use `run`")
        })?;
        let identity = Normalization::uniform(0.0, 1.0);
        let (normalization, quantization) = match (element, stated, affine(input)?) {
            (ElementType::F32, stated, _) => (stated, UNSCALED),
            (ElementType::I16, stated, Some(affine)) => (stated, affine),
            (ElementType::U8 | ElementType::I8, Some(stated), Some(affine))
                if stated != identity =>
            {
                (Some(stated), affine)
            }
            // Otherwise the 256 levels are the 256 integers, whatever those stand for.
            (ElementType::U8, ..) => (Some(identity), UNSCALED),
            (ElementType::I8, ..) => (Some(identity), Affine { zero_point: -128, ..UNSCALED }),
            _ => bail!("pictures cannot be given to an input of {element}; use `run`"),
        };
        let normalization = normalization.unwrap_or(Normalization::uniform(127.5, 127.5));
        normalization.check(layout.channels)?;
        let interpreter = Interpreter::new(model)?;
        Ok(Self { interpreter, input: input.clone(), layout, normalization, quantization })
    }

    /// The score of each class.
    pub fn scores(&mut self, picture: &RgbImage) -> Result<Vec<f32>> {
        let (mut shape, axis) = (self.input.shape.clone(), self.layout.height_axis);
        for (axis, size) in [(axis, picture.height()), (axis + 1, picture.width())] {
            if self.input.shape_signature.get(axis) == Some(&-1) {
                shape[axis] = size as usize;
            }
        }
        let mut input = Tensor::zeros(self.input.element, &shape, self.interpreter.budget())?;
        let pixels = picture::resize(picture, shape[axis + 1], shape[axis]);
        let normalize = |(level, channel)| self.normalization.apply(level, channel);
        let values = Vec::from_iter(self.layout.levels(&pixels).map(normalize));
        reals::write(self.quantization, &values, &mut input)?;
        self.interpreter.set_input(0, input)?;
        self.interpreter.invoke()?;

        let output = self.interpreter.output(0)?;
        let is_list = output.shape().iter().filter(|&&size| size != 1).count() <= 1;
        ensure!(is_list, "the output {output} is not one list of scores; use `run`");
        let quantization = affine(&self.interpreter.outputs()[0])?.unwrap_or(UNSCALED);
        reals::read(quantization, output).context("the output is not a list of scores")
    }
}

fn affine(port: &Port) -> Result<Option<Affine>> {
    reals::affine(port).with_context(|| format!("{:?}", port.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_follow_the_layout() {
        let pixels = [[255, 0, 0], [4, 5, 6]];
        let cases: [(&[usize], &[u8]); 5] = [
            (&[1, 1, 2, 3], &[255, 0, 0, 4, 5, 6]),
            (&[1, 2, 3], &[255, 0, 0, 4, 5, 6]),
            (&[1, 3, 1, 2], &[255, 4, 0, 5, 0, 6]),
            (&[1, 1, 2, 1], &[76, 5]),
            (&[1, 1, 2], &[76, 5]),
        ];
        for (shape, expected) in cases {
            let levels = Layout::of(shape).unwrap().levels(&pixels).map(|(level, _)| level);
            assert_eq!(Vec::from_iter(levels), expected, "{shape:?}");
        }
        assert_eq!(Layout::of(&[1, 49, 10, 4]), None);
    }
}
