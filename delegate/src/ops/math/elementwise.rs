//! Ops in which each result depends on one element of each input.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{self, *};
use flexlite_runtime::kernels::activation::Activation;
use flexlite_runtime::ops::elementwise::{
    Apply, Binary, Bucketize, Cast, Unary, functions::*, lower_power, lower_sum, string_pairs,
};
use flexlite_runtime::ops::list::ListOp;
use flexlite_runtime::steps::elementwise::Function;
use flexlite_runtime::{DynamicCall, Op, Planner, Result, TypedBy, Types};

use super::functions::*;
use super::{COMPLEX, FLOATS, FRACTIONS, INTEGERS, NUMBERS, REALS, TRUTHS};
use super::{complex, element, logic};
use crate::ops::compose::{Compose, lower_through};
use crate::ops::containers::list::or_variants;
use crate::ops::irregular::{self, Pace, Scratch};

const SIGNED: Types = FLOATS.and(&[I8, I16, I32, I64]);
const SIGNED_NUMBERS: Types = SIGNED.and(&[Complex64, Complex128]);
const EVERYTHING: Types = Types::PLAIN.and(&[String]);
const CHOICES: Types = EVERYTHING.and(&[Resource, Variant]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Add", NUMBERS.and(&[String]), add),
    KernelRow::new("AddV2", NUMBERS, add),
    KernelRow::new("AddN", NUMBERS.and(&[Variant]), |node| or_variants(node, ListOp::Sum, |node| lower_sum(node))),
    KernelRow::new("Sub", NUMBERS, |node| binary(node, &Sub)),
    KernelRow::new("Mul", NUMBERS, |node| binary(node, &Mul)),
    KernelRow::new("Div", NUMBERS, |node| either(node, INTEGERS, &Quotient, &Div)),
    KernelRow::new("RealDiv", FRACTIONS, |node| binary(node, &Div)),
    KernelRow::new("FloorDiv", REALS, |node| rounded_quotient(node, &FloorDiv, &Floor)),
    KernelRow::new("TruncateDiv", REALS, |node| rounded_quotient(node, &Quotient, &Truncate)),
    KernelRow::new("FloorMod", REALS, |node| binary(node, &FloorMod)),
    KernelRow::new("DivNoNan", FRACTIONS, |node| binary(node, &DivOrZero)),
    KernelRow::new("MulNoNan", FRACTIONS, |node| binary(node, &MulOrZero)),
    KernelRow::new("Xdivy", FRACTIONS, |node| binary(node, &XOverY)),
    KernelRow::new("Xlogy", FRACTIONS, |node| binary(node, &XLogY)),
    KernelRow::new("Xlog1py", FRACTIONS, |node| binary(node, &XLog1pY)),
    KernelRow::new("Pow", SIGNED_NUMBERS, pow),
    KernelRow::new("SquaredDifference", NUMBERS, |node| either(node, COMPLEX, &complex::SquaredDistance, &SquaredDifference)),
    KernelRow::new("Maximum", REALS, |node| either(node, FLOATS, &MaximumOrNan, &Maximum)),
    KernelRow::new("Minimum", REALS, |node| either(node, FLOATS, &MinimumOrNan, &Minimum)),
    KernelRow::new("Atan2", FLOATS, |node| binary(node, &Atan2)),
    KernelRow::new("ClipByValue", NUMBERS, |node| node.lower_to(ClipByValue)),

    KernelRow::new("Abs", SIGNED, |node| unary(node, &Abs)),
    KernelRow::new("Neg", SIGNED_NUMBERS, |node| unary(node, &Neg)),
    KernelRow::new("Sign", SIGNED_NUMBERS, |node| either(node, COMPLEX, &complex::Sign, &Sign)),
    KernelRow::new("Square", NUMBERS, |node| unary(node, &Square)),
    KernelRow::new("Inv", FRACTIONS, |node| unary(node, &Reciprocal)),
    KernelRow::new("Reciprocal", FRACTIONS, |node| unary(node, &Reciprocal)),
    KernelRow::new("Floor", FLOATS, |node| unary(node, &Floor)),
    KernelRow::new("Ceil", FLOATS, |node| unary(node, &Ceil)),
    KernelRow::new("Round", SIGNED, |node| unary(node, &Round)),
    KernelRow::new("Sqrt", FRACTIONS, |node| either(node, COMPLEX, &complex::Sqrt, &Sqrt)),
    KernelRow::new("Rsqrt", FRACTIONS, |node| either(node, COMPLEX, &complex::Rsqrt, &Rsqrt)),
    KernelRow::new("Exp", FRACTIONS, |node| either(node, COMPLEX, &complex::Exp, &Exp)),
    KernelRow::new("Log", FRACTIONS, |node| either(node, COMPLEX, &complex::Log, &Log)),
    KernelRow::new("Sin", FRACTIONS, |node| either(node, COMPLEX, &complex::Sin, &Sin)),
    KernelRow::new("Cos", FRACTIONS, |node| either(node, COMPLEX, &complex::Cos, &Cos)),
    KernelRow::new("Tan", FRACTIONS, |node| either(node, COMPLEX, &complex::Tan, &Tan)),
    KernelRow::new("Atan", FRACTIONS, |node| either(node, COMPLEX, &complex::Atan, &Atan)),
    KernelRow::new("Sinh", FRACTIONS, |node| either(node, COMPLEX, &complex::Sinh, &Sinh)),
    KernelRow::new("Cosh", FRACTIONS, |node| either(node, COMPLEX, &complex::Cosh, &Cosh)),
    KernelRow::new("Tanh", FRACTIONS, |node| either(node, COMPLEX, &complex::Tanh, &Tanh)),
    KernelRow::new("Sigmoid", FRACTIONS, |node| either(node, COMPLEX, &complex::Logistic, &Logistic)),
    KernelRow::new("Erf", FLOATS, |node| unary(node, &Erf)),

    KernelRow::new("Relu", REALS, |node| node.lower_to(Unary::new(&Clamp).with_activation(Activation::RELU))),
    KernelRow::new("Relu6", REALS, |node| node.lower_to(Unary::new(&Clamp).with_activation(Activation::RELU6))),
    KernelRow::new("LeakyRelu", FLOATS, |node| with_attribute(node, &LeakyRelu, "alpha")),
    KernelRow::new("Elu", FLOATS, |node| unary(node, &Elu)),
    KernelRow::new("Selu", FLOATS, |node| unary(node, &Selu)),
    KernelRow::new("Softplus", FLOATS, |node| unary(node, &Softplus)),
    KernelRow::new("Softsign", FLOATS, |node| unary(node, &Softsign)),

    KernelRow::new("ReluGrad", REALS, |node| gradient(node, &ReluGradient)),
    KernelRow::new("Relu6Grad", REALS, |node| gradient(node, &Relu6Gradient)),
    KernelRow::new("LeakyReluGrad", FLOATS, |node| with_attribute(node, &LeakyReluGradient, "alpha")),
    KernelRow::new("EluGrad", FLOATS, |node| gradient(node, &EluGradient)),
    KernelRow::new("SeluGrad", FLOATS, |node| gradient(node, &SeluGradient)),
    KernelRow::new("SoftplusGrad", FLOATS, |node| gradient(node, &SoftplusGradient)),
    KernelRow::new("SoftsignGrad", FLOATS, |node| gradient(node, &SoftsignGradient)),
    KernelRow::new("SigmoidGrad", FRACTIONS, |node| gradient(node, &LogisticGradient)),
    KernelRow::new("TanhGrad", FRACTIONS, |node| gradient(node, &TanhGradient)),
    KernelRow::new("InvGrad", FRACTIONS, |node| gradient(node, &ReciprocalGradient)),
    KernelRow::new("ReciprocalGrad", FRACTIONS, |node| gradient(node, &ReciprocalGradient)),
    KernelRow::new("SqrtGrad", FRACTIONS, |node| gradient(node, &SqrtGradient)),
    KernelRow::new("RsqrtGrad", FRACTIONS, |node| gradient(node, &RsqrtGradient)),

    KernelRow::new("Complex", Types::of(&[F32, F64]), |node| binary(node, &complex::FromParts)),
    KernelRow::new("Real", COMPLEX, |node| unary(node, &RealPart)),
    KernelRow::new("Imag", COMPLEX, |node| unary(node, &ImaginaryPart)),
    KernelRow::new("ComplexAbs", COMPLEX, |node| unary(node, &Abs)),
    KernelRow::new("Angle", COMPLEX, |node| unary(node, &complex::Angle)),
    KernelRow::new("Conj", COMPLEX, |node| unary(node, &complex::Conjugate)),

    KernelRow::new("BitwiseAnd", INTEGERS, |node| binary(node, &And)),
    KernelRow::new("BitwiseOr", INTEGERS, |node| binary(node, &Or)),
    KernelRow::new("BitwiseXor", INTEGERS, |node| binary(node, &Xor)),
    KernelRow::new("Invert", INTEGERS, |node| unary(node, &Not)),
    KernelRow::new("LeftShift", INTEGERS, |node| binary(node, &ShiftLeftClamped)),
    KernelRow::new("RightShift", INTEGERS, |node| binary(node, &ShiftRight)),
    KernelRow::new("PopulationCount", INTEGERS, |node| unary(node, &CountOnes)),
    KernelRow::new("LogicalAnd", TRUTHS, |node| binary(node, &And)),
    KernelRow::new("LogicalOr", TRUTHS, |node| binary(node, &Or)),
    KernelRow::new("LogicalNot", TRUTHS, |node| unary(node, &Not)),

    KernelRow::new("Equal", EVERYTHING, |node| logic::equality(node, false)),
    KernelRow::new("NotEqual", EVERYTHING, |node| logic::equality(node, true)),
    KernelRow::new("ApproximateEqual", FLOATS, |node| with_attribute(node, &Near, "tolerance")),
    KernelRow::new("Less", REALS, |node| binary(node, &Less)),
    KernelRow::new("LessEqual", REALS, |node| binary(node, &LessEqual)),
    KernelRow::new("Greater", REALS, |node| swapped(node, &Less)),
    KernelRow::new("GreaterEqual", REALS, |node| swapped(node, &LessEqual)),
    KernelRow::new("IsFinite", FLOATS, |node| unary(node, &IsFinite)),
    KernelRow::new("IsNan", FLOATS, |node| unary(node, &IsNan)),
    KernelRow::new("CheckNumerics", FLOATS, logic::check_numerics),
    KernelRow::new("CheckNumericsV2", FLOATS, logic::check_numerics),
    KernelRow::new("Select", CHOICES, |node| logic::select(node, false)).typed_by(TypedBy::Input(1)),
    KernelRow::new("SelectV2", CHOICES, |node| logic::select(node, true)).typed_by(TypedBy::Input(1)),

    KernelRow::new("Cast", CHOICES, convert),
    KernelRow::new("Bucketize", Types::of(&[F32, F64, I32, I64]), |node| {
        let boundaries = node.op.get("boundaries")?;
        node.lower_to(Bucketize { boundaries })
    }),
];

