//! Projection by locality-sensitive hashing.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::farmhash::fingerprint64;

use crate::{Call, Fault};

/// The parameters of [`project`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Projection {
    /// How many features there are.
    pub features: u32,
    /// How many seeds' bits make one output.
    pub bits_per_output: u32,
    /// What each output has added to it, more than the one before.
    pub bucket_stride: i32,
}

/// Reads seeds, features and optional weights. Writes the output, and scratch for a seed and a feature.
pub fn project(call: &mut Call) -> Result<(), Fault> {
    let params = call.params::<Projection>();
    let (seeds, features, weights) = (call.input::<f32>(0), call.input(1), call.input::<f32>(2));
    let (output, key) = (call.output::<i32>(0), call.output::<u8>(1));
    let mut sign_bit = |seed: &f32| {
        let mut score = 0.0;
        for feature in 0..params.features as usize {
            let (head, tail) = key.split_at_mut(size_of::<f32>());
            head.copy_from_slice(&seed.to_le_bytes());
            tail.copy_from_slice(&features[feature * tail.len()..][..tail.len()]);
            let weight = weights.get(feature).map_or(1.0, |&weight| f64::from(weight));
            score += weight * fingerprint64(key) as i64 as f64;
        }
        i32::from(score > 0.0)
    };
    let bits = params.bits_per_output as usize;
    for (position, output) in output.iter_mut().enumerate() {
        let seeds = seeds[position * bits..][..bits].iter();
        let signature = seeds.fold(0i32, |signature, seed| signature << 1 | sign_bit(seed));
        *output = signature.wrapping_add(params.bucket_stride.wrapping_mul(position as i32));
    }
    Ok(())
}
