//! Projective transforms of images.

use bytemuck::{Pod, Zeroable};
use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::*;
use flexlite_runtime::kernels::resize::pick_pixels;
use flexlite_runtime::kernels::simd::Simd;
use flexlite_runtime::kernels::{Cpu, dispatch, math};
use flexlite_runtime::ops::resize::image_size;
use flexlite_runtime::ops::view::View;
use flexlite_runtime::{Call, Fault, Op, Planner, Result, Types, ensure, invalid, kernel};

use super::{FLOATS, blend_pixels, with_channels};
use crate::ops::compose::{cast_input, lower_in};

const TYPES: Types = FLOATS.and(&[I32, I64, U8]);

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("ImageProjectiveTransformV2", TYPES, lower),
    KernelRow::new("ImageProjectiveTransformV3", TYPES, lower),
];

/// The ways to continue an image past its edges. A step knows each by its position here.
const FILL_MODES: [&str; 4] = ["CONSTANT", "NEAREST", "REFLECT", "WRAP"];

/// The pixels of a row whose sources are worked out at once.
const STRIP: usize = 32;

fn lower(node: &mut KernelNode) -> Result<()> {
    let (mode, interpolation): (&str, &str) =
        (node.op.get("fill_mode")?, node.op.get("interpolation")?);
    let fill_mode = FILL_MODES.iter().position(|&known| known == mode);
    let fill_mode = fill_mode.ok_or_else(|| invalid!("there is no fill_mode {mode:?}"))? as u32;
    let is_nearest = interpolation == "NEAREST";
    ensure!(
        is_nearest || interpolation == "BILINEAR",
        "there is no interpolation {interpolation:?}"
    );
    if node.inputs.len() == 3 {
        let zero = node.scalar(0f32)?;
        node.inputs.push(Some(zero));
    }
    let element = node.input_info(0)?.element;
    cast_input(node, 3, &[element])?;
    let blended = if is_nearest { element } else { F32 };
    cast_input(node, 0, &[blended])?;
    cast_input(node, 3, &[blended])?;
    lower_in(node, Warp { fill_mode, is_nearest }.into(), blended)
}

/// Inputs: images, a transform for each or for all, the new height and width, and the value of
/// pixels that have no source.
struct Warp {
    fill_mode: u32,
    is_nearest: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Warping {
    input: [u32; 2],
    output: [u32; 2],
    channels: u32,
    /// The bytes of an element.
    size: u32,
    fill_mode: u32,
}

impl Op for Warp {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (images, transforms, fill) = (node.input(0)?, node.input(1)?, node.input(3)?);
        let ([batch, height, width, channels], size) = (images.sizes()?, image_size(node, 2)?);
        let [count, 8] = transforms.sizes()? else {
            return Err(invalid!("a transform has 8 numbers, unlike those of {transforms}"));
        };
        ensure!(count == 1 || count == batch, "{transforms} does not fit {images}");
        let output = node.output(0, images.element, &[batch, size[0], size[1], channels])?;
        let fill_value = View::scalar(&fill)?;
        if images.count() == 0 {
            return fill_value.copy_to(node, &View::of(&output));
        }
        let blank =
            node.temporary(images.element, &[if self.is_nearest { size[1] } else { 1 }, channels])?;
        fill_value.copy_to(node, &View::of(&blank))?;
        let warping = Warping {
            input: [height as u32, width as u32],
            output: size.map(|length| length as u32),
            channels: channels as u32,
            size: images.element.size() as u32,
            fill_mode: self.fill_mode,
        };
        let kernel = if self.is_nearest { kernel!(warp_nearest) } else { kernel!(warp_bilinear) };
        node.emit(
            kernel,
            &warping,
            &[images.storage, transforms.storage, blank.storage],
            &[output.storage],
        )
    }
}

/// Where some pixels come from: their `y`, and their `x`.
type Sources = [[f32; STRIP]; 2];

