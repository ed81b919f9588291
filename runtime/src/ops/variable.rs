//! Resource variables. Reading and assigning pass handles, and copy no data.

use crate::resources::{Name, Resource, ResourceId, Transient};
use crate::{DynamicCall, DynamicOp, ElementType, Error, Mobility, Pool, Result, Tensor};
use crate::{ensure, invalid, shape};

/// A tensor that lasts between invokes.
#[derive(Default)]
pub struct Variable {
    /// `None` until it is first assigned.
    pub value: Option<Tensor>,
}

impl Resource for Variable {
    const KIND: &'static str = "variable";
}

impl Transient for Variable {
    fn release(&mut self, pool: &mut Pool) {
        pool.vacate(&mut self.value);
    }
}

impl Variable {
    /// The variable that the input at this position names. Old models name one by an int32.
    pub fn of<'a>(call: &'a mut DynamicCall, position: usize) -> Result<&'a mut Self> {
        let (inputs, resources, pool) = call.inputs_with_resources();
        let handle = inputs.get(position)?;
        let id = match handle.element() {
            ElementType::I32 => {
                resources.named(&Name::Numbered(handle.scalar()?), pool, Self::default)?
            }
            _ => ResourceId::of(handle)?,
        };
        resources.get(id)
    }

    /// Its value, which it must have by now.
    pub fn assigned(&mut self) -> Result<&mut Tensor> {
        self.value.as_mut().ok_or_else(|| invalid!("the variable is read before it is assigned"))
    }
}

/// Gives a handle to the variable of this name.
pub struct VariableHandle(pub Name);

impl DynamicOp for VariableHandle {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        // A variable is never removed, so its handle stays the same.
        call.with_state(Option::<Tensor>::default, |call, handle| {
            let handle = match handle {
                Some(handle) => handle,
                None => {
                    let (_, resources, pool) = call.inputs_with_resources();
                    let id = resources.named(&self.0, pool, Variable::default)?;
                    handle.insert(id.handle(&[], pool)?)
                }
            };
            call.set_output(0, handle.clone())
        })
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }
}

/// Input: a handle. Gives the variable's value.
pub struct ReadVariable {
    /// The value's shape, if the model fixes it.
    pub shape: Option<shape::Shape>,
}

impl DynamicOp for ReadVariable {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let value = Variable::of(call, 0)?.assigned()?.clone();
        call.set_output(0, value)
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        check_handle(call)?;
        let shape = self.shape.as_ref().ok_or_else(Error::undetermined)?;
        call.placeholder(0, call.output_info(0)?.element, shape)
    }
}

/// Inputs: a handle, and the variable's new value, which may have any shape.
pub struct AssignVariable;

impl DynamicOp for AssignVariable {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let value = call.take_input(1)?;
        if let Some(old) = Variable::of(call, 0)?.value.replace(value) {
            call.pool().recycle(old);
        }
        Ok(())
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        check_handle(call)?;
        call.input(1).map(drop)
    }
}

fn check_handle(call: &DynamicCall) -> Result<()> {
    let handle = call.input(0)?;
    ensure!(handle.count() == 1, "expected one handle, not {handle}");
    Ok(())
}
