//! Ops that normalise along the last axis.

use flexlite_kernels::softmax::{self, quantized::ByteTables, quantized::WordTables};
use flexlite_kernels::standardize;
use half::{bf16, f16};

use super::elementwise::{
    functions::{Div, Mul},
    patterns::Search,
};
use crate::ElementType::{F32, I8, I16, U8};
use crate::steps::normalize as steps;
use crate::{
    Error, Op, Operand, Planner, Result, Rewriter, ensure, invalid, kernel, shape, with_element,
};

/// The exponential of each element, as a share of their sum along the last axis.
pub struct Softmax {
    /// What the elements are first multiplied by.
    pub beta: f32,
    /// Whether to give the logarithm of the shares.
    pub is_logarithmic: bool,
}

impl Op for Softmax {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let length = row_length(&input)?;
        if matches!(input.element, I8 | U8 | I16) {
            return self.plan_quantized(node, &input, length);
        }
        let output = node.output(0, input.element, &input.shape)?;
        let kernel = match input.element {
            F32 => kernel!(steps::softmax),
            other => {
                with_element!(other, [f16, bf16, f64], |T| kernel!(steps::plain_softmax::<T>))?
            }
        };
        let softmax = softmax::Softmax {
            length,
            beta: self.beta,
            is_logarithmic: self.is_logarithmic.into(),
        };
        node.emit(kernel, &softmax, &[input.storage], &[output.storage])
    }

    /// Takes over a positive scalar that scales the input.
    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        let (search, input) = (Search(node), node.input(0)?);
        let divided =
            search.binary::<Div>(input).and_then(|[x, by]| Some((x, 1.0 / search.scalar(by)?)));
        match divided
            .or_else(|| search.either::<Mul, _>(input, &|x, by| Some((x, search.scalar(by)?))))
        {
            Some((x, factor)) if factor > 0.0 && (self.beta * factor).is_normal() => {
                node.lower_with(Self { beta: self.beta * factor, ..*self }, [x])
            }
            _ => Ok(()),
        }
    }
}

impl Softmax {
    fn plan_quantized(&self, node: &mut Planner, input: &Operand, length: u32) -> Result<()> {
        ensure!(self.beta >= 0.0 && self.beta.is_finite(), "beta cannot be {}", self.beta);
        let widens = !self.is_logarithmic && node.output_info(0)?.element == I16;
        let output = node.output(0, if widens { I16 } else { input.element }, &input.shape)?;
        // LiteRT gives the range 0 to 1 to uint8 and to widened outputs, whatever they state.
        let (kernel, fixed) = match (input.element, output.element, self.is_logarithmic) {
            (I8, I8, false) => (kernel!(steps::byte_softmax::<i8, i8>), Some((256.0, -128))),
            (I8, I16, false) => (kernel!(steps::byte_softmax::<i8, i16>), None),
            (U8, U8, false) => (kernel!(steps::byte_softmax::<u8, u8>), None),
            (U8, I16, false) => (kernel!(steps::byte_softmax::<u8, i16>), None),
            (I16, I16, false) => (kernel!(steps::word_softmax), Some((32768.0, 0))),
            (I8, I8, true) => (kernel!(steps::byte_log_softmax::<i8>), Some((16.0, 127))),
            (U8, U8, true) => (kernel!(steps::byte_log_softmax::<u8>), Some((16.0, 255))),
            _ => return Err(Error::unsupported_type(input.element)),
        };
        if let Some((steps_per_unit, zero_point)) = fixed {
            expect_quantization(&output, steps_per_unit, zero_point)?;
        }
        let step = f64::from(input.affine()?.scale) * f64::from(self.beta);
        let tables = match input.element {
            I16 => node.data(&[WordTables::new(step)]),
            _ => node.data(&[ByteTables::new(step)]),
        };
        node.emit(kernel, &length, &[input.storage, tables], &[output.storage])
    }
}

/// Divides float32 rows by the root of their mean square, which for centred ones is their variance.
pub struct Standardize {
    /// The axis that rows lie along.
    pub axis: i64,
    /// Added under the root.
    pub epsilon: f32,
    /// Whether each row's mean is taken away first.
    pub is_centered: bool,
}

impl Op for Standardize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        input.expect_element(F32)?;
        let output = node.output(0, F32, &input.shape)?;
        let sizes = if input.rank() == 0 {
            &[1]
        } else {
            &input.shape[shape::axis(self.axis, input.rank())?..]
        };
        let params = standardize::Standardize {
            length: sizes[0] as u32,
            inner: sizes[1..].iter().product::<usize>() as u32,
            epsilon: self.epsilon,
            is_centered: self.is_centered.into(),
        };
        node.emit(kernel!(steps::standardize), &params, &[input.storage], &[output.storage])
    }
}

/// Divides each row by its Euclidean length.
pub struct UnitRows;

impl Op for UnitRows {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let (length, output) = (row_length(&input)?, node.output(0, input.element, &input.shape)?);
        if input.element == F32 {
            return node.emit(
                kernel!(steps::unit_rows),
                &length,
                &[input.storage],
                &[output.storage],
            );
        }
        let kernel =
            with_element!(input.element, [i8, u8], |T| kernel!(steps::unit_byte_rows::<T>))?;
        expect_quantization(&output, 128.0, if input.element == U8 { 128 } else { 0 })?;
        let params = [length as i32, input.affine()?.zero_point];
        node.emit(kernel, &params, &[input.storage], &[output.storage])
    }
}

/// Divides each element by `(bias + alpha * squares)^beta`, where `squares` is summed over it and
/// its neighbours along the last axis.
pub struct LocalResponse {
    /// How many neighbours on each side count.
    pub radius: usize,
    /// Added to the scaled sum of squares.
    pub bias: f32,
    /// Scales the sum of squares.
    pub alpha: f32,
    /// The power of the divisor.
    pub beta: f32,
}

impl Op for LocalResponse {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        input.expect_element(F32)?;
        let (length, output) = (row_length(&input)?, node.output(0, F32, &input.shape)?);
        let Self { radius, bias, alpha, beta } = *self;
        let params = steps::LocalResponse { length, radius: radius as u32, bias, alpha, beta };
        node.emit(kernel!(steps::local_response), &params, &[input.storage], &[output.storage])
    }
}

fn row_length(input: &Operand) -> Result<u32> {
    let length = input.shape.last().ok_or_else(|| invalid!("{input} has no axis to normalise"))?;
    Ok(*length as u32)
}

fn expect_quantization(output: &Operand, steps_per_unit: f32, zero_point: i32) -> Result<()> {
    let stated = output.affine()?;
    ensure!(
        (stated.scale * steps_per_unit - 1.0).abs() <= 0.001 && stated.zero_point == zero_point,
        "the output must have scale 1/{steps_per_unit} and zero point {zero_point}"
    );
    Ok(())
}
