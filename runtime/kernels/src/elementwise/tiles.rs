//! Cuts an output into tiles, and finds an operand's elements for each.
//!
//! An operand that repeats within a tile is spelled out in a slot of scratch, so a function only
//! ever loops over equally long slices, however short the last axis is.

use core::{hint::black_box, ops::Range};

use bytemuck::{Pod, Zeroable, cast, pod_read_unaligned};

use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// The most axes of a [`Walk`].
pub const MAX_AXES: usize = 4;

/// Tiles are multiples of this many elements, unless there is only one.
const GRAIN: usize = 64;

/// The bytes of the widest vector, by which writes to a slot may overshoot.
const SLACK: usize = 64;

/// Axes of the output, joined as far as one operand allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// Their length.
    pub size: u32,
    /// The operand's elements between neighbours: 0 where it repeats.
    pub stride: u32,
}

/// Where an operand has the element for this position in the output. Axes are innermost first.
#[inline(always)]
pub fn offset(axes: &[Axis], mut position: u32) -> usize {
    let mut offset = 0;
    for axis in axes {
        let index;
        (position, index) = divide(position, axis.size);
        offset += index as usize * axis.stride as usize;
    }
    offset
}

#[inline(always)]
fn divide(value: u32, divisor: u32) -> (u32, u32) {
    if value < divisor { (0, value) } else { (value / divisor, value % divisor) }
}

/// How an operand lies across the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Walk {
    /// The operand's element for the first position.
    pub start: u32,
    /// Innermost first. The stride of the first is 0 or 1.
    pub axes: [Axis; MAX_AXES],
    /// If all tiles see the same elements, after how many they recur. Otherwise 0.
    period: u32,
}

impl Walk {
    /// The walk from element `start` along axes that are innermost first, unless they are too many.
    pub fn new(start: usize, axes: &[Axis]) -> Option<Self> {
        let mut all = [Axis { size: 1, stride: 0 }; MAX_AXES];
        let skipped = usize::from(axes.first().is_none_or(|axis| axis.stride > 1));
        all[0].stride = 1;
        all.get_mut(skipped..skipped + axes.len())?.copy_from_slice(axes);
        Some(Self { start: start as u32, axes: all, period: 0 })
    }

    /// Whether it reads `count` neighbours in order.
    pub(super) fn is_one_run(&self, count: usize) -> bool {
        self.axes[0] == Axis { size: count as u32, stride: 1 }
    }

    /// Whether it reads the operand's first element only.
    pub(super) fn is_still(&self) -> bool {
        self.start == 0 && self.cycle() == 1
    }

    /// After how many positions the operand's elements recur.
    fn cycle(&self) -> usize {
        let moving = self.axes.iter().rev().skip_while(|axis| axis.stride == 0);
        moving.map(|axis| axis.size as usize).product()
    }

    /// The operand's elements for a tile. Any that follow them, up to `room` bytes, mean nothing.
    /// An empty operand stands for what the tile's `output` holds.
    #[inline(always)]
    pub fn read<'a>(
        &self,
        operand: Elements<'a>,
        tile: &Tile,
        room: usize,
        output: &[u8],
        slot: &'a mut [u8],
    ) -> &'a [u8] {
        let run = self.axes[0];
        if run.stride == 1 {
            let (row, column) = divide(tile.start, run.size);
            if column + tile.count <= run.size {
                let outer = if row == 0 { 0 } else { offset(&self.axes[1..], row) };
                let first = (self.start as usize + outer + column as usize) * operand.size;
                if let Some(found) = operand.bytes.get(first..first + room) {
                    return found;
                }
            }
        }
        if self.period == 0 || tile.is_first {
            self.fill(operand, tile, room, output, slot);
        }
        &slot[..room]
    }

    #[inline(never)]
    fn fill(&self, operand: Elements, tile: &Tile, room: usize, output: &[u8], slot: &mut [u8]) {
        let length = tile.count as usize * operand.size;
        // Doubling is quicker than many short runs.
        let count = if self.period == 0 { tile.count } else { tile.count.min(16 * self.period) };
        let count = if self.axes[0].size >= tile.count { tile.count } else { count };
        dispatch!(tile.cpu, |simd| {
            clear(simd, length..room, slot);
            match operand.bytes {
                [] => copy(simd, output, length, slot),
                _ => self.spell(simd, operand, tile.start, count, slot),
            }
        });
        let mut done = count as usize * operand.size;
        while done < length {
            slot.copy_within(..done.min(length - done), done);
            done *= 2;
        }
    }

    /// Writes the elements for `count` positions from `start`.
    #[inline(always)]
    fn spell<S: Simd>(&self, simd: S, operand: Elements, start: u32, count: u32, slot: &mut [u8]) {
        let ([run, rows, ..], size) = (self.axes, operand.size);
        let ((mut row, mut column), mut done) = (divide(start, run.size), 0);
        loop {
            let mut first = self.start as usize + offset(&self.axes[1..], row);
            let rows_left = rows.size - divide(row, rows.size).1;
            for _ in 0..rows_left {
                let taken = (run.size - column).min(count - done);
                let (to, length) = (&mut slot[done as usize * size..], taken as usize * size);
                match run.stride {
                    0 => repeat(simd, &operand.bytes[first * size..][..size], length, to),
                    _ => copy(simd, &operand.bytes[(first + column as usize) * size..], length, to),
                }
                (done, column, first) = (done + taken, 0, first + rows.stride as usize);
                if done == count {
                    return;
                }
            }
            row += rows_left;
        }
    }
}

