//! Steps that carry samples over from one invoke to the next.

use bytemuck::{Pod, Zeroable};

use crate::{Bool, Call, Fault};

/// The parameters of [`slide`]. Lengths are in bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Slide {
    /// How much enters the history at a time.
    pub hop: u32,
    /// How much of a stream is kept: at least a hop, and at least a frame.
    pub history: u32,
    /// How much of the oldest history each hop gives out.
    pub frame: u32,
    /// The hops up to the first frame.
    pub warm_up: u32,
    /// The hops from one frame to the next.
    pub period: u32,
    /// The byte that the history starts with, or [`Slide::FIRST_HOP`].
    pub fill: u32,
}

impl Slide {
    /// Starts the history as copies of the first hop.
    pub const FIRST_HOP: u32 = u32::MAX;
}

/// Where the histories of [`slide`] stand. It starts as zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cursor {
    oldest: u32,
    /// The hops up to the next frame; 0 only before the first hop.
    wait: u32,
}

/// Reads some hops of each stream, and writes a frame for each hop, or zeros where none is due.
///
/// Its other outputs are whether all frames were due, then the histories and two `u32` of state.
/// Without the first of these, a frame that is not due ends the invoke with [`Fault::NOT_READY`].
pub fn slide(call: &mut Call) -> Result<(), Fault> {
    let slide = call.params::<Slide>();
    let [hop, history, frame] = [slide.hop, slide.history, slide.frame].map(|len| len as usize);
    let (input, output) = (call.input::<u8>(0), call.output::<u8>(0));
    let (histories, state) = (call.output::<u8>(2), &mut call.output::<Cursor>(3)[0]);
    let (streams, start, mut is_ready) = (histories.len() / history, *state, true);
    let inputs = input.chunks_exact(input.len() / streams);
    let outputs = output.chunks_exact_mut(output.len() / streams);
    for ((ring, input), output) in histories.chunks_exact_mut(history).zip(inputs).zip(outputs) {
        let (mut oldest, mut wait) = (start.oldest as usize, start.wait);
        if wait == 0 {
            wait = slide.warm_up;
            match slide.fill {
                Slide::FIRST_HOP => {
                    ring.chunks_exact_mut(hop).for_each(|old| old.copy_from_slice(&input[..hop]))
                }
                byte => ring.fill(byte as u8),
            }
        }
        for (input, output) in input.chunks_exact(hop).zip(output.chunks_exact_mut(frame)) {
            let (head, tail) = input.split_at(hop.min(history - oldest));
            ring[oldest..][..head.len()].copy_from_slice(head);
            ring[..tail.len()].copy_from_slice(tail);
            (oldest, wait) = ((oldest + hop) % history, wait - 1);
            if wait == 0 {
                wait = slide.period;
                let (head, tail) = output.split_at_mut(frame.min(history - oldest));
                head.copy_from_slice(&ring[oldest..][..head.len()]);
                tail.copy_from_slice(&ring[..tail.len()]);
            } else {
                is_ready = false;
                output.fill(0);
            }
        }
        *state = Cursor { oldest: oldest as u32, wait };
    }
    match call.output::<Bool>(1) {
        [flag] => *flag = is_ready.into(),
        _ if !is_ready => return Err(Fault::NOT_READY),
        _ => {}
    }
    Ok(())
}

/// A sample that [`overlap_add`] can sum.
pub trait Mix: Pod {
    /// The sum, which saturates for integers.
    fn mix(self, other: Self) -> Self;
}

impl Mix for i16 {
    fn mix(self, other: Self) -> Self {
        self.saturating_add(other)
    }
}

impl Mix for f32 {
    fn mix(self, other: Self) -> Self {
        self + other
    }
}

/// Reads frames of each stream, and writes a hop for each. Its state is a frame of sums for each
/// stream, and its parameters are the lengths of a frame and of a hop, as `u32`.
pub fn overlap_add<T: Mix>(call: &mut Call) -> Result<(), Fault> {
    let [frame, hop] = call.params::<[u32; 2]>().map(|len| len as usize);
    let (input, output, state) = (call.input::<T>(0), call.output::<T>(0), call.output::<T>(1));
    let frames_per_stream = input.len() / state.len();
    let mut frames = input.chunks_exact(frame).zip(output.chunks_exact_mut(hop));
    for sums in state.chunks_exact_mut(frame) {
        for (input, output) in frames.by_ref().take(frames_per_stream) {
            sums.iter_mut().zip(input).for_each(|(sum, &sample)| *sum = sum.mix(sample));
            output.copy_from_slice(&sums[..hop]);
            sums.copy_within(hop.., 0);
            sums[frame - hop..].fill(T::zeroed());
        }
    }
    Ok(())
}
