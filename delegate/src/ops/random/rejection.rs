//! Samplers that use as much of their stream as they need, in the same order as TensorFlow's.

use flexlite_runtime::kernels::random::{Philox, Variate};
use num_traits::Float;

/// Uniform and normal values from one stream. Each block makes two of a kind, used last first.
struct Draws {
    place: Philox,
    spare: [Option<f64>; 2],
}

impl Draws {
    fn new(place: Philox) -> Self {
        Self { place, spare: [None; 2] }
    }

    #[inline(always)]
    fn uniform(&mut self) -> f64 {
        self.next(0, f64::uniform)
    }

    fn normal(&mut self) -> f64 {
        self.next(1, f64::normal)
    }

    #[inline(always)]
    fn next(&mut self, kind: usize, convert: impl Fn([u32; 4]) -> [f64; 2]) -> f64 {
        if let Some(spare) = self.spare[kind].take() {
            return spare;
        }
        let [spare, value] = convert(self.place.block());
        (self.place, self.spare[kind]) = (self.place.skip(1), Some(spare));
        value
    }
}

/// A gamma variate of scale 1, by the method of Marsaglia and Tsang (2000).
pub fn gamma(place: Philox, alpha: f64) -> f64 {
    let mut draws = Draws::new(place);
    if alpha == 1.0 {
        return -Float::ln_1p(-draws.uniform());
    }
    let d = alpha + if alpha < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 };
    let c = 1.0 / 3.0 / Float::sqrt(d);
    // The first test for acceptance does not involve `alpha`, so no value of it makes this endless.
    loop {
        let x = draws.normal();
        let root = 1.0 + c * x;
        if root <= 0.0 {
            continue;
        }
        let (v, u) = (root * root * root, draws.uniform());
        if u < 1.0 - 0.0331 * (x * x) * (x * x)
            || Float::ln(u) < 0.5 * x * x + d * (1.0 - v + Float::ln(v))
        {
            return d
                * v
                * if alpha < 1.0 { Float::powf(draws.uniform(), 1.0 / alpha) } else { 1.0 };
        }
    }
}

/// A Poisson variate of at most `greatest`: by multiplying uniform values for small rates, else by
/// Hörmann's transformed rejection (1993).
pub fn poisson(place: Philox, rate: f64, greatest: f64) -> f64 {
    /// Only a rate beyond `greatest` ever uses them all.
    const ATTEMPTS: usize = 256;
    let mut draws = Draws::new(place);
    if rate < 10.0 {
        let (floor, mut product, mut count) = (Float::exp(-rate), draws.uniform(), 0.0);
        while product > floor {
            (product, count) = (product * draws.uniform(), count + 1.0);
        }
        return count;
    }
    if !rate.is_finite() {
        return rate;
    }
    let b = 0.931 + 2.53 * Float::sqrt(rate);
    let a = -0.059 + 0.02483 * b;
    let attempt = |_| {
        let (u, v) = (draws.uniform() - 0.5, draws.uniform());
        let margin = 0.5 - u.abs();
        let count = Float::floor((2.0 * a / margin + b) * u + rate + 0.43);
        let is_inside = margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2.0);
        let is_outside = count < 0.0 || margin < 0.013 && v > margin;
        let is_under_density = || {
            let height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
            Float::ln(height) <= -rate + count * Float::ln(rate) - libm::lgamma(count + 1.0)
        };
        (count <= greatest && (is_inside || !is_outside && is_under_density())).then_some(count)
    };
    (0..ATTEMPTS).find_map(attempt).unwrap_or(greatest)
}
