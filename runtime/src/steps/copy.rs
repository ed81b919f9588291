//! Steps that move data.

use crate::{Call, Fault};

/// Copies the input to the output.
pub fn bytes(call: &mut Call) -> Result<(), Fault> {
    call.output::<u8>(0).copy_from_slice(call.input(0));
    Ok(())
}
