//! TFLite Micro's ops that carry samples over from one invoke to the next.

use super::named_options::NamedOptions;
use crate::ElementType::{F32, I8, I16};
use crate::ops::streaming::{OverlapAdd, Sliding};
use crate::shape::{self, Shape};
use crate::{Lowering, OpRow, Result, Types, ensure, invalid};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::custom("SignalDelay", Types::of(&[I16]), delay),
    OpRow::custom("SignalFramer", Types::of(&[I16]), framer),
    OpRow::custom("SignalStacker", Types::of(&[I16]), stacker),
    OpRow::custom("SignalOverlapAdd", Types::of(&[I16, F32]), overlap_add),
    OpRow::custom("CIRCULAR_BUFFER", Types::of(&[I8]), circular_buffer)
        .note("An invoke that it holds back gives a `NotReady` error."),
];

/// The input's leading axes, and the length of its last.
fn streams(node: &Lowering) -> Result<(Shape, usize)> {
    let mut shape = node.input_info(0)?.stated_shape.clone();
    shape::element_count(&shape)?;
    let len = shape.pop().ok_or_else(|| invalid!("a stream cannot be a scalar"))?;
    Ok((shape, len))
}

/// A window of one hop, with a frame due at each.
fn plain(streams: &[usize], hop: usize) -> Sliding {
    let streams = streams.iter().product();
    Sliding { streams, hop, history: hop, frame: hop, warm_up: 1, period: 1, fill: Some(0) }
}

fn delay(node: &mut Lowering) -> Result<()> {
    let (mut shape, len) = streams(node)?;
    let history = len + NamedOptions::of(node)?.size("delay_length")?;
    let sliding = Sliding { history, ..plain(&shape, len) };
    shape.push(len);
    sliding.lower(node, shape)
}

fn framer(node: &mut Lowering) -> Result<()> {
    let (options, (mut shape, len)) = (NamedOptions::of(node)?, streams(node)?);
    let (frame, hop) = (options.positive("frame_size")?, options.positive("frame_step")?);
    ensure!(len.is_multiple_of(hop), "{len} samples are not a whole number of steps of {hop}");
    let sliding = if options.flag("prefill")? {
        ensure!(hop <= frame, "a prefilled frame of {frame} cannot move in steps of {hop}");
        Sliding { history: frame, frame, ..plain(&shape, hop) }
    } else {
        let warm_up = frame.div_ceil(hop);
        Sliding { history: warm_up * hop, frame, warm_up, ..plain(&shape, hop) }
    };
    shape.extend([len / hop, frame]);
    sliding.lower(node, shape)
}

fn stacker(node: &mut Lowering) -> Result<()> {
    let options = NamedOptions::of(node)?;
    let channels = options.positive("num_channels")?;
    ensure!(node.input_info(0)?.stated_shape[..] == [channels], "expected {channels} channels");
    let warm_up = options.size("stacker_right_context")? + 1;
    let stacked = options.size("stacker_left_context")? + warm_up;
    let frame = shape::element_count(&[stacked, channels])?;
    let period = options.within("stacker_step", 1..=stacked as u32)? as usize;
    let sliding =
        Sliding { history: frame, frame, warm_up, period, fill: None, ..plain(&[], channels) };
    sliding.lower(node, [frame][..].into())
}

fn circular_buffer(node: &mut Lowering) -> Result<()> {
    let (input, output) = (node.input_info(0)?, node.output_info(0)?);
    let shape = output.stated_shape.clone();
    let (batch, slots, hop) = match (&input.stated_shape[..], &shape[..]) {
        (given, &[batch, slots @ (1..), width, depth]) if given == [batch, 1, width, depth] => {
            shape::element_count(&shape)?;
            (batch, slots, width * depth)
        }
        (given, kept) => return Err(invalid!("shape {given:?} is not one slot of {kept:?}")),
    };
    let period = match NamedOptions::of(node)?.int("cycles_max")? {
        // Models from before this option had a stride of 1 only in buffers of these lengths.
        ..=0 if [5, 13, 25].contains(&slots) => 1,
        ..=0 => 2,
        stated => shape::size(stated)?,
    };
    let fill = Some(output.affine().map_or(0, |affine| affine.zero_point as u8));
    let frame = slots * hop;
    Sliding { streams: batch, hop, history: frame, frame, warm_up: period, period, fill }
        .lower(node, shape)
}

fn overlap_add(node: &mut Lowering) -> Result<()> {
    let hop = NamedOptions::of(node)?.size("frame_step")?;
    let (mut shape, len) = streams(node)?;
    shape.pop();
    shape.push(len);
    let (input, element) = (node.input(0)?, node.input_info(0)?.element);
    let sums = node.add_state(element, &shape)?;
    node.lower_with(OverlapAdd { hop }, [input, sums])
}
