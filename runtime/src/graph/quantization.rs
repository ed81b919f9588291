//! What the integers of a quantised tensor stand for.

use alloc::vec::Vec;

use flexlite_kernels::activation::Bounds;

use crate::{ElementType, Result, Tensor, ensure, invalid, unsupported};

/// `real = scale * (integer - zero_point)`, for a whole tensor, each channel, or each block.
#[derive(Clone, Debug)]
pub struct Quantization {
    /// One scale, or one for each position along `axis`. Not checked to be positive.
    pub scales: Vec<f32>,
    /// As many zero points as scales.
    pub zero_points: Vec<i32>,
    /// The axis of the channels, as the file states it.
    pub axis: usize,
    /// Scales for blocks of values, in place of the above.
    pub blocks: Option<Blocks>,
}

impl Quantization {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (&self.scales, &self.zero_points, self.axis)
            == (&other.scales, &other.zero_points, other.axis)
            && self.blocks.is_none()
            && other.blocks.is_none()
    }
}

/// Scales for blocks of values.
#[derive(Clone, Debug)]
pub struct Blocks {
    /// The values in a block, which is a run along the last axis.
    pub size: usize,
    /// If not empty, the size of a block along every axis, in place of `size`. The scales and zero
    /// points then have an axis for each, which may broadcast.
    pub shape: crate::shape::Shape,
    /// One scale for each block.
    pub scales: Tensor,
    /// One zero point for each block, unless all are 0.
    pub zero_points: Option<Tensor>,
}

impl Blocks {
    /// The length of a block in a tensor of this shape, for ops that take only equal runs along the
    /// last axis, each with a scale of its own.
    pub fn run_length(&self, shape: &[usize]) -> Result<usize> {
        let Some((&length, outer)) = self.shape.split_last() else { return Ok(self.size) };
        let covers = |table: &Tensor| {
            let sizes = table.shape().iter().zip(&self.shape).map(|(n, size)| n.checked_mul(*size));
            table.shape().len() == self.shape.len() && sizes.eq(shape.iter().copied().map(Some))
        };
        let are_runs = outer.iter().all(|&size| size == 1);
        match are_runs && covers(&self.scales) && self.zero_points.iter().all(covers) {
            true => Ok(length),
            false => Err(unsupported!(
                "blocks of {:?} are not whole runs along the last axis, each with its own scale",
                &self.shape[..]
            )),
        }
    }
}

/// One scale and zero point for a whole tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    /// Positive and finite.
    pub scale: f32,
    /// Within the range of the tensor's type.
    pub zero_point: i32,
}

impl Affine {
    /// Checks a scale and a zero point for a tensor of this type.
    pub fn new(scale: f32, zero_point: i32, element: ElementType) -> Result<Self> {
        ensure!(scale > 0.0 && scale.is_finite(), "scale {scale} is not a positive number");
        let fits = match element {
            ElementType::U8 => u8::try_from(zero_point).is_ok(),
            ElementType::I8 => i8::try_from(zero_point).is_ok(),
            ElementType::U16 => u16::try_from(zero_point).is_ok(),
            ElementType::I32 | ElementType::I64 => true,
            _ => i16::try_from(zero_point).is_ok(),
        };
        ensure!(fits, "zero point {zero_point} is out of range for {element}");
        Ok(Self { scale, zero_point })
    }
}

impl ElementType {
    /// The range of a type that can hold quantised values.
    pub fn limits(self) -> Result<Bounds> {
        match self {
            Self::I2 | Self::I4 | Self::I8 | Self::I16 | Self::I32 => {
                Ok(Bounds::signed(self.bits()))
            }
            Self::U4 | Self::U8 | Self::U16 => Ok(Bounds::unsigned(self.bits())),
            _ => Err(crate::Error::unsupported_type(self)),
        }
    }
}

impl super::TensorInfo {
    /// Its one scale and zero point, checked.
    pub fn affine(&self) -> Result<Affine> {
        let element = self.element;
        let Some(quantization) = &self.quantization else {
            return Err(invalid!("a tensor of {element} has no scale and zero point"));
        };
        match (&quantization.scales[..], &quantization.zero_points[..]) {
            (&[scale], &[zero_point]) => Affine::new(scale, zero_point, element),
            (scales, _) => Err(invalid!("a tensor needs one scale, but has {}", scales.len())),
        }
    }
}
