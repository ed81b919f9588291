//! Ops on lookup [`Table`]s.

use crate::resources::{Name, ResourceId};
use crate::shape::Shape;
use crate::table::{Table, TableKind};
use crate::{DynamicCall, DynamicOp, ElementType, Error, Mobility, Result, ensure};

/// Gives a handle to the table of this name, which starts empty.
pub struct TableHandle {
    /// Its name.
    pub name: Name,
    /// What it holds. Every node that names the table must agree.
    pub kind: TableKind,
    /// The shape of the handle.
    pub shape: Shape,
}

impl TableHandle {
    /// The table, which is made on first use.
    pub fn open<'a>(&self, call: &'a mut DynamicCall) -> Result<(ResourceId, &'a mut Table)> {
        self.kind.check()?;
        let (_, resources, pool) = call.inputs_with_resources();
        let id =
            resources.named(&self.name, pool, || Table::new(self.kind.clone(), pool.budget()))?;
        let table = resources.get::<Table>(id)?;
        ensure!(*table.kind() == self.kind, "another node gives the table other types");
        Ok((id, table))
    }
}

impl DynamicOp for TableHandle {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        self.open(call)?.0.output(call, 0, &self.shape)
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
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
        let (table, inputs, pool) = call.resource::<Table>()?;
        let values = table.find(inputs.get(1)?, inputs.get(2)?, pool)?;
        call.set_output(0, values)
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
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
        let (table, inputs, _) = call.resource::<Table>()?;
        table.import(inputs.get(1)?, inputs.get(2)?, false)
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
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
        let size = call.resource::<Table>()?.0.size() as i64;
        call.output(0, &self.0).map(|output| output.fill(size))
    }

    fn mobility(&self) -> Mobility {
        Mobility::InOrder
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        call.placeholder(0, ElementType::I64, &self.0)
    }
}
