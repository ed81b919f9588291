//! The values of attributes.

use alloc::{collections::BTreeMap, string::String, sync::Arc, vec::Vec};

use bytemuck::Pod;
use flexlite_runtime::list::PartialShape;
use flexlite_runtime::{
    Budget, ElementType, Result, Routine, Tensor, ensure, invalid, shape, unsupported,
};

use super::DataType;
use super::proto::{AttrValue, ListValue, Message, TensorProto, TensorShapeProto, Value};

/// Attributes by name.
pub type Attributes = BTreeMap<String, Attribute>;

/// A shape as an attribute states it, in which the rank (`None`) or some sizes (-1) may be unknown.
/// It is not checked, since a plugin's own ops may give the sizes other meanings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeAttribute(pub Option<Vec<i64>>);

impl ShapeAttribute {
    /// The shape, if a tensor can have its sizes.
    pub fn checked(self) -> Result<PartialShape> {
        self.0.map_or(Ok(PartialShape::default()), |sizes| PartialShape::new(sizes.into()))
    }
}

/// The value of one attribute.
#[derive(Clone)]
pub enum Attribute {
    /// Bytes, which are often text.
    String(Vec<u8>),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f32),
    /// A boolean.
    Bool(bool),
    /// An element type.
    Type(DataType),
    /// A shape.
    Shape(ShapeAttribute),
    /// A tensor.
    Tensor(Tensor),
    /// A subgraph of the model.
    Function(Arc<Routine>),
    /// Values of one of the other kinds.
    List(Vec<Attribute>),
}

/// Decodes attributes as a `NodeDef` has them. `function` finds a subgraph by its name.
pub fn decode_attributes<'a>(
    stated: impl Iterator<Item = (&'a str, &'a [u8])>,
    budget: &Budget,
    function: &dyn Fn(&str) -> Result<Arc<Routine>>,
) -> Result<Attributes> {
    let decode = |(name, bytes): (&str, &[u8])| {
        let value = (AttrValue::decode(bytes).map_err(|error| invalid!("{error}")))
            .and_then(|value| Attribute::from_proto(value, budget, function));
        Ok((name.into(), value.map_err(|error| error.within(format_args!("attribute {name}")))?))
    };
    stated.map(decode).collect()
}

impl Attribute {
    /// Decodes a value. `function` finds a subgraph by its name.
    pub fn from_proto(
        value: AttrValue,
        budget: &Budget,
        function: &dyn Fn(&str) -> Result<Arc<Routine>>,
    ) -> Result<Self> {
        Ok(match value.value {
            None => Self::List(Vec::new()),
            Some(Value::S(bytes)) => Self::String(bytes),
            Some(Value::I(value)) => Self::Int(value),
            Some(Value::F(value)) => Self::Float(value),
            Some(Value::B(value)) => Self::Bool(value),
            Some(Value::Type(number)) => Self::Type(DataType(number)),
            Some(Value::Shape(shape)) => Self::Shape((&shape).into()),
            Some(Value::Tensor(tensor)) => Self::Tensor(tensor_from_proto(&tensor, budget)?),
            Some(Value::Func(named)) => Self::Function(function(&named.name)?),
            Some(Value::List(ListValue { s, i, f, b, r#type, shape, tensor, func })) => {
                let items = (s.into_iter().map(Value::S))
                    .chain(i.into_iter().map(Value::I))
                    .chain(f.into_iter().map(Value::F))
                    .chain(b.into_iter().map(Value::B))
                    .chain(r#type.into_iter().map(Value::Type))
                    .chain(shape.into_iter().map(Value::Shape))
                    .chain(tensor.into_iter().map(Value::Tensor))
                    .chain(func.into_iter().map(Value::Func));
                let item =
                    |value| Self::from_proto(AttrValue { value: Some(value) }, budget, function);
                Self::List(items.map(item).collect::<Result<_>>()?)
            }
        })
    }

    /// Whether it is of this kind, spelled as in op definitions: `int`, `list(type)` and so on.
    pub(super) fn is_a(&self, kind: &str) -> bool {
        match self {
            Self::String(_) => kind == "string",
            Self::Int(_) => kind == "int",
            Self::Float(_) => kind == "float",
            Self::Bool(_) => kind == "bool",
            Self::Type(_) => kind == "type",
            Self::Shape(_) => kind == "shape",
            Self::Tensor(_) => kind == "tensor",
            Self::Function(_) => kind == "func",
            Self::List(items) => {
                (kind.strip_prefix("list(").and_then(|kind| kind.strip_suffix(')')))
                    .is_some_and(|kind| items.iter().all(|item| item.is_a(kind)))
            }
        }
    }

    /// Whether it is false, zero or empty.
    pub(super) fn is_blank(&self) -> bool {
        match self {
            Self::String(bytes) => bytes.is_empty(),
            Self::List(items) => items.is_empty(),
            other => matches!(other, Self::Int(0) | Self::Bool(false)),
        }
    }
}

impl From<&TensorShapeProto> for ShapeAttribute {
    fn from(shape: &TensorShapeProto) -> Self {
        Self((!shape.unknown_rank).then(|| shape.dim.iter().map(|dim| dim.size).collect()))
    }
}

/// A Rust type that an attribute can be read as.
pub trait FromAttribute<'a>: Sized {
    /// The value, if the attribute is of this kind and fits.
    fn from_attribute(attribute: &'a Attribute) -> Option<Self>;
}

macro_rules! conversions {
    ($($rust:ty: $variant:ident($value:ident) => $read:expr $(, $write:expr)?;)*) => {$(
        impl<'a> FromAttribute<'a> for $rust {
            fn from_attribute(attribute: &'a Attribute) -> Option<Self> {
                if let Attribute::$variant($value) = attribute { $read } else { None }
            }
        }

        $(impl<'a> From<$rust> for Attribute {
            fn from($value: $rust) -> Self {
                Self::$variant($write)
            }
        })?
    )*};
}

conversions! {
    &'a [u8]: String(bytes) => Some(bytes), bytes.into();
    &'a str: String(bytes) => str::from_utf8(bytes).ok(), bytes.into();
    i64: Int(value) => Some(*value), value;
    i32: Int(value) => (*value).try_into().ok(), value.into();
    usize: Int(value) => shape::size(*value).ok();
    f32: Float(value) => Some(*value), value;
    bool: Bool(value) => Some(*value), value;
    DataType: Type(number) => Some(*number), number;
    ElementType: Type(number) => number.element().ok(), number.into();
    ShapeAttribute: Shape(shape) => Some(shape.clone()), shape;
    Tensor: Tensor(tensor) => Some(tensor.clone()), tensor;
    Arc<Routine>: Function(routine) => Some(routine.clone());
}

impl<'a, T: FromAttribute<'a>> FromAttribute<'a> for Vec<T> {
    fn from_attribute(attribute: &'a Attribute) -> Option<Self> {
        let Attribute::List(items) = attribute else { return None };
        items.iter().map(T::from_attribute).collect()
    }
}

impl<'a, T: FromAttribute<'a>, const N: usize> FromAttribute<'a> for [T; N] {
    fn from_attribute(attribute: &'a Attribute) -> Option<Self> {
        Vec::from_attribute(attribute)?.try_into().ok()
    }
}

