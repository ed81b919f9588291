//! Where a kernel runs: an instruction set and some threads.

use core::marker::PhantomData;
use core::ops::Range;

use crate::InstructionSet;

/// Runs the parts of a job side by side.
///
/// # Safety
/// Parts write to shared memory, so [`run`](Self::run) must do exactly what it says.
pub unsafe trait Threads: Sync {
    /// How many parts can run at once, the caller's included.
    fn count(&self) -> usize;

    /// Calls `work` once for each of `0..parts`, and returns when all calls have.
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync));
}

/// The calling thread alone.
struct Serial;

// SAFETY: it calls each part in turn.
unsafe impl Threads for Serial {
    fn count(&self) -> usize {
        1
    }

    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..parts).for_each(work);
    }
}

/// Less work than this, in element operations, is done sooner than it is handed to another core.
const MIN_COST_PER_PART: usize = 1 << 15;

/// The most parts that one job is cut into.
const MAX_PARTS: usize = 64;

/// An instruction set and threads to run it on. Holding one proves that the host has the instructions.
#[derive(Clone, Copy)]
pub struct Cpu<'a> {
    instruction_set: InstructionSet,
    threads: &'a dyn Threads,
}

impl Cpu<'static> {
    /// The reference kernels on the calling thread.
    pub const REFERENCE: Self =
        Self { instruction_set: InstructionSet::Reference, threads: &Serial };

    /// `instruction_set` on the calling thread, if the host has it.
    #[inline]
    pub fn serial(instruction_set: InstructionSet) -> Option<Self> {
        Self::new(instruction_set, &Serial)
    }
}

impl<'a> Cpu<'a> {
    /// `instruction_set` on `threads`, if the host has it.
    #[inline]
    pub fn new(instruction_set: InstructionSet, threads: &'a dyn Threads) -> Option<Self> {
        instruction_set.is_available().then_some(Self { instruction_set, threads })
    }

    /// The instructions that kernels may use.
    #[inline]
    pub fn instruction_set(self) -> InstructionSet {
        self.instruction_set
    }

    /// How many threads share the work: at least one.
    #[inline]
    pub fn threads(self) -> usize {
        self.threads.count().clamp(1, MAX_PARTS)
    }

    /// The same instructions on the calling thread, for kernels that are called from inside a part.
    #[inline]
    pub fn one_thread(self) -> Cpu<'static> {
        Cpu { instruction_set: self.instruction_set, threads: &Serial }
    }

    /// Runs `work` where the compiler may use this instruction set, so that plain loops become vector loops.
    /// Mark the closure, and what it calls, `#[inline(always)]`. It is compiled once for each instruction set.
    #[inline(always)]
    pub fn vectorized<R>(self, work: impl FnOnce() -> R) -> R {
        // All code for aarch64 may use NEON, so one copy serves every set.
        if cfg!(all(target_arch = "aarch64", target_feature = "neon")) {
            return work();
        }
        crate::dispatch!(self, |_simd| work())
    }

    /// Cuts `output` into runs of whole units of `unit` elements (the last may be short), at most one run a thread, and
    /// calls `work(index of the run's first unit, run)` on each. `cost_per_unit` counts simple element operations:
    /// small jobs stay on the calling thread.
    pub fn split<T: Send>(
        self,
        output: &mut [T],
        unit: usize,
        cost_per_unit: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        if output.is_empty() {
            return;
        }
        let parts = self.parts(output.len().div_ceil(unit.max(1)), cost_per_unit);
        self.split_with_scratch(parts, output, unit, &mut [], &|first, part, _| work(first, part));
    }

    /// [`split`](Self::split) for two outputs: equally long `rows`, and a summary of each.
    pub fn split_rows<T: Send, U: Send>(
        self,
        rows: &mut [T],
        summaries: &mut [U],
        cost_per_row: usize,
        work: impl Fn(usize, &mut [T], &mut [U]) + Sync,
    ) {
        let (length, rows) = (rows.len() / summaries.len().max(1), Disjoint::new(rows));
        self.split(summaries, 1, cost_per_row, |first, summaries| {
            let elements = first * length..(first + summaries.len()) * length;
            // SAFETY: the parts have different summaries, and so different rows.
            work(first, unsafe { rows.slice(elements) }, summaries);
        });
    }

    /// How many parts a job of `units` equal pieces deserves.
    pub fn parts(self, units: usize, cost_per_unit: usize) -> usize {
        (units.saturating_mul(cost_per_unit) / MIN_COST_PER_PART)
            .min(units)
            .clamp(1, self.threads())
    }

    /// Like [`split`](Self::split) with a given number of parts, each of which also gets one of
    /// [`threads`](Self::threads) equal shares of `scratch`.
    pub fn split_with_scratch<T: Send>(
        self,
        parts: usize,
        output: &mut [T],
        unit: usize,
        scratch: &mut [u8],
        work: &(impl Fn(usize, &mut [T], &mut [u8]) + Sync),
    ) {
        let (unit, length) = (unit.max(1), output.len());
        let output = Disjoint::new(output);
        let each = self.share_of(scratch);
        self.fork(parts, scratch, each, &|part, parts, scratch| {
            let units = share(length.div_ceil(unit), part, parts);
            let elements =
                (units.start * unit).min(length)..units.end.saturating_mul(unit).min(length);
            if !elements.is_empty() {
                // SAFETY: `fork` runs each part once, and the shares of different parts do not overlap.
                work(units.start, unsafe { output.slice(elements) }, scratch);
            }
        });
    }

    /// The bytes of `scratch` that each thread has.
    #[inline]
    pub(crate) fn share_of(self, scratch: &[u8]) -> usize {
        match self.threads() {
            1 => scratch.len(),
            threads => scratch.len() / threads,
        }
    }

    /// Calls `work(part, parts, each bytes of scratch)` at most once for each part, with `parts` limited to the threads.
    #[inline]
    pub(crate) fn fork(
        self,
        parts: usize,
        scratch: &mut [u8],
        each: usize,
        work: &(dyn Fn(usize, usize, &mut [u8]) + Sync),
    ) {
        if parts <= 1 {
            return work(0, 1, &mut scratch[..each]);
        }
        let (parts, scratch) = (parts.min(self.threads()), Disjoint::new(scratch));
        self.threads.run(parts, &move |part| {
            // SAFETY: each part runs once, and takes its own range.
            work(part, parts, unsafe { scratch.slice(part * each..(part + 1) * each) })
        });
    }
}

