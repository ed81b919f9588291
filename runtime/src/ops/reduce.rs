//! Reductions over any axes, and running totals along one.

use flexlite_kernels::fold::Fold;
use flexlite_kernels::rescale::Multiplier;
use flexlite_kernels::window::Axis;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use smallvec::{SmallVec, smallvec};

use super::fold::{FoldStep, Folding, Reduction, Windows, sum_type};
use crate::shape::{self, Shape};
use crate::steps::reduce::{self as steps, Requantize};
use crate::{ElementType, Kernel, Op, Operand, Planner, Result, ensure, kernel, with_element};

/// Inputs: a tensor, and the axes to reduce, which may repeat. Sums and products of quantised
/// tensors are brought to the output's scale.
pub struct Reduce {
    /// How elements combine.
    pub reduction: Reduction,
    /// Whether reduced axes stay, with size 1.
    pub keep_dims: bool,
}

impl Op for Reduce {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let reduced = Reduced::new(node, self.keep_dims)?;
        let Reduced { input, output, windows, .. } = &reduced;
        match self.reduction {
            Reduction::Sum if input.is_quantized() => reduced.quantized_sum(node, 1),
            Reduction::Product if input.is_quantized() => reduced.quantized_product(node),
            reduction => {
                if input.is_quantized() {
                    let is_alike = input.affine()? == output.affine()?;
                    ensure!(is_alike, "the output must have the input's scale and zero point");
                }
                // This is what TFLite gives for the maximum or minimum of nothing.
                let is_finite =
                    reduced.count == 0 && matches!(reduction, Reduction::Max | Reduction::Min);
                Folding { reduction, windows, is_finite }.emit(node, input, output)
            }
        }
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, and the axes to average over. Plain integers round towards zero.
pub struct Mean {
    /// Whether reduced axes stay, with size 1.
    pub keep_dims: bool,
}

impl Op for Mean {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let reduced = Reduced::new(node, self.keep_dims)?;
        if reduced.input.is_quantized() {
            return reduced.quantized_sum(node, reduced.count);
        }
        let sums = sum(node, &reduced.input, &reduced.windows)?;
        let element = reduced.output.element;
        macro_rules! divide {
            ($sum:ty, $means:tt) => {
                with_element!(element, $means, |T| kernel!(steps::divide::<$sum, T>))?
            };
        }
        // The mean of nothing is NaN, or 0 for integers.
        let (kernel, least_count) = match sums.element {
            ElementType::F32 => (divide!(f32, [f32, f16, bf16]), 0),
            ElementType::F64 => (divide!(f64, [f64]), 0),
            ElementType::Complex64 => (divide!(Complex32, [Complex32]), 0),
            ElementType::Complex128 => (divide!(Complex64, [Complex64]), 0),
            ElementType::I32 => (divide!(i32, [i8, u8, i16]), 1),
            ElementType::U64 => (divide!(u64, [u64]), 1),
            _ => (divide!(i64, [i32, i64, u16, u32]), 1),
        };
        let count = reduced.count.max(least_count);
        node.emit(kernel, &count, &[sums.storage], &[reduced.output.storage])
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// A temporary that holds the sum of each window, in the input's [`sum_type`].
pub(super) fn sum<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand,
    windows: &[Axis],
) -> Result<Operand<'g>> {
    let shape: Shape = windows.iter().map(|axis| axis.output as usize).collect();
    let sums = node.temporary(sum_type(input.element), &shape)?;
    Folding { reduction: Reduction::Sum, windows, is_finite: false }.emit(node, input, &sums)?;
    Ok(sums)
}

/// The operands of a reduction.
struct Reduced<'g> {
    input: Operand<'g>,
    output: Operand<'g>,
    windows: Windows,
    /// The elements that go into each result.
    count: u32,
}

impl<'g> Reduced<'g> {
    fn new(node: &mut Planner<'_, 'g>, keep_dims: bool) -> Result<Self> {
        let input = node.input(0)?;
        let mut is_reduced: SmallVec<[bool; 8]> = smallvec![false; input.rank()];
        // TFLite lets a scalar be reduced over any axes.
        for axis in node.ints(1)?.into_iter().filter(|_| input.rank() > 0) {
            is_reduced[shape::axis(axis, input.rank())?] = true;
        }
        let (mut windows, mut shape, mut count) = (Windows::new(), Shape::new(), 1);
        for (&size, is_reduced) in input.shape.iter().zip(is_reduced) {
            if is_reduced {
                windows.push(Axis::whole(size as u32));
                shape.extend(keep_dims.then_some(1));
                count *= size as u32;
            } else {
                windows.push(Axis::pointwise(size as u32));
                shape.push(size);
            }
        }
        let output = node.output(0, input.element, &shape)?;
        Ok(Self { input, output, windows, count })
    }

