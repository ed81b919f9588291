//! What a kernel asks of its node while it is created.

use std::ffi::{c_char, c_int};

use flexlite_device::tensorflow::{Attribute, DataType, FromAttribute, ShapeAttribute};
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Result, Tensor, ensure, invalid};

use super::{Buffer, Out, Outcome, answer, count, give_strings, tensors, view};
use crate::status::{Status, Text};
use crate::{kernel::Construction, proto::encode_node, value::Value};

impl<'a> Construction<'a> {
    fn attribute(&self, name: Text) -> Result<&'a Attribute> {
        let (name, op) = (name.get(), self.op.name());
        self.op.attributes().get(&*name).ok_or_else(|| invalid!("{op} has no attribute {name}"))
    }

    fn get<T: FromAttribute<'a>>(&self, name: Text) -> Result<T> {
        let value = T::from_attribute(self.attribute(name)?);
        value
            .ok_or_else(|| invalid!("attribute {} is of another kind, or out of range", name.get()))
    }
}

fn one<'a, T: FromAttribute<'a>, C>(
    node: &Construction<'a>,
    name: Text,
    to: Out<C>,
    status: Outcome,
    convert: fn(T) -> C,
) {
    answer(status, node.get(name).map(|value| to.set(convert(value))))
}

fn many<'a, T: FromAttribute<'a>, C>(
    node: &Construction<'a>,
    name: Text,
    (to, room): (Out<C>, c_int),
    status: Outcome,
    convert: fn(T) -> C,
) {
    answer(
        status,
        node.get(name).map(|all: Vec<T>| to.fill(all.into_iter().map(convert), count(room))),
    )
}

/// The bytes of a string, or the axes of a shape.
fn size(attribute: &Attribute) -> Option<i32> {
    match attribute {
        Attribute::String(bytes) => bytes.len().try_into().ok(),
        Attribute::Shape(ShapeAttribute(sizes)) => sizes.as_ref()?.len().try_into().ok(),
        _ => None,
    }
}

listed! {
    TF_OpKernelConstruction_Failure TF_OpKernelConstruction_GetName
    TF_OpKernelConstruction_GetNodeDef TF_OpKernelConstruction_HasAttr
    TF_OpKernelConstruction_GetAttrSize TF_OpKernelConstruction_GetAttrBool
    TF_OpKernelConstruction_GetAttrFloat TF_OpKernelConstruction_GetAttrInt32
    TF_OpKernelConstruction_GetAttrInt64 TF_OpKernelConstruction_GetAttrType
    TF_OpKernelConstruction_GetAttrBoolList TF_OpKernelConstruction_GetAttrFloatList
    TF_OpKernelConstruction_GetAttrInt32List TF_OpKernelConstruction_GetAttrInt64List
    TF_OpKernelConstruction_GetAttrTypeList TF_OpKernelConstruction_GetAttrTensor
    TF_OpKernelConstruction_GetAttrTensorList TF_OpKernelConstruction_GetAttrString
    TF_OpKernelConstruction_GetAttrStringList TF_OpKernelConstruction_GetAttrTensorShape
}

extern "C" fn TF_OpKernelConstruction_Failure(node: &mut Construction, status: Option<&Status>) {
    if let Some(status) = status.filter(|status| status.code != abi::TF_OK) {
        node.failure.get_or_insert_with(|| status.error());
    }
}

extern "C" fn TF_OpKernelConstruction_GetName(node: &Construction) -> abi::TF_StringView {
    view(node.name)
}

extern "C" fn TF_OpKernelConstruction_GetNodeDef(
    node: &Construction,
    status: Outcome,
) -> Box<Buffer> {
    let stated = encode_node(node.op, node.name.to_string_lossy().into());
    answer(status, Ok(Box::new(Buffer::of(&stated))))
}

extern "C" fn TF_OpKernelConstruction_HasAttr(
    node: &Construction,
    name: Text,
    status: Outcome,
) -> bool {
    answer(status, Ok(node.op.attributes().contains_key(&*name.get())))
}

extern "C" fn TF_OpKernelConstruction_GetAttrSize(
    node: &Construction,
    name: Text,
    items: Out<i32>,
    total: Out<i32>,
    status: Outcome,
) {
    let sizes = node.attribute(name).map(|attribute| match attribute {
        Attribute::List(all) => {
            let is_sized = |item| matches!(item, &Attribute::String(_) | Attribute::Shape(_));
            let sum = all.iter().filter_map(size).fold(0, i32::saturating_add);
            (all.len() as i32, all.iter().all(is_sized).then_some(sum))
        }
        other => (-1, size(other)),
    });
    answer(
        status,
        sizes.map(|(count, size)| {
            items.set(count);
            total.set(size.unwrap_or(-1));
        }),
    )
}

