//! Mel-frequency cepstral coefficients.

use alloc::vec::Vec;
use core::f64::consts::PI;

use crate::ElementType::F32;
use crate::steps::mfcc::{self as steps, Bins, Share};
use crate::{Op, Planner, Result, Storage, ensure, kernel};

/// The cosine matrix grows with the square of this.
const MOST_BANDS: usize = 1024;

/// Takes squared magnitudes `[channels, frames, bins]` and a sample rate. Gives the cosine transform
/// of the logarithms of overlapping triangular bands, evenly spaced in mels.
pub struct Mfcc {
    /// Where the first band starts, in hertz.
    pub lowest: f64,
    /// Where the last band ends, in hertz.
    pub highest: f64,
    /// How many bands.
    pub bands: usize,
    /// How many coefficients to give.
    pub coefficients: usize,
}

impl Op for Mfcc {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let Self { lowest, highest, bands, coefficients } = *self;
        ensure!(
            0.0 <= lowest && lowest < highest,
            "there is no band from {lowest} to {highest} Hz"
        );
        ensure!(bands <= MOST_BANDS, "{bands} bands are over the limit of {MOST_BANDS}");
        ensure!(
            (1..=bands).contains(&coefficients),
            "{bands} bands cannot give {coefficients} coefficients"
        );
        let input = node.input(0)?;
        input.expect_element(F32)?;
        let [channels, frames, count] = input.sizes()?;
        ensure!(count >= 2, "{input} has too few bins");
        let shape = [channels, frames, coefficients];
        if input.count() == 0 {
            return node.output(0, F32, &shape).map(drop);
        }
        let (bins, shares) = self.shares(node, count)?;
        let used = shares.len();
        let inputs = [input.storage, node.data(&shares), self.cosines(node)?];
        let output = node.output(0, F32, &shape)?;
        let vector = size_of::<f32>() * node.target().instruction_set.registers().lanes;
        let scratch = node.scratch((bands + 2 + used.max(coefficients)) as u64 * vector as u64);
        node.emit(kernel!(steps::mfcc), &bins, &inputs, &[output.storage, scratch])
    }
}

impl Mfcc {
    fn shares(&self, node: &mut Planner, count: usize) -> Result<(Bins, Vec<Share>)> {
        let rate = node.int(1)?;
        ensure!(rate > 0, "sample rate {rate} is not positive");
        let bin_width = 0.5 * rate as f64 / (count - 1) as f64;
        // Rounding up by more than one leaves out the constant term, as HTK does.
        let (first, last) =
            ((1.5 + self.lowest / bin_width) as usize, (self.highest / bin_width) as usize);
        ensure!(last < count, "{} Hz is above half the sample rate of {rate}", self.highest);
        let mel = |hertz: f64| 1127.0 * libm::log1p(hertz / 700.0);
        let start = mel(self.lowest);
        let spacing = (mel(self.highest) - start) / (self.bands + 1) as f64;
        let mut shares = node.budget().vec(last)?;
        shares.extend((first..=last).map(|bin| {
            let position = (mel(bin as f64 * bin_width) - start) / spacing;
            let band = (position as u32).min(self.bands as u32);
            let above = position - f64::from(band);
            Share { band, weights: [(1.0 - above) as f32, above as f32] }
        }));
        Ok((Bins { count: count as u32, first: first as u32, bands: self.bands as u32 }, shares))
    }

    fn cosines(&self, node: &mut Planner) -> Result<Storage> {
        let Self { bands, coefficients, .. } = *self;
        let (norm, step) = (libm::sqrt(2.0 / bands as f64), PI / bands as f64);
        let mut cosines = node.budget().vec(bands * coefficients)?;
        cosines.extend((0..bands * coefficients).map(|position| {
            let (order, band) = ((position / bands) as f64, (position % bands) as f64);
            (norm * libm::cos(order * step * (band + 0.5))) as f32
        }));
        Ok(node.data(&cosines))
    }
}
