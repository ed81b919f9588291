//! Ops on lookup [`Table`]s.

use crate::resources::{Name, ResourceId, Resources};
use crate::shape::Shape;
use crate::table::{Table, TableKind};
use crate::{DynamicCall, DynamicOp, ElementType, Error, Result, ensure};

/// Gives a handle to the table of this name, which starts empty.
pub struct TableHandle {
    /// Its name.
    pub name: Name,
    /// What it holds. Every node that names the table must agree.
    pub kind: TableKind,
    /// The shape of the handle.
    pub shape: Shape,
}

impl DynamicOp for TableHandle {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        self.kind.check()?;
        let (budget, resources) = (call.budget().clone(), Resources::of(call));
        let id = resources.named(&self.name, || Table::new(self.kind.clone(), &budget));
        let is_alike = *resources.get::<Table>(id)?.kind() == self.kind;
        ensure!(is_alike, "another node gives the table other types");
        id.output(call, 0, &self.shape)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }
}

/// Inputs: a handle, keys and a default. Gives the keys' values.
pub struct TableFind {
    /// Whether values are known to be scalars, so that the output has the shape of the keys.
    pub has_scalar_values: bool,
}

impl DynamicOp for TableFind {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (id, keys, default) =
            (ResourceId::of(&call.input(0)?)?, call.input(1)?, call.input(2)?);
        let (resources, pool) = call.invocation.session.shared_with_pool::<Resources>();
        let values = resources.get::<Table>(id)?.find(&keys, &default, pool)?;
        call.set_output(0, values)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        if !self.has_scalar_values {
            return Err(Error::undetermined());
        }
        call.placeholder(0, call.input(2)?.element(), call.input(1)?.shape())
    }
}

/// Inputs: a handle, keys and their values. See [`Table::import`].
pub struct TableImport;

impl DynamicOp for TableImport {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (keys, values) = (call.input(1)?, call.input(2)?);
        table(call)?.import(&keys, &values)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        let (keys, values) = (call.input(1)?, call.input(2)?);
        let fits = values.shape().starts_with(keys.shape());
        ensure!(fits, "{values} does not have a value for each of {keys}");
        Ok(())
    }
}

/// Input: a handle. Gives the number of keys, as one int64 of this shape.
pub struct TableSize(pub Shape);

impl DynamicOp for TableSize {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let size = table(call)?.size() as i64;
        call.output(0, &self.0).map(|output| output.fill(size))
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        call.placeholder(0, ElementType::I64, &self.0)
    }
}

/// The table that the first input names.
pub fn table<'a>(call: &'a mut DynamicCall) -> Result<&'a mut Table> {
    let id = ResourceId::of(&call.input(0)?)?;
    Resources::of(call).get(id)
}
