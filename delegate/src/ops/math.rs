//! Element-wise ops.

use flexlite_device::KernelRow;
use flexlite_runtime::ElementType::*;
use flexlite_runtime::Types;
use flexlite_runtime::kernels::activation::Activation;
use flexlite_runtime::ops::elementwise::{Binary, Unary, functions::*};

const FLOATS: Types = Types::of(&[F16, Bf16, F32, F64]);
const REALS: Types = FLOATS.and(&[I8, I16, I32, I64, U8, U16, U32, U64]);
const NUMBERS: Types = REALS.and(&[Complex64, Complex128]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("AddV2", NUMBERS, |node| node.lower_to(Binary::new(&Add))),
    KernelRow::new("Erf", FLOATS, |node| node.lower_to(Unary::new(&Erf))),
    KernelRow::new("Mul", NUMBERS, |node| node.lower_to(Binary::new(&Mul))),
    KernelRow::new("Relu", REALS, |node| node.lower_to(Unary::new(&Clamp).with_activation(Activation::RELU))),
    KernelRow::new("Relu6", REALS, |node| node.lower_to(Unary::new(&Clamp).with_activation(Activation::RELU6))),
    KernelRow::new("Sigmoid", FLOATS, |node| node.lower_to(Unary::new(&Logistic))),
    KernelRow::new("Softsign", FLOATS, |node| node.lower_to(Unary::new(&Softsign))),
];
