//! The moves that let a planar convolution do the work of a transposed or a 3-D one. Lists of
//! three are by depth, height and width. A pixel is the bytes of all channels at one position.

use bytemuck::{Pod, Zeroable};

use crate::{Call, Fault};

/// Which input position each of `length` output positions reads along an axis.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Course {
    /// The length of the input.
    pub input: u32,
    /// The length of the output.
    pub length: u32,
    /// The distance between the inputs of neighbouring outputs.
    pub stride: u32,
    /// How far before the input the first output lies.
    pub before: u32,
}

impl Course {
    #[inline]
    fn source(&self, position: usize, offset: usize) -> Option<usize> {
        let padded = position * self.stride as usize + offset;
        padded.checked_sub(self.before as usize).filter(|&source| source < self.input as usize)
    }
}

/// The parameters of [`unfold`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Unfolding {
    /// The three axes. Height and width have a stride of 1.
    pub axes: [Course; 3],
    /// How many depths lie side by side in an output pixel.
    pub taps: u32,
    /// The distance between those depths.
    pub dilation: u32,
    /// The bytes of an input pixel.
    pub pixel: u32,
    /// The byte that stands for zero.
    pub blank: u32,
}

/// Pads a volume, and moves each window of depths into the channels.
pub fn unfold(call: &mut Call) -> Result<(), Fault> {
    let &Unfolding { axes: [depth, height, width], taps, dilation, pixel, blank } = call.params();
    let (input, output) = (call.input::<u8>(0), call.output::<u8>(0));
    let (taps, pixel) = (taps as usize, pixel as usize);
    let (input_row, output_row) =
        (width.input as usize * pixel, width.length as usize * taps * pixel);
    call.cpu.split(output, output_row, output_row / 8, |first, rows| {
        for (row, target) in (first..).zip(rows.chunks_mut(output_row)) {
            target.fill(blank as u8);
            let (plane, y) = (row / height.length as usize, row % height.length as usize);
            let (batch, z) = (plane / depth.length as usize, plane % depth.length as usize);
            let target = &mut target[width.before as usize * taps * pixel..];
            for tap in 0..taps {
                let (Some(z), Some(y)) =
                    (depth.source(z, tap * dilation as usize), height.source(y, 0))
                else {
                    continue;
                };
                let row = (batch * depth.input as usize + z) * height.input as usize + y;
                let source = &input[row * input_row..][..input_row];
                copy_runs(
                    source,
                    pixel,
                    target.get_mut(tap * pixel..).unwrap_or_default(),
                    taps * pixel,
                    pixel,
                );
            }
        }
    });
    Ok(())
}

/// How the taps of a window along one axis are dealt to the windows of several phases.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Deal {
    /// The number of phases.
    pub phases: u32,
    /// The taps of the window of a phase.
    pub taps: u32,
    /// Where the first tap of the first phase lies in the span of the original window.
    pub start: i32,
    /// How much further each next tap lies.
    pub step: i32,
    /// The taps of the original window.
    pub original_taps: u32,
    /// The distance between them.
    pub dilation: u32,
    /// How many elements apart they are stored.
    pub stride: u32,
}

impl Deal {
    /// Where the original weights keep a tap of a phase, unless it is a gap.
    fn offset(&self, phase: usize, tap: usize) -> Option<usize> {
        let place = i64::from(self.start) + phase as i64 + tap as i64 * i64::from(self.step);
        let (place, dilation) = (place as usize, self.dilation as usize);
        let is_tap =
            place.is_multiple_of(dilation) && place / dilation < self.original_taps as usize;
        is_tap.then(|| place / dilation * self.stride as usize)
    }
}

/// The parameters of [`deal_weights`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Dealing {
    /// The three axes.
    pub axes: [Deal; 3],
    /// The number of output channels, and how many elements apart they are stored.
    pub outputs: [u32; 2],
    /// The same for input channels.
    pub inputs: [u32; 2],
    /// The byte that stands for zero.
    pub blank: u32,
}

