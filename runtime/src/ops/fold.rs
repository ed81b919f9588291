//! Plans the passes that fold a tensor over any of its axes, whole or in windows.

use flexlite_kernels::fold::{self, Fold, Pass};
use flexlite_kernels::window::Axis;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use smallvec::SmallVec;

use crate::{
    ElementType, Error, Kernel, Operand, Planner, Result, steps, unsupported, with_element,
};

/// The windows along each axis of a tensor.
pub type Windows = SmallVec<[Axis; 6]>;

/// Each pass with its outer size.
type Passes = SmallVec<[(usize, Pass); 4]>;

/// The most taps that one pass sums across rows. Longer axes take several passes, which keeps float
/// sums accurate, the rows in cache, and every thread busy. So many bytes also sum within 16 bits.
const MOST_ROWS: u32 = 128;
/// The same for neighbouring elements, which are spread over 32 lanes.
const MOST_NEIGHBOURS: u32 = MOST_ROWS * 32;

/// How elements combine. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The sum of their squares.
    SumOfSquares,
    /// Their product.
    Product,
    /// The largest that is not NaN, as in TFLite.
    Max,
    /// The smallest that is not NaN.
    Min,
    /// The largest, or NaN if any is, as in TensorFlow and StableHLO.
    MaxOrNan,
    /// The smallest, or NaN if any is.
    MinOrNan,
    /// 1 if any is not zero.
    Any,
    /// 1 if none is zero.
    All,
}

/// A step that is generic over a [`Fold`].
pub trait FoldStep {
    /// Its kernel for one fold.
    fn kernel<F: Fold>() -> Kernel;
}

struct PassStep;

impl FoldStep for PassStep {
    fn kernel<F: Fold>() -> Kernel {
        crate::kernel!(steps::reduce::pass::<F>)
    }
}

impl Reduction {
    /// The kernel of `S` that combines elements of this type into others of the same.
    pub fn kernel<S: FoldStep>(self, element: ElementType) -> Result<Kernel> {
        use ElementType::{Bf16, Bool, F16, F32, F64};
        macro_rules! among {
            ($fold:ident, $types:tt) => {
                with_element!(element, $types, |T| S::kernel::<fold::$fold<T>>())
            };
        }
        match (self, element) {
            (Self::Sum | Self::Max | Self::MaxOrNan | Self::Any, Bool) => {
                Ok(S::kernel::<fold::Any<u8>>())
            }
            (_, Bool) => Ok(S::kernel::<fold::All<u8>>()),
            (Self::Sum | Self::Product, _) => self.arithmetic_kernel::<S>(element),
            (Self::SumOfSquares, _) => among!(SumOfSquares, [f32, f64]),
            (Self::MaxOrNan, F16 | Bf16 | F32 | F64) => among!(MaxOrNan, [f32, f64, f16, bf16]),
            (Self::MinOrNan, F16 | Bf16 | F32 | F64) => among!(MinOrNan, [f32, f64, f16, bf16]),
            (Self::Max | Self::MaxOrNan, _) => {
                among!(Max, [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64])
            }
            (Self::Min | Self::MinOrNan, _) => {
                among!(Min, [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64])
            }
            (Self::Any, _) => among!(Any, [f32, f64, i8, i16, i32, i64, u8]),
            (Self::All, _) => among!(All, [f32, f64, i8, i16, i32, i64, u8]),
        }
    }

    /// [`kernel`](Self::kernel), for steps that need only sums and products.
    pub fn arithmetic_kernel<S: FoldStep>(self, element: ElementType) -> Result<Kernel> {
        // Signed and unsigned integers wrap alike, so they share code.
        with_element!(
            element.signed(),
            [f32, f64, f16, bf16, i8, i16, i32, i64, Complex32, Complex64],
            |T| {
                match self {
                    Self::Sum => Ok(S::kernel::<fold::Sum<T>>()),
                    Self::Product => Ok(S::kernel::<fold::Product<T>>()),
                    _ => Err(unsupported!("only sums and products are supported, not {self:?}")),
                }
            }
        )?
    }

    fn pass_kernel(self, input: ElementType, total: ElementType) -> Result<Kernel> {
        macro_rules! widening {
            ($types:tt, $total:ty) => {
                with_element!(input, $types, |T| PassStep::kernel::<fold::Sum<T, $total>>())
            };
        }
        match (self, total) {
            _ if input == total => self.kernel::<PassStep>(input),
            (Self::Sum, ElementType::I16) => widening!([i8, u8], i16),
            (Self::Sum, ElementType::I32) => widening!([i8, u8, i16], i32),
            (Self::Sum, ElementType::I64) => widening!([i32, u16, u32], i64),
            (Self::Sum, ElementType::F32) => widening!([f16, bf16], f32),
            _ => Err(Error::unsupported_type(input)),
        }
    }
}

