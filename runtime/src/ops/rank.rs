//! Ops that find the largest or smallest elements. NaN comes last, and ties go to the first.

use flexlite_kernels::rank::{Candidate, Search};
use half::{bf16, f16};

use crate::steps::rank as steps;
use crate::{ElementType, Op, Planner, Result, ensure, invalid, kernel, shape, with_element};

macro_rules! with_ranked {
    ($element:expr, |$name:ident| $body:expr) => {
        with_element!(
            if $element == ElementType::Bool { ElementType::U8 } else { $element },
            [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64],
            |$name| $body
        )
    };
}

/// The position of the best element along an axis. Inputs: a tensor, and the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PositionOf {
    /// The best is the largest.
    Largest,
    /// The best is the smallest.
    Smallest,
}

impl Op for PositionOf {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let axis = shape::axis(node.int(1)?, input.rank())?;
        let mut shape = input.shape.clone();
        let length = shape.remove(axis);
        ensure!(length > 0, "axis {axis} of {input} is empty");
        let output = node.output(0, node.output_info(0)?.element, &shape)?;
        let search = Search {
            length: length as u32,
            inner: shape[axis..].iter().product::<usize>() as u32,
            is_for_smallest: (*self == Self::Smallest).into(),
            words: with_element!(output.element, [i32, i64], |I| I::BITS / 32)?,
        };
        let kernel = with_ranked!(input.element, |T| kernel!(steps::best_positions::<T>))?;
        node.emit(kernel, &search, &[input.storage], &[output.storage])
    }
}

/// Inputs: a tensor, and a count. Outputs: that many of the largest elements along the last axis,
/// largest first, and their positions.
pub struct TopK;

impl Op for TopK {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, count) = (node.input(0)?, shape::size(node.int(1)?)?);
        let mut shape = input.shape.clone();
        let last = shape.last_mut().ok_or_else(|| invalid!("{input} has no axis to search"))?;
        let length = core::mem::replace(last, count);
        ensure!(count <= length, "k is {count}, but the rows of {input} have {length} elements");
        let values = node.output(0, input.element, &shape)?;
        let positions = node.output(1, node.output_info(1)?.element, &shape)?;
        let fits = with_element!(positions.element, [i16, i32, i64], |I| {
            I::try_from(length.saturating_sub(1)).is_ok()
        })?;
        ensure!(fits, "positions in {input} do not fit {}", positions.element);
        let kernel = with_ranked!(input.element, |T| kernel!(steps::largest::<T>))?;
        if values.count() == 0 {
            return Ok(());
        }
        let room = Candidate::room_for(count, length) as u64;
        let outputs =
            [values.storage, positions.storage, node.scratch(room * size_of::<Candidate>() as u64)];
        let largest = steps::Largest { length: length as u32, count: count as u32 };
        node.emit(kernel, &largest, &[input.storage], &outputs)
    }
}
