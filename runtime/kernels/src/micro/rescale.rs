//! Finds the factors with which two or three instructions give the reference's bytes.
//!
//! Both are staircases in the sum. Where no proof says that they are the same, bisection compares them at every step.

use super::Numbers;
use crate::activation::Bounds;
use crate::conv::{Scale, WideRounding};
use crate::rescale::{Multiplier, doubling_high_product};

/// The sums that still fit in 32 bits when they count 256ths.
const DSP_SUMS: Bounds = Bounds::signed(24);

/// The sums of one output channel.
pub(super) struct Channel {
    /// The sum for stored inputs of zero.
    pub bias: i64,
    pub least: i64,
    pub most: i64,
    pub scale: Scale,
}

/// `SMMLA`, `ASR` and `SSAT`, on a sum in 256ths.
pub(super) fn on_dsp(numbers: &Numbers, sum: i32, [multiplier, addend, shift]: [i32; 3]) -> i32 {
    let high = ((i64::from(sum) * i64::from(multiplier)) >> 32) as i32;
    let tie_break = if numbers.rounds_negatives() && sum < 0 { 128 } else { 0 };
    Bounds::signed(8).apply(high.wrapping_add(addend).wrapping_sub(tie_break) >> shift)
}

/// `VQRDMULH` or `VQDMULH`, `VRSHL`, and saturating steps.
pub(super) fn on_helium(numbers: &Numbers, sum: i32, [multiplier, shift]: [i32; 2]) -> i32 {
    let high = match numbers.quantized.rounding {
        WideRounding::ONCE => (i64::from(sum) * i64::from(multiplier)) >> 31,
        _ => doubling_high_product(sum, multiplier).into(),
    };
    let tie_break = i64::from(numbers.rounds_negatives() && high < 0);
    let scaled = (high - tie_break + (1 << -shift >> 1)) >> -shift;
    (scaled + i64::from(numbers.quantized.output_zero)).clamp(-128, 127) as i32
}

/// Fits the channels of one layer.
pub(super) struct Fitter {
    numbers: Numbers,
    /// The last scale that took a search, with its multiplier.
    last: Option<(Scale, i32)>,
}

impl Fitter {
    pub fn new(numbers: Numbers) -> Self {
        Self { numbers, last: None }
    }

    fn exact(&self, scale: Scale, sum: i32) -> i32 {
        self.numbers.quantized.apply(self.numbers.quantized.rounding, scale, sum.into())
    }

    fn multiplier(&self, scale: Scale) -> Multiplier {
        if self.rounds_once() { Multiplier::from_real(scale.real()) } else { scale.multiplier() }
    }

    fn rounds_once(&self) -> bool {
        self.numbers.quantized.rounding == WideRounding::ONCE
    }

    /// Whether `tuned`, which never falls, gives the reference's result for all these sums.
    fn agrees(&self, scale: Scale, sums: Bounds, tuned: &dyn Fn(i32) -> i32) -> bool {
        let check = |sum: i32| {
            let exact = self.exact(scale, sum);
            (self.numbers.quantized.bounds.apply(tuned(sum)) == exact).then_some((sum, exact))
        };
        fn between(
            low: (i32, i32),
            high: (i32, i32),
            check: &dyn Fn(i32) -> Option<(i32, i32)>,
        ) -> Option<()> {
            if low.1 == high.1 || low.0 + 1 == high.0 {
                return Some(());
            }
            let middle = check(low.0.midpoint(high.0))?;
            between(low, middle, check).and_then(|()| between(middle, high, check))
        }
        let ends = check(sums.min).zip(check(sums.max));
        ends.and_then(|(low, high)| between(low, high, &check)).is_some()
    }

