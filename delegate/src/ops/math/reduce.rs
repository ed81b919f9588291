//! Reductions, running totals and segments.

use core::marker::PhantomData;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{self, *};
use flexlite_runtime::kernels::{fold::Fold, math};
use flexlite_runtime::ops::elementwise::{Binary, functions::Div, wider};
use flexlite_runtime::ops::fold::FoldStep;
use flexlite_runtime::ops::fold::Reduction::{self, All, Any, MaxOrNan, MinOrNan, Product, Sum};
use flexlite_runtime::ops::rank::PositionOf;
use flexlite_runtime::ops::reduce::{Mean, Reduce, Scan, plan_scan};
use flexlite_runtime::ops::segment::{CountSegments, ReduceSegments, ReduceSortedSegments};
use flexlite_runtime::{Call, Fault, Form, Op, Planner, Result, Types, kernel, with_element};

use super::{FLOATS, NUMBERS, REALS, TRUTHS, element};
use crate::ops::compose::{Compose, lower_through};

const HALVES: Types = Types::of(&[F16, Bf16]);
/// The types that are too narrow for the sum behind a mean.
const NARROW: Types = HALVES.and(&[I8, I16, U8, U16]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Sum", NUMBERS, |node| reduce(node, Sum)),
    KernelRow::new("Prod", NUMBERS, |node| reduce(node, Product)),
    KernelRow::new("Max", REALS, |node| reduce(node, MaxOrNan)),
    KernelRow::new("Min", REALS, |node| reduce(node, MinOrNan)),
    KernelRow::new("All", TRUTHS, |node| reduce(node, All)),
    KernelRow::new("Any", TRUTHS, |node| reduce(node, Any)),
    KernelRow::new("Mean", NUMBERS, mean),
    KernelRow::new("ArgMax", REALS.and(&[Bool]), |node| position(node, PositionOf::Largest)),
    KernelRow::new("ArgMin", REALS.and(&[Bool]), |node| position(node, PositionOf::Smallest)),
    KernelRow::new("Cumsum", NUMBERS, |node| scan(node, Sum)),
    KernelRow::new("Cumprod", NUMBERS, |node| scan(node, Product)),
    KernelRow::new("CumulativeLogsumexp", FLOATS, running_log_sum),
    KernelRow::new("SegmentSum", NUMBERS, |node| sorted(node, Sum)),
    KernelRow::new("SegmentProd", NUMBERS, |node| sorted(node, Product)),
    KernelRow::new("SegmentMax", REALS, |node| sorted(node, MaxOrNan)),
    KernelRow::new("SegmentMin", REALS, |node| sorted(node, MinOrNan)),
    KernelRow::new("SegmentMean", NUMBERS, segment_mean),
    KernelRow::new("UnsortedSegmentSum", NUMBERS, |node| unsorted(node, Sum)),
    KernelRow::new("UnsortedSegmentProd", NUMBERS, |node| unsorted(node, Product)),
    KernelRow::new("UnsortedSegmentMax", REALS, |node| unsorted(node, MaxOrNan)),
    KernelRow::new("UnsortedSegmentMin", REALS, |node| unsorted(node, MinOrNan)),
];

/// The type of the first input, or a wider one if it is among these.
fn working_type(node: &KernelNode, narrow: Types) -> Result<ElementType> {
    element(node).map(|element| if narrow.contains(element) { wider(element) } else { element })
}

/// Lowers to a form that takes a tensor and axes, and that works in a wider type than these.
fn widened(node: &mut KernelNode, form: Form, narrow: Types) -> Result<()> {
    let (input, axes, element) = (node.input(0)?, node.input(1)?, working_type(node, narrow)?);
    let input = node.cast(input, element);
    lower_through(node, form, &[input, axes], element)
}

fn reduce(node: &mut KernelNode, reduction: Reduction) -> Result<()> {
    widened(node, Reduce { reduction, keep_dims: node.op.get("keep_dims")? }.into(), HALVES)
}

fn mean(node: &mut KernelNode) -> Result<()> {
    widened(node, Mean { keep_dims: node.op.get("keep_dims")? }.into(), NARROW)
}