/// The type in which elements are summed on the way to a mean.
pub fn sum_type(element: ElementType) -> ElementType {
    use ElementType::*;
    match element {
        F16 | Bf16 => F32,
        I8 | U8 | I16 => I32,
        I32 | U16 | U32 => I64,
        other => other,
    }
}

/// A fold over windows along each axis of a tensor.
pub struct Folding<'a> {
    /// How elements combine.
    pub reduction: Reduction,
    /// [`Axis::pointwise`] keeps an axis, and [`Axis::whole`] reduces it.
    pub windows: &'a [Axis],
    /// Whether a maximum or minimum starts from the type's last finite value, not from infinity.
    pub is_finite: bool,
}

impl Folding<'_> {
    /// Emits steps that fill `totals`, which has the type of `input` or, for sums, its [`sum_type`].
    pub fn emit(&self, node: &mut Planner, input: &Operand, totals: &Operand) -> Result<()> {
        if totals.count() == 0 {
            return Ok(());
        }
        let mut passes = self.passes();
        let sums_bytes = input.element.size() == 1 && totals.element == ElementType::I32;
        let starts_narrow = sums_bytes
            && passes
                .first()
                .is_some_and(|(_, pass)| pass.inner > 1 && pass.axis.size <= MOST_ROWS);
        if passes.len() <= usize::from(starts_narrow) {
            passes.push((1, self.pass(Axis::pointwise(1), totals.count())));
        }
        let (mut source, mut reduction) = (input.clone(), self.reduction);
        for (position, (outer, pass)) in passes.iter().enumerate() {
            let shape = [*outer, pass.axis.output as usize, pass.inner as usize];
            let target = match position {
                _ if position + 1 == passes.len() => totals.clone(),
                0 if starts_narrow => node.temporary(ElementType::I16, &shape)?,
                _ => node.temporary(totals.element, &shape)?,
            };
            let kernel = reduction.pass_kernel(source.element, target.element)?;
            node.emit(kernel, pass, &[source.storage], &[target.storage])?;
            source = target;
            if reduction == Reduction::SumOfSquares {
                reduction = Reduction::Sum;
            }
        }
        Ok(())
    }

    /// Outer axes go first, since their rows are the widest.
    fn passes(&self) -> Passes {
        let groups = group(self.windows);
        let (mut passes, mut outer) = (SmallVec::new(), 1);
        for (position, &(mut axis)) in groups.iter().enumerate() {
            let inner = groups[position + 1..].iter().map(|axis| axis.input as usize).product();
            // Rows of a few channels fill vectors if several lie side by side.
            if axis == Axis::whole(axis.input)
                && (2..=8).contains(&inner)
                && axis.input >= MOST_ROWS
                && let Some(side) = (4..=16).rfind(|&side| axis.input.is_multiple_of(side))
            {
                self.add_passes(
                    &mut passes,
                    outer,
                    Axis::whole(axis.input / side),
                    inner * side as usize,
                );
                axis = Axis::whole(side);
            }
            self.add_passes(&mut passes, outer, axis, inner);
            outer *= axis.output as usize;
        }
        passes
    }

    fn add_passes(&self, passes: &mut Passes, outer: usize, mut axis: Axis, inner: usize) {
        let most = if inner == 1 { MOST_NEIGHBOURS } else { MOST_ROWS };
        while axis == Axis::whole(axis.input) && axis.input > most {
            let output = axis.input.div_ceil(most);
            let runs = Axis { output, size: most, stride: most, ..axis };
            passes.push((outer, self.pass(runs, inner)));
            axis = Axis::whole(output);
        }
        if axis != Axis::pointwise(axis.input) {
            passes.push((outer, self.pass(axis, inner)));
        }
    }

    fn pass(&self, axis: Axis, inner: usize) -> Pass {
        Pass { axis, inner: inner as u32, is_finite: self.is_finite.into() }
    }
}

/// Joins neighbouring axes that are all kept or all reduced, however their windows say so.
fn group(windows: &[Axis]) -> Windows {
    let mut groups = Windows::new();
    for &axis in windows {
        let is_whole = axis.output == 1 && axis.taps(0).len() == axis.input as usize;
        let kind: fn(u32) -> Axis = if is_whole { Axis::whole } else { Axis::pointwise };
        match groups.last_mut() {
            _ if is_whole && axis.input == 1 => {}
            _ if !is_whole && axis != kind(axis.input) => groups.push(axis),
            Some(last) if *last == kind(last.input) => *last = kind(last.input * axis.input),
            _ => groups.push(kind(axis.input)),
        }
    }
    groups
}
