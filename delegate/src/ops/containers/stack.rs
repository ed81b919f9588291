//! Stacks, which last for one invoke.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::list::{PartialShape, TensorList};
use flexlite_runtime::resources::{Resource, ResourceId, Transient};
use flexlite_runtime::{DynamicCall, Pool, Result, Tensor, Types, invalid};

use super::{contents, scalars};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("StackV2", Types::ANY, new),
    KernelRow::new("StackPushV2", Types::ANY, |node| contents(node, push)),
    KernelRow::new("StackPopV2", Types::ANY, |node| contents(node, pop)),
    KernelRow::new("StackCloseV2", Types::ANY, |node| scalars(node, close::<Stack>)),
];

/// Holds a list while it is open.
#[derive(Default)]
struct Stack(Option<Tensor>);

impl Resource for Stack {
    const KIND: &'static str = "open stack";
}

impl Transient for Stack {
    fn release(&mut self, pool: &mut Pool) {
        pool.vacate(&mut self.0);
    }
}

impl Stack {
    fn list(&mut self, pool: &mut Pool) -> Result<&mut TensorList> {
        TensorList::edit(self.0.as_mut().expect("only a released stack has no list"), pool)
    }
}

fn new(node: &mut KernelNode) -> Result<()> {
    let element = node.op.get("elem_type")?;
    scalars(node, move |call| {
        let (inputs, resources, pool) = call.inputs_with_resources();
        let list = TensorList::build((element, PartialShape::default()), 0, pool, |list, _| {
            inputs.int(0).map(|most| list.most = most.try_into().unwrap_or(usize::MAX))
        })?;
        let (id, stack) = resources.add_transient(pool, Stack::default)?;
        stack.0 = Some(list);
        id.output(call, 0, &[])
    })
}

fn push(call: &mut DynamicCall) -> Result<()> {
    let (stack, mut inputs, pool) = call.resource::<Stack>()?;
    let item = inputs.take(1)?;
    stack.list(pool)?.push(item.clone(), pool)?;
    call.set_output(0, item)
}

fn pop(call: &mut DynamicCall) -> Result<()> {
    let (stack, _, pool) = call.resource::<Stack>()?;
    let item = stack.list(pool)?.pop().ok().flatten();
    call.set_output(0, item.ok_or_else(|| invalid!("the stack is empty"))?)
}

/// Removes the resource that the first input names, which must have this type.
pub(super) fn close<T: Resource>(call: &mut DynamicCall) -> Result<()> {
    let (inputs, resources, pool) = call.inputs_with_resources();
    let id = ResourceId::of(inputs.get(0)?)?;
    resources.get::<T>(id)?;
    resources.remove(id, pool)
}
