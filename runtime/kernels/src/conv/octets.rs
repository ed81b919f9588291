//! Dense tiles for an instruction that multiplies eight bytes of two pixels at once, and so takes steps in pairs.

use super::tile::{Product, opaque};
use crate::simd::Simd;
use bytemuck::{Pod, cast, cast_slice_mut};

/// The lanes of every target that has the instruction.
const LANES: usize = 8;

/// Interleaves the words of each two rows of a panel, vector by vector, so that a lane has its eight weights together.
pub(super) fn pair_rows(rows: &mut [u8], width: usize) {
    let vectors = width / LANES;
    for pair in cast_slice_mut::<u8, [u32; LANES]>(rows).chunks_exact_mut(2 * vectors) {
        let (first, second) = pair.split_at_mut(vectors);
        for (a, b) in first.iter_mut().zip(second) {
            [*a, *b] = cast(core::array::from_fn::<_, LANES, _>(|lane| [a[lane], b[lane]]));
        }
    }
}

/// `starts` plus the products of each window with the panel.
///
/// # Safety
/// The checks of [`Product::multiply`] hold, the windows are among its pixels, and the panel is `VECTORS` wide.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indices show the tile")]
pub(super) unsafe fn sum<S: Simd, V: Pod, const PIXELS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product,
    windows: [*const u8; PIXELS],
    starts: [V; VECTORS],
) -> [[V; VECTORS]; PIXELS] {
    // A pixel with no partner is paired with itself.
    let (pairs, last) = (PIXELS.div_ceil(2), PIXELS - 1);
    let mut sums = [[[simd.splat(0); 2]; VECTORS]; PIXELS];
    for vector in 0..VECTORS {
        for pair in 0..pairs {
            sums[pair][vector] = simd.pair_up([cast(starts[vector]); 2]);
        }
    }
    let mut rows = product.weights.as_ptr().cast::<S::Int>();
    for &run in product.runs.values() {
        let (mut at, end) = (run as usize, run as usize + 8 * (product.steps / 2));
        while at != end {
            let mut inputs = [[0; 8]; 8];
            // SAFETY: the caller has checked the last word of the last run of the last pixel, and the weights.
            unsafe {
                for pixel in 0..PIXELS {
                    inputs[pixel] = windows[pixel].add(at).cast::<[i8; 8]>().read();
                }
                for vector in 0..VECTORS {
                    let weights = [
                        rows.add(vector).read_unaligned(),
                        rows.add(VECTORS + vector).read_unaligned(),
                    ];
                    for pair in 0..pairs {
                        let inputs = [inputs[2 * pair], inputs[last.min(2 * pair + 1)]];
                        sums[pair][vector] = simd.dot_octets(sums[pair][vector], inputs, weights);
                    }
                }
                rows = rows.add(2 * VECTORS);
            }
            at = opaque(at + 8);
        }
    }
    let mut pixels = [starts; PIXELS];
    for vector in 0..VECTORS {
        for pixel in 0..PIXELS {
            pixels[pixel][vector] = cast(simd.pair_up(sums[pixel / 2][vector])[pixel % 2]);
        }
    }
    pixels
}
