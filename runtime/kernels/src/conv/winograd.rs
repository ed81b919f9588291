//! Winograd's method for float filters of three by three taps and a stride of one.
//!
//! The output is cut into squares of `SIDE` by `SIDE` pixels. Their inputs, and the filter, are transformed to values
//! at `(SIDE + 2)²` points, where the convolution is one matrix product per point. A square of four needs a quarter of
//! the multiplications, and one of two needs four ninths.

use super::finish::{Finish, Place, Sums, unrolled};
use super::layout::Method;
use super::schedule::{Schedule, squares};
use super::source::{Floats, Source};
use super::tile::{Offsets, Product, opaque};
use super::{Geometry, floats};
use crate::cpu::{Disjoint, share};
use crate::simd::Simd;
use bytemuck::{cast, cast_slice, cast_slice_mut};

/// Squares of four use the points 0, ±A, ±B and infinity. These lose less to rounding than 1 and 2.
const A: f32 = 0.625;
const B: f32 = 1.5;

/// The method for floats. Transformed weights are larger, so enough squares must share them.
pub(super) fn method_for(usual: &Geometry, lanes: u32) -> Method {
    let Geometry { rows, columns, filter, .. } = usual;
    let is_plain =
        [rows, columns].iter().all(|axis| [axis.size, axis.stride, axis.dilation] == [3, 1, 1]);
    // Converters state a size that is not known as 1.
    let is_unknown = rows.input == 1 && columns.input == 1 && filter.count() <= 9 * 64 * 64;
    let saves = |side: usize, least: u64| {
        let squares = squares(usual, side);
        squares >= least && squares * (side as u64 + 2).pow(2) < 6 * usual.pixels() as u64
    };
    match is_plain && filter.groups == 1 && filter.depth >= lanes.max(8) && filter.outputs >= 8 {
        true if is_unknown || saves(4, if filter.count() <= 9 * 64 * 64 { 4 } else { 12 }) => {
            Method::WINOGRAD_4
        }
        true if saves(2, 8) => Method::WINOGRAD_2,
        _ => Method::DENSE,
    }
}

/// One line of a square. A side of two uses only the front.
type Line<S> = [<S as Simd>::Float; 6];

/// `a * factor + b`.
#[inline(always)]
fn scaled<S: Simd>(simd: S, a: S::Float, factor: f32, b: S::Float) -> S::Float {
    simd.mul_add_f32(a, simd.splat_f32(factor), b)
}

#[inline(always)]
fn transform_inputs<S: Simd, const SIDE: usize>(simd: S, d: Line<S>) -> Line<S> {
    if SIDE == 2 {
        let [first, last] = [simd.sub_f32(d[0], d[2]), simd.sub_f32(d[3], d[1])];
        return [first, simd.add_f32(d[1], d[2]), simd.sub_f32(d[2], d[1]), last, d[4], d[5]];
    }
    let (product, sum) = (A * A * B * B, -(A * A + B * B));
    let (even_a, odd_a) = (scaled(simd, d[2], -B * B, d[4]), scaled(simd, d[1], -B * B, d[3]));
    let (even_b, odd_b) = (scaled(simd, d[2], -A * A, d[4]), scaled(simd, d[1], -A * A, d[3]));
    [
        scaled(simd, d[0], product, scaled(simd, d[2], sum, d[4])),
        scaled(simd, odd_a, A, even_a),
        scaled(simd, odd_a, -A, even_a),
        scaled(simd, odd_b, B, even_b),
        scaled(simd, odd_b, -B, even_b),
        scaled(simd, d[1], product, scaled(simd, d[3], sum, d[5])),
    ]
}

#[inline(always)]
fn transform_products<S: Simd, const SIDE: usize>(simd: S, m: Line<S>) -> Line<S> {
    let (even_a, odd_a) = (simd.add_f32(m[1], m[2]), simd.sub_f32(m[1], m[2]));
    if SIDE == 2 {
        return [simd.add_f32(m[0], even_a), simd.add_f32(odd_a, m[3]), m[2], m[3], m[4], m[5]];
    }
    let (even_b, odd_b) = (simd.add_f32(m[3], m[4]), simd.sub_f32(m[3], m[4]));
    [
        simd.add_f32(simd.add_f32(m[0], even_a), even_b),
        scaled(simd, odd_a, A, simd.mul_f32(odd_b, simd.splat_f32(B))),
        scaled(simd, even_a, A * A, simd.mul_f32(even_b, simd.splat_f32(B * B))),
        scaled(simd, odd_a, A * A * A, scaled(simd, odd_b, B * B * B, m[5])),
        m[4],
        m[5],
    ]
}

