//! Ops that decode and encode pictures. A decoder goes by a file's first bytes, not by its op's name.

extern crate std;

mod bmp;
mod gif;
mod jpeg;
mod picture;
mod png;

use alloc::vec::Vec;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{self, String, U8, U16};
use flexlite_runtime::kernels::Cpu;
use flexlite_runtime::{DynamicCall, DynamicOp, Error, Form, Lease, Result, Tensor, Types};
use flexlite_runtime::{ensure, invalid};

use self::Format::*;
use crate::ops::irregular::scalar_string;

const FILES: Types = Types::of(&[String]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("DecodeAndCropJpeg", FILES, |node| decode(node, &[Jpeg], Frames::One)),
    KernelRow::new("DecodeBmp", FILES, |node| decode(node, &[Bmp], Frames::One)),
    KernelRow::new("DecodeGif", FILES, |node| decode(node, &[Gif, Jpeg, Png], Frames::Stacked)),
    KernelRow::new("DecodeImage", FILES, |node| {
        let frames = if node.op.get("expand_animations")? { Frames::StackedIfGif } else { Frames::First };
        decode(node, &[Bmp, Gif, Jpeg, Png], frames)
    }),
    KernelRow::new("DecodeJpeg", FILES, |node| decode(node, &[Gif, Jpeg, Png], Frames::One)),
    KernelRow::new("DecodePng", FILES, |node| decode(node, &[Gif, Jpeg, Png], Frames::One)),
    KernelRow::new("EncodeJpeg", Types::of(&[U8]), encode_jpeg),
    KernelRow::new("EncodeJpegVariableQuality", Types::of(&[U8]), encode_jpeg),
    KernelRow::new("EncodePng", Types::of(&[U8, U16]), |node| {
        let level = node.op.get::<i64>("compression")?;
        ensure!((-1..=9).contains(&level), "compression {level} is not between -1 and 9");
        let level = u8::try_from(level).unwrap_or(6);
        encode(node, move |_, image| png::encode(image, level))
    }),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Bmp,
    Gif,
    Jpeg,
    Png,
}

impl Format {
    fn of(file: &[u8]) -> Result<Self> {
        match file {
            [b'B', b'M', ..] => Ok(Bmp),
            [b'G', b'I', b'F', b'8', ..] => Ok(Gif),
            [0xFF, 0xD8, 0xFF, ..] => Ok(Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Ok(Png),
            _ => Err(invalid!("the picture is not a JPEG, PNG, GIF or BMP file")),
        }
    }
}

/// What a decoder makes of an animation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Frames {
    /// It is an error.
    One,
    /// Its first frame.
    First,
    /// Every picture has an axis of frames.
    Stacked,
    /// Only a GIF has an axis of frames.
    StackedIfGif,
}

fn damaged(cause: impl core::fmt::Display) -> Error {
    invalid!("the picture is damaged: {cause}")
}

/// Counts the memory that a library is about to take for itself, until the result is dropped.
fn lease(call: &DynamicCall, bytes: u64) -> Result<Lease> {
    let mut lease = Lease::new(call.budget());
    lease.resize(bytes).and(Ok(lease))
}

/// Refuses sizes that TensorFlow does, since a library that cannot allocate would abort.
fn check_size(height: usize, width: usize) -> Result<()> {
    let fits =
        (1..1 << 29).contains(&(height as u64 * width as u64)) && height.max(width) < 1 << 27;
    ensure!(fits, "a picture cannot be {height} by {width}");
    Ok(())
}

fn decode(node: &mut KernelNode, formats: &'static [Format], frames: Frames) -> Result<()> {
    let channels = node.op.get_or("channels", 3)?;
    ensure!(matches!(channels, 0 | 1 | 3 | 4), "channels must be 0, 1, 3 or 4, not {channels}");
    let jpeg = jpeg::Reading::new(node.op)?;
    node.lower_to(Form::dynamic(Decode { formats, frames, channels, jpeg }))
}

/// Inputs: a file, and perhaps the top, left, height and width of the part to keep.
struct Decode {
    formats: &'static [Format],
    frames: Frames,
    /// With 0, as many as the file has.
    channels: usize,
    jpeg: jpeg::Reading,
}

impl DynamicOp for Decode {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (contents, element) = (call.input(0)?, call.output_info(0)?.element);
        let file = scalar_string(&contents)?;
        let (format, channels) = (Format::of(file)?, self.channels);
        ensure!(self.formats.contains(&format), "the op does not read {format:?} files");
        let is_refused = matches!((format, channels), (Bmp | Gif, 1) | (Gif | Jpeg, 4));
        ensure!(!is_refused, "a {format:?} file cannot be read with {channels} channels");
        let (mut pixels, own_channels) = match format {
            Bmp => (bmp::decode(call, file)?, 0),
            Gif => (gif::decode(call, file, self.frames == Frames::First)?, 0),
            Jpeg => (self.jpeg.decode(call, file, channels)?, 0),
            Png => png::decode(call, file)?,
        };
        let [frames, height, width, stored] = picture::sizes(&pixels);
        ensure!(frames == 1 || self.frames != Frames::One, "the op reads one frame, not {frames}");
        let channels = [channels, own_channels, stored].into_iter().find(|&count| count > 0);
        let channels = channels.unwrap_or(stored);
        if channels != stored {
            pixels = picture::with_channels(call, pixels, channels)?;
        }
        let is_stacked =
            self.frames == Frames::Stacked || (self.frames, format) == (Frames::StackedIfGif, Gif);
        let shape = &[frames, height, width, channels][usize::from(!is_stacked)..];
        let output = call.output_bytes(0, element, shape)?;
        picture::change_depth(&pixels, format == Png, element, output);
        call.pool().recycle(pixels);
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// One picture to encode.
#[derive(Clone, Copy)]
struct Image<'a> {
    cpu: Cpu<'a>,
    element: ElementType,
    height: usize,
    width: usize,
    channels: usize,
    bytes: &'a [u8],
}

fn encode_jpeg(node: &mut KernelNode) -> Result<()> {
    let writing = jpeg::Writing::new(node.op)?;
    encode(node, move |call, image| {
        let quality = call.optional_input(1).map(|quality| quality.scalar::<i32>()).transpose()?;
        writing.encode(image, quality)
    })
}

fn encode(
    node: &mut KernelNode,
    write: impl Fn(&DynamicCall, Image) -> Result<Vec<u8>> + Send + Sync + 'static,
) -> Result<()> {
    let takes_batches = node.op.name() == "EncodePng";
    node.run_with(move |call| {
        let images = call.input(0)?;
        let (batch, &[height, width, channels]) = (images.shape().split_last_chunk())
            .filter(|(batch, _)| takes_batches || batch.is_empty())
            .ok_or_else(|| invalid!("expected a height, a width and channels, not {images}"))?;
        check_size(height, width)?;
        ensure!((1..=4).contains(&channels), "a picture cannot have {channels} channels");
        let (element, count) = (images.element(), batch.iter().product::<usize>());
        // The files, which can be larger than their pixels, and what an encoder holds meanwhile.
        let _lease = lease(call, 4 * images.bytes().len() as u64 + 256 * count as u64)?;
        let mut files = call.budget().vec(count)?;
        for bytes in images.bytes().chunks(height * width * channels * element.size()) {
            call.invocation.check_cancelled()?;
            files.push(write(
                call,
                Image { cpu: call.invocation.cpu, element, height, width, channels, bytes },
            )?);
        }
        call.set_output(0, Tensor::from_strings(batch, &files, call.budget())?)
    })
}
