//! Element-wise ops and their gradients, reductions, sequences and quantisation.

pub mod complex;
pub mod elementwise;
pub mod functions;
pub mod levels;
mod logic;
pub mod quantize;
pub mod reduce;
pub mod sequences;

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{self, *};
use flexlite_runtime::type_sets::{COMPLEX, FLOATS, INTEGERS, NUMBERS, REALS, TRUTHS};
use flexlite_runtime::{Result, Types};

const FRACTIONS: Types = FLOATS.and(&[Complex64, Complex128]);

/// The type of the op's first input.
fn element(node: &KernelNode) -> Result<ElementType> {
    Ok(node.input_info(0)?.element)
}
