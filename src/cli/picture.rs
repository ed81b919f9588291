//! Decodes pictures, and scales them to a model's size.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

use crate::InstructionSet;
use crate::runtime::kernels::Cpu;

/// Room for the 200-megapixel photos that phones take.
const MAX_DECODED_BYTES: u64 = 1 << 30;
const END_OF_JPEG: [u8; 2] = [0xff, 0xd9];

/// The picture as a viewer shows it: upright, and over white where it is transparent.
pub fn decode(file: &[u8]) -> Result<RgbImage> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let (mut picture, orientation) = match reader.format() {
        Some(ImageFormat::Jpeg) => decode_jpeg(file)?,
        _ => decode_other(reader)?,
    };
    picture.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    if !picture.has_alpha() {
        return Ok(picture.into_rgb8());
    }
    let picture = picture.into_rgba8();
    Ok(RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture[(x, y)].0.map(u16::from);
        Rgb([red, green, blue].map(|level| 255 - (((255 - level) * alpha + 127) / 255) as u8))
    }))
}

/// `image` wraps this same decoder, but in a way that links it twice.
fn decode_jpeg(file: &[u8]) -> Result<(DynamicImage, Option<Orientation>)> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let options = options.set_strict_mode(false).jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().context("the picture cannot be decoded")?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let (width, height) = (width as u32, height as u32);
    check_size(width, height, 3 * u64::from(width) * u64::from(height))?;
    // The decoder would paint the rest of an unfinished download grey.
    let scans = decoder.inner_reader().position().ok().and_then(|at| file.get(at as usize..));
    let has_end = scans.is_some_and(|scans| scans.windows(2).rev().any(|pair| pair == END_OF_JPEG));
    ensure!(has_end, "the picture is damaged: the file ends too early");
    let mut picture = RgbImage::new(width, height);
    decoder.decode_into(&mut picture).context("the picture is damaged")?;
    Ok((picture.into(), decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif))))
}

fn decode_other(reader: ImageReader<Cursor<&[u8]>>) -> Result<(DynamicImage, Option<Orientation>)> {
    let readable = reader.format().is_some_and(|format| format.reading_enabled());
    ensure!(readable, "this is not a JPEG, PNG or BMP picture");
    let mut decoder = reader.into_decoder().context("the picture cannot be decoded")?;
    let (width, height) = decoder.dimensions();
    check_size(width, height, decoder.total_bytes())?;
    let orientation = decoder.orientation().ok();
    Ok((DynamicImage::from_decoder(decoder).context("the picture is damaged")?, orientation))
}

fn check_size(width: u32, height: u32, bytes: u64) -> Result<()> {
    let fits = (1..=MAX_DECODED_BYTES).contains(&bytes);
    ensure!(fits, "a picture of {width} by {height} pixels is empty or too large");
    Ok(())
}

/// The whole picture, stretched to this size, row by row.
pub fn resize(picture: &RgbImage, width: usize, height: usize) -> Vec<[u8; 3]> {
    let cpu = Cpu::serial(InstructionSet::best()).unwrap_or(Cpu::REFERENCE);
    let columns = Vec::from_iter(taps(picture.width() as usize, width));
    let mut line = vec![0f32; 3 * picture.width() as usize];
    let mut pixels = Vec::with_capacity(width * height);
    for (first, weights) in taps(picture.height() as usize, height) {
        // Rows are mixed first, since that loop reads the whole picture and takes vectors.
        line.fill(0.0);
        for (row, weight) in picture.chunks(line.len()).skip(first).zip(weights) {
            cpu.vectorized(
                #[inline(always)]
                || {
                    for (sum, &level) in line.iter_mut().zip(row) {
                        *sum += weight * f32::from(level);
                    }
                },
            );
        }
        pixels.extend(columns.iter().map(|(first, weights)| {
            let near = line.as_chunks::<3>().0[*first..].iter().zip(weights);
            let add = |sum: [f32; 3], (pixel, weight): (&[f32; 3], &f32)| {
                std::array::from_fn(|colour| sum[colour] + weight * pixel[colour])
            };
            near.fold([0.5; 3], add).map(|level| level as u8)
        }));
    }
    pixels
}

