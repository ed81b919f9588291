//! Lookup tables.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ops::table::{TableFind, TableHandle, TableSize};
use flexlite_runtime::resources::Name;
use flexlite_runtime::shape::Shape;
use flexlite_runtime::table::{Table, TableKind};
use flexlite_runtime::{DynamicCall, Form, Result, Types, ensure, invalid};

use super::{contents, scalars, shape_attribute};

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("HashTableV2", Types::ANY, |node| new(node, false, Shape::new())),
    KernelRow::new("MutableHashTableV2", Types::ANY, |node| new(node, true, Shape::new())),
    KernelRow::new("MutableHashTableOfTensorsV2", Types::ANY, |node| new(node, true, value_shape(node)?)),
    KernelRow::new("MutableDenseHashTableV2", Types::ANY, new_dense),
    KernelRow::new("InitializeTableV2", Types::ANY, |node| scalars(node, import)),
    KernelRow::new("LookupTableImportV2", Types::ANY, |node| scalars(node, import)),
    KernelRow::new("LookupTableExportV2", Types::ANY, |node| contents(node, export)),
    KernelRow::new("LookupTableInsertV2", Types::ANY, |node| scalars(node, insert)),
    KernelRow::new("LookupTableRemoveV2", Types::ANY, |node| scalars(node, remove)),
    KernelRow::new("LookupTableFindV2", Types::ANY, |node| node.lower_to(Form::dynamic(TableFind { has_scalar_values: false }))),
    KernelRow::new("LookupTableSizeV2", Types::ANY, |node| node.lower_to(Form::dynamic(TableSize(Shape::new())))),
];

fn value_shape(node: &KernelNode) -> Result<Shape> {
    let shape = shape_attribute(node, "value_shape")?;
    shape.complete().ok_or_else(|| invalid!("the value shape {shape} is open"))
}

fn handle(node: &KernelNode, is_mutable: bool, value_shape: Shape) -> Result<TableHandle> {
    let (key, value) = (node.op.get("key_dtype")?, node.op.get("value_dtype")?);
    let kind = TableKind { key, key_shape: Shape::new(), value, value_shape, is_mutable };
    kind.check()?;
    let name = match (node.op.get::<&str>("container")?, node.op.get("shared_name")?) {
        (_, "") => Name::Private { subgraph: node.origin.subgraph, node: node.origin.node },
        (container, name) => Name::Shared { container: container.into(), name: name.into() },
    };
    Ok(TableHandle { name, kind, shape: Shape::new() })
}

fn new(node: &mut KernelNode, is_mutable: bool, value_shape: Shape) -> Result<()> {
    let handle = handle(node, is_mutable, value_shape)?;
    node.lower_to(Form::dynamic(handle))
}

fn new_dense(node: &mut KernelNode) -> Result<()> {
    let TableHandle { name, kind, .. } = handle(node, true, value_shape(node)?)?;
    let (buckets, load): (i64, f32) =
        (node.op.get("initial_num_buckets")?, node.op.get("max_load_factor")?);
    ensure!(
        buckets >= 4 && buckets.count_ones() == 1,
        "{buckets} buckets are not a power of two from 4 up"
    );
    ensure!(load > 0.0 && load < 1.0, "the load factor {load} is not between 0 and 1");
    scalars(node, move |call| {
        let (empty, deleted) = (call.input(0)?, call.input(1)?);
        let kind = TableKind { key_shape: empty.shape().into(), ..kind.clone() };
        let (id, table) =
            TableHandle { name: name.clone(), kind, shape: Shape::new() }.open(call)?;
        table.reserve([&empty, &deleted])?;
        id.output(call, 0, &[])
    })
}

/// Like TensorFlow, this takes a second import of as many keys for a repeat of the first.
fn import(call: &mut DynamicCall) -> Result<()> {
    let (table, inputs, _) = call.resource::<Table>()?;
    let (keys, values) = (inputs.get(1)?, inputs.get(2)?);
    let is_final = table.is_imported() && !table.kind().is_mutable;
    ensure!(!is_final || keys.count() == table.size(), "the table has been filled with other data");
    table.import(keys, values, true)
}

fn export(call: &mut DynamicCall) -> Result<()> {
    let (table, _, pool) = call.resource::<Table>()?;
    let [keys, values] = table.export(pool)?;
    call.set_output(0, keys)?;
    call.set_output(1, values)
}

fn insert(call: &mut DynamicCall) -> Result<()> {
    let (table, inputs, _) = call.resource::<Table>()?;
    table.insert(inputs.get(1)?, inputs.get(2)?)
}

fn remove(call: &mut DynamicCall) -> Result<()> {
    let (table, inputs, _) = call.resource::<Table>()?;
    table.remove(inputs.get(1)?)
}
