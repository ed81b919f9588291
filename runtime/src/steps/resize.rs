//! Steps that resize images.

use core::ops::{Add, Mul};

use flexlite_kernels::resize::{self, Blended, Weight, bilinear};

use crate::{Call, Fault};

/// Copies the nearest pixels.
pub fn nearest(call: &mut Call) -> Result<(), Fault> {
    resize::nearest(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Blends the nearest pixels, one by one.
pub fn plain_bilinear<T, W>(call: &mut Call) -> Result<(), Fault>
where
    T: Blended<W>,
    W: Weight + Add<Output = W> + Mul<Output = W>,
{
    bilinear::plainly::<T, W>(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Blends bytes with float weights, which round as in [`plain_bilinear`]. Output 1 is scratch.
pub fn bilinear_in_order(call: &mut Call) -> Result<(), Fault> {
    bilinear::in_order(call.cpu, call.params(), call.input(0), call.output(0), call.output(1));
    Ok(())
}

/// Blends the nearest pixels, row by row. Output 1 is scratch.
pub fn bilinear<T: Blended<W>, W: Weight>(call: &mut Call) -> Result<(), Fault> {
    let (output, scratch) = (call.output(0), call.output(1));
    bilinear::separably::<T, W>(call.cpu, call.params(), call.input(0), output, scratch);
    Ok(())
}
