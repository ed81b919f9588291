//! Tensor lists.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::list::{Bundle, PartialShape, TensorList, pieces};
use flexlite_runtime::ops::list::ListOp;
use flexlite_runtime::{DynamicCall, ElementType, Form, Result, Tensor};
use flexlite_runtime::{TypedBy, Types, ensure, invalid, shape};

use super::{ITEMS, contents, scalars, shape_attribute};

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("EmptyTensorList", Types::ANY, empty),
    KernelRow::new("TensorListReserve", Types::ANY, |node| twin(node, ListOp::Reserve(element(node)?))),
    KernelRow::new("TensorListFromTensor", ITEMS, |node| twin(node, ListOp::FromTensor)),
    KernelRow::new("TensorListStack", ITEMS, stack).typed_by(TypedBy::Output(0)),
    KernelRow::new("TensorListGetItem", Types::ANY, |node| twin(node, ListOp::GetItem)),
    KernelRow::new("TensorListSetItem", Types::ANY, |node| twin(node, ListOp::SetItem { grows: node.op.get("resize_if_index_out_of_bounds")? })),
    KernelRow::new("TensorListPushBack", Types::ANY, |node| twin(node, ListOp::PushBack)),
    KernelRow::new("TensorListPopBack", Types::ANY, |node| twin(node, ListOp::PopBack)),
    KernelRow::new("TensorListLength", Types::ANY, |node| twin(node, ListOp::Length)),
    KernelRow::new("TensorListElementShape", Types::ANY, |node| twin(node, ListOp::ElementShape)),
    KernelRow::new("TensorListResize", Types::ANY, |node| scalars(node, resize)),
    KernelRow::new("TensorListGather", ITEMS, |node| contents(node, gather)).typed_by(TypedBy::Output(0)),
    KernelRow::new("TensorListScatter", ITEMS, |node| scalars(node, scatter)),
    KernelRow::new("TensorListScatterV2", ITEMS, |node| scalars(node, scatter)),
    KernelRow::new("TensorListScatterIntoExistingList", ITEMS, |node| scalars(node, scatter_into)).typed_by(TypedBy::Input(1)),
    KernelRow::new("TensorListSplit", ITEMS, |node| scalars(node, split)),
    KernelRow::new("TensorListConcat", ITEMS, concat_by_attribute).typed_by(TypedBy::Output(0)),
    KernelRow::new("TensorListConcatV2", ITEMS, |node| contents(node, concat_by_inputs)).typed_by(TypedBy::Output(0)),
    KernelRow::new("TensorListConcatLists", Types::ANY, |node| contents(node, concat_lists)),
    KernelRow::new("TensorListPushBackBatch", ITEMS, |node| contents(node, push_batch)).typed_by(TypedBy::Input(1)),
];

/// Lowers an op to `op` if its first input is a variant, and else by `plain`.
pub fn or_variants(
    node: &mut KernelNode,
    op: ListOp,
    plain: fn(&mut KernelNode) -> Result<()>,
) -> Result<()> {
    if node.input_info(0)?.element == ElementType::Variant { twin(node, op) } else { plain(node) }
}

fn twin(node: &mut KernelNode, op: ListOp) -> Result<()> {
    node.lower_to(Form::dynamic(op))
}

fn element(node: &KernelNode) -> Result<ElementType> {
    node.op.get("element_dtype")
}

/// A count from a model, where -1 means that none is given.
fn optional_size(value: impl Into<i64>) -> Result<Option<usize>> {
    Some(value.into()).filter(|&value| value != -1).map(shape::size).transpose()
}

fn empty(node: &mut KernelNode) -> Result<()> {
    let element = element(node)?;
    scalars(node, move |call| {
        let (inputs, pool) = call.inputs_with_pool();
        let list = TensorList::build((element, inputs.hint(0)?), 0, pool, |list, _| {
            optional_size(inputs.int(1)?).map(|most| list.most = most.unwrap_or(usize::MAX))
        })?;
        call.set_output(0, list)
    })
}

fn stack(node: &mut KernelNode) -> Result<()> {
    twin(node, ListOp::Stack { len: optional_size(node.op.get::<i64>("num_elements")?)? })
}

fn resize(call: &mut DynamicCall) -> Result<()> {
    let (mut inputs, pool) = call.inputs_with_pool();
    let mut variant = inputs.take(0)?;
    TensorList::edit(&mut variant, pool)?.resize(shape::size(inputs.int(1)?)?, pool)?;
    call.set_output(0, variant)
}

fn gather(call: &mut DynamicCall) -> Result<()> {
    let (inputs, pool) = call.inputs_with_pool();
    let (list, indices) = (inputs.list(0)?, inputs.get(1)?.as_slice::<i32>()?);
    indices.iter().try_for_each(|&index| list.position(index).map(drop))?;
    let items = indices.iter().map(|&index| list.items()[index as usize].as_ref());
    let shape = list.item_shape().merge(&inputs.hint(2)?)?;
    let stacked = pieces::stack(list.element(), &shape, items, pool)?;
    call.set_output(0, stacked)
}

/// The positions in a vector of indices, each of which must be below `end`.
fn positions(indices: &Tensor, end: usize) -> Result<impl ExactSizeIterator<Item = Result<usize>>> {
    ensure!(indices.shape().len() == 1, "the indices must be a vector, not {indices}");
    Ok(indices.as_slice::<i32>()?.iter().map(move |&index| {
        let position = usize::try_from(index).ok().filter(|&position| position < end);
        position.ok_or_else(|| invalid!("index {index} is out of range"))
    }))
}

