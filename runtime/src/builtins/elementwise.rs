//! Ops in which each result depends on one element of each input.

use flexlite_kernels::activation::Activation;

use super::activation::fused;
use crate::ElementType::{self, *};
use crate::model::schema::{self, ActivationFunctionType, BuiltinOperator as Code};
use crate::ops::elementwise::functions::*;
use crate::ops::elementwise::{
    Binary, Bucketize, Cast, Dequantize, FakeQuantize, Quantize, Select, StringsEqual, Unary,
    lower_power, lower_sum,
};
use crate::steps::elementwise::Function;
use crate::type_sets::{COMPLEX, FLOATS, INTEGERS, NUMBERS, REALS, TRUTHS};
use crate::{Form, Lowering, OpRow, Result, TypedBy, Types, ensure};

const SIGNED: Types = FLOATS.and(&[I8, I16, I32, I64]);
/// The floats, and the integers that can be quantised.
const CURVES: Types = FLOATS.and(&[I8, U8, I16]);
const SINGLES: Types = Types::of(&[F16, Bf16, F32, I8, U8]);
const EVERYTHING: Types = Types::PLAIN.and(&[String]);
const FLOAT8: &[ElementType] = &[F8E4M3, F8E5M2];
const PACKED: &[ElementType] = &[I2, I4, U4];

/// A row that lowers to one form, whatever its options.
macro_rules! row {
    ($code:ident, $types:expr, $form:expr) => {
        OpRow::builtin(Code::$code, $types, |node| node.lower_to($form))
    };
}

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::ADD, NUMBERS, |node| {
        let options = node.operator.try_options::<schema::AddOptions>();
        let activation = options.unwrap_or_default().fused_activation_function();
        arithmetic(node, &Add, activation, options.is_some_and(|it| it.pot_scale_int16()))
    }),
    OpRow::builtin(Code::SUB, NUMBERS, |node| {
        let options = node.operator.try_options::<schema::SubOptions>();
        let activation = options.unwrap_or_default().fused_activation_function();
        arithmetic(node, &Sub, activation, options.is_some_and(|it| it.pot_scale_int16()))
    }),
    OpRow::builtin(Code::MUL, NUMBERS, |node| {
        arithmetic(
            node,
            &Mul,
            node.options::<schema::MulOptions>().fused_activation_function(),
            false,
        )
    }),
    OpRow::builtin(Code::DIV, NUMBERS, |node| {
        arithmetic(
            node,
            &Div,
            node.options::<schema::DivOptions>().fused_activation_function(),
            false,
        )
    }),
    OpRow::builtin(Code::ADD_N, NUMBERS, add_n),
    OpRow::builtin(Code::POW, REALS, |node| lower_power(node)),
    row!(FLOOR_DIV, REALS, Binary::new(&FloorDiv)),
    row!(FLOOR_MOD, REALS, Binary::new(&FloorMod)),
    row!(MAXIMUM, REALS, Binary::new(&Maximum)),
    row!(MINIMUM, REALS, Binary::new(&Minimum)),
    row!(SQUARED_DIFFERENCE, REALS, Binary::new(&SquaredDifference)),
    row!(ATAN2, FLOATS, Binary::new(&Atan2)),
    row!(PRELU, SINGLES.and(&[I16]), Binary::new(&Prelu)),
    row!(BITWISE_XOR, INTEGERS, Binary::new(&Xor)),
    row!(RIGHT_SHIFT, INTEGERS, Binary::new(&ShiftRight)),
    row!(LOGICAL_AND, TRUTHS, Binary::new(&And)),
    row!(LOGICAL_OR, TRUTHS, Binary::new(&Or)),
    row!(LOGICAL_NOT, TRUTHS, Unary::new(&Not)),
    OpRow::builtin(Code::EQUAL, EVERYTHING, |node| equality(node, &Equal, false)),
    OpRow::builtin(Code::NOT_EQUAL, EVERYTHING, |node| equality(node, &NotEqual, true)),
    row!(LESS, REALS, Binary::new(&Less)),
    row!(LESS_EQUAL, REALS, Binary::new(&LessEqual)),
    OpRow::builtin(Code::GREATER, REALS, |node| swapped(node, Binary::new(&Less))),
    OpRow::builtin(Code::GREATER_EQUAL, REALS, |node| swapped(node, Binary::new(&LessEqual))),
    row!(SELECT, EVERYTHING.and(FLOAT8), Select::ByRows).typed_by(TypedBy::Input(1)),
    row!(SELECT_V2, EVERYTHING.and(FLOAT8), Select::Broadcasting).typed_by(TypedBy::Input(1)),
    row!(ABS, SIGNED, Unary::new(&Abs)),
    row!(NEG, SIGNED, Unary::new(&Neg)),
    row!(SIGN, SIGNED, Unary::new(&Sign)),
    row!(SQUARE, FLOATS, Unary::new(&Square)),
    row!(SQRT, CURVES, Unary::new(&Sqrt)),
    row!(RSQRT, CURVES, Unary::new(&Rsqrt)),
    row!(EXP, CURVES, Unary::new(&Exp)),
    row!(LOG, CURVES, Unary::new(&Log)),
    row!(SIN, FLOATS, Unary::new(&Sin)),
    row!(COS, FLOATS, Unary::new(&Cos)),
    row!(FLOOR, FLOATS, Unary::new(&Floor)),
    row!(CEIL, FLOATS, Unary::new(&Ceil)),
    row!(ROUND, FLOATS, Unary::new(&Round)),
    row!(RELU, REALS, clamp(Activation::RELU)),
    row!(RELU6, REALS, clamp(Activation::RELU6)),
    row!(RELU_N1_TO_1, REALS, clamp(Activation::RELU_N1_TO_1)),
    row!(RELU_0_TO_1, REALS, clamp(Activation::RELU_0_TO_1)),
    OpRow::builtin(Code::LEAKY_RELU, CURVES, |node| {
        let slope = node.options::<schema::LeakyReluOptions>().alpha();
        node.lower_to(Unary::new(&LeakyRelu).with_parameter(slope))
    }),
    row!(ELU, CURVES, Unary::new(&Elu)),
    OpRow::builtin(Code::GELU, SINGLES.and(&[I16]), |node| {
        let is_approximate = node.options::<schema::GeluOptions>().approximate();
        node.lower_to(Unary::new(if is_approximate { &GeluByTanh } else { &Gelu }))
    }),
    row!(HARD_SWISH, SINGLES, Unary::new(&HardSwish)),
    row!(LOGISTIC, CURVES, Unary::new(&Logistic)),
    row!(TANH, CURVES, Unary::new(&Tanh)),
    row!(REAL, COMPLEX, Unary::new(&RealPart)),
    row!(IMAG, COMPLEX, Unary::new(&ImaginaryPart)),
    row!(COMPLEX_ABS, COMPLEX, Unary::new(&Abs)),
    row!(CAST, Types::PLAIN.and(PACKED), Cast),
    row!(QUANTIZE, Types::of(&[F32, I8, U8, I16, I32]), Quantize),
    row!(DEQUANTIZE, Types::of(&[F16, Bf16, I8, U8, I16, U16, I32]).and(PACKED), Dequantize),
    OpRow::builtin(Code::FAKE_QUANT, Types::of(&[F32]), |node| {
        let options: schema::FakeQuantOptions = node.options();
        let (min, max, bits) = (options.min(), options.max(), options.num_bits());
        node.lower_to(FakeQuantize { min, max, bits, is_narrow: options.narrow_range() })
    }),
    OpRow::builtin(Code::BUCKETIZE, Types::of(&[F32, F64, I32, I64]), |node| {
        let boundaries = node.options::<schema::BucketizeOptions>().boundaries().iter().collect();
        node.lower_to(Bucketize { boundaries })
    }),
    OpRow::builtin(Code::STABLEHLO_ADD, REALS.and(&[Bool]), |node| stablehlo(node, &Add, &Or)),
    OpRow::builtin(Code::STABLEHLO_MULTIPLY, REALS.and(&[Bool]), |node| {
        stablehlo(node, &Mul, &And)
    }),
    OpRow::builtin(Code::STABLEHLO_MAXIMUM, REALS.and(&[Bool]), |node| {
        stablehlo(node, &Maximum, &Or)
    }),
    OpRow::builtin(Code::STABLEHLO_MINIMUM, REALS.and(&[Bool]), |node| {
        stablehlo(node, &Minimum, &And)
    }),
    row!(STABLEHLO_AND, INTEGERS.and(&[Bool]), Binary::new(&And).without_broadcasting()),
    row!(STABLEHLO_SHIFT_LEFT, INTEGERS, Binary::new(&ShiftLeft).without_broadcasting()),
];

