//! Ops that carry samples over from one invoke to the next.
//!
//! Their state is sized for the input's shape as the model states it, so it cannot be resized.

use crate::shape::{self, Shape};
use crate::steps::streaming::{self as steps, Slide};
use crate::{ElementType, Lowering, Op, Planner, Result, Storage, ensure, kernel, with_element};

/// How a window slides along each of a batch of streams. Lengths are in elements.
pub struct Sliding {
    /// How many streams the input holds, one after another.
    pub streams: usize,
    /// How much enters the history at a time. Each stream's input is a whole number of hops.
    pub hop: usize,
    /// How much of a stream is kept: at least a hop, and at least a frame.
    pub history: usize,
    /// How much of the oldest history each hop gives out.
    pub frame: usize,
    /// The hops up to the first frame: at least one.
    pub warm_up: usize,
    /// The hops from one frame to the next: at least one.
    pub period: usize,
    /// The byte that the history starts with. Without one, it starts as copies of the first hop.
    pub fill: Option<u8>,
}

impl Sliding {
    /// Adds a node that gives the frames in this shape. A second output says whether they were all
    /// due; with none, the invoke ends early unless they were.
    pub fn lower(self, node: &mut Lowering, output_shape: Shape) -> Result<()> {
        let (input, info) = (node.input(0)?, node.input_info(0)?);
        let (element, input_shape) = (info.element, info.stated_shape.clone());
        ensure!(!input_shape.contains(&0), "a stream cannot be empty");
        let history = shape::element_count(&[self.history, element.size()])?;
        let slide = Slide {
            hop: (self.hop * element.size()) as u32,
            history: history as u32,
            frame: (self.frame * element.size()) as u32,
            warm_up: self.warm_up as u32,
            period: self.period as u32,
            fill: self.fill.map_or(Slide::FIRST_HOP, u32::from),
        };
        let histories = node.add_state(element, &[self.streams, self.history])?;
        let cursor = node.add_state(ElementType::U32, &[2])?;
        node.lower_with(
            SlidingWindow { slide, input_shape, output_shape },
            [input, histories, cursor],
        )
    }
}

struct SlidingWindow {
    slide: Slide,
    input_shape: Shape,
    output_shape: Shape,
}

impl Op for SlidingWindow {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        input.expect_shape(&self.input_shape)?;
        let outputs = [
            node.output(0, input.element, &self.output_shape)?.storage,
            match node.output_count() {
                1 => Storage::NONE,
                _ => node.output(1, ElementType::Bool, &[])?.storage,
            },
            node.state(1)?.storage,
            node.state(2)?.storage,
        ];
        node.emit(kernel!(steps::slide), &self.slide, &[input.storage], &outputs)
    }
}

/// Takes `[streams.., frames, samples]`, and as state `[streams.., samples]`. Gives the sum of the
/// frames, each a hop later than the one before.
pub struct OverlapAdd {
    /// The samples from one frame to the next.
    pub hop: usize,
}

impl Op for OverlapAdd {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, sums, hop) = (node.input(0)?, node.state(1)?, self.hop);
        let [ref streams @ .., frames, frame] = input.shape[..] else {
            return Err(crate::invalid!("expected frames of samples, not {input}"));
        };
        ensure!((1..=frame).contains(&hop), "frames of {frame} samples cannot lie {hop} apart");
        let with_last = |len| streams.iter().copied().chain([len]).collect::<Shape>();
        ensure!(sums.shape == with_last(frame), "{input} does not fit the state, which is {sums}");
        let output = node.output(0, input.element, &with_last(frames * hop))?;
        let kernel =
            with_element!(input.element, [i16, f32], |T| kernel!(steps::overlap_add::<T>))?;
        let lengths = [frame as u32, hop as u32];
        node.emit(kernel, &lengths, &[input.storage], &[output.storage, sums.storage])
    }
}
