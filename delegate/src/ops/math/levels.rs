//! The arithmetic of quantising, dequantising and fake quantising, which is one formula.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::{activation::Activation, math};
use flexlite_runtime::{Call, Fault};

/// The numbers of one channel in `(round((x - shift) * times / over + plus) - minus) * step`.
/// Each is applied on its own, since the order decides on which side of a tie a value lands.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Levels {
    /// What `x` is clamped to first.
    range: Activation,
    shift: f32,
    times: f32,
    over: f32,
    plus: f32,
    minus: f32,
    step: f32,
}

impl Levels {
    const UNCHANGED: Self = Self {
        range: Activation::NONE,
        shift: 0.0,
        times: 1.0,
        over: 1.0,
        plus: -0.0,
        minus: 0.0,
        step: 1.0,
    };

    #[inline(always)]
    fn apply(self, x: f32, round: impl Fn(f32) -> f32) -> f32 {
        let scaled = (self.range.apply(x) - self.shift) * self.times / self.over + self.plus;
        (round(scaled) - self.minus) * self.step
    }
}

/// The integers that a range of floats is spread over.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Integers {
    /// The least.
    pub least: f64,
    /// The greatest.
    pub greatest: f64,
    /// 1 if the least is left out, by the schemes that can do so, and else 0.
    pub narrowing: f32,
    /// How wide a range must be for quantising, as a share of its larger end or of 1.
    pub least_width: f32,
}

impl Integers {
    fn steps(self) -> f64 {
        self.greatest - self.least
    }

    fn narrowed(self) -> (f32, f32) {
        (self.least as f32 + self.narrowing, self.greatest as f32)
    }
}

/// One way to spread a range over integers.
pub trait Scheme {
    /// The levels for a stated range, and the range that they cover.
    fn levels(integers: Integers, min: f32, max: f32) -> Result<(Levels, Activation), Fault>;
}

macro_rules! schemes {
    ($($(#[$doc:meta])* $name:ident($integers:ident, $min:ident, $max:ident) $body:block)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Scheme for $name {
            fn levels($integers: Integers, $min: f32, $max: f32) -> Result<(Levels, Activation), Fault> $body
        }
    )*};
}

schemes! {
    /// Fake quantisation. The range is moved so that zero is exact; one from 0 to 0 gives zeros.
    Fake(integers, min, max) {
        if min == 0.0 && max == 0.0 {
            let range = Activation { min, max };
            return Ok((Levels { range, ..Levels::UNCHANGED }, Activation::NONE));
        }
        let (first, last) = integers.narrowed();
        let (step, times) = ((max - min) / (last - first), (last - first) / (max - min));
        let zero = math::round((first - min / step).clamp(first, last));
        let range = Activation { min: (first - zero) * step, max: (last - zero) * step };
        let plus = -math::floor(-range.min * times + 0.5);
        Ok((Levels { range, shift: range.min, times, plus, step, ..Levels::UNCHANGED }, range))
    }
    /// [`Fake`], with a division by the step in place of a product.
    FakeByDivision(integers, min, max) {
        let (levels, range) = Fake::levels(integers, min, max)?;
        Ok((Levels { times: 1.0, over: levels.step, ..levels }, range))
    }
    /// Quantises so that the ends of the range meet those of the integers.
    QuantizeCombined(integers, min, max) {
        let range = with_zero(integers, min, max)?;
        let times = (integers.steps() / f64::from(range.max - range.min)) as f32;
        let plus = integers.least as f32;
        Ok((Levels { range, shift: range.min, times, plus, ..Levels::UNCHANGED }, range))
    }
    /// Undoes [`QuantizeCombined`].
    DequantizeCombined(integers, min, max) {
        let (shift, times) = (integers.least as f32, (max - min) / integers.steps() as f32);
        Ok((Levels { shift, times, plus: min, ..Levels::UNCHANGED }, Activation { min, max }))
    }
    /// Quantises so that zero is exact, and the least integer is near the start of the range.
    QuantizeFirst(integers, min, max) {
        let range = with_zero(integers, min, max)?;
        let width = f64::from(range.max - range.min);
        let times = if width == 0.0 { 0.0 } else { (integers.steps() / width) as f32 };
        let minus = math::round(range.min * times) - integers.least as f32;
        Ok((Levels { times, minus, ..Levels::UNCHANGED }, range))
    }
    /// Undoes [`QuantizeFirst`].
    DequantizeFirst(integers, min, max) {
        let times = (f64::from(max - min) / integers.steps()) as f32;
        let start = if min == max { min } else { math::round(min / times) * times };
        let plus = start - integers.least as f32 * times;
        Ok((Levels { times, plus, ..Levels::UNCHANGED }, Activation { min, max }))
    }
    /// Quantises by the largest factor that keeps the range within the integers.
    QuantizeScaled(integers, min, max) {
        let (range, (first, last)) = (with_zero(integers, min, max)?, integers.narrowed());
        let factor = |integer: f32, end: f32| if integer * end > 0.0 { integer / end } else { f32::MAX };
        let times = factor(first, range.min).min(factor(last, range.max));
        let range = Activation { min: first / times, max: last / times };
        Ok((Levels { range, times, ..Levels::UNCHANGED }, range))
    }
    /// Undoes [`QuantizeScaled`].
    DequantizeScaled(integers, min, max) {
        let (first, last) = integers.narrowed();
        let times = if integers.least == 0.0 { max / last } else { (min / first).max(max / last) };
        Ok((Levels { times, ..Levels::UNCHANGED }, Activation { min, max }))
    }
}

