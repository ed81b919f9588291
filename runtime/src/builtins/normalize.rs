//! Softmax and other normalisations.

use crate::ElementType::{F16, F32, I8, I16, U8};
use crate::model::schema::{
    ActivationFunctionType, BuiltinOperator as Code, L2NormOptions,
    LocalResponseNormalizationOptions, SoftmaxOptions,
};
use crate::ops::normalize::{LocalResponse, Softmax, UnitRows};
use crate::{Lowering, OpRow, Result, Types, shape, unsupported};

const FLOATS_AND_BYTES: Types = Types::of(&[F32, I8, U8]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::SOFTMAX, FLOATS_AND_BYTES.and(&[F16, I16]), |node| {
        let beta = node.options::<SoftmaxOptions>().beta();
        node.lower_to(Softmax { beta, is_logarithmic: false })
    }),
    OpRow::builtin(Code::LOG_SOFTMAX, FLOATS_AND_BYTES, |node| {
        node.lower_to(Softmax { beta: 1.0, is_logarithmic: true })
    }),
    OpRow::builtin(Code::L2_NORMALIZATION, FLOATS_AND_BYTES, |node| {
        match node.options::<L2NormOptions>().fused_activation_function() {
            ActivationFunctionType::NONE => node.lower_to(UnitRows),
            other => Err(unsupported!("fused activation {other:?} is not supported")),
        }
    }),
    OpRow::builtin(Code::LOCAL_RESPONSE_NORMALIZATION, Types::of(&[F32]), local_response),
];

fn local_response(node: &mut Lowering) -> Result<()> {
    let options: LocalResponseNormalizationOptions = node.options();
    node.lower_to(LocalResponse {
        radius: shape::size(options.radius())?,
        bias: options.bias(),
        alpha: options.alpha(),
        beta: options.beta(),
    })
}
