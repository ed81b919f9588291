//! Reads and writes PNG files.

use alloc::{borrow::Cow, vec::Vec};

use flexlite_runtime::ElementType::{U8, U16};
use flexlite_runtime::{DynamicCall, Result, Tensor, invalid};
use png::{BitDepth, ColorType, Decoder, DeflateCompression, Encoder, Limits, Transformations};

use super::std::io::Cursor;
use super::{Image, check_size, damaged, lease};

/// Gives the pixels, and how many channels the file has if one transparent colour is not counted.
pub fn decode(call: &mut DynamicCall, file: &[u8]) -> Result<(Tensor, usize)> {
    // No chunk that is read is larger than the file, and rows are counted below.
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: usize::MAX });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(damaged)?;
    let (height, width, colour) =
        (header.height as usize, header.width as usize, header.color_type);
    check_size(height, width)?;
    let _lease = lease(call, 8 * header.raw_row_length() as u64)?;
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (expanded, depth) = reader.output_color_type();
    let element = if depth == BitDepth::Sixteen { U16 } else { U8 };
    let mut pixels = call.pool().take(element, &[1, height, width, expanded.samples()])?;
    let frame = reader.next_frame(pixels.bytes_mut()?).map_err(damaged)?;
    if [frame.height as usize, frame.width as usize] != [height, width] {
        return Err(damaged("its first frame does not fill it"));
    }
    if element == U16 {
        pixels.as_mut_slice()?.iter_mut().for_each(|sample| *sample = u16::from_be(*sample));
    }
    Ok((pixels, if colour == ColorType::Indexed { expanded } else { colour }.samples()))
}

/// `level` is zlib's, from 0 to 9.
pub fn encode(image: Image, level: u8) -> Result<Vec<u8>> {
    use ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, image.width as u32, image.height as u32);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][image.channels - 1]);
    encoder.set_deflate_compression(match level {
        0 => DeflateCompression::NoCompression,
        level => DeflateCompression::Level(level),
    });
    let mut bytes = Cow::Borrowed(image.bytes);
    if image.element == U16 {
        encoder.set_depth(BitDepth::Sixteen);
        let samples = bytes.to_mut().as_chunks_mut().0.iter_mut();
        samples.for_each(|sample| *sample = u16::from_ne_bytes(*sample).to_be_bytes());
    }
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&bytes)?;
        writer.finish()
    });
    written.map_err(|error| invalid!("the picture cannot be encoded: {error}")).and(Ok(file))
}
