//! Ops that read or overwrite a box of a tensor.
//!
//! A start that is computed at run time is read by the step wherever it decides no shape, so that a
//! loop over slices needs only one plan.

use smallvec::SmallVec;

use super::gather::locate;
use super::view::{View, copy_for_update, per_axis};
use crate::shape::{self, Shape};
use crate::steps::locate::{Coordinate, Outside};
use crate::{Op, Operand, Planner, Result, ensure, invalid};

/// Inputs: a tensor, where the slice starts, and its sizes, in which -1 means all that is left.
pub struct Slice;

impl Op for Slice {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let sizes = per_axis(node, 2, input.rank())?;
        if node.known(1)?.is_none() && !sizes.contains(&-1) {
            let (starts, shape) = (node.input(1)?, shape::from_ints(sizes)?);
            return movable_box(node, &input, &shape, &starts, Outside::FAIL)?
                .into_output(node, 0, &shape);
        }
        let (starts, mut view) =
            (shape::from_ints(per_axis(node, 1, input.rank())?)?, View::of(&input));
        for (axis, (&start, &size)) in starts.iter().zip(&sizes).enumerate() {
            let left = input.shape[axis].checked_sub(start);
            let len = if size == -1 { left } else { Some(shape::size(size)?) };
            let len = len.filter(|&len| Some(len) <= left).ok_or_else(|| {
                invalid!("a slice of sizes {sizes:?} at {starts:?} does not fit in {input}")
            })?;
            view = view.narrow(axis, start, len);
        }
        let shape = Shape::from(view.shape());
        view.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, what to write over part of it, and where. The start is moved so that all fits.
pub struct UpdateSlice;

impl Op for UpdateSlice {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, update, starts) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let output = copy_for_update(node, &input)?;
        let place = movable_box(node, &output, &update.shape, &starts, Outside::CLAMP)?;
        View::of(&update).copy_to(node, &place)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// The box of `shape` in `whole` whose corner `starts` gives at run time.
fn movable_box(
    node: &mut Planner,
    whole: &Operand,
    shape: &[usize],
    starts: &Operand,
    outside: Outside,
) -> Result<View> {
    starts.expect_shape(&[whole.rank()])?;
    let fits = shape.len() == whole.rank() && shape.iter().zip(&whole.shape).all(|(a, b)| a <= b);
    ensure!(fits, "a slice of sizes {shape:?} does not fit in {whole}");
    let (mut view, mut coordinates) = (View::of(whole), SmallVec::<[_; 6]>::new());
    for (axis, stride) in shape::strides(&whole.shape).into_iter().enumerate() {
        coordinates.push(Coordinate::new(whole.shape[axis] - shape[axis] + 1, stride, outside));
        view = view.narrow(axis, 0, shape[axis]);
    }
    Ok(view.shift(&locate(node, starts, 1, &coordinates)?))
}

/// Indexes a tensor as numpy does. Inputs: the tensor, then the begin, end and stride of each entry
/// between the brackets. Bit `n` of a mask speaks of entry `n`.
#[derive(Clone, Copy, Debug, Default)]
pub struct StridedSlice {
    /// The entries with no begin, as in `:5`.
    pub begin_mask: u64,
    /// The entries with no end, as in `5:`.
    pub end_mask: u64,
    /// The entry that is `...`.
    pub ellipsis_mask: u64,
    /// The entries that add an axis of size 1.
    pub new_axis_mask: u64,
    /// The entries that are one index, and remove their axis.
    pub shrink_axis_mask: u64,
    /// Whether each end counts from its begin.
    pub ends_are_offsets: bool,
    /// Whether entries beyond the last axis are ignored, as in LiteRT, or refused.
    pub ignores_extra_entries: bool,
}

/// One entry between the brackets.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Ellipsis,
    NewAxis,
    Index { has_begin: bool },
    Range { has_begin: bool, has_end: bool },
}

impl StridedSlice {
    fn entry(&self, position: usize) -> Entry {
        let is_in = |mask: u64| position < 64 && mask >> position & 1 == 1;
        let (has_begin, has_end) = (!is_in(self.begin_mask), !is_in(self.end_mask));
        if is_in(self.ellipsis_mask) {
            Entry::Ellipsis
        } else if is_in(self.new_axis_mask) {
            Entry::NewAxis
        } else if is_in(self.shrink_axis_mask) {
            Entry::Index { has_begin }
        } else {
            Entry::Range { has_begin, has_end }
        }
    }