fn position(node: &mut KernelNode, form: PositionOf) -> Result<()> {
    let found = if node.output_info(0)?.element == I64 { I64 } else { I32 };
    let inputs = [node.input(0)?, node.input(1)?];
    lower_through(node, form.into(), &inputs, found)
}

fn scan(node: &mut KernelNode, reduction: Reduction) -> Result<()> {
    let (exclusive, reverse) = (node.op.get("exclusive")?, node.op.get("reverse")?);
    node.lower_to(Scan { reduction, exclusive, reverse })
}

fn running_log_sum(node: &mut KernelNode) -> Result<()> {
    let (exclusive, reverse) = (node.op.get("exclusive")?, node.op.get("reverse")?);
    widened(node, RunningLogSum { exclusive, reverse }.into(), HALVES)
}

/// A [`Scan`] by [`LogSumExp`].
struct RunningLogSum {
    exclusive: bool,
    reverse: bool,
}

impl Op for RunningLogSum {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let element = node.input(0)?.element;
        let kernel = with_element!(element, [f32, f64], |T| Scan::kernel::<LogSumExp<T>>())?;
        plan_scan(node, kernel, self.exclusive, self.reverse)
    }
}

/// The logarithm of the sum of `e` to each element.
pub struct LogSumExp<T>(PhantomData<T>);

macro_rules! log_sum_exp {
    ($($float:ty: $log_1p:path, $exp:path;)*) => {$(
        impl Fold for LogSumExp<$float> {
            type Input = $float;
            type Total = $float;
            const IDENTITY: $float = <$float>::NEG_INFINITY;

            #[inline(always)]
            fn lift(value: $float) -> $float {
                value
            }

            #[inline(always)]
            fn merge(a: $float, b: $float) -> $float {
                // Equal infinities have no difference.
                let gap = if a == b { 0.0 } else { (a - b).abs() };
                a.max(b) + $log_1p($exp(-gap))
            }
        }
    )*};
}

log_sum_exp! { f32: math::log_1p, math::exp; f64: libm::log1p, libm::exp; }

fn sorted(node: &mut KernelNode, reduction: Reduction) -> Result<()> {
    let (data, ids) = (node.input(0)?, node.input(1)?);
    let count = node.compute(CountSegments, [ids], I64);
    node.lower_with(ReduceSortedSegments(reduction), [data, ids, count])
}

fn unsorted(node: &mut KernelNode, reduction: Reduction) -> Result<()> {
    let (data, ids, count) = (node.input(0)?, node.input(1)?, node.input(2)?);
    let wide = wider(node.info(ids).element);
    let ids = node.cast(ids, wide);
    node.lower_with(ReduceSegments(reduction), [data, ids, count])
}

fn segment_mean(node: &mut KernelNode) -> Result<()> {
    let (data, ids, element) = (node.input(0)?, node.input(1)?, working_type(node, NARROW)?);
    let (data, ids) = (node.cast(data, element), node.cast(ids, I64));
    let count = node.compute(CountSegments, [ids], I64);
    let sums = node.compute(ReduceSegments(Sum), [data, ids, count], element);
    let divisors = node.compute(Divisors, [ids, sums], I32);
    let divisors = node.cast(divisors, element);
    lower_through(node, Binary::new(&Div).into(), &[sums, divisors], element)
}

/// Inputs: sorted int64 ids, and the sums of their segments. The output broadcasts to the sums, and
/// holds the length of each segment, or 1 for an empty one.
struct Divisors;

impl Op for Divisors {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (ids, mut shape) = (node.input(0)?, node.input(1)?.shape);
        shape.iter_mut().skip(1).for_each(|size| *size = 1);
        let output = node.output(0, I32, &shape)?;
        node.emit(kernel!(divisors), &(), &[ids.storage], &[output.storage])
    }
}

/// Writes the length of each run of equal ids to the place that they name, and 1 elsewhere.
pub fn divisors(call: &mut Call) -> core::result::Result<(), Fault> {
    let divisors = call.output::<i32>(0);
    divisors.fill(1);
    for run in call.input::<i64>(0).chunk_by(i64::eq) {
        let divisor = usize::try_from(run[0]).ok().and_then(|id| divisors.get_mut(id));
        *divisor.ok_or(Fault::at("a segment id is out of range", run[0]))? = run.len() as i32;
    }
    Ok(())
}
