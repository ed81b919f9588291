//! Fourier transforms and spectrograms.
//!
//! These are dynamic ops because a planned transform lives on the heap. Each node keeps its own,
//! so that an invoke neither plans nor allocates.

use alloc::boxed::Box;
use core::f64::consts::TAU;

use bytemuck::{cast_slice, cast_slice_mut};
pub use flexlite_fft::Kind;
use flexlite_fft::Transform;
use flexlite_kernels::InstructionSet;
use flexlite_kernels::fft::{self, RowFft};
use num_complex::Complex64 as Bin;

use crate::ElementType::{self, Complex64, Complex128, F32, F64};
use crate::executor::ALIGNMENT;
use crate::shape::{self, Shape};
use crate::{Buffer, DynamicCall, DynamicOp, Error, Result, ensure, unsupported};

/// `rustfft` allocates on its own, so a model must not be able to ask it for gigabytes.
const LONGEST_AXIS: usize = 1 << 24;

/// With fewer rows, transforming them one by one is quicker than giving each a lane.
const FEWEST_ROWS: usize = 4;

/// How to transform.
enum Plan {
    /// One array at a time.
    Arrays(Box<dyn Transform>),
    /// Many rows at a time, with the tables of the workspace.
    Rows(RowFft),
}

/// A transform, with scratch for each thread.
struct Workspace {
    plan: Plan,
    lengths: Shape,
    threads: usize,
    scratch: Buffer,
    /// The weights of a frame, for a spectrogram.
    window: Option<Buffer>,
    /// For [`Plan::Arrays`] it is never touched, and counts the transform's own against the budget.
    tables: Buffer,
}

/// What a [`Workspace`] is made for.
struct Request<'a> {
    kind: Kind,
    float: ElementType,
    lengths: &'a [usize],
    /// How many rows could be transformed side by side.
    rows: usize,
    /// Bytes of scratch that each thread needs besides that of [`Plan::Arrays`].
    extra: usize,
}

impl Request<'_> {
    /// Runs `work` with the node's workspace, which is made anew only if the lengths have changed.
    fn with_workspace(
        &self,
        call: &mut DynamicCall,
        work: impl FnOnce(&mut DynamicCall, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        call.with_state(Option::<Workspace>::default, |call, kept| {
            let (threads, rows) = (call.invocation.cpu.threads(), self.by_rows(call));
            let fitting = kept.take().filter(|old| {
                let is_alike = matches!(old.plan, Plan::Rows(_)) == rows.is_some();
                is_alike && *old.lengths == *self.lengths && old.threads == threads
            });
            let workspace = fitting.map_or_else(|| self.workspace(call, rows), Ok)?;
            work(call, kept.insert(workspace))
        })
    }

    fn by_rows(&self, call: &DynamicCall) -> Option<RowFft> {
        let (&length, outer) = self.lengths.split_last()?;
        let is_tuned = call.invocation.cpu.instruction_set() != InstructionSet::Reference;
        let is_wanted = is_tuned && self.rows >= FEWEST_ROWS && outer.iter().all(|&len| len == 1);
        let fft = RowFft {
            length,
            is_real: matches!(self.kind, Kind::RealForward | Kind::RealInverse),
            is_inverse: matches!(self.kind, Kind::Inverse | Kind::RealInverse),
            is_double: self.float == F64,
        };
        (is_wanted && fft.is_supported()).then_some(fft)
    }

    fn workspace(&self, call: &DynamicCall, rows: Option<RowFft>) -> Result<Workspace> {
        /// Enough for a prime length, which becomes a longer convolution.
        const TABLE_FLOATS_PER_POINT: usize = 16;
        let Self { kind, float, lengths, extra, .. } = *self;
        if lengths.iter().any(|&len| len > LONGEST_AXIS) {
            return Err(unsupported!("lengths {lengths:?} are over the limit of {LONGEST_AXIS}"));
        }
        let (budget, threads) = (call.budget(), call.invocation.cpu.threads());
        let (plan, tables, share) = if let Some(fft) = rows {
            let mut tables = budget.allocate(fft.tables_size() as u64)?;
            fft.write_tables(&mut tables);
            (Plan::Rows(fft), tables, fft.scratch_size() as u64)
        } else {
            let floats = lengths.iter().sum::<usize>() * TABLE_FLOATS_PER_POINT;
            let tables = budget.allocate(float.bytes_for(floats))?;
            let plan = if float == F32 { flexlite_fft::plan_f32 } else { flexlite_fft::plan_f64 };
            let transform = plan(kind, lengths);
            let share = transform.scratch_size() + extra as u64;
            (Plan::Arrays(transform), tables, share)
        };
        let scratch = budget.allocate(share.next_multiple_of(ALIGNMENT as u64) * threads as u64)?;
        Ok(Workspace { plan, lengths: lengths.into(), threads, scratch, window: None, tables })
    }
}

