//! Ops that put elements around or between those of a tensor.

use alloc::vec::Vec;

use flexlite_kernels::window::Axis;
use smallvec::SmallVec;

use super::view::{View, per_axis};
use crate::shape::{self, Ints, Shape};
use crate::{Op, Operand, Planner, Result, ensure};

/// How many elements come before and after those of each axis.
pub type Margins = SmallVec<[[usize; 2]; 6]>;

/// Inputs: a tensor, its margins as `[rank, 2]`, and optionally the value to put there. That is
/// otherwise zero, or the output's zero point.
pub struct Pad;

impl Op for Pad {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let margins = margins(node, 1, input.rank())?;
        let output = node.output(0, input.element, &padded_shape(&input.shape, &margins)?)?;
        let value = match node.optional_input(2)? {
            Some(value) => View::scalar(&value)?,
            None => View::real_zero(node, &output),
        };
        pad(node, &input, &margins, &value, &output)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// The input at this position as the margins of `rank` axes.
pub fn margins(node: &mut Planner, position: usize, rank: usize) -> Result<Margins> {
    node.input(position)?.expect_shape(&[rank, 2])?;
    Ok(shape::from_ints(node.ints(position)?)?.as_chunks().0.into())
}

/// A shape with margins added.
pub fn padded_shape(shape: &[usize], margins: &[[usize; 2]]) -> Result<Shape> {
    let sizes = shape.iter().zip(margins);
    shape::from_ints(
        sizes.map(|(&size, &[before, after])| size as i64 + before as i64 + after as i64),
    )
}

/// Emits steps that write `input` inside `output` and the scalar `value` around it, each element once.
pub fn pad(
    node: &mut Planner,
    input: &Operand,
    margins: &[[usize; 2]],
    value: &View,
    output: &Operand,
) -> Result<()> {
    let mut inside = View::of(output);
    if input.count() == 0 {
        return value.copy_to(node, &inside);
    }
    for (axis, &[before, after]) in margins.iter().enumerate() {
        let size = input.shape[axis];
        for (start, len) in [(0, before), (before + size, after)] {
            if len > 0 {
                value.copy_to(node, &inside.clone().narrow(axis, start, len))?;
            }
        }
        inside = inside.narrow(axis, before, size);
    }
    View::of(input).copy_to(node, &inside)
}

/// The windows over `[batch, axes.., channels]`, as `[batch, positions.., taps.., channels]`. Taps
/// outside the input have the scalar `value`.
pub fn patches<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    axes: &[Axis],
    value: &View,
) -> Result<View> {
    let view = View::of(&for_windows(node, input, axes, value)?);
    Ok((1..).zip(axes).fold(view, |view, (position, axis)| view.windows(position, axis)))
}

/// `input` with as much of the scalar `value` around it as [`patches`] reads.
pub fn for_windows<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    axes: &[Axis],
    value: &View,
) -> Result<Operand<'g>> {
    let mut margins = Margins::from_elem([0, 0], input.rank());
    if input.shape[0] > 0 && axes.iter().all(|axis| axis.output > 0) {
        for (margin, axis) in margins[1..].iter_mut().zip(axes) {
            let covered = (axis.output as usize - 1) * axis.stride as usize + axis.span();
            let before = axis.padding as usize;
            *margin = [before, covered.saturating_sub(before + axis.input as usize)];
        }
    }
    if margins.iter().all(|margin| *margin == [0, 0]) {
        return Ok(input.clone());
    }
    let padded = node.temporary(input.element, &padded_shape(&input.shape, &margins)?)?;
    pad(node, input, &margins, value, &padded)?;
    Ok(padded)
}

/// Inputs: a tensor, and its margins as `[rank, 2]`, which are filled with its mirror image.
pub struct MirrorPad {
    /// Whether the image begins with the element at the edge, as in `cba|abc`, or not: `cb|abc`.
    pub repeats_edge: bool,
}

