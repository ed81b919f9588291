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
use flexlite_runtime::ops::elementwise::Cast;
use flexlite_runtime::{Form, Result, TensorId, Types};

const FLOATS: Types = Types::of(&[F16, Bf16, F32, F64]);
const INTEGERS: Types = Types::of(&[I8, I16, I32, I64, U8, U16, U32, U64]);
const REALS: Types = INTEGERS.and(&[F16, Bf16, F32, F64]);
const COMPLEX: Types = Types::of(&[Complex64, Complex128]);
const FRACTIONS: Types = FLOATS.and(&[Complex64, Complex128]);
const NUMBERS: Types = REALS.and(&[Complex64, Complex128]);
const TRUTHS: Types = Types::of(&[Bool]);

/// The type of the op's first input.
fn element(node: &KernelNode) -> Result<ElementType> {
    Ok(node.input_info(0)?.element)
}

/// A tensor in this type.
fn cast(node: &mut KernelNode, id: TensorId, element: ElementType) -> TensorId {
    if node.info(id).element == element { id } else { node.compute(Cast, [id], element) }
}

/// Computes the op's output by a form that gives this type, and a cast if that is not the output's.
fn lower_through(
    node: &mut KernelNode,
    form: Form,
    inputs: &[TensorId],
    element: ElementType,
) -> Result<()> {
    if node.output_info(0)?.element == element {
        return node.lower_with(form, inputs.to_vec());
    }
    let result = node.compute(form, inputs.to_vec(), element);
    node.lower_with(Cast, [result])
}
