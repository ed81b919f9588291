//! Decodes pictures, and scales them to a model's size.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer, pixels::U8x3};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, Rgb, RgbImage};

/// Room for the 200-megapixel photos that phones take.
const MAX_DECODED_BYTES: u64 = 1 << 30;

/// The picture as a viewer shows it: upright, and over white where it is transparent.
pub fn decode(file: &[u8]) -> Result<RgbImage> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let readable = reader.format().is_some_and(|format| format.reading_enabled());
    ensure!(readable, "this is not a JPEG, PNG or BMP picture");
    let mut decoder = reader.into_decoder().context("the picture cannot be decoded")?;
    let (width, height) = decoder.dimensions();
    let fits = (1..=MAX_DECODED_BYTES).contains(&decoder.total_bytes());
    ensure!(fits, "a picture of {width} by {height} pixels is empty or too large");
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder).context("the picture is damaged")?;
    picture.apply_orientation(orientation);
    if !picture.has_alpha() {
        return Ok(picture.into_rgb8());
    }
    let picture = picture.into_rgba8();
    Ok(RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture[(x, y)].0.map(u16::from);
        Rgb([red, green, blue].map(|level| 255 - (((255 - level) * alpha + 127) / 255) as u8))
    }))
}

/// The whole picture, stretched to this size, row by row.
pub fn resize(picture: &RgbImage, width: u32, height: u32) -> Result<Vec<[u8; 3]>> {
    let source = TypedImageRef::<U8x3>::from_buffer(picture.width(), picture.height(), picture)?;
    let mut target = TypedImage::<U8x3>::new(width, height);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    Resizer::new().resize_typed(&source, &mut target, &options)?;
    Ok(target.pixels().iter().map(|pixel| pixel.0).collect())
}

#[cfg(test)]
mod tests {
    use image::codecs::png::PngEncoder;
    use image::{ExtendedColorType as Colour, ImageEncoder};

    use super::*;

    /// A PNG of two pixels side by side, with an EXIF orientation.
    fn png(colour: Colour, data: &[u8], orientation: u8) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = PngEncoder::new(&mut file);
        let entry = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0";
        encoder.set_exif_metadata([&entry[..], &[orientation], &[0; 7]].concat()).unwrap();
        encoder.write_image(data, 2, 1, colour).unwrap();
        file
    }

    #[test]
    fn pictures_look_as_in_a_viewer() {
        let cases = [
            (png(Colour::L8, &[10, 20], 1), 2, [10, 10, 10, 20, 20, 20]),
            (png(Colour::L8, &[10, 20], 8), 1, [20, 20, 20, 10, 10, 10]),
            (png(Colour::L16, &[9, 9, 255, 255], 1), 2, [9, 9, 9, 255, 255, 255]),
            (png(Colour::Rgba8, &[1, 2, 3, 255, 1, 2, 3, 0], 1), 2, [1, 2, 3, 255, 255, 255]),
        ];
        for (file, width, pixels) in cases {
            let picture = decode(&file).unwrap();
            assert_eq!((picture.width(), &picture.as_raw()[..]), (width, &pixels[..]));
        }
    }

    #[test]
    fn shrinking_averages() {
        let picture = decode(&png(Colour::L8, &[10, 20], 1)).unwrap();
        assert_eq!(resize(&picture, 1, 1).unwrap(), [[15; 3]]);
    }
}
