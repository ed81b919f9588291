//! Ops on what holds tensors: variables, lists, arrays, stacks, maps, optionals and tables.

pub mod array;
pub mod list;
pub mod map;
pub mod optional;
pub mod stack;
pub mod table;
#[cfg(feature = "files")]
pub mod table_file;
pub mod update;
pub mod variable;

use alloc::boxed::Box;

use flexlite_device::{KernelNode, tensorflow::ShapeAttribute};
use flexlite_runtime::list::PartialShape;
use flexlite_runtime::{DynamicCall, DynamicOp, ElementType, Error, Form, Mobility, Result, Types};

/// What can be cut into items and put together again.
const ITEMS: Types = Types::PLAIN.and(&[ElementType::String, ElementType::Variant]);

type Run = dyn Fn(&mut DynamicCall) -> Result<()> + Send + Sync;

/// An op on a container. A rehearsal goes on past it if its outputs are scalars.
struct Access {
    run: Box<Run>,
    gives_scalars: bool,
    mobility: Mobility,
}

impl DynamicOp for Access {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        (self.run)(call)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        if !self.gives_scalars {
            return Err(Error::undetermined());
        }
        (0..call.output_count()).try_for_each(|position| {
            call.placeholder(position, call.output_info(position)?.element, &[])
        })
    }

    fn mobility(&self) -> Mobility {
        self.mobility
    }
}

/// Lowers an op whose outputs, if it has any, are scalars.
pub(super) fn scalars(
    node: &mut KernelNode,
    run: impl Fn(&mut DynamicCall) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    access(node, Box::new(run), true)
}

/// Lowers an op whose outputs take their shapes from what a container holds.
fn contents(
    node: &mut KernelNode,
    run: impl Fn(&mut DynamicCall) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    access(node, Box::new(run), false)
}

fn access(node: &mut KernelNode, run: Box<Run>, gives_scalars: bool) -> Result<()> {
    let mobility = if node.outputs.is_empty() { Mobility::Fixed } else { Mobility::InOrder };
    node.lower_to(Form::dynamic(Access { run, gives_scalars, mobility }))
}

fn shape_attribute(node: &KernelNode, name: &str) -> Result<PartialShape> {
    node.op.get::<ShapeAttribute>(name)?.checked()
}