    /// The first position and the length of `begin:end:step` along an axis of `size`.
    fn range(
        &self,
        begin: Option<i64>,
        end: Option<i64>,
        step: i64,
        size: usize,
    ) -> (usize, usize) {
        let size = size as i64;
        let (first, last) = if step > 0 { (0, size) } else { (size - 1, -1) };
        let place = |index: i64| {
            (if index < 0 { index + size } else { index }).clamp(first.min(last), first.max(last))
        };
        let start = begin.map_or(first, place);
        let origin = if self.ends_are_offsets { start } else { 0 };
        let stop = end.map_or(last, |end| place(end.saturating_add(origin)));
        let span = ((stop - start) * step.signum()).max(0) as u64;
        (start.max(0) as usize, span.div_ceil(step.unsigned_abs()) as usize)
    }

    /// The part of `input` that the node's inputs 1 to 3 name.
    pub fn part_of(&self, node: &mut Planner, input: &Operand) -> Result<View> {
        let [count] = node.input(1)?.sizes()?;
        node.input(2)?.expect_shape(&[count])?;
        let steps = per_axis(node, 3, count)?;
        let entries: SmallVec<[Entry; 8]> =
            (0..count).map(|position| self.entry(position)).collect();
        let tally = |test: fn(&Entry) -> bool| entries.iter().filter(|entry| test(entry)).count();
        ensure!(tally(|entry| *entry == Entry::Ellipsis) <= 1, "there is more than one ellipsis");
        let named_axes = tally(|entry| matches!(entry, Entry::Index { .. } | Entry::Range { .. }));
        let needs_begins = tally(|entry| matches!(entry, Entry::Range { has_begin: true, .. })) > 0;
        let needs_ends = tally(|entry| matches!(entry, Entry::Range { has_end: true, .. })) > 0;
        let begins =
            (needs_begins || node.known(1)?.is_some()).then(|| node.ints(1)).transpose()?;
        let ends = needs_ends.then(|| node.ints(2)).transpose()?;

        let (mut view, mut shape, mut axis) = (View::of(input), Shape::new(), 0);
        let mut coordinates = SmallVec::<[_; 8]>::from_elem(Coordinate::IGNORED, count);
        let strides = shape::strides(&input.shape);
        for (position, (&entry, &step)) in entries.iter().zip(&steps).enumerate() {
            let [begin, end] =
                [&begins, &ends].map(|list| list.as_ref().map(|list| list[position]));
            match (entry, input.shape.get(axis)) {
                (Entry::NewAxis, _) => shape.push(1),
                (Entry::Ellipsis, _) => {
                    let skipped = input.rank().saturating_sub(named_axes);
                    shape.extend_from_slice(&input.shape[axis..][..skipped]);
                    axis += skipped;
                }
                (_, None) if self.ignores_extra_entries => {}
                (_, None) => return Err(invalid!("{named_axes} indices are too many for {input}")),
                _ if step == 0 => return Err(invalid!("stride {position} is 0")),
                (Entry::Range { has_begin, has_end }, Some(&size)) => {
                    let (begin, end) = (begin.filter(|_| has_begin), end.filter(|_| has_end));
                    let (start, len) = self.range(begin, end, step, size);
                    view = view.step(axis, start, len, step);
                    shape.push(len);
                    axis += 1;
                }
                (Entry::Index { has_begin }, Some(&size)) => {
                    let index = if has_begin { begin } else { Some(step.signum().min(0)) };
                    if index.is_none() {
                        coordinates[position] = Coordinate::new(size, strides[axis], Outside::WRAP);
                    }
                    let index = index.unwrap_or(0);
                    let start = shape::axis(index, size).map_err(|_| {
                        invalid!("index {index} is out of range for axis {axis} of {input}")
                    })?;
                    view = view.narrow(axis, start, 1);
                    axis += 1;
                }
            }
        }
        shape.extend_from_slice(&input.shape[axis..]);
        if begins.is_none() {
            let begins = node.input(1)?;
            view = view.shift(&locate(node, &begins, 1, &coordinates)?);
        }
        Ok(view.with_unit_axes(&shape))
    }
}

impl Op for StridedSlice {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let view = self.part_of(node, &input)?;
        let shape = Shape::from(view.shape());
        view.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
