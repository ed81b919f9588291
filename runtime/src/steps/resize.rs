//! Steps that resize images.

use flexlite_kernels::resize::{self, Interpolated};

use crate::{Call, Fault};

/// Copies the nearest pixels.
pub fn nearest(call: &mut Call) -> Result<(), Fault> {
    resize::nearest(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// Blends the nearest pixels. Output 1 is scratch.
pub fn bilinear<T: Interpolated>(call: &mut Call) -> Result<(), Fault> {
    resize::bilinear::<T>(call.cpu, call.params(), call.input(0), call.output(0), call.output(1));
    Ok(())
}