impl<T: Into<Attribute>, const N: usize> From<[T; N]> for Attribute {
    fn from(items: [T; N]) -> Self {
        Self::List(items.map(Into::into).into())
    }
}

/// Decodes a tensor. Its values are either raw bytes, or a list whose last value repeats.
pub fn tensor_from_proto(proto: &TensorProto, budget: &Budget) -> Result<Tensor> {
    use ElementType::*;
    let element = DataType(proto.dtype).element()?;
    let sizes =
        proto.tensor_shape.as_ref().map_or(Some(Vec::new()), |shape| ShapeAttribute::from(shape).0);
    let shape = shape::from_ints(sizes.ok_or_else(|| invalid!("a tensor has no rank"))?)?;
    let count = shape::element_count(&shape)?;
    if element == String {
        ensure!(proto.tensor_content.is_empty(), "strings cannot be stored as raw bytes");
        let last = proto.string_val.last().map_or(&[][..], Vec::as_slice);
        let strings = proto.string_val.iter().map(Vec::as_slice).chain(core::iter::repeat(last));
        return Tensor::from_strings(&shape, strings.take(count), budget);
    }
    if !proto.tensor_content.is_empty() {
        return Tensor::from_bytes(element, &shape, &proto.tensor_content, budget);
    }
    /// The bytes of the values, and the bytes from each to the next.
    fn listed<T: Pod>(values: &[T], per_element: usize) -> (&[u8], usize) {
        (bytemuck::cast_slice(values), per_element * size_of::<T>())
    }
    let (bytes, stride) = match element {
        F32 => listed(&proto.float_val, 1),
        F64 => listed(&proto.double_val, 1),
        I8 | I16 | I32 | U8 | U16 => listed(&proto.int_val, 1),
        F16 | Bf16 => listed(&proto.half_val, 1),
        I64 => listed(&proto.int64_val, 1),
        U32 => listed(&proto.uint32_val, 1),
        U64 => listed(&proto.uint64_val, 1),
        Complex64 => listed(&proto.scomplex_val, 2),
        Complex128 => listed(&proto.dcomplex_val, 2),
        Bool => (bytemuck::cast_slice(&proto.bool_val), 1),
        _ => return Err(unsupported!("a constant of {element} is not supported")),
    };
    let mut tensor = Tensor::zeros(element, &shape, budget)?;
    let values = bytes.chunks_exact(stride);
    let values = values.clone().chain(values.last().into_iter().cycle());
    // A narrow type is the low bytes of the wider one that it is listed as.
    for (slot, value) in tensor.bytes_mut()?.chunks_exact_mut(element.size()).zip(values) {
        slot.copy_from_slice(&value[..slot.len()]);
    }
    Ok(tensor)
}

#[cfg(test)]
mod tests {
    use alloc::{string::ToString, vec};

    use super::*;
    use crate::tensorflow::proto::{Dim, NodeDef};

    #[test]
    fn a_damaged_attribute_is_an_error_unless_it_is_a_hint() {
        let count = |name: &str| {
            let mut node = NodeDef::default();
            node.set_attribute("N", Value::I(2));
            node.attr.insert(name.into(), vec![0x18]);
            let decoded = decode_attributes(node.stated(), &Budget::default(), &|_| unreachable!());
            decoded.map(|all| all.len()).map_err(|error| error.to_string())
        };
        assert_eq!(count("_class"), Ok(1));
        assert!(count("strides").unwrap_err().starts_with("attribute strides: "));
    }

    #[test]
    fn a_listed_tensor_repeats_its_last_value() {
        let tensor_shape =
            Some(TensorShapeProto { dim: vec![Dim { size: 3 }], unknown_rank: false });
        let rows = [(vec![], [0, 0, 0]), (vec![7, -2], [7, -2, -2]), (vec![1, 2, 3], [1, 2, 3])];
        for (int_val, expected) in rows {
            let proto = TensorProto {
                dtype: 5,
                tensor_shape: tensor_shape.clone(),
                int_val,
                ..Default::default()
            };
            assert_eq!(
                tensor_from_proto(&proto, &Budget::default()).unwrap().as_slice::<i16>().unwrap(),
                expected
            );
        }
    }
}
