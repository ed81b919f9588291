//! Fourier transforms and spectrograms.
//!
//! These are dynamic ops because a planned transform lives on the heap. Each node keeps its own,
//! so that an invoke neither plans nor allocates.

use alloc::boxed::Box;
use core::f64::consts::TAU;

use bytemuck::{cast_slice, cast_slice_mut};
pub use flexlite_fft::Kind;
use flexlite_fft::Transform;
use num_complex::Complex64 as Bin;

use crate::ElementType::{self, Complex64, Complex128, F32, F64};
use crate::executor::ALIGNMENT;
use crate::shape::{self, Shape};
use crate::{Buffer, DynamicCall, DynamicOp, Error, Result, ensure, unsupported};

/// `rustfft` allocates on its own, so a model must not be able to ask it for gigabytes.
const LONGEST_AXIS: usize = 1 << 24;

/// A transform, with scratch for each thread.
struct Workspace {
    transform: Box<dyn Transform>,
    lengths: Shape,
    threads: usize,
    scratch: Buffer,
    /// The weights of a frame, for a spectrogram.
    window: Option<Buffer>,
    /// Never touched: it counts the transform's own tables against the budget.
    _tables: Buffer,
}

/// What a [`Workspace`] is made for.
struct Request<'a> {
    kind: Kind,
    float: ElementType,
    lengths: &'a [usize],
    /// Bytes of scratch that each thread needs besides the transform's.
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
            let threads = call.invocation.cpu.threads();
            let fitting =
                kept.take().filter(|old| *old.lengths == *self.lengths && old.threads == threads);
            let workspace = fitting.map_or_else(|| self.workspace(call), Ok)?;
            work(call, kept.insert(workspace))
        })
    }

    fn workspace(&self, call: &DynamicCall) -> Result<Workspace> {
        /// Enough for a prime length, which becomes a longer convolution.
        const TABLE_FLOATS_PER_POINT: usize = 16;
        let Self { kind, float, lengths, extra } = *self;
        if lengths.iter().any(|&len| len > LONGEST_AXIS) {
            return Err(unsupported!("lengths {lengths:?} are over the limit of {LONGEST_AXIS}"));
        }
        let (budget, threads) = (call.budget(), call.invocation.cpu.threads());
        let _tables = budget
            .allocate(float.bytes_for(lengths.iter().sum::<usize>() * TABLE_FLOATS_PER_POINT))?;
        let plan = if float == F32 { flexlite_fft::plan_f32 } else { flexlite_fft::plan_f64 };
        let transform = plan(kind, lengths);
        let share = (transform.scratch_size() + extra as u64).next_multiple_of(ALIGNMENT as u64);
        let scratch = budget.allocate(share * threads as u64)?;
        Ok(Workspace {
            transform,
            lengths: lengths.into(),
            threads,
            scratch,
            window: None,
            _tables,
        })
    }
}

impl Workspace {
    /// Calls `work(transform, number, item, scratch)` for each item of `output`, on many threads.
    fn each_item(
        &mut self,
        call: &mut DynamicCall,
        (element, shape): (ElementType, &[usize]),
        item_len: usize,
        work: impl Fn(&dyn Transform, usize, &mut [u8], &mut [u8]) + Sync,
    ) -> Result<()> {
        const COST_OF_A_POINT: usize = 16;
        let (cpu, is_rehearsal) = (call.invocation.cpu, call.invocation.is_rehearsal());
        let output = call.output_bytes(0, element, shape)?;
        if is_rehearsal || output.is_empty() {
            return Ok(());
        }
        let (size, transform) = (item_len * element.size(), &*self.transform);
        let parts = cpu.parts(output.len() / size, item_len.saturating_mul(COST_OF_A_POINT));
        cpu.split_with_scratch(parts, output, size, &mut self.scratch, &|first, part, scratch| {
            for (item, number) in part.chunks_exact_mut(size).zip(first..) {
                work(transform, number, item, scratch);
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
        let item_len = shape[rank - axes..].iter().product();
        let input_size = sizes.iter().product::<usize>() * input.element().size();
        let bytes = input.bytes();
        Request { kind, float, lengths: &lengths, extra: 0 }.with_workspace(
            call,
            |call, workspace| {
                workspace.each_item(
                    call,
                    (element, &shape),
                    item_len,
                    |transform, number, item, scratch| {
                        transform.run(
                            sizes,
                            &bytes[number * input_size..][..input_size],
                            item,
                            scratch,
                        );
                    },
                )
            },
        )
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
        let request = Request { kind: Kind::RealForward, float: F64, lengths: &[length], extra };
        request.with_workspace(call, |call, workspace| {
            let hann = workspace.window.take().map_or_else(|| hann_window(window, call), Ok)?;
            let weights: &[f64] = cast_slice(&hann);
            let output = (F32, &[channels, frames, bins][..]);
            workspace.each_item(call, output, bins, |transform, number, item, scratch| {
                let (frame, scratch) = scratch.split_at_mut(frame_size);
                let (spectrum, scratch) = scratch.split_at_mut(spectrum_size);
                let start = number % frames * stride * channels + number / frames;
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
