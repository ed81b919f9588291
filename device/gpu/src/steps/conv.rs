//! Convolutions and matrix products: one shader packs the filters, and another sweeps them.
//!
//! A packed filter is rows of vectors, with a vector for each *slice* of four output channels. The
//! rows of its weights come in the order that they are read, and then those of its bias and scales.

use flexlite_runtime::ElementType::{self, F32, I32, U8};
use flexlite_runtime::kernels::conv::{Filter, Geometry, Rounding};
use flexlite_runtime::steps::conv::{Finish, Reference, Stack};
use flexlite_runtime::{Result, unsupported};

use super::check_turns;
use crate::dispatch::{Code, Value, Writes};
use crate::flow::Step;

/// Fails unless a thread can make all the products of one result.
pub fn check_filter(filter: &Filter) -> Result<()> {
    let taps = u64::from(filter.height) * u64::from(filter.width);
    check_turns(taps.saturating_mul(u64::from(filter.depth.div_ceil(4)) + 3))
}

/// Fails unless a shader can walk this many axes of matrices.
pub fn check_stacks(axes: usize) -> Result<()> {
    if axes <= 4 { Ok(()) } else { Err(unsupported!("the GPU takes matrices in at most 6 axes")) }
}

/// How a filter is packed.
struct Packing {
    filter: Filter,
    element: ElementType,
    /// Whether each output channel has an input channel to itself. They then count as one group.
    is_depthwise: bool,
    group_outputs: u32,
    slices: u32,
    /// The rows of weights for one tap.
    tap_rows: u32,
}

impl Packing {
    fn new(filter: Filter, element: ElementType) -> Self {
        let is_depthwise = filter.depth == 1 && filter.groups == filter.outputs;
        let groups = if is_depthwise { 1 } else { filter.groups };
        let group_outputs = filter.outputs / groups;
        // A vector holds four floats, or four words of four bytes each.
        let tap_rows = match element {
            _ if is_depthwise => 1,
            F32 => filter.depth.next_multiple_of(4),
            _ => filter.depth.div_ceil(4),
        };
        let slices = groups * group_outputs.div_ceil(4);
        Self { filter, element, is_depthwise, group_outputs, slices, tap_rows }
    }

    fn weight_rows(&self) -> u32 {
        self.filter.height * self.filter.width * self.tap_rows
    }

    /// The vectors of one packed filter.
    fn vectors(&self) -> u64 {
        let others = if self.element == F32 { 1 } else { 3 };
        u64::from(self.weight_rows() + others) * u64::from(self.slices)
    }

    /// The type that shaders read and write a packed filter as.
    fn words(&self) -> ElementType {
        if self.element == F32 { F32 } else { I32 }
    }

    /// What both shaders know of it.
    fn code(&self, parts: &[&str], finish: &Finish) -> Code {
        let code = Code::new(parts).constant("IS_DEPTHWISE", self.is_depthwise).sizes([
            ("depth", self.filter.depth),
            ("group_outputs", self.group_outputs),
            ("group_slices", self.group_outputs.div_ceil(4)),
            ("slices", self.slices),
            ("weight_rows", self.weight_rows()),
            ("vectors", self.vectors() as u32),
        ]);
        // uint8 becomes int8, which GPUs multiply four at a time.
        let offset = if self.element == U8 { 128 } else { 0 };
        code.field("offset", offset)
            .field("input_zero", finish.quantized.input_zero - offset)
            .field("filter_zero", finish.quantized.filter_zero - offset)
    }

