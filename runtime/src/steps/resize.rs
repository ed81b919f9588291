//! Steps that resize images.

use flexlite_kernels::resize;
use flexlite_kernels::resize::bilinear::{self, Blended, Weight};

use crate::{Call, Fault};

/// Copies the nearest pixels.
pub fn nearest(call: &mut Call) -> Result<(), Fault> {
    resize::nearest(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Blends the nearest pixels, one by one.
pub fn plain_bilinear<T: Blended<W>, W: Weight>(call: &mut Call) -> Result<(), Fault> {
    bilinear::plainly::<T, W>(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Blends the nearest pixels, row by row. Output 1 is scratch.
pub fn bilinear<T: Blended<W>, W: Weight>(call: &mut Call) -> Result<(), Fault> {
    let (output, scratch) = (call.output(0), call.output(1));
    bilinear::separably::<T, W>(call.cpu, call.params(), call.input(0), output, scratch);
    Ok(())
}