#[inline(always)]
fn transform_weights<S: Simd>(simd: S, side: usize, g: [S::Float; 3]) -> Line<S> {
    let (a2, b2) = (A * A, B * B);
    let points: &[(f32, f32)] = match side {
        2 => &[(0.0, 1.0), (1.0, 2.0), (-1.0, 2.0)],
        _ => &[
            (0.0, a2 * b2),
            (A, 2.0 * a2 * (a2 - b2)),
            (-A, 2.0 * a2 * (a2 - b2)),
            (B, 2.0 * b2 * (b2 - a2)),
            (-B, 2.0 * b2 * (b2 - a2)),
        ],
    };
    let mut line = [g[2]; 6];
    for (value, &(point, divisor)) in line.iter_mut().zip(points) {
        let polynomial = scaled(simd, scaled(simd, g[2], point, g[1]), point, g[0]);
        *value = simd.mul_f32(polynomial, simd.splat_f32(1.0 / divisor));
    }
    line
}

/// Turns the first nine of a panel's runs, which hold its taps, into one run for each point.
#[inline(always)]
pub(super) fn transform_panel<S: Simd>(simd: S, side: usize, runs: &mut [f32]) {
    let (points, zero) = (side + 2, simd.splat_f32(0.0));
    let run = runs.len() / (points * points);
    for first in (0..run).step_by(S::LANES) {
        let place = |index: usize| index * run + first..index * run + run.min(first + S::LANES);
        let mut rows = [[zero; 6]; 3];
        for (y, row) in rows.iter_mut().enumerate() {
            let mut taps = [zero; 3];
            for (x, tap) in taps.iter_mut().enumerate() {
                *tap = simd.load_f32(&runs[place(3 * y + x)]);
            }
            *row = transform_weights(simd, side, taps);
        }
        for x in 0..points {
            let column = transform_weights(simd, side, [rows[0][x], rows[1][x], rows[2][x]]);
            for (y, &value) in column[..points].iter().enumerate() {
                simd.store_f32(value, &mut runs[place(y * points + x)]);
            }
        }
    }
}

/// Stores sums as they are.
struct Keep;

impl<S: Simd> Finish<S, S::Float> for Keep {
    type Output = f32;

    #[inline(always)]
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        sums: Sums<S::Float, PIXELS, VECTORS>,
        _: &[u8],
        mut place: Place<'_, f32>,
    ) {
        assert!(place.width() == VECTORS * S::LANES);
        floats::store(simd, sums.low, &mut place);
    }
}

/// The image of a square, and the row and column of its first output.
#[derive(Clone, Copy)]
struct Square([usize; 3]);

/// The squares from the `first` on.
#[inline(always)]
fn squares_from(schedule: &Schedule, side: usize, first: usize) -> impl Iterator<Item = Square> {
    let (height, width) = (schedule.rows.output as usize, schedule.columns.output as usize);
    let (down, across) = (height.div_ceil(side), width.div_ceil(side));
    let start =
        Square([first / across / down, first / across % down * side, first % across * side]);
    core::iter::successors(Some(start), move |&Square([image, y, x])| {
        Some(Square(match (x + side < width, y + side < height) {
            (true, _) => [image, y, x + side],
            (_, true) => [image, y + side, 0],
            _ => [image + 1, 0, 0],
        }))
    })
}

/// Computes one thread's part of the output.
///
/// # Safety
/// `output` has the schedule's size, and each part of it runs only once.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, I: Source<S>, F: Finish<S, I::Vector>, const SIDE: usize>(
    simd: S,
    schedule: &Schedule,
    (source, packed, finish): (I, &[u8], &F),
    output: &Disjoint<F::Output>,
    (part, parts, scratch): (usize, usize, &mut [u8]),
) {
    let (layout, [inputs, products, offsets, _]) = (&schedule.layout, schedule.cut(scratch));
    let (points, depth) = ((SIDE + 2) * (SIDE + 2), layout.filter.depth as usize);
    let (height, width) = (schedule.rows.output as usize, schedule.columns.output as usize);
    let (point_pitch, block) = (schedule.pixel_pitch as usize, schedule.block_columns as usize);
    let square_pitch = points * point_pitch + 64;
    let offsets =
        Offsets::grid(simd, cast_slice_mut(offsets), [1, block as u32], [0, square_pitch as u64]);
    let products: &mut [f32] = cast_slice_mut(products);

    let count = squares(&schedule.geometry(), SIDE) as usize;
    let (all, panels) = match schedule.shares_panels {
        0 => (share(count, part, parts), 0..layout.panel_count()),
        _ => (0..count, share(layout.panel_count(), part, parts)),
    };
    for first in all.clone().step_by(block) {
        let count = block.min(all.end - first);
        for (index, square) in squares_from(schedule, SIDE, first).take(count).enumerate() {
            let to = cast_slice_mut(&mut inputs[index * square_pitch..][..square_pitch]);
            stage::<S, SIDE>(simd, schedule, square, cast_slice(source.values()), to);
        }
        for panel in panels.clone().map(|index| layout.panel(index)) {
            let lanes = panel.vectors * S::LANES;
            let (bias, weights) = packed[panel.bytes].split_at(4 * lanes);
            let pitch = points * lanes + 16;
            for point in 0..points {
                let product = Product {
                    input: &inputs[point * point_pitch..],
                    pixels: offsets.first(count),
                    runs: Offsets::ORIGIN,
                    steps: depth,
                    vectors: panel.vectors,
                    header: &[0; 256],
                    weights: &weights[point * depth * 4 * lanes..],
                    corrections: &[],
                };
                let place = Place::within(&mut products[point * lanes..], pitch, count, lanes);
                product.multiply::<S, Floats, Keep>(simd, &Keep, place);
            }
            let squares = squares_from(schedule, SIDE, first).take(count);
            for (index, Square([image, y, x])) in squares.enumerate() {
                for lane in (0..panel.channels.len()).step_by(S::LANES) {
                    let rows = gather::<S, SIDE>(simd, &products[index * pitch + lane..], lanes);
                    let bias = simd.read(&bias[4 * lane..][..4 * S::LANES]);
                    let (channel, outputs) =
                        (panel.channels.start + lane, layout.filter.outputs as usize);
                    let channels = [channel, S::LANES.min(panel.channels.end - channel), outputs];
                    for (row, y) in rows.iter().zip(y..height) {
                        let line = transform_products::<S, SIDE>(simd, *row);
                        let mut low = [[cast(bias)]; SIDE];
                        for (sum, value) in low.iter_mut().zip(line) {
                            *sum = [cast(simd.add_f32(value, bias))];
                        }
                        let pixels = [(image * height + y) * width + x, 1, SIDE.min(width - x)];
                        // SAFETY: only one part has both this square and this panel.
                        let place = unsafe { Place::new(output, pixels, channels) };
                        finish.finish(simd, Sums { low, high: None }, &[], place);
                    }
                }
            }
        }
    }
}