extern "C" fn TF_OpKernelConstruction_GetAttrBool(
    node: &Construction,
    name: Text,
    to: Out<u8>,
    status: Outcome,
) {
    one::<bool, _>(node, name, to, status, u8::from)
}

extern "C" fn TF_OpKernelConstruction_GetAttrFloat(
    node: &Construction,
    name: Text,
    to: Out<f32>,
    status: Outcome,
) {
    one(node, name, to, status, |value| value)
}

extern "C" fn TF_OpKernelConstruction_GetAttrInt32(
    node: &Construction,
    name: Text,
    to: Out<i32>,
    status: Outcome,
) {
    one(node, name, to, status, |value| value)
}

extern "C" fn TF_OpKernelConstruction_GetAttrInt64(
    node: &Construction,
    name: Text,
    to: Out<i64>,
    status: Outcome,
) {
    one(node, name, to, status, |value| value)
}

extern "C" fn TF_OpKernelConstruction_GetAttrType(
    node: &Construction,
    name: Text,
    to: Out<i32>,
    status: Outcome,
) {
    one(node, name, to, status, |number: DataType| number.0)
}

extern "C" fn TF_OpKernelConstruction_GetAttrBoolList(
    node: &Construction,
    name: Text,
    to: Out<u8>,
    room: c_int,
    status: Outcome,
) {
    many::<bool, _>(node, name, (to, room), status, u8::from)
}

extern "C" fn TF_OpKernelConstruction_GetAttrFloatList(
    node: &Construction,
    name: Text,
    to: Out<f32>,
    room: c_int,
    status: Outcome,
) {
    many(node, name, (to, room), status, |value| value)
}

extern "C" fn TF_OpKernelConstruction_GetAttrInt32List(
    node: &Construction,
    name: Text,
    to: Out<i32>,
    room: c_int,
    status: Outcome,
) {
    many(node, name, (to, room), status, |value| value)
}

extern "C" fn TF_OpKernelConstruction_GetAttrInt64List(
    node: &Construction,
    name: Text,
    to: Out<i64>,
    room: c_int,
    status: Outcome,
) {
    many(node, name, (to, room), status, |value| value)
}

extern "C" fn TF_OpKernelConstruction_GetAttrTypeList(
    node: &Construction,
    name: Text,
    to: Out<i32>,
    room: c_int,
    status: Outcome,
) {
    many(node, name, (to, room), status, |number: DataType| number.0)
}

extern "C" fn TF_OpKernelConstruction_GetAttrTensor(
    node: &Construction,
    name: Text,
    to: Out<Box<Value>>,
    status: Outcome,
) {
    answer(status, node.get(name).and_then(tensors::share).map(|value| to.set(value)))
}

extern "C" fn TF_OpKernelConstruction_GetAttrTensorList(
    node: &Construction,
    name: Text,
    to: Out<Box<Value>>,
    room: c_int,
    status: Outcome,
) {
    let share = |all: Vec<Tensor>| all.into_iter().map(tensors::share).collect::<Result<Vec<_>>>();
    answer(status, node.get(name).and_then(share).map(|all| to.fill(all, count(room))))
}

extern "C" fn TF_OpKernelConstruction_GetAttrString(
    node: &Construction,
    name: Text,
    to: Out<u8>,
    room: usize,
    status: Outcome,
) {
    answer(status, node.get(name).map(|bytes: &[u8]| to.fill(bytes.iter().copied(), room)))
}

extern "C" fn TF_OpKernelConstruction_GetAttrStringList(
    node: &Construction,
    name: Text,
    starts: Out<*mut c_char>,
    lengths: Out<usize>,
    room: c_int,
    storage: Out<u8>,
    size: usize,
    status: Outcome,
) {
    let give = |all: Vec<&[u8]>| give_strings(&all, (starts, lengths, room), (storage, size));
    answer(status, node.get(name).and_then(give))
}

extern "C" fn TF_OpKernelConstruction_GetAttrTensorShape(
    node: &Construction,
    name: Text,
    to: Out<i64>,
    rank: usize,
    status: Outcome,
) {
    answer(
        status,
        node.get(name).and_then(|ShapeAttribute(sizes)| {
            let sizes = sizes.unwrap_or_default();
            ensure!(sizes.len() == rank, "the shape has {} axes, not {rank}", sizes.len());
            to.fill(sizes, rank);
            Ok(())
        }),
    )
}