    fn requantize(&self, offset: i32, multiplier: Multiplier) -> Result<Requantize> {
        let (zero_point, bounds) =
            (self.output.affine()?.zero_point, self.output.element.limits()?);
        Ok(Requantize { offset, multiplier, zero_point, bounds })
    }

    fn quantized_sum(&self, node: &mut Planner, divisor: u32) -> Result<()> {
        let (from, to) = (self.input.affine()?, self.output.affine()?);
        let scale = Multiplier::from_real(f64::from(from.scale) / f64::from(to.scale));
        // LiteRT divides the rounded multiplier, after shifting it up as far as is safe.
        let divisor = i64::from(divisor.max(1));
        let headroom = (divisor.ilog2() as i32).min(31 + scale.shift);
        let multiplier = Multiplier {
            multiplier: ((i64::from(scale.multiplier) << headroom) / divisor) as i32,
            shift: scale.shift - headroom,
        };
        let scale = self.requantize(from.zero_point.wrapping_mul(self.count as i32), multiplier)?;
        let sums = sum(node, &self.input, &self.windows)?;
        let kernel =
            with_element!(self.input.element, [i8, u8, i16], |T| kernel!(steps::requantize::<T>))?;
        node.emit(kernel, &scale, &[sums.storage], &[self.output.storage])
    }

    fn quantized_product(&self, node: &mut Planner) -> Result<()> {
        let (from, to) = (self.input.affine()?, self.output.affine()?);
        // Each factor takes an equal share of the output's scale. No factors make 1.
        let scale = match self.count {
            0 => 1.0 / f64::from(to.scale),
            count => f64::from(from.scale) / libm::pow(to.scale.into(), 1.0 / f64::from(count)),
        };
        let scale = self.requantize(from.zero_point, Multiplier::from_real(scale))?;
        let strides = shape::strides(&self.input.shape);
        let [kept, reduced] = [true, false].map(|is_kept| {
            let axes: SmallVec<[[u32; 2]; 6]> = (self.windows.iter().zip(&strides))
                .filter(|(axis, _)| axis.input != 1 && (axis.output == axis.input) == is_kept)
                .map(|(axis, &stride)| {
                    [axis.input, if self.count == 0 { 0 } else { stride as u32 }]
                })
                .collect();
            node.data(&axes)
        });
        let kernel = with_element!(self.input.element, [i8, u8, i16], |T| {
            kernel!(steps::quantized_product::<T>)
        })?;
        node.emit(kernel, &scale, &[self.input.storage, kept, reduced], &[self.output.storage])
    }
}

/// Running totals. Inputs: a tensor, and the axis to walk along.
pub struct Scan {
    /// How elements combine.
    pub reduction: Reduction,
    /// Whether each total leaves out its own element.
    pub exclusive: bool,
    /// Whether the walk starts at the end.
    pub reverse: bool,
}

impl FoldStep for Scan {
    fn kernel<F: Fold>() -> Kernel {
        kernel!(steps::scan::<F>)
    }
}

impl Op for Scan {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let kernel = self.reduction.arithmetic_kernel::<Self>(node.input(0)?.element)?;
        plan_scan(node, kernel, self.exclusive, self.reverse)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// Plans a node like [`Scan`] with the [`FoldStep::kernel`] of any fold.
pub fn plan_scan(node: &mut Planner, kernel: Kernel, exclusive: bool, reverse: bool) -> Result<()> {
    let input = node.input(0)?;
    let axis = shape::axis(node.int(1)?, input.rank())?;
    let output = node.output(0, input.element, &input.shape)?;
    let scan = steps::Scan {
        length: input.shape[axis] as u32,
        inner: input.shape[axis + 1..].iter().product::<usize>() as u32,
        is_exclusive: exclusive.into(),
        is_reversed: reverse.into(),
    };
    node.emit(kernel, &scan, &[input.storage], &[output.storage])
}
