//! Dense tiles for layers with at most one vector of outputs.
//!
//! A plain tile would leave lanes empty, or load a word for each product. Here a step loads two or four words of a run
//! at once, and each output has a lane for each of them. Those lanes are added up at the end.

use super::Geometry;
use super::finish::{Finish, Place, Sums, unrolled};
use super::layout::{Dot, Layout};
use super::source::Source;
use super::tile::{Product, opaque};
use crate::simd::Simd;
use bytemuck::{Zeroable, cast, cast_slice_mut, pod_read_unaligned};

/// The pixels of a tile.
const PIXELS: usize = 8;

/// Whether vectors of this many lanes have these tiles for an instruction.
pub(super) const fn exist(dot: Dot, lanes: usize) -> bool {
    lanes > 4 && matches!(dot, Dot::FLOATS | Dot::QUADS | Dot::SIGNED_QUADS)
}

/// The words that a step of a dense layout should take: one for plain tiles.
pub(super) fn step_words(usual: &Geometry, layout: &Layout) -> u32 {
    let Layout { filter, dot, lanes, runs, run_steps, .. } = *layout;
    // Converters state a size that is not known as 1, which a filter of several taps gives away.
    let is_unknown = usual.pixels() == 1 && filter.height.max(filter.width) > usual.columns.input;
    let has_whole_tiles = is_unknown || usual.pixels() >= 2 * PIXELS;
    if !(exist(dot, lanes as usize) && filter.groups == 1 && has_whole_tiles) {
        return 1;
    }
    // In eighths of a dot instruction. A step of one vector waits for its loads.
    let cost = |words: u32| {
        let step = match (u64::from(filter.outputs) * u64::from(words)).div_ceil(lanes.into()) {
            1 => 9,
            2 if words == 2 && lanes == 16 => 16,
            _ => return None,
        };
        let steps = u64::from(runs) * u64::from(run_steps.div_ceil(words));
        (run_steps >= words).then_some(step * steps + 30 * u64::from(words.ilog2()))
    };
    [1, 2, 4].into_iter().filter_map(|words| Some((cost(words)?, words))).min().map_or(1, |it| it.1)
}

/// The words of a run that its first step counts. The rest are whole steps.
#[inline(always)]
fn first_words(steps: usize, words: usize) -> usize {
    (steps - 1) % words + 1
}

/// Rearranges the front of `rows`, a panel for plain tiles, so that each step has a row for each of its words.
/// The front of those rows has the step's weights, output by output.
pub(super) fn regroup(layout: &Layout, rows: &mut [u8]) {
    let (lanes, words, steps) =
        (layout.lanes as usize, layout.step_words as usize, layout.run_steps as usize);
    let (rows, first) = (cast_slice_mut::<u8, u32>(rows), first_words(steps, words));
    let run_steps = steps.div_ceil(words);
    for index in (0..layout.runs as usize * run_steps).rev() {
        let (start, count) = match index % run_steps {
            0 => (0, first),
            step => (first + (step - 1) * words, words),
        };
        let (from, mut weights) = (index / run_steps * steps + start, [0; 64]);
        for (word, row) in rows[from * lanes..].chunks(lanes).take(count).enumerate() {
            weights[word..].iter_mut().step_by(words).zip(row).for_each(|(to, from)| *to = *from);
        }
        rows[index * words * lanes..][..words * lanes].copy_from_slice(&weights[..words * lanes]);
    }
}

