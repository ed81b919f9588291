//! Picks `rustfft`'s algorithms. Its general planner would link twice as much code.

use std::sync::Arc;

use rustfft::algorithm::butterflies::{Butterfly3, Butterfly5};
use rustfft::algorithm::{BluesteinsAlgorithm, MixedRadix, Radix4};
use rustfft::{Fft, FftPlannerAvx, FftPlannerNeon};
pub use rustfft::{FftDirection, FftNum};

pub type Algorithm<T> = Arc<dyn Fft<T>>;

/// With AVX or NEON, where the processor has them.
pub fn vectorized(len: usize, direction: FftDirection) -> Algorithm<f32> {
    (FftPlannerAvx::new().map(|mut planner| planner.plan_fft(len, direction)))
        .or_else(|()| FftPlannerNeon::new().map(|mut planner| planner.plan_fft(len, direction)))
        .unwrap_or_else(|()| scalar(len, direction))
}

/// For any processor. A prime factor above 5 costs a convolution of over twice the length.
pub fn scalar<T: FftNum>(len: usize, direction: FftDirection) -> Algorithm<T> {
    let part = |len| scalar(len, direction);
    match (len, [5, 3].into_iter().find(|&factor| len.is_multiple_of(factor))) {
        (3, _) => Arc::new(Butterfly3::new(direction)),
        (5, _) => Arc::new(Butterfly5::new(direction)),
        (_, Some(factor)) => Arc::new(MixedRadix::new(part(len / factor), part(factor))),
        _ if len.is_power_of_two() => Arc::new(Radix4::new(len, direction)),
        _ => Arc::new(BluesteinsAlgorithm::new(len, part((2 * len).next_power_of_two()))),
    }
}
