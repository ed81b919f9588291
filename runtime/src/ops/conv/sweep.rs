//! The shapes of convolutions and matrix products.

use alloc::vec::Vec;

use flexlite_kernels::conv::{Filter, Geometry};
use flexlite_kernels::window::Padding;

use crate::ops::{pool::Window, view::View};
use crate::shape::{self, Shape};
use crate::steps::conv::Stack;
use crate::{Operand, Planner, Result, ensure, invalid};

/// How a filter meets an input.
#[derive(Clone, Copy, Debug)]
pub enum Sweep {
    /// It slides over NHWC images. If they have more channels than the filter takes, they form groups.
    Image {
        /// The filter's axes.
        order: FilterOrder,
        /// How it moves down, and across.
        slides: [Slide; 2],
    },
    /// The filter is `[outputs, depth]`, and the input any number of rows of `depth` values.
    Rows {
        /// Whether the output keeps the input's leading axes, or has just one for them.
        keeps_axes: bool,
    },
    /// Both are stacks of matrices, whose leading axes broadcast.
    Matrices {
        /// Whether the input's matrices are `[depth, rows]`.
        transposes_input: bool,
        /// Whether the filter's matrices are `[outputs, depth]`.
        transposes_filter: bool,
    },
}

/// The axes of a filter for images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterOrder {
    /// `[outputs, height, width, depth]`, as in CONV_2D.
    OutputsFirst,
    /// `[height, width, depth, outputs]`, as in TensorFlow's Conv2D.
    OutputsLast,
    /// `[1, height, width, outputs]`, as in DEPTHWISE_CONV_2D.
    Depthwise,
    /// `[height, width, channels, multiplier]`, as in TensorFlow's DepthwiseConv2dNative.
    DepthwiseByChannel,
}

/// How a filter moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    /// The distance between positions.
    pub stride: i64,
    /// The distance between taps.
    pub dilation: i64,
    /// How far it reaches outside the input.
    pub padding: Padding,
}

/// A sweep over operands of known shapes.
pub struct Problem {
    /// One convolution or product.
    pub geometry: Geometry,
    /// The axes along which it repeats, outermost first. Empty unless there are several filters.
    pub stacks: Vec<Stack>,
    /// The shape of all results.
    pub output_shape: Shape,
}

impl Problem {
    /// How often it repeats.
    pub fn products(&self) -> usize {
        self.stacks.iter().map(|stack| stack.size as usize).product()
    }
}

impl Sweep {
    /// Reads the shape of a filter, as if it had one group.
    pub fn filter(&self, shape: &[usize]) -> Result<Filter> {
        use {FilterOrder::*, Sweep::*};
        let sizes: smallvec::SmallVec<[u32; 6]> = shape.iter().map(|&size| size as u32).collect();
        Ok(match (*self, &sizes[..]) {
            (Image { order: OutputsFirst, .. }, &[outputs, height, width, depth]) => {
                Filter::outputs_first(outputs, height, width, depth)
            }
            (Image { order: OutputsLast, .. }, &[height, width, depth, outputs]) => {
                Filter::outputs_last(outputs, height, width, depth)
            }
            (Image { order: Depthwise, .. }, &[1, height, width, outputs]) => {
                Filter::outputs_last(outputs, height, width, 1)
            }
            (Image { order: DepthwiseByChannel, .. }, &[height, width, channels, multiplier]) => {
                Filter::outputs_last(channels * multiplier, height, width, 1)
            }
            (Rows { .. }, &[outputs, depth])
            | (Matrices { transposes_filter: true, .. }, &[.., outputs, depth]) => {
                Filter::outputs_first(outputs, 1, 1, depth)
            }
            (Matrices { .. }, &[.., depth, outputs]) => Filter::outputs_last(outputs, 1, 1, depth),
            _ => return Err(invalid!("the filter cannot have shape {shape:?}")),
        })
    }

    /// The axis of a filter of this rank along which its output channels lie.
    pub fn output_axis(&self, rank: usize) -> usize {
        match self {
            Self::Image { order: FilterOrder::OutputsFirst, .. } | Self::Rows { .. } => 0,
            Self::Matrices { transposes_filter: true, .. } => rank.saturating_sub(2),
            _ => rank.saturating_sub(1),
        }
    }

