//! Broadcasting, written once for every function and type.
//!
//! The output is cut into tiles. An operand that repeats within a tile is spelled out in a small
//! buffer, so a function only ever loops over equally long slices, however short the last axis is.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::Cpu;

/// The most operands of one function.
pub const MAX_OPERANDS: usize = 3;

/// The bytes of a buffer: a few must fit in the first cache, or on a microcontroller's stack.
const TILE_BYTES: usize = if cfg!(target_os = "none") { 128 } else { 4096 };

/// The bytes of a buffer for small tensors, for which clearing a large one would be most of the work.
const SMALL_BYTES: usize = TILE_BYTES / 8;

/// One axis of the output. Along the last one, every stride is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// Its length.
    pub size: u32,
    /// For each operand, the elements between neighbours: 0 where it repeats.
    pub strides: [u32; MAX_OPERANDS],
}

/// Where each operand has the element for this position in the output.
pub fn offsets(axes: &[Axis], mut position: usize) -> [usize; MAX_OPERANDS] {
    let mut offsets = [0; MAX_OPERANDS];
    for axis in axes.iter().rev() {
        for (offset, stride) in offsets.iter_mut().zip(axis.strides) {
            *offset += position % axis.size as usize * stride as usize;
        }
        position /= axis.size as usize;
    }
    offsets
}

/// Computes a run of the output from as many elements of each operand.
pub type Run<'a> = dyn Fn([&[u8]; MAX_OPERANDS], &mut [u8]) + Sync + 'a;

/// The operands of a function.
#[derive(Clone, Copy)]
pub struct Broadcast<'a> {
    /// The output's axes, outermost first. None are needed if no operand repeats.
    pub axes: &'a [Axis],
    /// Each operand's bytes. An empty one stands for what the output holds at the start.
    pub operands: [&'a [u8]; MAX_OPERANDS],
    /// The bytes of an element of each operand: a power of two up to 16, or 0 for no operand.
    pub sizes: [usize; MAX_OPERANDS],
    /// The bytes of an element of the output: a power of two.
    pub output_size: usize,
}

#[repr(align(64))]
struct Buffer<const BYTES: usize>([u8; BYTES]);

/// An operand's buffer, which is only cleared if it is used.
#[derive(Default)]
struct Spelled<const BYTES: usize> {
    buffer: Option<Buffer<BYTES>>,
    /// Where in the operand its contents start, and their length.
    holds: (usize, usize),
}

impl Broadcast<'_> {
    /// Fills `output` by calls of `run`, which takes `cost` simple operations for an element.
    #[inline]
    pub fn run(&self, cpu: Cpu, cost: usize, output: &mut [u8], run: &Run) {
        let count = self.count(output);
        let is_whole = |index: usize| self.operands[index].len() == count * self.sizes[index];
        let is_direct = (0..MAX_OPERANDS).all(is_whole);
        let is_small = count * self.widest() <= SMALL_BYTES;
        if is_direct && (is_small || cpu.parts(count, cost) == 1) {
            return run(self.operands, output);
        }
        let flat = [Axis { size: count as u32, strides: [1; MAX_OPERANDS] }];
        let axes = if self.axes.is_empty() { &flat } else { self.axes };
        match is_small {
            true => self.tile::<SMALL_BYTES>(axes, [0; _], &mut Default::default(), output, run),
            false => self.in_tiles(cpu, cost, axes, is_direct, output, run),
        }
    }

    #[inline(always)]
    fn count(&self, output: &[u8]) -> usize {
        output.len() >> self.output_size.trailing_zeros()
    }

    #[inline(always)]
    fn widest(&self) -> usize {
        self.sizes.into_iter().fold(1, usize::max)
    }

    fn in_tiles(
        &self,
        cpu: Cpu,
        cost: usize,
        axes: &[Axis],
        is_direct: bool,
        output: &mut [u8],
        run: &Run,
    ) {
        let capacity = if is_direct { self.count(output) } else { TILE_BYTES / self.widest() };

        // A tile is some rows along the axis `cut`, and a row spans all later axes.
        let (mut cut, mut row) = (axes.len() - 1, 1);
        while cut > 0 && row * axes[cut].size as usize <= capacity {
            (cut, row) = (cut - 1, row * axes[cut].size as usize);
        }
        let (rows, row_bytes) = (axes[cut].size as usize, row * self.output_size);
        cpu.split(output, row_bytes, row * cost, |mut first, mut output| {
            let mut spelled = Default::default();
            while !output.is_empty() {
                let height =
                    (capacity / row).min(rows - first % rows).min(output.len() / row_bytes);
                let tile;
                (tile, output) = output.split_at_mut(height * row_bytes);
                let starts = offsets(&axes[..=cut], first);
                self.tile::<TILE_BYTES>(&axes[cut..], starts, &mut spelled, tile, run);
                first += height;
            }
        });
    }

    /// Fills a tile that spans `axes`, of which the first only in part.
    #[inline(always)]
    fn tile<const BYTES: usize>(
        &self,
        axes: &[Axis],
        starts: [usize; MAX_OPERANDS],
        spelled: &mut [Spelled<BYTES>; MAX_OPERANDS],
        tile: &mut [u8],
        run: &Run,
    ) {
        let mut operands = [&[][..]; MAX_OPERANDS];
        for (index, spelled) in spelled.iter_mut().enumerate() {
            if self.sizes[index] > 0 {
                operands[index] = self.part(index, axes, starts[index], tile, spelled);
            }
        }
        run(operands, tile);
    }

    /// The elements of one operand for a tile.
    #[inline(always)]
    fn part<'s, const BYTES: usize>(
        &'s self,
        index: usize,
        axes: &[Axis],
        start: usize,
        tile: &[u8],
        spelled: &'s mut Spelled<BYTES>,
    ) -> &'s [u8] {
        let (operand, size) = (self.operands[index], self.sizes[index]);
        let length = self.count(tile) * size;
        let repeats = axes.iter().any(|axis| axis.strides[index] == 0);
        if !(repeats || operand.is_empty()) {
            return &operand[start * size..][..length];
        }
        #[allow(clippy::unnecessary_lazy_evaluations, reason = "clearing a buffer is not free")]
        let buffer = &mut spelled.buffer.get_or_insert_with(|| Buffer([0; BYTES])).0[..length];
        if operand.is_empty() {
            buffer.copy_from_slice(tile);
        } else if spelled.holds.0 != start || spelled.holds.1 < length {
            spelled.holds = (start, length);
            let spell = match size {
                1 => spell_bytes::<1>,
                2 => spell_bytes::<2>,
                4 => spell_bytes::<4>,
                8 => spell_bytes::<8>,
                _ => spell_bytes::<16>,
            };
            spell(axes, index, &operand[start * size..], buffer);
        }
        buffer
    }
}