/// Clears the vectors that cover `bytes`. Stale bytes may be subnormal floats, which are slow.
#[inline(always)]
fn clear<S: Simd>(simd: S, bytes: Range<usize>, slot: &mut [u8]) {
    let width = 4 * S::LANES;
    for vector in bytes.start / width..bytes.end / width {
        simd.store(simd.splat(0), &mut slot[vector * width..][..width]);
        black_box(());
    }
}

/// Copies whole vectors that cover `length` bytes. The black box keeps the loop from becoming a call.
#[inline(always)]
fn copy<S: Simd>(simd: S, from: &[u8], length: usize, to: &mut [u8]) {
    let (width, whole) = (4 * S::LANES, length / (4 * S::LANES) * (4 * S::LANES));
    for (to, from) in to[..whole].chunks_exact_mut(width).zip(from[..whole].chunks_exact(width)) {
        black_box(());
        simd.store(simd.load(from), to);
    }
    if whole < length {
        simd.store(simd.load(&from[whole..]), &mut to[whole..][..width]);
    }
}

/// Writes whole vectors of `element` that cover `length` bytes.
#[inline(always)]
fn repeat<S: Simd>(simd: S, element: &[u8], length: usize, to: &mut [u8]) {
    let word = |index: usize| pod_read_unaligned(&element[4 * index % element.len()..][..4]);
    let vector = match *element {
        [a, b, c, d] => simd.splat(cast([a, b, c, d])),
        [a] => simd.splat(cast([a; 4])),
        [a, b] => simd.splat(cast([a, b, a, b])),
        _ => {
            let [even, _] = simd.interleave(simd.splat(word(0)), simd.splat(word(2)));
            let [odd, _] = simd.interleave(simd.splat(word(1)), simd.splat(word(3)));
            simd.interleave(even, odd)[0]
        }
    };
    let mut at = 0;
    while at < length {
        simd.store(vector, &mut to[at..][..4 * S::LANES]);
        at += 4 * S::LANES;
    }
}

/// The bytes of an operand.
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    /// All of them.
    pub bytes: &'a [u8],
    /// Those of one element: a power of two up to 16.
    pub size: usize,
}

/// Successive positions of the output.
pub struct Tile<'a> {
    /// What works on them.
    pub cpu: Cpu<'a>,
    start: u32,
    count: u32,
    /// Whether the slots hold nothing yet.
    is_first: bool,
}

/// Computes a tile: fills its part of the output, with the thread's scratch.
pub type Work<'a> = dyn Fn(&Tile, &mut [u8], &mut [u8]) + Sync + 'a;

/// How an output is cut.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    /// The elements of a tile.
    tile: u32,
    /// The bytes of a slot.
    slot: u32,
}

impl Tiling {
    /// Tiles of about `capacity` elements of at most `size` bytes, for an output of `count`. They
    /// suit the `walks` that recur, so that those are spelled out once.
    pub fn new(walks: &mut [Walk], count: usize, capacity: usize, size: usize) -> Self {
        let mut unit = GRAIN;
        for cycle in walks.iter().map(Walk::cycle).filter(|&cycle| cycle <= 2 * capacity) {
            let mut multiples = (unit..=2 * capacity).step_by(unit);
            unit = multiples.find(|multiple| multiple.is_multiple_of(cycle)).unwrap_or(unit);
        }
        let tile = ((capacity / unit).max(1) * unit).min(count);
        for walk in walks {
            let cycle = walk.cycle();
            walk.period = if cycle < tile && tile.is_multiple_of(cycle) { cycle as u32 } else { 0 };
        }
        Self { tile: tile as u32, slot: (tile.next_multiple_of(GRAIN) * size + SLACK) as u32 }
    }

    /// The scratch with which [`run`](Self::run) has this many slots.
    pub fn scratch_bytes(&self, slots: usize, count: usize, threads: usize) -> u64 {
        let threads = if count <= self.tile as usize { 1 } else { threads };
        u64::from(self.slot) * (slots * threads) as u64
    }

    /// Takes the next slot.
    #[inline(always)]
    pub fn slot<'a>(&self, scratch: &mut &'a mut [u8]) -> &'a mut [u8] {
        scratch.split_off_mut(..self.slot as usize).expect("the plan counted the slots")
    }

    /// Calls `work` for each tile of an output whose elements have `size` bytes and take `cost`
    /// simple operations.
    #[inline]
    pub fn run(
        &self,
        cpu: Cpu,
        [size, cost]: [usize; 2],
        output: &mut [u8],
        scratch: &mut [u8],
        work: &Work,
    ) {
        if output.len() > self.tile as usize * size {
            return self.run_many(cpu, [size, cost], output, scratch, work);
        }
        work(&Tile { cpu, start: 0, count: self.tile, is_first: true }, output, scratch);
    }

    fn run_many(
        &self,
        cpu: Cpu,
        [size, cost]: [usize; 2],
        output: &mut [u8],
        scratch: &mut [u8],
        work: &Work,
    ) {
        let (bytes, shift) = (self.tile as usize * size, size.trailing_zeros());
        let parts = cpu.parts(output.len() >> shift, cost);
        cpu.split_with_scratch(parts, output, bytes, scratch, &|first, output, scratch| {
            let mut tile = Tile { cpu, start: first as u32 * self.tile, count: 0, is_first: true };
            for output in output.chunks_mut(bytes) {
                tile.count = (output.len() >> shift) as u32;
                work(&tile, output, scratch);
                (tile.start, tile.is_first) = (tile.start + tile.count, false);
            }
        });
    }
}