impl core::fmt::Debug for Cpu<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(formatter, "{} x {}", self.instruction_set.name(), self.threads())
    }
}

/// The `part`th of `parts` nearly equal runs of `0..count`.
#[inline]
pub fn share(count: usize, part: usize, parts: usize) -> Range<usize> {
    if parts == 1 {
        return 0..count;
    }
    let start = |part: usize| count / parts * part + part.min(count % parts);
    start(part)..start(part + 1)
}

/// A slice whose pieces several threads write at once.
pub(crate) struct Disjoint<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> Clone for Disjoint<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Disjoint<'_, T> {}

// SAFETY: sharing it only hands different elements to different threads, which `T: Send` allows.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), length: slice.len(), borrow: PhantomData }
    }

    /// The address of an element.
    pub(crate) fn at(&self, index: usize) -> *mut T {
        self.start.wrapping_add(index)
    }

    /// # Safety
    /// Nothing else may use `range` while the result lives.
    #[inline(always)]
    pub(crate) unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is inside the borrowed slice, and the caller has it alone.
        unsafe { core::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pool::ThreadPool;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::vec;

    /// `.ci/arm` reads the line that this prints, on several processors.
    #[test]
    fn the_best_target_runs_here() {
        let cpu = Cpu::serial(InstructionSet::best()).unwrap();
        std::println!("best: {}", cpu.instruction_set().name());
        assert!(cpu.instruction_set().has_vectors() || !cfg!(target_feature = "neon"));
    }

    #[test]
    fn split_covers_the_output_once_and_keeps_small_work_together() {
        let pool = ThreadPool::new(3).unwrap();
        let cpu = Cpu::new(InstructionSet::best(), &pool).unwrap();
        // Length, unit, cost of a unit, expected calls.
        for (length, unit, cost, expected) in
            [(0, 4, 1, 0), (100, 7, 1, 1), (100, 7, usize::MAX, 3), (9, 8, 1 << 20, 2)]
        {
            let (mut output, calls) = (vec![0; length], AtomicUsize::new(0));
            cpu.split(&mut output, unit, cost, |first, part| {
                calls.fetch_add(1, Ordering::Relaxed);
                part.iter_mut().zip(first * unit..).for_each(|(value, index)| *value += index + 1);
            });
            assert!(output.into_iter().eq(1..=length));
            assert_eq!(calls.into_inner(), expected);
        }
    }
}