fn spell_bytes<const SIZE: usize>(axes: &[Axis], index: usize, operand: &[u8], buffer: &mut [u8]) {
    spell::<[u8; SIZE]>(axes, index, cast_slice(operand), cast_slice_mut(buffer));
}

/// Writes out an operand with its repetitions, for as much of the first axis as `buffer` takes.
fn spell<T: Copy>(axes: &[Axis], index: usize, operand: &[T], buffer: &mut [T]) {
    let (stride, inner) = (axes[0].strides[index] as usize, &axes[1..]);
    let row: usize = inner.iter().map(|axis| axis.size as usize).product();
    match inner {
        [] if stride == 0 => buffer.fill(operand[0]),
        [] => buffer.copy_from_slice(&operand[..buffer.len()]),
        _ if stride == 0 => {
            spell(inner, index, operand, &mut buffer[..row]);
            let mut done = row;
            while done < buffer.len() {
                buffer.copy_within(..done.min(buffer.len() - done), done);
                done *= 2;
            }
        }
        [last] if last.strides[index] == 0 => {
            buffer.chunks_mut(row).zip(operand).for_each(|(row, &value)| row.fill(value));
        }
        _ => {
            for (position, row) in buffer.chunks_mut(row).enumerate() {
                spell(inner, index, &operand[position * stride..], row);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::{InstructionSet, pool::ThreadPool};

    #[test]
    fn every_result_sees_its_own_elements() {
        let pool = ThreadPool::new(3).unwrap();
        let cpu = Cpu::new(InstructionSet::Portable, &pool).unwrap();
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut axes, mut counts, mut count) = (Vec::new(), [1; MAX_OPERANDS], 1);
            let is_in_place = random.bool();
            for _ in 0..random.usize(1..5) {
                let size = random.u32(1..=(20_000 / count).clamp(1, 5 << (seed % 4 * 3)));
                let strides = core::array::from_fn(|index| {
                    let moves = random.bool() || is_in_place && index == 0;
                    let stride = counts[index] * u32::from(moves);
                    counts[index] *= if moves { size } else { 1 };
                    stride
                });
                axes.insert(0, Axis { size, strides });
                count *= size;
            }
            let values = counts.map(|count| (0..count).map(|_| random.u32(..)).collect::<Vec<_>>());
            let mix = |[a, b, c]: [u32; 3]| a ^ b.rotate_left(7) ^ c.rotate_left(19);
            let wanted = (0..count as usize).map(|position| {
                let offsets = offsets(&axes, position);
                mix([0, 1, 2].map(|index| values[index][offsets[index]]))
            });

            let mut operands = values.each_ref().map(|values| cast_slice(values));
            let mut output = vec![0u32; count as usize];
            if is_in_place {
                output.copy_from_slice(cast_slice(core::mem::take(&mut operands[0])));
            }
            let broadcast = Broadcast { axes: &axes, operands, sizes: [4; 3], output_size: 4 };
            broadcast.run(cpu, 100, cast_slice_mut(&mut output), &|operands, output| {
                for (position, result) in cast_slice_mut(output).iter_mut().enumerate() {
                    *result = mix(operands.map(|bytes| cast_slice(bytes)[position]));
                }
            });
            assert!(output.into_iter().eq(wanted), "seed {seed}");
        }
    }
}