/// For each new position, the first old one that it draws on, and the weights from there on. They
/// form a triangle, which widens as the picture shrinks so that every old position counts.
fn taps(old: usize, new: usize) -> impl Iterator<Item = (usize, Vec<f32>)> {
    let step = old as f64 / new as f64;
    let reach = step.max(1.0);
    (0..new).map(move |position| {
        let centre = (position as f64 + 0.5) * step;
        let near = (centre - reach + 0.5) as usize..old.min((centre + reach + 0.5) as usize);
        let weights = near.clone().map(|own| reach - (own as f64 + 0.5 - centre).abs());
        let total: f64 = weights.clone().sum();
        (near.start, weights.map(|weight| (weight / total) as f32).collect())
    })
}

#[cfg(test)]
mod tests {
    use image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
    use image::{ExtendedColorType as Colour, ImageEncoder};

    use super::*;

    fn exif(orientation: u8) -> Vec<u8> {
        let entry = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0";
        [&entry[..], &[orientation], &[0; 7]].concat()
    }

    /// A PNG of two pixels side by side, with an EXIF orientation.
    fn png(colour: Colour, data: &[u8], orientation: u8) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = PngEncoder::new(&mut file);
        encoder.set_exif_metadata(exif(orientation)).unwrap();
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
    fn a_jpeg_is_turned_upright_in_grey_and_in_colour() {
        for (colour, channels) in [(Colour::L8, 1), (Colour::Rgb8, 3)] {
            let mut file = Vec::new();
            let mut encoder = JpegEncoder::new_with_quality(&mut file, 100);
            encoder.set_exif_metadata(exif(8)).unwrap();
            let dark_then_light = [vec![10; 8 * channels], vec![200; 8 * channels]].concat();
            encoder.encode(&dark_then_light, 16, 1, colour).unwrap();
            let picture = decode(&file).unwrap();
            assert_eq!(picture.dimensions(), (1, 16));
            assert_eq!([picture[(0, 0)].0, picture[(0, 15)].0], [[200; 3], [10; 3]]);
        }
    }

    #[test]
    fn pictures_are_read_as_pillow_reads_them() {
        let folder = std::path::Path::new("tests/data/pictures");
        let seen = image::open(folder.join("seen.png")).unwrap().into_rgb8();
        let (names, mut faults) =
            (std::fs::read_to_string(folder.join("seen.txt")).unwrap(), Vec::new());
        let size = seen.len() / names.lines().count();
        for (name, expected) in names.lines().zip(seen.chunks(size)) {
            let found = decode(&std::fs::read(folder.join(name)).unwrap()).expect(name);
            assert_eq!((found.width(), found.len()), (seen.width(), size), "{name}");
            let worst = found.iter().zip(expected).map(|(a, &b)| a.abs_diff(b)).max().unwrap();
            // JPEG leaves rounding to the decoder.
            if worst > if name.ends_with(".jpg") { 3 } else { 0 } {
                faults.push((name, worst));
            }
        }
        assert_eq!(faults, []);
    }

    #[test]
    fn a_file_that_was_cut_short_is_refused() {
        for name in ["colour.jpg", "progressive.jpg", "colour.png", "colour.bmp"] {
            let file = std::fs::read(format!("tests/data/pictures/{name}")).unwrap();
            let error = decode(&file[..file.len() - 40]).map(drop).expect_err(name);
            assert!(error.to_string().starts_with("the picture is damaged"), "{name}: {error}");
        }
    }

    #[test]
    fn shrinking_averages() {
        let picture = decode(&png(Colour::L8, &[10, 20], 1)).unwrap();
        assert_eq!(resize(&picture, 1, 1), [[15; 3]]);
    }

    #[test]
    fn resizing_agrees_with_another_triangle_filter() {
        let mut random = fastrand::Rng::with_seed(1);
        let picture = RgbImage::from_fn(37, 23, |_, _| Rgb([(); 3].map(|()| random.u8(..))));
        for (width, height) in [(37, 23), (8, 5), (50, 7), (1, 60)] {
            let filter = image::imageops::FilterType::Triangle;
            let expected = image::imageops::resize(&picture, width, height, filter);
            let found = resize(&picture, width as usize, height as usize).into_flattened();
            assert_eq!(found.len(), expected.len());
            assert!(found.iter().zip(expected.iter()).all(|(a, &b)| a.abs_diff(b) <= 1));
        }
    }
}
