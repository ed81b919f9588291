//! Runs a few convolutions in a row over bands of rows, so that what passes between them stays in one core's cache.
//!
//! The inputs are the input, the bands, and for each layer its packed filter, a residual or a table, and slopes. The
//! outputs are the result and scratch.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_kernels::Cpu;
use flexlite_kernels::conv::{self, ByteLayer, FloatFinish, Schedule};

use super::conv::Finish;
use crate::{Call, Fault};

/// The most layers in one step.
pub const MAX_LAYERS: usize = 3;

/// The parameters of the steps.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// What happens to the sums of each layer.
    pub finishes: [Finish; MAX_LAYERS],
    /// The number of the last layer.
    pub last: u32,
    /// How many threads share out the output's rows, and the bytes of each row.
    pub parts: u32,
    /// See `parts`.
    pub row_bytes: u32,
    /// The bytes of scratch that hold the rows of each layer but the last.
    pub windows: [u32; MAX_LAYERS - 1],
}

/// One layer's work on some rows. Places are a start and a length in bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Band {
    /// The rows as a convolution of their own.
    pub schedule: Schedule,
    /// The number of the layer.
    pub layer: u32,
    /// An output row of the thread that does it.
    pub owner: u32,
    /// What it reads of the step's input, or of the window of the layer before.
    pub input: [u32; 2],
    /// What it writes of its window, or of the step's output.
    pub output: [u32; 2],
    /// Where in its window the rows lie that are still needed. They move to just before the new ones.
    pub kept: u32,
    /// The first output pixel, counted over all images.
    pub pixel: u32,
}

/// A band's layer: its parameters and its three inputs.
type Layer<'a> = (&'a Finish, [&'a [u8]; 3]);

type Convolve = fn(Cpu, &Band, Layer, &[u8], &mut [u8], &mut [u8]);

fn run(call: &mut Call, convolve: Convolve) {
    let (params, cpu) = (call.params::<Params>(), call.cpu);
    let (input, bands, row_bytes) =
        (call.input::<u8>(0), call.input::<Band>(1), params.row_bytes as usize);
    let layers: [Layer; MAX_LAYERS] = core::array::from_fn(|layer| {
        (&params.finishes[layer], [2, 3, 4].map(|first| call.input(first + 3 * layer)))
    });
    let work = move |first_row: usize, output: &mut [u8], scratch: &mut [u8]| {
        let (first, scratch) = scratch.split_at_mut(params.windows[0] as usize);
        let (second, scratch) = scratch.split_at_mut(params.windows[1] as usize);
        let rows = first_row..first_row + output.len() / row_bytes;
        for band in bands.iter().filter(|band| rows.contains(&(band.owner as usize))) {
            let (from, to): (&[u8], &mut [u8]) = match (band.layer, band.layer == params.last) {
                (0, _) => (input, first),
                (1, false) => (first, second),
                (1, true) => (first, output),
                _ => (second, output),
            };
            let ([read, count], [mut written, length]) =
                (band.input.map(|n| n as usize), band.output.map(|n| n as usize));
            if band.layer == params.last {
                written -= first_row * row_bytes;
            } else {
                to.copy_within(band.kept as usize..band.kept as usize + written, 0);
            }
            let (from, to) = (&from[read..][..count], &mut to[written..][..length]);
            convolve(cpu.one_thread(), band, layers[band.layer as usize], from, to, scratch);
        }
    };
    cpu.split_with_scratch(params.parts as usize, call.output(0), row_bytes, call.output(1), &work);
}

/// For floats.
pub fn floats(call: &mut Call) -> Result<(), Fault> {
    run(
        call,
        |cpu,
         band,
         (&Finish { afterwards, .. }, [packed, residual, slopes]),
         input,
         output,
         scratch| {
            let skipped = band.pixel as usize * afterwards.residual_channels as usize;
            let finish = FloatFinish {
                afterwards,
                residual: &reals(residual)[skipped..],
                slopes: reals(slopes),
            };
            conv::convolve_f32(
                cpu,
                (&band.schedule, &finish),
                (reals(input), packed),
                cast_slice_mut(output),
                scratch,
            );
        },
    );
    Ok(())
}

/// An absent operand has no address to be aligned.
fn reals(bytes: &[u8]) -> &[f32] {
    if bytes.is_empty() { &[] } else { cast_slice(bytes) }
}

/// For `i8` and `u8`.
pub fn bytes(call: &mut Call) -> Result<(), Fault> {
    run(call, |cpu, band, (finish, [packed, table, _]), input, output, scratch| {
        let (&quantized, is_unsigned) = finish.bytes();
        let layer = ByteLayer { input, is_unsigned, quantized, table: table.first_chunk() };
        layer.convolve(cpu, &band.schedule, packed, output, scratch);
    });
    Ok(())
}