type Of<const N: usize> = &'static dyn Function<N>;

fn unary(node: &mut KernelNode, function: Of<1>) -> Result<()> {
    node.lower_to(Unary::new(function))
}

fn binary(node: &mut KernelNode, function: Of<2>) -> Result<()> {
    node.lower_to(Binary::new(function))
}

fn gradient(node: &mut KernelNode, function: Of<2>) -> Result<()> {
    node.lower_to(Binary::new(function).without_broadcasting())
}

fn swapped(node: &mut KernelNode, function: Of<2>) -> Result<()> {
    let inputs = [node.input(1)?, node.input(0)?];
    node.lower_with(Binary::new(function), inputs)
}

/// One function for these types, and another for the rest.
fn either<const N: usize>(
    node: &mut KernelNode,
    types: Types,
    these: Of<N>,
    rest: Of<N>,
) -> Result<()>
where
    Apply<N>: Op,
{
    let function = if types.contains(element(node)?) { these } else { rest };
    node.lower_to(Apply::new(function))
}

/// A function of inputs of one shape, whose parameter is an attribute.
fn with_attribute<const N: usize>(node: &mut KernelNode, function: Of<N>, name: &str) -> Result<()>
where
    Apply<N>: Op,
{
    let parameter = node.op.get(name)?;
    node.lower_to(Apply::new(function).with_parameter(parameter).without_broadcasting())
}

