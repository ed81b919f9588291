//! Brings decoded pixels, which are `[frames, height, width, channels]` of uint8 or uint16, to the
//! channels and the type that an op asks for.

use flexlite_runtime::ElementType::{self, F32, U8, U16};
use flexlite_runtime::{DynamicCall, Element, Result, Tensor};

pub fn sizes(pixels: &Tensor) -> [usize; 4] {
    pixels.shape().try_into().expect("decoders give four axes")
}

trait Sample: Element + Into<u32> {
    const OPAQUE: Self;

    /// A weighted sum with 15 bits after the point, rounded as libpng does for this depth.
    fn of_sum(sum: u32) -> Self;
}

impl Sample for u8 {
    const OPAQUE: Self = Self::MAX;

    fn of_sum(sum: u32) -> Self {
        (sum >> 15) as Self
    }
}

impl Sample for u16 {
    const OPAQUE: Self = Self::MAX;

    fn of_sum(sum: u32) -> Self {
        ((sum + (1 << 14)) >> 15) as Self
    }
}

/// Converts between grey and colour, and adds or drops the alpha channel.
pub fn with_channels(call: &mut DynamicCall, pixels: Tensor, channels: usize) -> Result<Tensor> {
    let [frames, height, width, stored] = sizes(&pixels);
    let mut result = call.pool().take(pixels.element(), &[frames, height, width, channels])?;
    match pixels.element() {
        U8 => convert::<u8>(pixels.as_slice()?, stored, result.as_mut_slice()?, channels),
        _ => convert::<u16>(pixels.as_slice()?, stored, result.as_mut_slice()?, channels),
    }
    call.pool().recycle(pixels);
    Ok(result)
}

fn convert<T: Sample>(input: &[T], from: usize, output: &mut [T], to: usize) {
    /// The shares of red, green and blue in brightness, by ITU-R BT.601.
    const LUMA: [u32; 3] = [9797, 19234, 3737];
    for (output, pixel) in output.chunks_exact_mut(to).zip(input.chunks_exact(from)) {
        let (rgb, alpha) = match *pixel {
            [r, g, b, ref alpha @ ..] => ([r, g, b], alpha),
            _ => ([pixel[0]; 3], &pixel[1..]),
        };
        match output {
            [r, g, b, rest @ ..] => {
                [*r, *g, *b] = rgb;
                rest.fill(alpha.first().copied().unwrap_or(T::OPAQUE));
            }
            _ => output[0] = T::of_sum((0..3).map(|i| LUMA[i] * rgb[i].into()).sum()),
        }
    }
}

/// Writes the pixels as uint8, uint16, or float32 from 0 to 1. For a PNG, TensorFlow widens bytes to
/// the whole range of 16 bits first; for other files it only shifts them.
pub fn change_depth(pixels: &Tensor, is_png: bool, element: ElementType, output: &mut [u8]) {
    fn map<T: Element, U: Element>(input: &[u8], output: &mut [u8], change: impl Fn(T) -> U) {
        let pairs = bytemuck::cast_slice_mut(output).iter_mut().zip(bytemuck::cast_slice(input));
        pairs.for_each(|(output, &sample)| *output = change(sample));
    }
    let (input, unit) = (pixels.bytes(), |sample: u16| f32::from(sample) * (1.0 / 65535.0));
    match (pixels.element(), element) {
        (U8, U16) => map(input, output, |byte: u8| u16::from(byte) * (256 + u16::from(is_png))),
        (U8, F32) if is_png => map(input, output, |byte: u8| unit(u16::from(byte) * 257)),
        (U8, F32) => map(input, output, |byte: u8| f32::from(byte) * (1.0 / 255.0)),
        (U16, U8) => map(input, output, |sample: u16| (sample >> 8) as u8),
        (U16, F32) => map(input, output, unit),
        _ => output.copy_from_slice(input),
    }
}