/// Lays weights of `SIZE` bytes out by phases and output channel, then by height, width, depth
/// and input channel.
pub fn deal_weights<const SIZE: usize>(call: &mut Call) -> Result<(), Fault> {
    let &Dealing { axes: [depth, height, width], outputs, inputs, blank } = call.params();
    let (original, _) = call.input::<u8>(0).as_chunks::<SIZE>();
    let (dealt, _) = call.output::<u8>(0).as_chunks_mut::<SIZE>();
    let sizes = [
        depth.phases,
        height.phases,
        width.phases,
        outputs[0],
        height.taps,
        width.taps,
        depth.taps,
    ];
    for (index, run) in dealt.chunks_mut(inputs[0] as usize).enumerate() {
        let [phase_z, phase_y, phase_x, channel, y, x, z] = coordinates(index, sizes);
        let offsets =
            [depth.offset(phase_z, z), height.offset(phase_y, y), width.offset(phase_x, x)];
        match offsets.into_iter().sum::<Option<usize>>() {
            Some(offset) => {
                let source = original[offset + channel * outputs[1] as usize..].iter();
                run.iter_mut()
                    .zip(source.step_by(inputs[1] as usize))
                    .for_each(|(to, from)| *to = *from);
            }
            None => run.fill([blank as u8; SIZE]),
        }
    }
    Ok(())
}

/// Fills the output with copies of the input.
pub fn repeat(call: &mut Call) -> Result<(), Fault> {
    let input = call.input::<u8>(0);
    call.output::<u8>(0).chunks_mut(input.len()).for_each(|copy| copy.copy_from_slice(input));
    Ok(())
}

/// The parameters of [`interleave`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Interleaving {
    /// The three axes, where `stride` counts phases and `before` is how many outputs are cut off.
    pub axes: [Course; 3],
    /// The bytes of an output pixel.
    pub pixel: u32,
}

/// Spreads the phases that lie side by side in each input pixel over neighbouring output pixels.
pub fn interleave(call: &mut Call) -> Result<(), Fault> {
    let &Interleaving { axes: [depth, height, width], pixel } = call.params();
    let (input, output) = (call.input::<u8>(0), call.output::<u8>(0));
    let (output_row, run) =
        (width.length as usize * pixel as usize, width.stride as usize * pixel as usize);
    let input_pixel = depth.stride as usize * height.stride as usize * run;
    let locate = |axis: Course, position: usize| {
        let uncut = position + axis.before as usize;
        (uncut / axis.stride as usize, uncut % axis.stride as usize)
    };
    call.cpu.split(output, output_row, output_row / 8, |first, rows| {
        for (row, target) in (first..).zip(rows.chunks_mut(output_row)) {
            let [batch, z, y] = coordinates(row, [u32::MAX, depth.length, height.length]);
            let ((z, phase_z), (y, phase_y), (x, phase_x)) =
                (locate(depth, z), locate(height, y), locate(width, 0));
            let row = (batch * depth.input as usize + z) * height.input as usize + y;
            let source = &input[(row * width.input as usize + x) * input_pixel..];
            let source = &source[(phase_z * height.stride as usize + phase_y) * run..];
            let cut = phase_x * pixel as usize;
            let (head, rest) = target.split_at_mut((run - cut).min(output_row));
            head.copy_from_slice(&source[cut..][..head.len()]);
            copy_runs(source.get(input_pixel..).unwrap_or_default(), input_pixel, rest, run, run);
        }
    });
    Ok(())
}

/// Copies runs of `run` bytes until either side ends. The target may end within a run.
fn copy_runs(source: &[u8], source_step: usize, target: &mut [u8], target_step: usize, run: usize) {
    #[inline(always)]
    fn copy<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a mut [u8])>, run: usize) {
        for (source, target) in pairs {
            match target.get_mut(..run) {
                Some(whole) => whole.copy_from_slice(&source[..run]),
                None => target.copy_from_slice(&source[..target.len()]),
            }
        }
    }
    if source_step == run && target_step == run {
        let length = source.len().min(target.len());
        return target[..length].copy_from_slice(&source[..length]);
    }
    let pairs = source.chunks(source_step).zip(target.chunks_mut(target_step));
    // Masks and pictures have so few channels that a call for each run would cost more than the layer.
    match run {
        2 => copy(pairs, 2),
        4 => copy(pairs, 4),
        8 => copy(pairs, 8),
        _ => copy(pairs, run),
    }
}

/// The position that has this index in a dense array.
fn coordinates<const N: usize>(mut index: usize, sizes: [u32; N]) -> [usize; N] {
    let mut position = [0; N];
    for (coordinate, size) in position.iter_mut().zip(sizes).rev() {
        (*coordinate, index) = (index % size as usize, index / size as usize);
    }
    position
}
