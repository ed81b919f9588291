//! Ops on images, which are laid out as `[batch, height, width, channels]`, and on boxes in them.

#[cfg(feature = "codecs")]
pub mod codecs;
pub mod colour;
pub mod crop;
pub mod distort;
pub mod patches;
pub mod resize;
pub mod suppression;
pub mod warp;

use flexlite_runtime::ElementType::*;
use flexlite_runtime::Types;
use flexlite_runtime::type_sets::FLOATS;

/// What most ops on images take.
const PIXELS: Types = Types::of(&[F16, F32, F64, I8, I16, I32, I64, U8, U16]);

/// Calls an `#[inline(always)]` closure with the number of channels, as a constant if it is a
/// common one: the loops over so few values then unroll.
#[inline(always)]
fn with_channels(channels: usize, mut work: impl FnMut(usize)) {
    match channels {
        1 => work(1),
        3 => work(3),
        _ => work(channels),
    }
}

/// Makes each channel of a pixel from that of four others. The compiler's own vector loops only
/// start at more channels than most pixels have.
#[inline(always)]
fn blend_pixels<T: Copy + Into<f32>>(
    pixel: &mut [f32],
    sources: [&[T]; 4],
    blend: impl Fn([f32; 4]) -> f32,
) {
    let mut done = 0;
    macro_rules! in_blocks_of {
        ($($len:literal),*) => {$(
            while done + $len <= pixel.len() {
                let block = |source: usize| &sources[source][done..done + $len];
                let (a, b, c, d, mut results) = (block(0), block(1), block(2), block(3), [0.0; $len]);
                for i in 0..$len {
                    results[i] = blend([a[i].into(), b[i].into(), c[i].into(), d[i].into()]);
                }
                pixel[done..done + $len].copy_from_slice(&results);
                done += $len;
                // Keeps the compiler from gathering its vectors across blocks.
                core::hint::black_box(());
            }
        )*};
    }
    in_blocks_of!(16, 4);
    for i in (done..pixel.len()).take(3) {
        pixel[i] = blend([
            sources[0][i].into(),
            sources[1][i].into(),
            sources[2][i].into(),
            sources[3][i].into(),
        ]);
    }
}
