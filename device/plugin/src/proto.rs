//! The fields of TensorFlow's protocol buffers that only plugins are shown.

use flexlite_device::tensorflow::proto::{
    AttrValue, Dim, ListValue, Message, NameAttrList, NodeDef, OpDef, TensorProto,
    TensorShapeProto, Value,
};
use flexlite_device::tensorflow::{Attribute, DataType, Operation, ShapeAttribute};
use flexlite_runtime::Tensor;

#[derive(Clone, PartialEq, Message)]
pub struct VersionDef {
    #[prost(int32, tag = "1")]
    pub producer: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorProperties {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<TensorShapeProto>,
    #[prost(message, optional, tag = "3")]
    pub value: Option<TensorProto>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OpList {
    #[prost(message, repeated, tag = "1")]
    pub op: Vec<OpDef>,
}

#[derive(Clone, PartialEq, Message)]
pub struct KernelList {
    #[prost(message, repeated, tag = "1")]
    pub kernel: Vec<KernelDef>,
}

#[derive(Clone, PartialEq, Message)]
pub struct KernelDef {
    #[prost(string, tag = "1")]
    pub op: String,
    #[prost(string, tag = "2")]
    pub device_type: String,
    #[prost(message, repeated, tag = "3")]
    pub constraint: Vec<AttrConstraint>,
    #[prost(string, repeated, tag = "4")]
    pub host_memory_arg: Vec<String>,
    #[prost(string, tag = "5")]
    pub label: String,
    #[prost(int32, tag = "6")]
    pub priority: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttrConstraint {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub allowed_values: Option<AttrValue>,
}

/// A node with no inputs yet.
pub fn encode_node(op: &Operation, name: String) -> NodeDef {
    let mut node = NodeDef { name, op: op.name().into(), ..NodeDef::default() };
    for name in op.definition().attr.iter().map(|declared| &declared.name) {
        node.set_attribute(name, encode(&op.attributes()[name]));
    }
    node
}

/// An attribute's value. A subgraph loses its name.
pub fn encode(attribute: &Attribute) -> Value {
    match attribute {
        Attribute::String(bytes) => Value::S(bytes.clone()),
        Attribute::Int(value) => Value::I(*value),
        Attribute::Float(value) => Value::F(*value),
        Attribute::Bool(value) => Value::B(*value),
        Attribute::Type(number) => Value::Type(number.0),
        Attribute::Shape(sizes) => Value::Shape(encode_shape(sizes)),
        Attribute::Tensor(tensor) => Value::Tensor(encode_tensor(tensor)),
        Attribute::Function(_) => Value::Func(NameAttrList { name: "subgraph".into() }),
        Attribute::List(items) => {
            let mut list = ListValue::default();
            for item in items {
                match encode(item) {
                    Value::S(item) => list.s.push(item),
                    Value::I(item) => list.i.push(item),
                    Value::F(item) => list.f.push(item),
                    Value::B(item) => list.b.push(item),
                    Value::Type(item) => list.r#type.push(item),
                    Value::Shape(item) => list.shape.push(item),
                    Value::Tensor(item) => list.tensor.push(item),
                    Value::Func(item) => list.func.push(item),
                    Value::List(_) => {}
                }
            }
            Value::List(list)
        }
    }
}

pub fn encode_shape(ShapeAttribute(sizes): &ShapeAttribute) -> TensorShapeProto {
    let dim = sizes.iter().flatten().map(|&size| Dim { size }).collect();
    TensorShapeProto { dim, unknown_rank: sizes.is_none() }
}

pub fn known_shape(sizes: &[usize]) -> ShapeAttribute {
    ShapeAttribute(Some(sizes.iter().map(|&size| size as i64).collect()))
}

pub fn encode_tensor(tensor: &Tensor) -> TensorProto {
    let mut proto = TensorProto {
        dtype: DataType::from(tensor.element()).0,
        tensor_shape: Some(encode_shape(&known_shape(tensor.shape()))),
        ..TensorProto::default()
    };
    match tensor.strings() {
        Ok(strings) => proto.string_val = strings.iter().map(Vec::from).collect(),
        Err(_) => proto.tensor_content = tensor.bytes().into(),
    }
    proto
}