impl Warping {
    /// Calls `work` with each strip of the output, its image and its sources. A pixel has `pixel` elements.
    fn each_strip<T: Pod + Send + Sync>(
        &self,
        call: &mut Call,
        pixel: usize,
        work: impl Fn(&mut [T], &[T], &Sources) + Sync,
    ) {
        let (cpu, images, transforms) = (call.cpu, call.input::<T>(0), call.input::<[f32; 8]>(1));
        let ([height, width], each) = (self.output.map(|n| n as usize), self.pixels() * pixel);
        let cost = width.saturating_mul(8 + self.channels as usize);
        cpu.split(call.output::<T>(0), width * pixel, cost, |first, output| {
            for (output, row) in output.chunks_mut(width * pixel).zip(first..) {
                let (number, y) = (row / height, row % height);
                let transform = &transforms[number % transforms.len()];
                for (strip, output) in output.chunks_mut(pixel.saturating_mul(STRIP)).enumerate() {
                    let sources = self.sources(cpu, transform, y, strip * STRIP);
                    work(output, &images[number * each..][..each], &sources);
                }
            }
        });
    }

    fn pixels(&self) -> usize {
        self.input[0] as usize * self.input[1] as usize
    }

    fn sources(&self, cpu: Cpu, t: &[f32; 8], y: usize, left: usize) -> Sources {
        /// Stands for a point at infinity, which takes the fill value in any mode.
        const NOWHERE: f32 = -2.0;
        let (y, mut sources, mut scales) = (y as f32, [[0.0; STRIP]; 2], [0.0; STRIP]);
        cpu.vectorized(
            #[inline(always)]
            || {
                for (i, scale) in scales.iter_mut().enumerate() {
                    let x = (left as i32).wrapping_add(i as i32) as f32;
                    *scale = t[6] * x + t[7] * y + 1.0;
                    sources[0][i] = (t[3] * x + t[4] * y + t[5]) / *scale;
                    sources[1][i] = (t[0] * x + t[1] * y + t[2]) / *scale;
                }
                for (positions, length) in sources.iter_mut().zip(self.input) {
                    self.bring_inside(positions, length as f32);
                    for (position, &scale) in positions.iter_mut().zip(&scales) {
                        *position = if scale == 0.0 { NOWHERE } else { *position };
                    }
                }
            },
        );
        sources
    }

    #[inline(always)]
    fn bring_inside(&self, positions: &mut [f32; STRIP], length: f32) {
        let (last, period) = (length - 1.0, 2.0 * length);
        let reflect = |at: f32| {
            let within = at.abs() - period * math::floor(at.abs() / period);
            match at < 0.0 {
                true if within > length => period - within,
                true => within - 1.0,
                false if within >= length => period - within - 1.0,
                false => within,
            }
        };
        // TensorFlow counts the turns by one pixel less than it moves by.
        let wrap = |at: f32| {
            let turns = math::floor(at.abs() / last.max(1.0));
            match at {
                _ if at < 0.0 => at + length * (turns + 1.0),
                _ if at > last => at - length * turns,
                _ => at,
            }
        };
        match self.fill_mode {
            0 => return,
            1 => {}
            2 => positions.iter_mut().for_each(|at| *at = reflect(*at)),
            _ => positions.iter_mut().for_each(|at| *at = wrap(*at)),
        }
        positions.iter_mut().for_each(|at| *at = at.max(0.0).min(last));
    }

    /// The number of the pixel in this row and column, or `u32::MAX` if it is outside.
    #[inline(always)]
    fn locate(&self, y: u32, x: u32) -> u32 {
        let [height, width] = self.input;
        if (y < height) & (x < width) { y * width + x } else { u32::MAX }
    }
}

