//! What the ops on strings, sparse tensors and ragged tensors share. The sizes of their outputs
//! depend on data, so they build them in working space that lasts between invokes.

mod column;
mod pace;
mod splits;
mod values;

use alloc::{boxed::Box, string::String};

use flexlite_device::KernelNode;
use flexlite_runtime::{
    CountedVec, DynamicCall, DynamicOp, ElementType, Error, Form, Result, Tensor, Types, invalid,
};

pub use self::column::{Column, Elements};
pub use self::pace::Pace;
pub use self::splits::{Indices, group_by, set_sparse_indices};
#[cfg(feature = "files")]
pub use self::values::one_string;
pub use self::values::{excerpt, number_reader, scalar_string};

/// The types that an op can move without knowing what they mean.
pub const MOVABLE: Types = Types::PLAIN.and(&[ElementType::String]);

/// Working space. An op finds it empty, with its column set to strings.
pub struct Scratch {
    /// The output being built.
    pub column: Column,
    /// Where each row of that output starts, and where the last ends.
    pub splits: CountedVec<i64>,
    /// A second list, such as an order or the splits of another axis.
    pub positions: CountedVec<i64>,
    /// A number being spelled.
    pub digits: String,
}

type Run = dyn Fn(&mut DynamicCall, &mut Scratch) -> Result<()> + Send + Sync;

struct Pure {
    run: Box<Run>,
    keeps_shape: bool,
}

impl DynamicOp for Pure {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let kept = call.invocation.session.shared::<Option<Box<Scratch>>>().take();
        let mut scratch = kept.unwrap_or_else(|| {
            Box::new(Scratch {
                column: Column::new(call.budget()),
                splits: CountedVec::new(call.budget()),
                positions: CountedVec::new(call.budget()),
                digits: String::new(),
            })
        });
        scratch.column.start(ElementType::String);
        scratch.splits.clear();
        scratch.positions.clear();
        // After an error it is dropped, since it may have grown to the memory limit.
        (self.run)(call, &mut scratch)?;
        *call.invocation.session.shared() = Some(scratch);
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        if !self.keeps_shape {
            return Err(Error::undetermined());
        }
        call.placeholder(0, call.output_info(0)?.element, call.input(0)?.shape())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Computes the op by a function of its inputs that sets every output.
pub fn lower(
    node: &mut KernelNode,
    run: impl Fn(&mut DynamicCall, &mut Scratch) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    node.lower_to(Form::dynamic(Pure { run: Box::new(run), keeps_shape: false }))
}

/// [`lower`], for an op whose one output has the shape of its first input.
pub fn lower_map(
    node: &mut KernelNode,
    run: impl Fn(&mut DynamicCall, &mut Scratch) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    node.lower_to(Form::dynamic(Pure { run: Box::new(run), keeps_shape: true }))
}

/// Adds a constant input after the others, so that an attribute serves as its twin op's input does.
pub fn append_strings(node: &mut KernelNode, shape: &[usize], strings: &[&[u8]]) -> Result<()> {
    let strings = Tensor::from_strings(shape, strings, node.budget)?;
    let input = node.constant(strings);
    node.inputs.push(Some(input));
    Ok(())
}

/// The shape of a tensor that must have `N` axes.
pub fn sizes<const N: usize>(tensor: &Tensor) -> Result<[usize; N]> {
    tensor.shape().try_into().map_err(|_| invalid!("expected {N} axes, not {tensor}"))
}

/// Where the element at `position` of shape `full` comes from, in a shape that broadcasts to it.
pub fn broadcast_source(mut position: usize, full: &[usize], source: &[usize]) -> usize {
    let (mut found, mut stride) = (0, 1);
    for (&size, &own) in full.iter().rev().zip(source.iter().rev()) {
        found += if own == 1 { 0 } else { position % size * stride };
        (position, stride) = (position / size, stride * own);
    }
    found
}