impl Op for MirrorPad {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let mut input = node.input(0)?;
        let margins = margins(node, 1, input.rank())?;
        let padded: Shape = (0..input.rank()).filter(|&axis| margins[axis] != [0, 0]).collect();
        let gap = usize::from(!self.repeats_edge);
        let fits = |&axis: &usize| margins[axis].iter().all(|len| len + gap <= input.shape[axis]);
        ensure!(padded.iter().all(fits), "margins {margins:?} are too wide to mirror {input}");
        let shape = padded_shape(&input.shape, &margins)?;
        shape::element_count(&shape)?;
        // Each axis triples the number of pieces, so a pass takes only two.
        for axes in padded.chunks(2) {
            let mut grown = input.shape.clone();
            axes.iter().for_each(|&axis| grown[axis] = shape[axis]);
            let result = node.temporary(input.element, &grown)?;
            mirror(node, View::of(&input), View::of(&result), axes, &margins, gap)?;
            input = result;
        }
        node.alias(0, input.element, &shape, &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

fn mirror(
    node: &mut Planner,
    from: View,
    to: View,
    axes: &[usize],
    margins: &[[usize; 2]],
    gap: usize,
) -> Result<()> {
    let Some((&axis, rest)) = axes.split_first() else { return from.copy_to(node, &to) };
    let (size, [before, after]) = (from.shape()[axis], margins[axis]);
    let image = |start, len| from.clone().narrow(axis, start, len).reverse(axis);
    let pieces = [
        (image(gap, before), 0),
        (from.clone(), before),
        (image(size - gap - after, after), before + size),
    ];
    pieces.into_iter().try_for_each(|(piece, start)| {
        let place = to.clone().narrow(axis, start, piece.shape()[axis]);
        mirror(node, piece, place, rest, margins, gap)
    })
}

/// Padding around and between the elements of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    /// The elements to add in front, or to drop if negative.
    pub before: i64,
    /// The same at the back.
    pub after: i64,
    /// The distance at which neighbours end up.
    pub dilation: i64,
}

impl Spread {
    /// Leaves its axis as it is.
    pub const NONE: Self = Self { before: 0, after: 0, dilation: 1 };
}

/// The sizes of `input` once each axis is spread. One is negative if more is dropped than there is.
pub(super) fn spread_sizes(input: &Operand, spreads: &[Spread]) -> Result<Ints> {
    ensure!(spreads.len() == input.rank(), "the padding does not fit {input}");
    let size = |(&Spread { before, after, dilation }, &size): (_, &usize)| {
        let fits = [before, after, dilation].iter().all(|&value| i32::try_from(value).is_ok());
        ensure!(
            fits && dilation > 0,
            "padding {before} and {after} with dilation {dilation} is out of range"
        );
        Ok(before + ((size as i64 - 1) * dilation + 1).max(0) + after)
    };
    spreads.iter().zip(&input.shape).map(size).collect()
}

/// Emits steps that spread `input` over an `output` of its [`spread_sizes`], with `value` elsewhere.
pub(super) fn spread(
    node: &mut Planner,
    [input, value, output]: [&Operand; 3],
    spreads: &[Spread],
) -> Result<()> {
    let (mut from, mut to) = (View::of(input), View::of(output));
    View::scalar(value)?.copy_to(node, &to)?;
    for (axis, &Spread { before, dilation, .. }) in spreads.iter().enumerate() {
        // Element `i` lands at `before + i * dilation`, and survives if that is in the output.
        let [first, end] = [0, output.shape[axis] as i64].map(|place| {
            (place - before + dilation - 1).div_euclid(dilation).clamp(0, input.shape[axis] as i64)
        });
        let len = (end - first) as usize;
        from = from.narrow(axis, first as usize, len);
        to = to.step(axis, (before + first * dilation) as usize, len, dilation);
    }
    from.copy_to(node, &to)
}

/// Inputs: a tensor, and a value to put around and between the elements of each axis.
pub struct InteriorPad(pub Vec<Spread>);

impl InteriorPad {
    fn plan_with(&self, node: &mut Planner, value: usize) -> Result<()> {
        let (input, value) = (node.input(0)?, node.input(value)?);
        let shape = shape::from_ints(spread_sizes(&input, &self.0)?)?;
        let output = node.output(0, input.element, &shape)?;
        spread(node, [&input, &value, &output], &self.0)
    }
}

impl Op for InteriorPad {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        self.plan_with(node, 1)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, how far apart its elements end up along each axis, and the value between them.
pub struct Dilate;

impl Op for Dilate {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let rank = node.input(0)?.rank();
        let steps = per_axis(node, 1, rank)?;
        ensure!(steps.iter().all(|&step| step > 0), "dilations {steps:?} must be positive");
        let spreads = steps.iter().map(|&dilation| Spread { dilation, ..Spread::NONE });
        InteriorPad(spreads.collect()).plan_with(node, 2)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