/// Given a plan, its tables and the number of an item, fills items from that one on. The last is scratch.
type Work<'a> = dyn Fn(&Plan, &[u8], usize, &mut [u8], &mut [u8]) + Sync + 'a;

impl Workspace {
    /// Makes the output and fills its items, on many threads. For [`Plan::Arrays`], `work` gets one at a time.
    fn each_item(
        &mut self,
        call: &mut DynamicCall,
        (element, shape): (ElementType, &[usize]),
        item_len: usize,
        work: &Work,
    ) -> Result<()> {
        let (cpu, is_rehearsal) = (call.invocation.cpu, call.invocation.is_rehearsal());
        let output = call.output_bytes(0, element, shape)?;
        if is_rehearsal || output.is_empty() {
            return Ok(());
        }
        let Self { plan, tables, scratch, .. } = self;
        let (items, cost) = if matches!(plan, Plan::Rows(_)) { (cpu.lanes(), 8) } else { (1, 16) };
        let size = items * item_len * element.size();
        let parts = cpu.parts(output.len().div_ceil(size), item_len.saturating_mul(items * cost));
        cpu.split_with_scratch(parts, output, size, scratch, &|first, part, scratch| {
            for (group, number) in part.chunks_mut(size).zip(first..) {
                work(plan, tables, number * items, group, scratch);
            }
        });
        Ok(())
    }
}

/// A Fourier transform over the last axes, in single or double precision. The real kinds take the
/// lengths of those axes as a second input, and cut or pad the first to fit.
#[derive(Clone, Copy)]
pub struct Fft {
    /// Which transform.
    pub kind: Kind,
    /// How many axes: at least one.
    pub axes: usize,
}

impl Fft {
    fn takes_lengths(&self) -> bool {
        matches!(self.kind, Kind::RealForward | Kind::RealInverse)
    }
}