fn add(node: &mut KernelNode) -> Result<()> {
    if element(node)? == String { irregular::lower(node, join_strings) } else { binary(node, &Add) }
}

fn join_strings(call: &mut DynamicCall, Scratch { column, .. }: &mut Scratch) -> Result<()> {
    let (a, b, mut pace) = (call.input(0)?, call.input(1)?, Pace::of(call));
    let (shape, pairs) = string_pairs(&a, &b)?;
    column.expect(shape.iter().product())?;
    for [a, b] in pairs {
        pace.spend(a.len() + b.len())?;
        column.write(a)?;
        column.push(b)?;
    }
    column.finish(call, 0, &shape)
}

/// A quotient of floats is rounded to their type first: 1 over 0.1 is then 10, not 9.
fn rounded_quotient(node: &mut KernelNode, of_integers: Of<2>, rounding: Of<1>) -> Result<()> {
    let (element, inputs) = (element(node)?, node.inputs.clone());
    if element.is_integer() {
        return binary(node, of_integers);
    }
    let quotient = node.compute(Binary::new(&Div), inputs, element);
    node.lower_with(Unary::new(rounding), [quotient])
}

fn pow(node: &mut KernelNode) -> Result<()> {
    if COMPLEX.contains(element(node)?) { binary(node, &complex::Pow) } else { lower_power(node) }
}