fn scatter(call: &mut DynamicCall) -> Result<()> {
    let (inputs, pool) = call.inputs_with_pool();
    let len = if inputs.count() > 3 { optional_size(inputs.int(3)?)? } else { None };
    let (rows, positions) = (inputs.get(0)?, positions(inputs.get(1)?, len.unwrap_or(usize::MAX))?);
    let kind = (rows.element(), inputs.hint(2)?);
    let list = TensorList::build(kind, len.unwrap_or(0), pool, |list, pool| {
        list.set_rows(positions, rows, pool)
    })?;
    call.set_output(0, list)
}

fn scatter_into(call: &mut DynamicCall) -> Result<()> {
    let (mut inputs, pool) = call.inputs_with_pool();
    let mut variant = inputs.take(0)?;
    let positions = positions(inputs.get(2)?, usize::MAX)?;
    TensorList::edit(&mut variant, pool)?.set_rows(positions, inputs.get(1)?, pool)?;
    call.set_output(0, variant)
}

fn split(call: &mut DynamicCall) -> Result<()> {
    let (inputs, pool) = call.inputs_with_pool();
    let (tensor, item_shape) = (inputs.get(0)?, inputs.hint(1)?);
    item_shape.rest()?.admit(pieces::rows(tensor)?.1)?;
    let list = TensorList::build((tensor.element(), item_shape), 0, pool, |list, pool| {
        pieces::split(tensor, inputs.get(2)?, pool, |_, item, pool| list.push(item, pool))
    })?;
    call.set_output(0, list)
}

fn concat_by_attribute(node: &mut KernelNode) -> Result<()> {
    let row_shape = shape_attribute(node, "element_shape")?.rest()?;
    contents(node, move |call| concat(call, &row_shape, None, &[]))
}

fn concat_by_inputs(call: &mut DynamicCall) -> Result<()> {
    let (inputs, _) = call.inputs_with_pool();
    let shape = inputs.list(0)?.item_shape().merge(&inputs.hint(1)?)?;
    let length = shape.sizes().and_then(<[i64]>::first).copied().filter(|&size| size >= 0);
    let leading = call.input(2)?;
    concat(call, &shape.rest()?, length, leading.as_slice()?)
}

/// An item that is not set has its length from `leading`, or else the one that all others have.
fn concat(
    call: &mut DynamicCall,
    row_shape: &PartialShape,
    stated_length: Option<i64>,
    leading: &[i64],
) -> Result<()> {
    let (inputs, pool) = call.inputs_with_pool();
    let list = inputs.list(0)?;
    let items = list.items().iter().map(Option::as_ref);
    let mut own = items.clone().flatten().filter_map(|item| Some(*item.shape().first()? as i64));
    let common =
        stated_length.or_else(|| own.clone().next()).filter(|&it| own.all(|own| own == it));
    ensure!(
        stated_length.is_none() || common.is_some(),
        "an item disagrees with the element shape"
    );

    let mut lengths = pool.take(ElementType::I64, &[items.len()])?;
    for (position, (length, item)) in
        lengths.as_mut_slice()?.iter_mut().zip(items.clone()).enumerate()
    {
        *length = match item {
            Some(item) => pieces::rows(item)?.0 as i64,
            None => (leading.get(position).copied().or(common))
                .ok_or_else(|| invalid!("item {position} is not set, and its length is unknown"))?,
        };
    }
    let row_shape = row_shape.merge(&list.item_shape().rest()?)?;
    let whole = pieces::concatenate(list.element(), &row_shape, items, lengths.as_slice()?, pool)?;
    call.set_output(0, whole)?;
    call.set_output(1, lengths)
}

fn concat_lists(call: &mut DynamicCall) -> Result<()> {
    let (mut inputs, pool) = call.inputs_with_pool();
    let (mut lists, tails) = (inputs.take(0)?, inputs.get(1)?);
    ensure!(lists.shape() == tails.shape(), "{lists} and {tails} differ in shape");
    for position in 0..lists.count() {
        let list = TensorList::edit(Bundle::edit(&mut lists, position, pool)?, pool)?;
        let tail = Bundle::at(tails, position).ok_or_else(|| invalid!("expected tensor lists"));
        let (start, tail) = (list.items().len(), TensorList::of(tail?)?);
        ensure!(list.kind() == tail.kind(), "the lists differ in element type or shape");
        list.resize(start + tail.items().len(), pool)?;
        for (position, item) in (start..).zip(tail.items()) {
            item.iter().try_for_each(|item| list.set(position, item.clone(), pool))?;
        }
    }
    call.set_output(0, lists)
}

fn push_batch(call: &mut DynamicCall) -> Result<()> {
    let (mut inputs, pool) = call.inputs_with_pool();
    let (mut lists, items) = (inputs.take(0)?, inputs.get(1)?);
    let (count, shape) = pieces::rows(items)?;
    ensure!(lists.shape() == [count], "{items} does not have a row for each list of {lists}");
    for position in 0..count {
        let list = TensorList::edit(Bundle::edit(&mut lists, position, pool)?, pool)?;
        list.set(list.items().len(), pieces::cut(items, position, shape, pool)?, pool)?;
    }
    call.set_output(0, lists)
}
