//! Ops that become several functions.

use super::Binary;
use super::functions::{Add, Mul, Pow};
use crate::ElementType::F32;
use crate::{Builder, Result};

/// Adds up all the op's inputs, which have one shape.
pub fn lower_sum(node: &mut Builder) -> Result<()> {
    let (count, add) = (node.inputs.len(), Binary::new(&Add).without_broadcasting());
    let (mut sum, partial) = (node.input(0)?, node.output_info(0)?.like());
    if count == 1 {
        let output = node.output(0)?;
        return node.forward(sum, output);
    }
    for position in 1..count - 1 {
        let term = node.input(position)?;
        sum = node.compute(add, [sum, term], partial.clone());
    }
    let last = node.input(count - 1)?;
    node.lower_with(add, [sum, last])
}

/// Raises one input to the power of the other. A small whole exponent becomes products: they are
/// faster, and have LiteRT's last bit.
pub fn lower_power(node: &mut Builder) -> Result<()> {
    node.expect_operands(2, 1)?;
    let (base, mul) = (node.input(0)?, Binary::new(&Mul));
    let constant = node.input_info(1)?.constant.as_ref().filter(|value| value.shape().is_empty());
    let exponent = constant.and_then(|value| value.scalar::<f32>().ok());
    let whole = (2..=16u8).find(|&whole| exponent == Some(whole.into()));
    let Some(whole) = whole.filter(|_| node.info(base).element == F32) else {
        return node.lower_to(Binary::new(&Pow));
    };
    let mut power = base;
    for bit in (0..whole.ilog2()).rev() {
        power = node.compute(mul, [power, power], F32);
        if whole >> bit & 1 == 1 {
            power = node.compute(mul, [power, base], F32);
        }
    }
    let output = node.output(0)?;
    node.forward(power, output)
}