type OfTwo = &'static dyn Function<2>;

fn clamp(activation: Activation) -> Unary {
    Unary::new(&Clamp).with_activation(activation)
}

fn arithmetic(
    node: &mut Lowering,
    function: OfTwo,
    activation: ActivationFunctionType,
    prefers_shifts: bool,
) -> Result<()> {
    node.lower_to(Binary {
        prefers_shifts,
        ..Binary::new(function).with_activation(fused(activation)?)
    })
}

fn swapped(node: &mut Lowering, form: Binary) -> Result<()> {
    node.expect_operands(2, 1)?;
    let inputs = [node.input(1)?, node.input(0)?];
    node.lower_with(form, inputs)
}

fn equality(node: &mut Lowering, function: OfTwo, is_negated: bool) -> Result<()> {
    node.expect_operands(2, 1)?;
    match node.input_info(0)?.element {
        String => node.lower_to(Form::dynamic(StringsEqual { is_negated })),
        _ => node.lower_to(Binary::new(function)),
    }
}

/// The operands are swapped because here it is the first that wins against a NaN.
fn stablehlo(node: &mut Lowering, for_numbers: OfTwo, for_truths: OfTwo) -> Result<()> {
    let function = if node.input_info(0)?.element == Bool { for_truths } else { for_numbers };
    swapped(node, Binary::new(function).without_broadcasting())
}

fn add_n(node: &mut Lowering) -> Result<()> {
    ensure!(node.inputs.len() >= 2, "takes at least 2 inputs, not {}", node.inputs.len());
    lower_sum(node)
}