/// Whole positions as integers, which wrap. NaN and those far outside stay outside, as does the next.
#[inline(always)]
fn as_integers<S: Simd>(simd: S, positions: &Sources) -> [[u32; STRIP]; 2] {
    let (least, greatest) = (simd.splat_f32(-2.0), simd.splat_f32((i32::MAX - 127) as f32));
    let mut integers = [[0; STRIP]; 2];
    let vectors = integers.as_flattened_mut().chunks_exact_mut(S::LANES);
    for (integers, positions) in vectors.zip(positions.as_flattened().chunks_exact(S::LANES)) {
        let bounded = simd.min_f32(simd.max_f32(simd.load_f32(positions), least), greatest);
        simd.store(simd.round_to_i32(bounded), integers);
    }
    integers
}

/// Reads images, transforms, and a row of the fill value.
fn warp_nearest(call: &mut Call) -> Result<(), Fault> {
    let (warping, blank) = (call.params::<Warping>(), call.input::<u8>(2));
    let pixel = warping.channels as usize * warping.size as usize;
    let cpu = call.cpu;
    warping.each_strip(call, pixel, |output, image, sources| {
        let (mut nearest, mut positions) = (*sources, [0; STRIP]);
        dispatch!(cpu, |simd| {
            for at in nearest.as_flattened_mut() {
                *at = math::round(*at);
            }
            let [ys, xs] = as_integers(simd, &nearest);
            for (i, position) in positions.iter_mut().enumerate() {
                *position = warping.locate(ys[i], xs[i]);
            }
        });
        output.copy_from_slice(&blank[..output.len()]);
        pick_pixels(image, &positions, pixel, output);
    });
    Ok(())
}

/// Reads images, transforms, and a pixel of the fill value.
fn warp_bilinear(call: &mut Call) -> Result<(), Fault> {
    let (cpu, warping, blank) = (call.cpu, call.params::<Warping>(), call.input::<f32>(2));
    warping.each_strip(call, blank.len(), |output: &mut [f32], image, sources| {
        dispatch!(cpu, |simd| blend_strip(simd, warping, sources, [image, blank], output));
    });
    Ok(())
}

#[inline(always)]
fn blend_strip<S: Simd>(
    simd: S,
    warping: &Warping,
    sources: &Sources,
    [image, blank]: [&[f32]; 2],
    output: &mut [f32],
) {
    // For each axis, the weights of the pixel before a position and of the one after.
    let (mut floors, mut before, mut after) = (*sources, *sources, *sources);
    for axis in 0..2 {
        for i in 0..STRIP {
            let (at, floor) = (sources[axis][i], math::floor(sources[axis][i]));
            (floors[axis][i], before[axis][i], after[axis][i]) =
                (floor, floor + 1.0 - at, at - floor);
        }
    }
    // Where each of the four pixels starts: at the end of the image if it is outside.
    let ([ys, xs], mut corners) = (as_integers(simd, &floors), [[0; STRIP]; 4]);
    for (corner, number) in corners.iter_mut().zip(0..) {
        for (i, start) in corner.iter_mut().enumerate() {
            let found =
                warping.locate(ys[i].wrapping_add(number / 2), xs[i].wrapping_add(number % 2));
            *start = found.min(warping.pixels() as u32) * warping.channels;
        }
    }
    with_channels(
        blank.len(),
        #[inline(always)]
        |channels| {
            for (output, i) in output.chunks_exact_mut(channels).zip(0..STRIP) {
                let pixel = |corner: usize| {
                    let start = corners[corner][i] as usize;
                    image.get(start..start + channels).unwrap_or(&blank[..channels])
                };
                let ([top, left], [bottom, right]) =
                    ([before[0][i], before[1][i]], [after[0][i], after[1][i]]);
                blend_pixels(
                    output,
                    [pixel(0), pixel(1), pixel(2), pixel(3)],
                    #[inline(always)]
                    |[a, b, c, d]| top * (left * a + right * b) + bottom * (left * c + right * d),
                );
            }
        },
    );
}
