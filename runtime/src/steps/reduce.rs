//! Steps that fold along axes, and that turn sums into means.

use core::ops::Div;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_kernels::activation::Bounds;
use flexlite_kernels::fold::{self, Fold};
use flexlite_kernels::number::{Convert, Number};
use flexlite_kernels::rescale::Multiplier;

use crate::{Call, Fault};

/// Folds windows along one axis.
pub fn pass<F: Fold>(call: &mut Call) -> Result<(), Fault> {
    fold::fold::<F>(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Divides sums by the count in the parameters. Integers round towards zero.
pub fn divide<S: Number + Div<Output = S>, T: Convert>(call: &mut Call) -> Result<(), Fault> {
    let count: S = call.params::<u32>().convert();
    for (mean, &sum) in call.output::<T>(0).iter_mut().zip(call.input::<S>(0)) {
        *mean = (sum / count).convert();
    }
    Ok(())
}

/// How quantised totals reach the output's scale.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Requantize {
    /// What is taken off first, for the input's zero point.
    pub offset: i32,
    /// The scale.
    pub multiplier: Multiplier,
    /// The output's zero point.
    pub zero_point: i32,
    /// The range of the output's type.
    pub bounds: Bounds,
}

impl Requantize {
    #[inline(always)]
    fn place<T: Convert>(&self, scaled: i32) -> T {
        self.bounds.apply(scaled.wrapping_add(self.zero_point)).convert()
    }
}

/// Brings quantised sums to the output's scale.
pub fn requantize<T: Convert>(call: &mut Call) -> Result<(), Fault> {
    let scale = *call.params::<Requantize>();
    let (sums, output) = (call.input::<i32>(0), call.output::<T>(0));
    call.cpu.vectorized(
        #[inline(always)]
        || {
            for (output, sum) in output.iter_mut().zip(sums) {
                *output = scale.place(scale.multiplier.apply(sum.wrapping_sub(scale.offset)));
            }
        },
    );
    Ok(())
}

/// Multiplies quantised elements, and rescales after each, so their order matters. Inputs 1 and 2
/// hold the size and stride of each kept and each reduced axis.
pub fn quantized_product<T: Convert>(call: &mut Call) -> Result<(), Fault> {
    let (scale, input) = (call.params::<Requantize>(), call.input::<T>(0));
    let (kept, reduced) = (call.input::<[u32; 2]>(1), call.input::<[u32; 2]>(2));
    let offset = |axes: &[[u32; 2]], index: u32| {
        let step = |(rest, offset), &[size, stride]: &[u32; 2]| {
            (rest / size, offset + rest % size * stride)
        };
        axes.iter().rfold((index, 0u32), step).1 as usize
    };
    let count = reduced.iter().map(|[size, _]| size).product();
    for (output, position) in call.output::<T>(0).iter_mut().zip(0..) {
        let input = &input[offset(kept, position)..];
        let factors = (0..count).map(|index| input[offset(reduced, index)].convert::<i32>());
        let product = factors
            .map(|factor| i64::from(factor - scale.offset))
            .reduce(|product, factor| scale.multiplier.apply_i64(product * factor).into());
        *output = scale.place(scale.multiplier.apply_i64(product.unwrap_or(1)));
    }
    Ok(())
}

/// A walk along the middle axis of a tensor that is seen as `[outer, length, inner]`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scan {
    /// The length of the axis.
    pub length: u32,
    /// The elements at each position of the axis.
    pub inner: u32,
    /// 1 if each total leaves out its own element.
    pub is_exclusive: u32,
    /// 1 to walk backwards.
    pub is_reversed: u32,
}

/// Writes running totals, which have the type of the elements.
pub fn scan<F: Fold>(call: &mut Call) -> Result<(), Fault> {
    scan_planes(call, size_of::<F::Total>(), |scan, input, output| {
        scan_plane::<F>(scan, cast_slice(input), cast_slice_mut(output));
    });
    Ok(())
}

fn scan_planes(call: &mut Call, size: usize, work: fn(&Scan, &[u8], &mut [u8])) {
    let (scan, input) = (call.params::<Scan>(), call.input::<u8>(0));
    let plane = scan.length as usize * scan.inner as usize * size;
    call.cpu.split(call.output::<u8>(0), plane, plane / size, |first, output| {
        for (input, output) in input[first * plane..].chunks(plane).zip(output.chunks_mut(plane)) {
            work(scan, input, output);
        }
    });
}

fn scan_plane<F: Fold>(scan: &Scan, input: &[F::Input], output: &mut [F::Total]) {
    let (length, inner) = (scan.length as usize, scan.inner as usize);
    let start = |row: usize| inner * if scan.is_reversed == 1 { length - 1 - row } else { row };
    if inner == 1 {
        let mut total = F::IDENTITY;
        for at in (0..length).map(start) {
            let next = F::merge(total, F::lift(input[at]));
            (output[at], total) = (if scan.is_exclusive == 1 { total } else { next }, next);
        }
        return;
    }
    output[start(0)..][..inner].fill(F::IDENTITY);
    for row in scan.is_exclusive as usize..length {
        let (from, to) = (start(row.saturating_sub(1)), start(row));
        output.copy_within(from..from + inner, to);
        let values = &input[if scan.is_exclusive == 1 { from } else { to }..];
        fold::accumulate::<F>(&mut output[to..][..inner], values);
    }
}

/// Merges the scalar input into each element of the output.
pub fn merge_scalar<F: Fold>(call: &mut Call) -> Result<(), Fault> {
    let scalar = F::lift(call.input::<F::Input>(0)[0]);
    call.output::<F::Total>(0).iter_mut().for_each(|total| *total = F::merge(scalar, *total));
    Ok(())
}