    /// The 31-bit multiplier with which `tuned(sum, multiplier)` rounds as the product of doubles does.
    fn search(
        &mut self,
        scale: Scale,
        sums: Bounds,
        tuned: &dyn Fn(i32, i32) -> i32,
    ) -> Option<i32> {
        if let Some((_, multiplier)) = self.last.filter(|last| last.0 == scale) {
            return Some(multiplier);
        }
        let nearest = self.multiplier(scale).multiplier;
        let mut near = [0, 1, -1].into_iter().filter_map(|change| nearest.checked_add(change));
        let found =
            near.find(|&multiplier| self.agrees(scale, sums, &|sum| tuned(sum, multiplier)))?;
        self.last = Some((scale, found));
        Some(found)
    }

    /// The factors for [`on_helium`], which is the reference's own sequence for two roundings.
    pub fn for_helium(&mut self, channel: &Channel) -> Option<[i32; 2]> {
        let (Multiplier { mut multiplier, shift }, numbers) =
            (self.multiplier(channel.scale), self.numbers);
        (shift < 0 || shift == 0 && (multiplier == 0 || !numbers.rounds_negatives()))
            .then_some(())?;
        if self.rounds_once() {
            let tuned = |sum, multiplier| on_helium(&numbers, sum, [multiplier, shift]);
            multiplier = self.search(channel.scale, Bounds::signed(32), &tuned)?;
        }
        Some([multiplier, shift])
    }

    /// The bias in 256ths, and the factors for [`on_dsp`].
    pub fn for_dsp(&mut self, channel: &Channel) -> Option<(i32, [i32; 3])> {
        let (Multiplier { mut multiplier, shift }, numbers) =
            (self.multiplier(channel.scale), self.numbers);
        let sums =
            Bounds { min: channel.least.try_into().ok()?, max: channel.most.try_into().ok()? };
        let fits = DSP_SUMS.min <= sums.min && sums.max <= DSP_SUMS.max;
        if !fits || !(-15..=6).contains(&shift) {
            return self.moved(channel, sums).filter(|_| shift <= 0);
        }
        // The high half has seven bits below the first rounding, so both roundings become one addend.
        let bits = 7 - shift;
        let first_rounding = if shift < 0 && !self.rounds_once() { 64 } else { 0 };
        let addend = (numbers.quantized.output_zero << bits) + (1 << (bits - 1)) + first_rounding;
        if self.rounds_once() {
            let tuned = |sum, multiplier| on_dsp(&numbers, sum << 8, [multiplier, addend, bits]);
            multiplier = self.search(channel.scale, DSP_SUMS, &tuned)?;
        } else if shift >= 0 && multiplier != 0 && numbers.rounds_negatives() {
            return None;
        }
        Some(((channel.bias as i32) << 8, [multiplier, addend, bits]))
    }

    /// For a channel with a tiny scale or a huge bias, as training leaves those that it has killed. Its sums count from
    /// its first step.
    fn moved(&self, channel: &Channel, sums: Bounds) -> Option<(i32, [i32; 3])> {
        const BITS: i32 = 22;
        let (Multiplier { multiplier, shift }, scale) =
            (self.multiplier(channel.scale), channel.scale);
        let lowest = self.exact(scale, sums.min);
        if lowest == self.exact(scale, sums.max) {
            return Some((0, [0, (lowest << 8) + 128, 8]));
        }
        let (mut below, mut step) = (sums.min, sums.max);
        while below + 1 < step {
            let middle = below.midpoint(step);
            *(if self.exact(scale, middle) == lowest { &mut below } else { &mut step }) = middle;
        }
        (sums.min.checked_sub(step)? >= DSP_SUMS.min
            && sums.max.checked_sub(step)? <= DSP_SUMS.max)
            .then_some(())?;
        let slope = multiplier.checked_shr(u32::try_from(7 - BITS - shift).ok()?)?.max(1);
        let factors = [slope, (lowest + 1) << BITS, BITS];
        let place = |sum: i32, fraction: i32| (sum.wrapping_sub(step) << 8) + fraction;
        let fraction = (0..256).step_by(4).find(|&fraction| {
            self.agrees(scale, sums, &|sum| on_dsp(&self.numbers, place(sum, fraction), factors))
        })?;
        Some((place(channel.bias as i32, fraction), factors))
    }
}
