//! WAV files of 16-bit samples.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{F32, I32, String};
use flexlite_runtime::kernels::math;
use flexlite_runtime::{DynamicCall, DynamicOp, Error, Form, Result, Tensor, Types};
use flexlite_runtime::{ensure, invalid, shape};

use super::irregular::scalar_string;

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("DecodeWav", Types::of(&[String]), decode),
    KernelRow::new("EncodeWav", Types::of(&[F32]), |node| node.run_with(encode)),
];

/// The sample that stands for 1.
const FULL_SCALE: f32 = 32768.0;
const PCM: u16 = 1;

/// The body of the `fmt ` chunk.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Format {
    encoding: u16,
    channels: u16,
    rate: u32,
    bytes_per_second: u32,
    bytes_per_frame: u16,
    bits: u16,
}

impl Format {
    fn new(channels: u16, rate: u32) -> Self {
        let bytes_per_frame = channels.wrapping_mul(2);
        let bytes_per_second = rate.wrapping_mul(2 * u32::from(channels));
        Self { encoding: PCM, channels, rate, bytes_per_second, bytes_per_frame, bits: 16 }
    }

    fn read(chunk: &[u8]) -> Result<Self> {
        let fields = chunk.get(..size_of::<Self>());
        let format: Self = pod_read_unaligned(fields.ok_or_else(cut_short)?);
        let Self { encoding, channels, rate, bits, .. } = format;
        ensure!(encoding == PCM, "the WAV file has encoding {encoding}, not PCM");
        ensure!(bits == 16, "the WAV file has samples of {bits} bits, not 16");
        ensure!(channels > 0, "the WAV file has no channels");
        ensure!(format == Self::new(channels, rate), "the WAV file's header contradicts itself");
        Ok(format)
    }
}

fn cut_short() -> Error {
    invalid!("the WAV file is cut short")
}

/// The format of a file, and the bytes of its samples.
fn parse(file: &[u8]) -> Result<(Format, &[u8])> {
    let is_wav = file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WAVE");
    ensure!(is_wav, "the input is not a WAV file");
    let (mut rest, mut format) = (&file[12..], None);
    loop {
        let (header, after) = rest.split_first_chunk::<8>().ok_or_else(cut_short)?;
        let len = pod_read_unaligned::<u32>(&header[4..]) as usize;
        let (chunk, after) = after.split_at_checked(len).ok_or_else(cut_short)?;
        match &header[..4] {
            b"fmt " => format = Some(Format::read(chunk)?),
            b"data" => {
                return Ok((format.ok_or_else(|| invalid!("the WAV file has no format"))?, chunk));
            }
            _ => {}
        }
        // Some writers leave out the zero that pads a chunk to an even length.
        rest = after.strip_prefix(&[0]).filter(|_| len % 2 == 1).unwrap_or(after);
    }
}

fn decode(node: &mut KernelNode) -> Result<()> {
    let desired = |name| match node.op.get::<i64>(name)? {
        -1 => Ok(None),
        size => shape::size(size).map(Some),
    };
    let op = Decode { frames: desired("desired_samples")?, channels: desired("desired_channels")? };
    node.lower_to(Form::dynamic(op))
}

/// Where a size is given, missing frames are silent and missing channels repeat the last.
struct Decode {
    frames: Option<usize>,
    channels: Option<usize>,
}

impl DynamicOp for Decode {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let input = call.input(0)?;
        let (format, data) = parse(scalar_string(&input)?)?;
        let stored = usize::from(format.channels);
        let frames = data.as_chunks::<2>().0.chunks_exact(stored);
        let channels = self.channels.unwrap_or(stored);
        let audio = call.output::<f32>(0, &[self.frames.unwrap_or(frames.len()), channels])?;
        let (heard, silence) =
            audio.split_at_mut(audio.len().min(frames.len().saturating_mul(channels)));
        let level = |sample: &[u8; 2]| f32::from(i16::from_le_bytes(*sample)) / FULL_SCALE;
        if channels == stored {
            heard.iter_mut().zip(data.as_chunks().0).for_each(|(to, from)| *to = level(from));
        } else {
            for (values, frame) in heard.chunks_exact_mut(channels.max(1)).zip(frames) {
                for (channel, value) in values.iter_mut().enumerate() {
                    *value = level(&frame[channel.min(stored - 1)]);
                }
            }
        }
        silence.fill(0.0);
        call.output(1, &[])?.fill(format.rate.cast_signed());
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        let (frames, channels) = self.frames.zip(self.channels).ok_or_else(Error::undetermined)?;
        call.placeholder(0, F32, &[frames, channels])?;
        call.placeholder(1, I32, &[])
    }

    fn is_pure(&self) -> bool {
        true
    }
}

fn encode(call: &mut DynamicCall) -> Result<()> {
    const HEADER_LEN: usize = 44;
    let (audio, rate) = (call.input(0)?, call.input(1)?.scalar::<i32>()?);
    let &[_, channels @ 1..=0xFFFF] = audio.shape() else {
        return Err(invalid!("expected frames of 1 to 65535 channels, not {audio}"));
    };
    ensure!(rate > 0, "sample rate {rate} is not positive");
    let data_len = shape::size(2 * audio.count() as i64)?;
    let format = Format::new(channels as u16, rate as u32);
    let size = |len: usize| (len as u32).to_le_bytes();
    let sizes = [HEADER_LEN - 8 + data_len, size_of::<Format>(), data_len].map(size);
    let fields: [&[u8]; 7] =
        [b"RIFF", &sizes[0], b"WAVEfmt ", &sizes[1], bytes_of(&format), b"data", &sizes[2]];

    let mut file = call.budget().allocate((HEADER_LEN + data_len) as u64)?;
    let (header, data) = file.split_at_mut(HEADER_LEN);
    header.copy_from_slice(&fields.concat());
    for (sample, level) in data.as_chunks_mut().0.iter_mut().zip(audio.as_slice::<f32>()?) {
        *sample = (math::round(level * FULL_SCALE) as i16).to_le_bytes();
    }
    let file = Tensor::from_strings(&[], [&file[..]], call.budget())?;
    call.set_output(0, file)
}