    fn emit(&self, step: &mut Step, filters: u64, finish: &Finish) -> Value {
        let Filter { outputs, output_stride, tap_stride, depth_stride, .. } = self.filter;
        let own = match self.element {
            F32 => include_str!("../wgsl/pack_floats.wgsl"),
            _ => include_str!("../wgsl/pack_bytes.wgsl"),
        };
        let is_by_channel = |position, size| step.input_len(position) == outputs as usize * size;
        let mut code = self.code(&[include_str!("../wgsl/pack.wgsl"), own], finish).sizes([
            ("count", self.filter.count() as u32),
            ("output_stride", output_stride),
            ("tap_stride", tap_stride),
            ("depth_stride", depth_stride),
            ("tap_rows", self.tap_rows),
            ("bias_stride", is_by_channel(3, 4).into()),
            ("scale_stride", 2 * u32::from(is_by_channel(4, 8))),
        ]);
        code = code.input("weights", step.input(1), self.element);
        code = code.input("bias", step.input(3), self.words());
        if self.element != F32 {
            code = code.input("scales", step.input(4), I32);
        }
        let vectors = filters.saturating_mul(self.vectors());
        let packed = step.temporary(vectors.saturating_mul(16).min(1 << 60));
        let output = (packed, self.words(), Writes::Everything);
        step.emit(("pack", code), vectors as u32, output).packs = true;
        Value::Computed(packed)
    }
}

pub fn convolve(step: &mut Step, element: ElementType) -> Result<()> {
    let Reference { geometry, finish } = step.params()?;
    let (Geometry { rows, columns, filter, .. }, stacks) = (geometry, step.list::<Stack>(2)?);
    check_filter(&filter).and(check_stacks(stacks.len()))?;
    let packing = Packing::new(filter, element);
    let later = stacks.iter().map(|it| u64::from(it.size - 1) * u64::from(it.filter_stride));
    let packed = packing.emit(step, 1 + later.sum::<u64>(), &finish);

    let by_axis = |number: &dyn Fn(&Stack) -> u32| {
        std::array::from_fn::<_, 4, _>(|axis| stacks.iter().rev().nth(axis).map_or(1, number))
    };
    let own = match element {
        F32 => include_str!("../wgsl/conv_floats.wgsl"),
        _ => include_str!("../wgsl/conv_bytes.wgsl"),
    };
    let group_inputs = if packing.is_depthwise { filter.outputs } else { filter.depth };
    let (pixels, writes_groups) =
        (geometry.pixels() as u32, packing.group_outputs.is_multiple_of(4));
    let code = packing
        .code(&[include_str!("../wgsl/conv.wgsl"), own], &finish)
        .constant("READS_GROUPS", group_inputs % 4 == 0)
        .constant("STACKS", if stacks.is_empty() { "0u" } else { "4u" })
        .declare(match writes_groups {
            true => "fn put(at: u32, count: u32, results: Sums) { store(at / 4u, results); }",
            false => {
                "fn put(at: u32, count: u32, results: Sums) {
                    if count > #u { store(at + #u, results[#]); }
                }"
            }
        })
        .axis("rows", rows)
        .axis("columns", columns)
        .sizes([
            ("pixels", pixels),
            ("inputs", filter.inputs() as u32),
            ("outputs", filter.outputs),
        ])
        .field("input_count", geometry.input_count() as u32)
        .field("stack_sizes", by_axis(&|stack| stack.size))
        .field("input_strides", by_axis(&|stack| stack.input_stride))
        .field("filter_strides", by_axis(&|stack| stack.filter_stride))
        .input("input", step.input(0), packing.words())
        .input("packed", packed, packing.words());
    let (activation, quantized) = (finish.afterwards.first, finish.quantized);
    let middle = if element == U8 { 128 } else { 0 };
    let code = match element {
        F32 => code.field("min", activation.min).field("max", activation.max),
        _ => code
            .constant("ROUNDS_ONCE", quantized.rounding == Rounding::ONCE)
            .constant("HAS_FILTER_ZERO", quantized.filter_zero != middle)
            .field("output_zero", quantized.output_zero)
            .bounds(quantized.bounds),
    };
    let products: u32 = stacks.iter().map(|stack| stack.size).product();
    let output = step.output(element, step.count(element));
    let writes = if writes_groups { Writes::Everything } else { Writes::Elements };
    let name = if packing.is_depthwise { "depthwise" } else { "convolve" };
    let threads = products * pixels.div_ceil(4) * packing.slices;
    step.emit((name, code), threads, (output, element, writes));
    Ok(())
}
