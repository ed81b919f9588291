//! Projection by locality-sensitive hashing.

use crate::steps::lsh::{self, Projection};
use crate::{ElementType, Op, Planner, Result, Storage, ensure, invalid, kernel};

/// Inputs: float seeds `[functions, bits]`, features along the first axis, and perhaps a weight for
/// each. Each seed gives one bit: the sign of the weighted sum of the features' hashes.
pub struct LshProjection {
    /// Whether each function's bits become one bucket number, and not one output each.
    pub is_sparse: bool,
}

impl Op for LshProjection {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (seeds, features) = (node.input(0)?, node.input(1)?);
        seeds.expect_element(ElementType::F32)?;
        let [functions, bits] = seeds.sizes()?;
        ensure!(bits <= 32, "a hash function has at most 32 bits, not {bits}");
        let count = features.shape.first().copied().filter(|_| features.count() > 0);
        let count = count.ok_or_else(|| invalid!("{features} has no features"))?;
        let weights = match node.optional_input(2)? {
            Some(weights) => {
                weights.expect_element(ElementType::F32)?;
                weights.expect_shape(&[count])?;
                weights.storage
            }
            None => Storage::NONE,
        };
        let bits_per_output = if self.is_sparse { bits } else { 1 };
        let len = if self.is_sparse { functions } else { functions * bits };
        let output = node.output(0, ElementType::I32, &[len])?;
        let feature_len = features.element.bytes_for(features.count()) / count as u64;
        let key = node.scratch(size_of::<f32>() as u64 + feature_len);
        let params = Projection {
            features: count as u32,
            bits_per_output: bits_per_output as u32,
            bucket_stride: if self.is_sparse { 1i32.wrapping_shl(bits as u32) } else { 0 },
        };
        let inputs = [seeds.storage, features.storage, weights];
        node.emit(kernel!(lsh::project), &params, &inputs, &[output.storage, key])
    }
}