impl DynamicOp for Fft {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (input, Self { kind, axes }) = (call.input(0)?, *self);
        let (float, complex) = match (input.element(), kind == Kind::RealForward) {
            (F32, true) | (Complex64, false) => (F32, Complex64),
            (F64, true) | (Complex128, false) => (F64, Complex128),
            (other, _) => return Err(Error::unsupported_type(other)),
        };
        let rank = input.shape().len();
        ensure!((1..=rank).contains(&axes), "{input} does not have {axes} axes to transform");
        let (batch, sizes) = input.shape().split_at(rank - axes);
        let lengths = match self.takes_lengths() {
            true => shape::from_ints(call.input(1)?.ints()?)?,
            false => sizes.into(),
        };
        ensure!(lengths.len() == axes, "expected {axes} lengths, not {:?}", &lengths[..]);
        let mut shape: Shape = batch.iter().chain(&lengths).copied().collect();
        if kind == Kind::RealForward && lengths[axes - 1] > 0 {
            shape[rank - 1] = lengths[axes - 1] / 2 + 1;
        }
        let element = if kind == Kind::RealInverse { float } else { complex };
        if shape::element_count(&shape)? == 0 {
            return call.output_bytes(0, element, &shape).map(drop);
        }
        let item_len: usize = shape[rank - axes..].iter().product();
        let input_size = sizes.iter().product::<usize>() * input.element().size();
        let (cpu, bytes, item_size) =
            (call.invocation.cpu, input.bytes(), item_len * element.size());
        let is_flat = sizes[..axes - 1].iter().all(|&size| size == 1);
        let rows = if is_flat { batch.iter().product() } else { 0 };
        let work: &Work = &|plan, tables, first, items, scratch| {
            let input = &bytes[first * input_size..][..items.len() / item_size * input_size];
            match plan {
                Plan::Arrays(transform) => transform.run(sizes, input, items, scratch),
                Plan::Rows(fft) => fft.run(cpu, tables, input, items, scratch),
            }
        };
        let request = Request { kind, float, lengths: &lengths, rows, extra: 0 };
        request.with_workspace(call, |call, workspace| {
            workspace.each_item(call, (element, &shape), item_len, work)
        })
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        if self.takes_lengths() && call.input_info(1)?.constant.is_none() {
            return Err(Error::undetermined());
        }
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Takes `[samples, channels]`, and gives the magnitudes `[channels, frames, bins]` of frames under
/// a Hann window, padded to a power of two. It works in `f64`, since a logarithm usually follows.
#[derive(Clone, Copy)]
pub struct Spectrogram {
    /// The samples in a frame.
    pub window: usize,
    /// The samples from one frame to the next.
    pub stride: usize,
    /// Whether to give the squares of the magnitudes.
    pub is_squared: bool,
}

impl DynamicOp for Spectrogram {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (input, Self { window, stride, is_squared }) = (call.input(0)?, *self);
        ensure!(
            (2..=LONGEST_AXIS).contains(&window) && stride > 0,
            "there is no spectrogram with a window of {window} and a stride of {stride}"
        );
        let &[sample_count, channels] = input.shape() else {
            return Err(crate::invalid!("expected samples by channels, not {input}"));
        };
        let samples = input.as_slice::<f32>()?;
        let frames = sample_count.checked_sub(window).map_or(0, |spare| spare / stride + 1);
        let length = window.next_power_of_two();
        let bins = length / 2 + 1;
        let (frame_size, spectrum_size) = (length * size_of::<f64>(), bins * size_of::<Bin>());
        let extra = frame_size + spectrum_size;
        let (cpu, rows) = (call.invocation.cpu, if channels == 1 { frames } else { 0 });
        let request =
            Request { kind: Kind::RealForward, float: F64, lengths: &[length], rows, extra };
        request.with_workspace(call, |call, workspace| {
            let hann = workspace.window.take().map_or_else(|| hann_window(window, call), Ok)?;
            let weights: &[f64] = cast_slice(&hann);
            let output = (F32, &[channels, frames, bins][..]);
            workspace.each_item(call, output, bins, &|plan, tables, number, item, scratch| {
                let start = number % frames * stride * channels + number / frames;
                let transform = match *plan {
                    Plan::Arrays(ref transform) => transform,
                    Plan::Rows(fft) => {
                        let tuned =
                            fft::Spectrogram { fft, tables, window: weights, stride, is_squared };
                        return tuned.run(cpu, &samples[start..], cast_slice_mut(item), scratch);
                    }
                };
                let (frame, scratch) = scratch.split_at_mut(frame_size);
                let (spectrum, scratch) = scratch.split_at_mut(spectrum_size);
                let weighted = samples[start..].iter().step_by(channels).zip(weights);
                for (value, (&sample, weight)) in
                    cast_slice_mut::<_, f64>(frame).iter_mut().zip(weighted)
                {
                    *value = f64::from(sample) * weight;
                }
                transform.run(&[window], frame, spectrum, scratch);
                for (value, bin) in
                    cast_slice_mut::<_, f32>(item).iter_mut().zip(cast_slice::<_, Bin>(spectrum))
                {
                    let power = bin.norm_sqr() as f32;
                    *value = if is_squared { power } else { libm::sqrtf(power) };
                }
            })?;
            workspace.window = Some(hann);
            Ok(())
        })
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}

fn hann_window(len: usize, call: &DynamicCall) -> Result<Buffer> {
    let mut window = call.budget().allocate(F64.bytes_for(len))?;
    for (position, weight) in cast_slice_mut::<_, f64>(&mut window).iter_mut().enumerate() {
        *weight = 0.5 - 0.5 * libm::cos(TAU * position as f64 / len as f64);
    }
    Ok(window)
}