    /// Checks the shapes of the operands against each other.
    pub fn problem(&self, input: &[usize], filter_shape: &[usize]) -> Result<Problem> {
        // The input may be a shape that the file merely states.
        shape::element_count(input)?;
        let filter = self.filter(filter_shape)?;
        let (outputs, depth) = (filter.outputs as usize, filter.depth as usize);
        let mismatch = || {
            invalid!("an input of shape {input:?} does not fit a filter of shape {filter_shape:?}")
        };
        let problem = match (*self, input) {
            (Self::Image { order, slides }, &[batches, height, width, channels]) => {
                let fits = order != FilterOrder::DepthwiseByChannel || channels == filter_shape[2];
                let filter = grouped(filter, channels).filter(|_| fits).ok_or_else(mismatch)?;
                let axis = |Slide { stride, dilation, padding }, size: u32, length| {
                    Window { size: size.into(), stride, dilation, padding }.over(length)
                };
                let (rows, columns) = (
                    axis(slides[0], filter.height, height)?,
                    axis(slides[1], filter.width, width)?,
                );
                let output_shape = Shape::from_slice(&[
                    batches,
                    rows.output as usize,
                    columns.output as usize,
                    outputs,
                ]);
                Problem {
                    geometry: Geometry { batches: batches as u32, rows, columns, filter },
                    stacks: Vec::new(),
                    output_shape,
                }
            }
            (Self::Rows { keeps_axes }, _) => {
                let count: usize = input.iter().product();
                let leading = || input.iter().rev().skip(1).product();
                let rows = count.checked_div(depth).unwrap_or_else(leading);
                if rows * depth != count {
                    return Err(mismatch());
                }
                let output_shape = match input {
                    _ if !keeps_axes => Shape::from_slice(&[rows, outputs]),
                    [leading @ .., last] if *last == depth => {
                        leading.iter().copied().chain([outputs]).collect()
                    }
                    _ => return Err(mismatch()),
                };
                Problem {
                    geometry: Geometry::matrix(rows as u32, filter),
                    stacks: Vec::new(),
                    output_shape,
                }
            }
            (Self::Matrices { transposes_input, .. }, &[ref leading @ .., first, second]) => {
                let (rows, columns) =
                    if transposes_input { (second, first) } else { (first, second) };
                if columns != depth {
                    return Err(mismatch());
                }
                stacked([leading, &filter_shape[..filter_shape.len() - 2]], rows, filter)?
            }
            _ => return Err(mismatch()),
        };
        shape::element_count(&problem.output_shape)?;
        Ok(problem)
    }

    /// [`problem`](Self::problem), for a filter that was packed before the input's shape was sure.
    pub(super) fn packed_problem(
        &self,
        input: &[usize],
        filter_shape: &[usize],
        packed: Filter,
    ) -> Result<Problem> {
        let (problem, channels) = (self.problem(input, filter_shape)?, packed.inputs());
        ensure!(
            problem.geometry.filter == packed,
            "the model states {channels} input channels, but has an input of shape {input:?}"
        );
        Ok(problem)
    }

    /// The fewest axes that its output can have.
    pub fn least_output_rank(&self) -> usize {
        match self {
            Self::Image { .. } => 4,
            Self::Rows { keeps_axes: true } => 1,
            _ => 2,
        }
    }

    /// The input as `filter` takes it: itself, or a copy that has its depth innermost or its channels repeated.
    pub fn arranged<'g>(
        &self,
        node: &mut Planner<'_, 'g>,
        input: &Operand<'g>,
        filter: &Filter,
    ) -> Result<Operand<'g>> {
        let view = match (self, &input.shape[..]) {
            (Self::Matrices { transposes_input: true, .. }, shape) => {
                let mut order: Shape = (0..shape.len()).collect();
                order.swap(shape.len() - 2, shape.len() - 1);
                View::of(input).permute(&order)
            }
            (Self::Image { .. }, &[.., channels]) if channels != filter.inputs() => {
                let (count, repeats) = (input.count(), filter.inputs() / channels);
                View::reshaped(input, &[count, 1])?.broadcast(&[count, repeats])?
            }
            _ => return Ok(input.clone()),
        };
        let copy = node.temporary(input.element, view.shape())?;
        view.copy_to(node, &View::of(&copy))?;
        Ok(Operand { info: input.info, ..copy })
    }
}

/// The filter with the groups that it has on an input of this many channels. Where each channel makes several outputs
/// by itself, it is [repeated](Sweep::arranged), and each output is a group.
fn grouped(filter: Filter, channels: usize) -> Option<Filter> {
    let groups = if channels == filter.depth as usize {
        1
    } else {
        (channels as u32).checked_div(filter.depth)?
    };
    let fits = groups > 0 && groups as usize * filter.depth as usize == channels;
    let is_depthwise = filter.depth == 1 && groups > 1 && filter.outputs > 0;
    (fits && filter.outputs.is_multiple_of(groups))
        .then_some(Filter { groups: if is_depthwise { filter.outputs } else { groups }, ..filter })
}

/// The products of two stacks of matrices with these leading axes.
fn stacked(leading: [&[usize]; 2], rows: usize, filter: Filter) -> Result<Problem> {
    let mut output_shape = shape::broadcast(leading[0], leading[1])?;
    let rank = output_shape.len();
    output_shape.extend([rows, filter.outputs as usize]);
    shape::element_count(&output_shape)?;
    if leading[1].iter().all(|&size| size == 1) {
        let rows = output_shape[..=rank].iter().product::<usize>();
        return Ok(Problem {
            geometry: Geometry::matrix(rows as u32, filter),
            stacks: Vec::new(),
            output_shape,
        });
    }
    let strides = leading.map(shape::strides);
    let stack = |axis: usize| {
        let stride = |operand: usize| {
            let own = (axis + leading[operand].len()).checked_sub(rank);
            own.filter(|&own| leading[operand][own] != 1)
                .map_or(0, |own| strides[operand][own] as u32)
        };
        Stack { size: output_shape[axis] as u32, input_stride: stride(0), filter_stride: stride(1) }
    };
    let stacks = (0..rank).map(stack).filter(|stack| stack.size != 1).collect();
    Ok(Problem { geometry: Geometry::matrix(rows as u32, filter), stacks, output_shape })
}
