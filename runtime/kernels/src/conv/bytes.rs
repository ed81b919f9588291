//! Tuned convolutions of 8-bit values.

use super::finish::{Finish, Place, Sums};
use super::layout::Method;
use super::source::Bytes;
use super::{Quantized, Rounding, Scale, Schedule, drive};
use crate::Cpu;
use crate::simd::{Simd, with_dot_token};
use bytemuck::{cast, cast_slice, cast_slice_mut};

/// In place of a panel's first last factor, this says that its factors are [`Scale`]s that vectors cannot apply.
pub(super) const PLAIN_SCALES: i32 = -1;

/// A convolution of `i8` or `u8` values.
#[derive(Clone, Copy)]
pub struct ByteLayer<'a> {
    /// The images.
    pub input: &'a [u8],
    /// Whether the values are `u8`.
    pub is_unsigned: bool,
    /// The zero points and the clamp.
    pub quantized: Quantized,
    /// What each result is then replaced by.
    pub table: Option<&'a [u8; 256]>,
}

impl ByteLayer<'_> {
    /// Convolves with a filter from [`pack_bytes`](super::pack_bytes), packed for the instruction set of `cpu`.
    pub fn convolve(
        &self,
        cpu: Cpu,
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        with_dot_token!(cpu, |simd| self.convolve_with(
            (cpu, simd),
            schedule,
            packed,
            output,
            scratch
        ));
    }

    pub(super) fn convolve_with<S: Simd>(
        &self,
        processor: (Cpu, S),
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let Self { input: values, is_unsigned, quantized, table } = *self;
        let Quantized { input_zero, output_zero, bounds, rounding, .. } = quantized;
        let flip = <Bytes>::flip(schedule.layout.dot, is_unsigned);
        let (zero, images) = (input_zero as u8, &[]);
        let finish = Requantize {
            offset: (output_zero - bounds.min) as i16,
            span: cast([(bounds.max - bounds.min) as u8; 4]),
            least: cast([bounds.min as u8; 4]),
            rounding,
            table,
        };
        // Arm's depthwise tiles have no register to spare for a flip, which its `i8` values do without.
        if const { cfg!(target_arch = "aarch64") && S::LANES > 4 }
            && flip == 0
            && schedule.layout.method == Method::DEPTHWISE
        {
            let source = Bytes::<false> { values, flip, zero, images };
            return drive(processor, schedule, (source, packed, &finish), output, scratch);
        }
        let source = Bytes::<true> { values, flip, zero, images };
        drive(processor, schedule, (source, packed, &finish), output, scratch);
    }
}

/// Results are counted from the clamp's lower bound, so that narrowing them to unsigned bytes applies it.
struct Requantize<'a> {
    offset: i16,
    /// In each byte, the distance between the bounds, and the lower one.
    span: i32,
    least: i32,
    rounding: Rounding,
    table: Option<&'a [u8; 256]>,
}