/// The range, stretched to hold zero and to be wide enough.
fn with_zero(integers: Integers, min: f32, max: f32) -> Result<Activation, Fault> {
    if max < min {
        return Err(Fault::new("max_range is below min_range"));
    }
    let width = min.abs().max(max.abs()).max(1.0) * integers.least_width;
    let min = min.min(0.0);
    Ok(Activation { min, max: max.max(min + width).max(0.0) })
}

/// Inputs: where each channel's range starts, and ends. Outputs: its levels, and the same of the
/// range that they cover.
pub fn prepare<S: Scheme>(call: &mut Call) -> Result<(), Fault> {
    prepare_by(call, S::levels)
}

type Prepare = fn(Integers, f32, f32) -> Result<(Levels, Activation), Fault>;

#[inline(never)]
fn prepare_by(call: &mut Call, scheme: Prepare) -> Result<(), Fault> {
    let (levels, mins, maxes) = (call.output(0), call.output(1), call.output(2));
    for (channel, (&min, &max)) in call.input(0).iter().zip(call.input(1)).enumerate() {
        (levels[channel], Activation { min: mins[channel], max: maxes[channel] }) =
            scheme(*call.params(), min, max)?;
    }
    Ok(())
}

/// How [`apply`] rounds.
#[derive(Clone, Copy)]
pub enum Rounding {
    /// It does not.
    None,
    /// To nearest, with ties upwards.
    Up,
    /// To nearest, with ties away from zero.
    Away,
    /// To nearest, with ties to even.
    Even,
}

/// Inputs: floats, and the levels of each channel. The parameters are the elements that each
/// channel has in a row, and a [`Rounding`].
pub fn apply(call: &mut Call) -> Result<(), Fault> {
    let [inner, rounding] = call.params::<[u32; 2]>().map(|number| number as usize);
    let (cpu, input, table) = (call.cpu, call.input::<f32>(0), call.input::<Levels>(1));
    cpu.split(call.output::<f32>(0), 1, 2, |first, output| {
        let runs = Runs { table, inner, first, input };
        cpu.vectorized(
            #[inline(always)]
            || match rounding {
                _ if rounding == Rounding::Up as usize => {
                    runs.map(output, |x| math::floor(x + 0.5))
                }
                _ if rounding == Rounding::Away as usize => runs.map(output, math::round),
                _ if rounding == Rounding::Even as usize => runs.map(output, math::round_ties_even),
                _ => runs.map(output, |x| x),
            },
        );
    });
    Ok(())
}

/// The runs of one channel each, from element `first` on.
struct Runs<'a> {
    table: &'a [Levels],
    inner: usize,
    first: usize,
    input: &'a [f32],
}

impl Runs<'_> {
    #[inline(always)]
    fn map(&self, mut output: &mut [f32], round: impl Fn(f32) -> f32 + Copy) {
        let (mut at, mut length) = (self.first, self.inner - self.first % self.inner);
        for &levels in self.table.iter().cycle().skip(at / self.inner % self.table.len()) {
            let Some(run @ [_, ..]) = output.split_off_mut(..length.min(output.len())) else {
                return;
            };
            for (result, &x) in run.iter_mut().zip(&self.input[at..]) {
                *result = levels.apply(x, round);
            }
            (at, length) = (at + length, self.inner);
        }
    }
}
