//! The arithmetic on one pixel. It rounds where TensorFlow's does, and its choices are simple
//! enough to become selects in vectors.

use core::ops::{Add, Div, Mul, Neg, Sub};

use flexlite_runtime::kernels::math;
use flexlite_runtime::kernels::number::{Convert, Real};

/// A float of any width.
pub trait Float:
    Real
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
}

impl<T> Float for T where
    T: Real
        + Add<Output = T>
        + Sub<Output = T>
        + Mul<Output = T>
        + Div<Output = T>
        + Neg<Output = T>
{
}

#[inline(always)]
fn whole<T: Float>(number: u8) -> T {
    f32::from(number).convert()
}

#[inline(always)]
fn choose<T>(condition: bool, if_so: T, otherwise: T) -> T {
    core::hint::select_unpredictable(condition, if_so, otherwise)
}

/// The least and the greatest channel.
#[inline(always)]
fn extremes<T: Float>([r, g, b]: [T; 3]) -> (T, T) {
    let (low, high) = (choose(g < r, g, r), choose(g > r, g, r));
    (choose(b < low, b, low), choose(b > high, b, high))
}

/// For the greatest channel, the difference of the other two, and its own entry of `places`.
#[inline(always)]
fn lean<T: Float, P: Copy>([r, g, b]: [T; 3], greatest: T, places: [P; 3]) -> (T, P) {
    let (is_red, is_green) = (r == greatest, g == greatest);
    let difference = choose(is_red, g - b, choose(is_green, b - r, r - g));
    (difference, choose(is_red, places[0], choose(is_green, places[1], places[2])))
}

/// A hue from 0 to 1. Grey has 0.
#[inline(always)]
fn wrapped<T: Float>(hue: T, range: T) -> T {
    choose(range > T::ZERO, choose(hue < T::ZERO, hue + T::ONE, hue), T::ZERO)
}

#[inline(always)]
fn saturation<T: Float>(range: T, value: T) -> T {
    choose(value > T::ZERO, range / value, T::ZERO)
}

#[inline(always)]
pub fn to_hsv<T: Float>(rgb: [T; 3]) -> [T; 3] {
    let ((least, value), six) = (extremes(rgb), whole::<T>(6));
    let range = value - least;
    let (difference, place) = lean(rgb, value, [T::ZERO, whole::<T>(2) / six, whole::<T>(4) / six]);
    let hue = T::ONE / range * (T::ONE / six) * difference + place;
    [wrapped(hue, range), saturation(range, value), value]
}

#[inline(always)]
pub fn to_rgb<T: Float>([hue, saturation, value]: [T; 3]) -> [T; 3] {
    let sixths = hue * whole(6);
    let away = |from: u8| {
        let offset = sixths - whole(from);
        choose(offset < T::ZERO, -offset, offset)
    };
    let (r, g, b) = (away(3) - T::ONE, whole::<T>(2) - away(2), whole::<T>(2) - away(4));
    let mix = |share: T| (T::ONE - saturation + saturation * share.within(T::ZERO, T::ONE)) * value;
    [mix(r), mix(g), mix(b)]
}

/// The colour in this sixth of the hues that has these channels.
#[inline(always)]
fn arrange(sixth: f32, [low, middle, high]: [f32; 3]) -> [f32; 3] {
    // A channel is high in the two sixths around its own hue, and low in the two opposite.
    let channel = |hue: f32| {
        let from_opposite = ((sixth + 0.5 - hue).abs() - 3.0).abs();
        choose(from_opposite > 2.0, high, choose(from_opposite > 1.0, middle, low))
    };
    [channel(0.0), channel(2.0), channel(4.0)]
}

#[inline(always)]
fn is_odd(sixth: f32) -> bool {
    (sixth == 1.0) | (sixth == 3.0) | (sixth == 5.0)
}

#[inline(always)]
pub fn turn_hue(rgb @ [r, g, b]: [f32; 3], turns: f32) -> [f32; 3] {
    let (low, high) = extremes(rgb);
    let sixth = choose(
        r < g,
        choose(b < r, 1.0, choose(b > g, 3.0, 2.0)),
        choose(b < g, 0.0, choose(b > r, 4.0, 5.0)),
    );
    let (lesser, greater) = extremes([r, g, g]);
    let share = (b.within(lesser, greater) - low) / (high - low);
    let hue =
        choose(high == low, 0.0, sixth + choose(is_odd(sixth), 1.0 - share, share)) + turns * 6.0;

    let hue = hue - 6.0 * math::floor(hue / 6.0);
    let hue = choose(hue < 0.0, hue + 6.0, hue);
    let hue = choose(hue >= 6.0, hue - 6.0, hue);
    let sixth = math::floor(hue);
    let share = choose(is_odd(sixth), 1.0 - (hue - sixth), hue - sixth);
    arrange(sixth, [low, low + share * (high - low), high])
}

#[inline(always)]
pub fn saturate(rgb: [f32; 3], factor: f32) -> [f32; 3] {
    let (least, value) = extremes(rgb);
    let range = value - least;
    let (difference, place) = lean(rgb, value, [0.0, 2.0 / 6.0, 4.0 / 6.0]);
    let hue = wrapped((f64::from(1.0 / (6.0 * range) * difference) + place) as f32, range);
    let hue = choose(hue < 1.0, hue, 0.0) * 6.0;

    let chroma = (saturation(range, value) * factor).within(0.0, 1.0) * value;
    let (low, sixth) = (value - chroma, math::floor(hue));
    let within_third = hue - choose(is_odd(sixth), sixth - 1.0, sixth);
    arrange(sixth, [low, chroma * (1.0 - (within_third - 1.0).abs()) + low, chroma + low])
}