impl<S: Simd> Finish<S, S::Int> for Requantize<'_> {
    type Output = u8;

    #[inline(always)]
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        Sums { low: sums, .. }: Sums<S::Int, PIXELS, VECTORS>,
        header: &[u8],
        mut place: Place<'_, u8>,
    ) {
        let (size, width) = (4 * VECTORS * S::LANES, VECTORS * S::LANES);
        let factors = &header[size..4 * size];
        // Four vectors of sums make one of bytes.
        let (rows, mut bytes) = (4 / VECTORS, [simd.splat(0); PIXELS]);
        let groups = PIXELS.div_ceil(rows);
        if factors[2 * size..][..4] == PLAIN_SCALES.to_ne_bytes() {
            let (mut spilled, mut narrowed) = (sums, bytes);
            self.narrow_plainly(simd, spilled.as_flattened_mut(), factors, &mut narrowed[..groups]);
            bytes = narrowed;
        } else if self.offset == 0 {
            narrow(simd, sums, factors, None, &mut bytes);
        } else {
            narrow(simd, sums, factors, Some(self.offset), &mut bytes);
        }
        for bytes in &mut bytes[..groups] {
            *bytes =
                simd.add_i8(simd.min_u8(*bytes, simd.splat(self.span)), simd.splat(self.least));
        }
        if let Some(table) = self.table {
            for bytes in &mut bytes[..groups] {
                *bytes = simd.look_up(table, *bytes);
            }
        }
        macro_rules! store {
            () => {
                for pixel in 0..PIXELS {
                    let Some(row) = place.row(pixel) else { break };
                    simd.store_part(bytes[pixel / rows], pixel % rows * VECTORS, 4 / rows, row);
                }
            };
        }
        if VECTORS != 3 && place.width() == width {
            store!();
        } else {
            assert!((1..4 / rows * S::LANES).contains(&place.width()));
            store!();
        }
    }
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indices show the tile")]
fn narrow<S: Simd, const PIXELS: usize, const VECTORS: usize>(
    simd: S,
    mut sums: [[S::Int; VECTORS]; PIXELS],
    factors: &[u8],
    offset: Option<i16>,
    bytes: &mut [S::Int; PIXELS],
) {
    for vector in 0..VECTORS {
        let mut words = [sums[0][0]; 3];
        for word in 0..3 {
            words[word] = simd.load(&factors[4 * S::LANES * (word * VECTORS + vector)..]);
        }
        for pixel in 0..PIXELS {
            sums[pixel][vector] = simd.rescale(sums[pixel][vector], words, offset.is_some());
        }
    }
    let rows = 4 / VECTORS;
    for group in 0..PIXELS.div_ceil(rows) {
        let mut four = [sums[0][0]; 4];
        for index in 0..4 {
            let pixel = group * rows + (index / VECTORS).min(rows - 1);
            four[index] = sums[pixel.min(PIXELS - 1)][index % VECTORS];
        }
        bytes[group] = simd.narrow_rescaled(four, offset);
    }
}

impl Requantize<'_> {
    /// [`narrow`] for any scales.
    #[inline(never)]
    fn narrow_plainly<S: Simd>(
        &self,
        simd: S,
        sums: &mut [S::Int],
        factors: &[u8],
        bytes: &mut [S::Int],
    ) {
        let (vectors, offset) = (factors.len() / (12 * S::LANES), i32::from(self.offset) - 128);
        simd.enter(
            #[inline(always)]
            move || {
                for vector in 0..vectors {
                    let word = |row: usize| {
                        simd.load(
                            &factors[4 * S::LANES * (row * vectors + vector)..][..4 * S::LANES],
                        )
                    };
                    let scales = simd.interleave(word(0), word(1));
                    macro_rules! scale {
                        ($rounding:expr) => {
                            let mut index = vector;
                            while let Some(slot) = sums.get_mut(index) {
                                let mut lanes = [*slot];
                                let scales = cast_slice::<_, Scale>(&scales);
                                for (sum, scale) in
                                    cast_slice_mut(&mut lanes).iter_mut().zip(scales)
                                {
                                    *sum = scale.apply(*sum, $rounding).clamp(-512, 512) + offset;
                                }
                                (*slot, index) = (lanes[0], index + vectors);
                            }
                        };
                    }
                    if self.rounding == Rounding::TWICE {
                        scale!(Rounding::TWICE);
                    } else {
                        scale!(Rounding::ONCE);
                    }
                }
                // Three vectors have a group of four to themselves.
                let pitch = if vectors == 3 { 3 } else { 4 };
                for (group, bytes) in bytes.iter_mut().enumerate() {
                    let at = |index: usize| sums[(group * pitch + index).min(sums.len() - 1)];
                    let signed = simd.narrow_to_i8([at(0), at(1), at(2), at(3)]);
                    *bytes = simd.xor(signed, simd.splat(cast([0x80u8; 4])));
                }
            },
        );
    }
}