/// One vector of a square's products, whose points are `pitch` apart, transformed down its columns.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indices show the square")]
fn gather<S: Simd, const SIDE: usize>(simd: S, products: &[f32], pitch: usize) -> [Line<S>; SIDE] {
    let (points, zero) = (SIDE + 2, simd.splat_f32(0.0));
    assert!(pitch <= 64 && products.len() >= (points * points - 1) * pitch + S::LANES);
    let mut rows = [[zero; 6]; SIDE];
    unrolled!(x < SIDE + 2 => {
        let mut column = [zero; 6];
        for y in 0..points {
            let at = (y * points + x) * pitch;
            // SAFETY: the last point is checked above.
            column[y] = simd.load_f32(unsafe { products.get_unchecked(at..at + S::LANES) });
        }
        let column = transform_products::<S, SIDE>(simd, column);
        for y in 0..SIDE {
            rows[y][x] = column[y];
        }
    });
    rows
}

/// Writes the transformed inputs of a square, point by point.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indices show the square")]
fn stage<S: Simd, const SIDE: usize>(
    simd: S,
    schedule: &Schedule,
    square: Square,
    input: &[f32],
    to: &mut [f32],
) {
    let (Schedule { rows, columns, layout, .. }, Square([image, top, left])) = (schedule, square);
    let (points, zero) = (SIDE + 2, simd.splat_f32(0.0));
    let (depth, pitch) = (layout.filter.depth as usize, schedule.pixel_pitch as usize / 4);
    let length = (columns.input as usize).checked_mul(depth).expect("a row is part of the input");
    let mut lines: [&[f32]; 6] = [&[]; 6];
    for y in 0..points {
        let row = (top + y).wrapping_sub(rows.padding as usize);
        if row < rows.input as usize {
            lines[y] = &input[(image * rows.input as usize + row) * length..][..length];
        }
    }
    // Further into the padding, an offset of 32 bits could wrap all the way round.
    let left = (left as i64 - i64::from(columns.padding)).clamp(-6, columns.input.into());
    let first = (left as usize).wrapping_mul(depth);
    assert!(pitch >= depth && depth >= S::LANES);
    assert!(pitch.checked_mul(points * points).is_some_and(|size| size <= to.len()));
    // The last vector overlaps the one before it, so that it too is whole.
    for channel in (0..depth).step_by(S::LANES).map(|channel| channel.min(depth - S::LANES)) {
        let mut down = [[zero; 6]; 6];
        unrolled!(x < SIDE + 2 => {
            let (at, mut column) = (first.wrapping_add(x * depth + channel), [zero; 6]);
            for y in 0..points {
                // An offset in the padding has wrapped around, or is past the line.
                if at < lines[y].len() {
                    // SAFETY: a line has whole pixels, and a vector from `channel` ends inside one.
                    column[y] = simd.load_f32(unsafe { lines[y].get_unchecked(at..at + S::LANES) });
                }
            }
            down[x] = transform_inputs::<S, SIDE>(simd, column);
        });
        let mut at = channel;
        unrolled!(y < SIDE + 2 => {
            let row = [down[0][y], down[1][y], down[2][y], down[3][y], down[4][y], down[5][y]];
            for &value in &transform_inputs::<S, SIDE>(simd, row)[..points] {
                // SAFETY: `to` has `pitch` values for each point, as checked above.
                simd.store_f32(value, unsafe { to.get_unchecked_mut(at..at + S::LANES) });
                at = opaque(at + pitch);
            }
        });
    }
}
