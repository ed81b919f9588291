//! The types and the quantisation of convolutions and matrix products.

use alloc::vec::Vec;

use bytemuck::Zeroable;
use flexlite_kernels::conv::{Numbers, Quantized, Rounding, Scale};

use super::Convolution;
use crate::steps::conv::Finish;
use crate::{Affine, ElementType, Result, TensorInfo, ensure, invalid, unsupported};

/// Whose rule turns quantised sums into results. LiteRT's reference kernels differ in the last bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rescaling {
    /// Two roundings.
    Convolution,
    /// One rounding.
    FullyConnected,
    /// Two roundings, and `int8` weights may have a zero point.
    MatMul,
}

impl Rescaling {
    /// How its [`scale`](Self::scale) is applied.
    pub fn rounding(self) -> Rounding {
        if self == Self::FullyConnected { Rounding::ONCE } else { Rounding::TWICE }
    }

    /// The factor from the scales of the input, the filter and the output.
    pub fn scale(self, [input, filter, output]: [f32; 3]) -> Scale {
        Scale::new(f64::from(input) * f64::from(filter) / f64::from(output), self.rounding())
    }
}

/// What the steps of a layer whose operands all have one type need to know of them.
#[derive(Clone, Debug)]
pub struct Arithmetic {
    /// The type of the input, the filter and the output.
    pub element: ElementType,
    /// The zero points and the clamp.
    pub finish: Finish,
    /// One for each output channel or one for all; none for floats.
    pub scales: Vec<Scale>,
}

impl Arithmetic {
    /// Checks the input, the filter and the output of a layer with `outputs` output channels.
    pub fn new(
        layer: &Convolution,
        [input, filter, output]: [&TensorInfo; 3],
        outputs: usize,
    ) -> Result<Self> {
        use ElementType::{F32, I8, U8};
        let element = input.element;
        if !matches!(element, F32 | I8 | U8)
            || filter.element != element
            || output.element != element
        {
            let (filter, output) = (filter.element, output.element);
            return Err(unsupported!(
                "{element} input with {filter} weights and {output} output is not supported"
            ));
        }
        let mut finish = Finish {
            afterwards: layer.activation.into(),
            unsigned: (element == U8).into(),
            ..Finish::zeroed()
        };
        if element == F32 {
            return Ok(Self { element, finish, scales: Vec::new() });
        }
        let (input, output) = (input.affine()?, output.affine()?);
        let (filter_scales, filter_zero) = filter_quantization(filter, outputs)?;
        let takes_filter_zero = element == U8 || layer.rescaling != Rescaling::Convolution;
        ensure!(
            takes_filter_zero || filter_zero == 0,
            "an int8 filter's zero point must be 0, not {filter_zero}"
        );
        finish.quantized = Quantized {
            input_zero: input.zero_point,
            filter_zero,
            output_zero: output.zero_point,
            bounds: layer.activation.quantized(output.scale, output.zero_point, element.limits()?),
            rounding: layer.rescaling.rounding(),
        };
        let scale = |&filter: &f32| layer.rescaling.scale([input.scale, filter, output.scale]);
        Ok(Self { element, finish, scales: filter_scales.iter().map(scale).collect() })
    }

    /// The type of the bias.
    pub fn bias_element(&self) -> ElementType {
        if self.element == ElementType::F32 { ElementType::F32 } else { ElementType::I32 }
    }

    /// What the tuned kernels compute with.
    pub fn numbers(&self) -> Numbers {
        let filter_zero = self.finish.quantized.filter_zero;
        match self.element {
            ElementType::F32 => Numbers::F32,
            ElementType::U8 => Numbers::Bytes((filter_zero - 128) as i8),
            _ => Numbers::Bytes(filter_zero as i8),
        }
    }
}

/// The scales of a filter, one or one for each output channel, and the zero point that its channels share.
pub fn filter_quantization(filter: &TensorInfo, outputs: usize) -> Result<(&[f32], i32)> {
    let quantization =
        filter.quantization.as_ref().ok_or_else(|| invalid!("the filter has no scales"))?;
    let (scales, zero_points) = (&quantization.scales, &quantization.zero_points);
    ensure!(
        scales.len() == 1 || scales.len() == outputs,
        "the filter has {} scales for {outputs} channels",
        scales.len()
    );
    // A channel of zeros may have a scale of zero.
    let wrong = scales.iter().find(|scale| !(scale.is_finite() && **scale >= 0.0));
    wrong.map_or(Ok(()), |scale| Err(invalid!("the filter has a scale of {scale}")))?;
    let zero_point =
        Affine::new(1.0, zero_points.first().copied().unwrap_or(0), filter.element)?.zero_point;
    if zero_points.iter().any(|&other| other != zero_point) {
        return Err(unsupported!("the filter's channels have different zero points"));
    }
    Ok((scales, zero_point))
}
