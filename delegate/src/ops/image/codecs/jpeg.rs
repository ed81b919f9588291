//! Reads and writes JPEG files.

use alloc::vec::Vec;

use flexlite_device::tensorflow::Operation;
use flexlite_runtime::ElementType::U8;
use flexlite_runtime::{DynamicCall, Result, Tensor, ensure, invalid, shape};
use jpeg_encoder::{ChromaSubsamplingMethod, Encoder, ImageBuffer, JpegColorType};
use jpeg_encoder::{PixelDensity, PixelDensityUnit, SamplingFactor};
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};
use zune_jpeg::{JpegDecoder, JpegScale, ScanlineReadStatus};

use super::{Image, check_size, damaged, lease, picture};

/// The greatest height and width that libjpeg takes.
const LONGEST_SIDE: usize = 65500;

/// How to decode.
pub struct Reading {
    scale: Option<JpegScale>,
    /// Whether whatever is missing from the file is made up.
    recovers: bool,
    /// The share of the rows that must be there otherwise. The rest are black.
    acceptable_fraction: f32,
}

impl Reading {
    pub fn new(op: &Operation) -> Result<Self> {
        let scale = match op.get_or::<i64>("ratio", 1)? {
            1 => None,
            2 => Some(JpegScale::Half),
            4 => Some(JpegScale::Quarter),
            8 => Some(JpegScale::Eighth),
            other => return Err(invalid!("ratio must be 1, 2, 4 or 8, not {other}")),
        };
        let method = op.get_or("dct_method", "")?;
        ensure!(
            matches!(method, "" | "INTEGER_FAST" | "INTEGER_ACCURATE"),
            "there is no dct_method {method:?}"
        );
        let recovers = op.get_or("try_recover_truncated", false)?;
        Ok(Self { scale, recovers, acceptable_fraction: op.get_or("acceptable_fraction", 1.0)? })
    }

    /// Input 1, if there is one, is the part to keep.
    pub fn decode(&self, call: &mut DynamicCall, file: &[u8], channels: usize) -> Result<Tensor> {
        let options =
            DecoderOptions::default().set_max_width(LONGEST_SIDE).set_max_height(LONGEST_SIDE);
        // Cameras often leave stray bytes between headers, so only the pixels are read strictly.
        let options = options.jpeg_set_scale(self.scale).set_strict_mode(false);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
        decoder.decode_headers().map_err(damaged)?;
        let (coded_width, coded_height) = decoder.dimensions().unwrap_or_default();
        let coded = decoder.input_colorspace().unwrap_or(ColorSpace::Unknown);
        check_size(coded_height, coded_width * coded.num_components())?;
        let is_grey = coded == ColorSpace::Luma || (coded, channels) == (ColorSpace::YCbCr, 1);
        let colours = if is_grey && channels != 3 { ColorSpace::Luma } else { ColorSpace::RGB };
        decoder
            .set_options(options.jpeg_set_out_colorspace(colours).set_strict_mode(!self.recovers));

        // The decoder keeps 16-bit coefficients, at most twice, for whole blocks of up to 32 rows.
        let held_rows =
            if decoder.buffers_all_coefficients() == Some(false) { 0 } else { coded_height };
        let held =
            (held_rows + 32) as u64 * (coded_width + 32) as u64 * coded.num_components() as u64;
        let _lease = lease(call, 4 * held)?;
        let (width, height) = decoder.output_dimensions().unwrap_or_default();
        let window =
            call.optional_input(1).map(|window| checked(&window, [height, width])).transpose()?;
        let is_plain = self.scale.is_none() && !self.recovers && self.acceptable_fraction >= 1.0;
        if let Some([top, left, rows, columns]) = window.filter(|_| is_plain) {
            let mut band = call.pool().take(U8, &[1, rows, width, colours.num_components()])?;
            decode_band(&mut decoder, top, rows, band.bytes_mut()?)?;
            return crop(call, band, [0, left, rows, columns]);
        }
        let mut pixels = call.pool().take(U8, &[1, height, width, colours.num_components()])?;
        let bytes = pixels.bytes_mut()?;
        if self.recovers {
            bytes.fill(0);
        }
        if let Err(error) = decoder.decode_into(bytes) {
            let done = decoder.decoded_output_bytes().unwrap_or(0).min(bytes.len());
            let is_enough = done as f32 / bytes.len() as f32 >= self.acceptable_fraction;
            if !(is_enough && error.is_recoverable_eof()) {
                return Err(damaged(error));
            }
            bytes[done..].fill(0);
        }
        match window {
            Some(window) => crop(call, pixels, window),
            None => Ok(pixels),
        }
    }
}

/// Decodes `rows` rows from the `top`, and nothing below them.
fn decode_band(
    decoder: &mut JpegDecoder<ZCursor<&[u8]>>,
    top: usize,
    rows: usize,
    band: &mut [u8],
) -> Result<()> {
    let (mut lines, length) = (decoder.scanline_output(), band.len() / rows);
    lines.start().map_err(damaged)?;
    while lines.output_scanline() < top + rows {
        let status = match lines.output_scanline() {
            row if row < top => lines.skip_scanlines(top - row),
            row => lines.read_scanlines(&mut band[(row - top) * length..], length),
        };
        if !matches!(status.map_err(damaged)?, ScanlineReadStatus::RowsProcessed { rows: 1.. }) {
            return Err(damaged("it ends early"));
        }
    }
    Ok(())
}

