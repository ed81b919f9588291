//! The arithmetic of a transform, on vectors `V` whose lanes of type `T` belong to different rows.

use core::marker::PhantomData;
use core::ops::{Add, Mul, Sub};

use bytemuck::Pod;
use num_traits::Float;

use crate::lanes::zip;

/// A complex number in each lane.
#[derive(Clone, Copy)]
struct Point<V, T>([V; 2], PhantomData<T>);

impl<V: Pod, T: Pod + Float> Point<V, T> {
    #[inline(always)]
    fn new(parts: [V; 2]) -> Self {
        Self(parts, PhantomData)
    }

    #[inline(always)]
    fn zip(self, Self([re, im], _): Self, function: impl Fn(T, T) -> T + Copy) -> Self {
        Self::new([zip(self.0[0], re, function), zip(self.0[1], im, function)])
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        let [re, im] = self.0;
        Self::new([re, zip(im, im, |im: T, _| -im)])
    }

    #[inline(always)]
    fn times_i(self) -> Self {
        let [re, im] = self.conjugate().0;
        Self::new([im, re])
    }

    #[inline(always)]
    fn rotate(self, [cosine, sine]: [T; 2]) -> Self {
        self * cosine + (self * sine).times_i()
    }
}

impl<V: Pod, T: Pod + Float> Add for Point<V, T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, T::add)
    }
}

impl<V: Pod, T: Pod + Float> Sub for Point<V, T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, T::sub)
    }
}

impl<V: Pod, T: Pod + Float> Mul<T> for Point<V, T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: T) -> Self {
        self.zip(self, |value, _| value * factor)
    }
}

/// The radix of each pass over this many points. Their product is less if it has a prime factor above 5.
pub fn radices(mut len: usize) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let radix = [5, 4, 3, 2].into_iter().find(|&radix| len.is_multiple_of(radix))?;
        len /= radix;
        Some(radix)
    })
}

/// A forward transform in place, from the order of reversed digits to the natural one.
/// `circle` has the roots of unity, clockwise.
#[inline(always)]
pub fn transform<V: Pod, T: Pod + Float>(points: &mut [[V; 2]], circle: &[[T; 2]]) {
    let mut len = 1;
    for radix in radices(points.len()) {
        let root = |power: usize| circle[circle.len() / radix * power];
        match radix {
            2 => combine(
                points,
                len,
                circle,
                #[inline(always)]
                |[a, b]| [a + b, a - b],
            ),
            3 => {
                let [cosine, sine] = root(1);
                combine(
                    points,
                    len,
                    circle,
                    #[inline(always)]
                    |[a, b, c]| {
                        let (middle, offset) = (a + (b + c) * cosine, ((b - c) * sine).times_i());
                        [a + (b + c), middle + offset, middle - offset]
                    },
                );
            }
            4 => combine(
                points,
                len,
                circle,
                #[inline(always)]
                |[a, b, c, d]| {
                    let odd = (d - b).times_i();
                    [(a + c) + (b + d), (a - c) + odd, (a + c) - (b + d), (a - c) - odd]
                },
            ),
            _ => {
                let roots = [root(1), root(2)];
                combine(
                    points,
                    len,
                    circle,
                    #[inline(always)]
                    |points| five(points, roots),
                );
            }
        }
        len *= radix;
    }
}

#[inline(always)]
fn five<V: Pod, T: Pod + Float>(
    [a, b, c, d, e]: [Point<V, T>; 5],
    [root, square]: [[T; 2]; 2],
) -> [Point<V, T>; 5] {
    let near = a + (b + e) * root[0] + (c + d) * square[0];
    let far = a + (b + e) * square[0] + (c + d) * root[0];
    let near_offset = ((b - e) * root[1] + (c - d) * square[1]).times_i();
    let far_offset = ((b - e) * square[1] - (c - d) * root[1]).times_i();
    let sum = a + (b + e) + (c + d);
    [sum, near + near_offset, far + far_offset, far - far_offset, near - near_offset]
}

/// Merges each `RADIX` neighbouring transforms of `len` points.
#[inline(always)]
fn combine<V: Pod, T: Pod + Float, const RADIX: usize>(
    points: &mut [[V; 2]],
    len: usize,
    circle: &[[T; 2]],
    butterfly: impl Fn([Point<V, T>; RADIX]) -> [Point<V, T>; RADIX],
) {
    let stride = points.len() / (len * RADIX);
    for block in points.chunks_exact_mut(len * RADIX) {
        for bin in 0..len {
            let mut parts = [Point::new(block[bin]); RADIX];
            for part in 1..RADIX {
                parts[part] = Point::new(block[part * len + bin]);
            }
            if bin > 0 {
                for part in 1..RADIX {
                    parts[part] = parts[part].rotate(circle[part * bin * stride]);
                }
            }
            for (part, result) in butterfly(parts).iter().enumerate() {
                block[part * len + bin] = result.0;
            }
        }
    }
}

/// Turns the spectrum of paired samples into that of single ones, or back. The last point is the
/// extra bin, and `place` says where each bin lies.
#[inline(always)]
pub fn recombine<V: Pod, T: Pod + Float>(
    points: &mut [[V; 2]],
    (scale, twiddles): (T, &[[T; 2]]),
    place: impl Fn(usize) -> usize,
) {
    let half = points.len() - 1;
    for (bin, &twiddle) in twiddles.iter().enumerate() {
        let places = [place(bin), place(half - bin)];
        let (low, high) =
            (Point::new(points[places[0]]), Point::new(points[places[1]]).conjugate());
        let (even, odd) = ((low + high) * scale, (low - high).rotate(twiddle));
        (points[places[0]], points[places[1]]) = ((even + odd).0, (even - odd).conjugate().0);
    }
}
