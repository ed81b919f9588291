//! The fused activation in an op's options.

use flexlite_kernels::activation::Activation;

use crate::model::schema::ActivationFunctionType as Stated;
use crate::{Result, unsupported};

/// The clamp that a model names.
pub fn fused(stated: Stated) -> Result<Activation> {
    match stated {
        Stated::NONE => Ok(Activation::NONE),
        Stated::RELU => Ok(Activation::RELU),
        Stated::RELU6 => Ok(Activation::RELU6),
        Stated::RELU_N1_TO_1 => Ok(Activation::RELU_N1_TO_1),
        _ => Err(unsupported!("fused activation {stated:?} is not supported")),
    }
}