/// The top, left, height and width of a part of a picture of this size.
fn checked(window: &Tensor, size: [usize; 2]) -> Result<[usize; 4]> {
    match shape::from_ints(window.ints()?)?[..] {
        [top, left, height @ (1..), width @ (1..)]
            if top + height <= size[0] && left + width <= size[1] =>
        {
            Ok([top, left, height, width])
        }
        ref window => Err(invalid!("crop_window {window:?} is no part of a picture of {size:?}")),
    }
}

fn crop(
    call: &mut DynamicCall,
    pixels: Tensor,
    [top, left, height, width]: [usize; 4],
) -> Result<Tensor> {
    let [_, _, whole_width, channels] = picture::sizes(&pixels);
    let mut part = call.pool().take(U8, &[1, height, width, channels])?;
    for (row, y) in part.bytes_mut()?.chunks_mut(width * channels).zip(top..) {
        row.copy_from_slice(&pixels.bytes()[(y * whole_width + left) * channels..][..row.len()]);
    }
    call.pool().recycle(pixels);
    Ok(part)
}

/// How to encode.
pub struct Writing {
    /// The channels that a picture must have, if the op says.
    channels: Option<usize>,
    quality: u8,
    is_progressive: bool,
    optimizes_size: bool,
    halves_chroma: bool,
    density: PixelDensity,
    xmp: Vec<u8>,
}

fn quality(value: i32) -> Result<u8> {
    ensure!((0..=100).contains(&value), "quality {value} is not between 0 and 100");
    Ok(value.max(1) as u8)
}

impl Writing {
    pub fn new(op: &Operation) -> Result<Self> {
        let unit = match op.get_or("density_unit", "in")? {
            "cm" => PixelDensityUnit::Centimeters,
            _ => PixelDensityUnit::Inches,
        };
        let density = (op.get_or("x_density", 300)? as u16, op.get_or("y_density", 300)? as u16);
        Ok(Self {
            channels: match op.get_or("format", "")? {
                "grayscale" => Some(1),
                "rgb" => Some(3),
                _ => None,
            },
            quality: quality(op.get_or("quality", 95)?)?,
            is_progressive: op.get_or("progressive", false)?,
            optimizes_size: op.get_or("optimize_size", false)?,
            halves_chroma: op.get_or("chroma_downsampling", true)?,
            density: PixelDensity { density, unit },
            xmp: op.get_or::<&[u8]>("xmp_metadata", b"")?.into(),
        })
    }

    pub fn encode(&self, image: Image, given_quality: Option<i32>) -> Result<Vec<u8>> {
        const XMP_SEGMENT: (u8, &[u8]) = (1, b"http://ns.adobe.com/xap/1.0/\0");
        let Image { height, width, channels, .. } = image;
        let fits =
            matches!(channels, 1 | 3) && self.channels.is_none_or(|wanted| wanted == channels);
        ensure!(fits, "the format cannot have {channels} channels");
        ensure!(height.max(width) <= LONGEST_SIDE, "a JPEG file cannot be {height} by {width}");
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, given_quality.map_or(Ok(self.quality), quality)?);
        encoder.set_density(self.density);
        encoder.set_progressive(self.is_progressive);
        encoder.set_optimized_huffman_tables(self.optimizes_size);
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        encoder.set_sampling_factor(if self.halves_chroma {
            SamplingFactor::F_2_2
        } else {
            SamplingFactor::F_1_1
        });
        let refused = |error| invalid!("the picture cannot be encoded: {error}");
        if !self.xmp.is_empty() {
            encoder
                .add_app_segment(XMP_SEGMENT.0, [XMP_SEGMENT.1, &self.xmp].concat())
                .map_err(refused)?;
        }
        encoder.encode_image(image).map_err(refused).and(Ok(file))
    }
}

/// The library's own layouts would each bring a copy of the whole encoder.
impl ImageBuffer for Image<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        if self.channels == 1 { JpegColorType::Luma } else { JpegColorType::Ycbcr }
    }

    fn width(&self) -> u16 {
        self.width as u16
    }

    fn height(&self) -> u16 {
        self.height as u16
    }

    fn fill_buffers(&self, y: u16, [luma, blue, red, _]: &mut [Vec<u8>; 4]) {
        let length = self.width * self.channels;
        let row = &self.bytes[usize::from(y) * length..][..length];
        if self.channels == 1 {
            return luma.extend_from_slice(row);
        }
        let [luma, blue, red] = [luma, blue, red].map(|plane| {
            let start = plane.len();
            plane.resize(start + self.width, 0);
            &mut plane[start..]
        });
        self.cpu.vectorized(
            #[inline(always)]
            || {
                for (((y, cb), cr), &[r, g, b]) in
                    luma.iter_mut().zip(blue).zip(red).zip(row.as_chunks().0)
                {
                    (*y, *cb, *cr) = jpeg_encoder::rgb_to_ycbcr(r, g, b);
                }
            },
        );
    }
}