/// Inputs: a tensor and its two bounds, each of which has the same shape or is a scalar.
struct ClipByValue;

impl Op for ClipByValue {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        for bound in [node.input(1)?, node.input(2)?].iter().filter(|bound| bound.rank() > 0) {
            bound.expect_shape(&input.shape)?;
        }
        Apply::new(&Clip).plan(node)
    }
}

/// The bits after the point of a float, or of each part of a complex number.
fn fraction_bits(element: ElementType) -> Option<u8> {
    match element {
        Bf16 => Some(7),
        F16 => Some(10),
        F32 | Complex64 => Some(23),
        F64 | Complex128 => Some(52),
        _ => None,
    }
}

fn convert(node: &mut KernelNode) -> Result<()> {
    let (input, output, from) = (node.input(0)?, node.output(0)?, element(node)?);
    let to = node.info(output).element;
    if from == to {
        return node.forward(input, output);
    }
    let bits = fraction_bits(from).zip(fraction_bits(to));
    let lost = bits.map_or(0, |(from, to)| from.saturating_sub(to));
    // TensorFlow truncates to bfloat16 only from float32.
    if lost == 0 || to == Bf16 && from != F32 || !node.op.get::<bool>("Truncate")? {
        return node.lower_to(Cast);
    }
    let part = if matches!(from, F32 | Complex64) { F32 } else { F64 };
    let clear = Unary::new(&ClearBits).with_parameter(lost.into());
    let real = node.cast(input, part);
    if !(COMPLEX.contains(from) && COMPLEX.contains(to)) {
        return lower_through(node, clear.into(), &[real], part);
    }
    let imaginary = node.compute(Unary::new(&ImaginaryPart), [input], part);
    let parts = [real, imaginary].map(|id| node.compute(clear, [id], part));
    lower_through(node, Binary::new(&complex::FromParts).into(), &parts, from)
}