/// [`Product::multiply`] for a layout whose steps take this many `words`.
#[inline(never)]
pub(super) fn multiply<S: Simd, I: Source<S>, F: Finish<S, I::Vector>>(
    product: &Product,
    (simd, words): (S, usize),
    finish: &F,
    mut place: Place<'_, F::Output>,
) {
    product.check::<S, I>(product.steps.next_multiple_of(words), place.count());
    assert!(product.vectors == 1 && product.steps >= words);
    simd.enter(
        #[inline(always)]
        move || {
            let (product, offsets) = (*product, product.pixels.values());
            let header = &product.header[..4 * I::DOT.header_words() * S::LANES];
            for first in (0..offsets.len()).step_by(PIXELS) {
                // The last tile repeats its last pixel.
                let index = |pixel: usize| opaque((first + pixel).min(offsets.len() - 1));
                let mut windows = [product.input.as_ptr(); PIXELS];
                for pixel in 0..PIXELS {
                    windows[pixel] = windows[pixel].wrapping_add(offsets[index(pixel)] as usize);
                }
                // SAFETY: the checks above.
                let mut low = unsafe {
                    match (words, place.width() * words <= S::LANES) {
                        (2, true) => sum::<S, I, 2, 1>(simd, &product, windows),
                        (4, true) => sum::<S, I, 4, 1>(simd, &product, windows),
                        (2, false) if const { S::LANES == 16 } => {
                            sum::<S, I, 2, 2>(simd, &product, windows)
                        }
                        _ => unreachable!("no layout has such steps"),
                    }
                };
                for [sums] in &mut low {
                    *sums = I::add(simd, *sums, simd.read(header));
                }
                if const { I::DOT.header_words() > 1 } && !product.corrections.is_empty() {
                    unrolled!(pixel < PIXELS => {
                        let correction = cast(simd.splat(product.corrections[index(pixel)]));
                        low[pixel][0] = I::add(simd, low[pixel][0], correction);
                    });
                }
                finish.finish(simd, Sums { low, high: None }, header, place.part(first, PIXELS));
            }
        },
    );
}

/// The products of each window with a panel whose steps fill `VECTORS` vectors.
///
/// # Safety
/// The checks of [`multiply`] hold, and the windows are among the product's pixels.
#[inline(always)]
unsafe fn sum<S: Simd, I: Source<S>, const WORDS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product,
    windows: [*const u8; PIXELS],
) -> [[I::Vector; 1]; PIXELS] {
    static MASKS: [i32; 8] = [-1, -1, -1, -1, 0, 0, 0, 0];
    let first = first_words(product.steps, WORDS);
    // The compiler would apply a mask that it knows to repeat before the words are spread, which takes longer.
    let first_mask = spread(simd, bytemuck::cast_slice(&MASKS[4 - first..][..WORDS]));
    let first_mask = core::hint::black_box(first_mask);
    let mut sums = [[I::Vector::zeroed(); VECTORS]; PIXELS];
    let mut rows = product.weights.as_ptr().cast::<[I::Vector; VECTORS]>();
    for &run in product.runs.values() {
        let (mut at, end) = (run as usize, run as usize + 4 * product.steps);
        let (mut next, mut mask) = (at + 4 * first, first_mask);
        loop {
            // SAFETY: a run has at least `WORDS` words, and its last step ends with it.
            unsafe {
                let weights = rows.read_unaligned();
                unrolled!(pixel < PIXELS => {
                    let words = core::slice::from_raw_parts(windows[pixel].add(at), 4 * WORDS);
                    let mut inputs = spread(simd, words);
                    // A weight of zero would not cancel an infinity.
                    if I::DOT == Dot::FLOATS {
                        inputs = simd.and(inputs, mask);
                    }
                    for vector in 0..VECTORS {
                        sums[pixel][vector] = I::dot(simd, sums[pixel][vector], cast(inputs), weights[vector]);
                    }
                });
                rows = rows.byte_add(4 * WORDS * S::LANES);
            }
            if next == end {
                break;
            }
            (at, next, mask) = (opaque(next), next + 4 * WORDS, simd.splat(-1));
        }
    }
    let mut totals = [[I::Vector::zeroed()]; PIXELS];
    for pixel in 0..PIXELS {
        let mut pair = [sums[pixel][0], sums[pixel][VECTORS - 1]];
        for _ in 0..WORDS.ilog2() {
            let [even, odd] = simd.deinterleave(cast(pair[0]), cast(pair[1]));
            pair = [I::add(simd, cast(even), cast(odd)); 2];
        }
        totals[pixel] = [pair[0]];
    }
    totals
}

/// Two or four words, over and over.
#[inline(always)]
fn spread<S: Simd>(simd: S, words: &[u8]) -> S::Int {
    match words.len() {
        8 => simd.splat_two(pod_read_unaligned(words)),
        _ => simd.splat_four(pod_read_unaligned(words)),
    }
}
