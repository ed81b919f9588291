//! Works out from an op's definition which kernels to register for it.

use flexlite_device::tensorflow::DataType;
use flexlite_device::tensorflow::proto::{ArgDef, AttrDef, OpDef, Value};
use flexlite_runtime::{ElementType, Types};

/// Arguments that hold integers, but as data.
const INTEGER_DATA: [&str; 6] = ["argmax", "indices", "labels", "segment_ids", "splits", "targets"];

/// The type attributes of one kernel.
pub type Constraints<'a> = Vec<(&'a str, DataType)>;

/// A kernel for each way to give these types to the op's type attributes. Attributes that only choose
/// the width of an index are left free. An op on strings, resources or functions has none.
pub fn kernels(op: &OpDef, types: Types) -> Vec<Constraints<'_>> {
    let is_plain = |element| Types::PLAIN.contains(element);
    let mut fixed = op.input_arg.iter().chain(&op.output_arg).map(|it| DataType(it.r#type));
    if fixed.any(|number| number.0 != 0 && !number.element().is_ok_and(is_plain))
        || op.attr.iter().any(|attr| attr.r#type.contains("func"))
    {
        return Vec::new();
    }
    let mut kernels = vec![Constraints::new()];
    let is_type = |attr: &&AttrDef| matches!(&*attr.r#type, "type" | "list(type)");
    for attr in op.attr.iter().filter(is_type).filter(|attr| !is_index_type(attr)) {
        let allowed = allowed_types(attr);
        let numbers = types.iter().filter(|&element| is_plain(element)).map(DataType::from);
        let numbers = numbers.filter(|number| allowed.is_empty() || allowed.contains(&number.0));
        let with =
            |number| kernels.iter().map(move |it| [it, &[(&*attr.name, number)][..]].concat());
        kernels = numbers.flat_map(with).collect();
    }
    kernels
}

/// Whether the argument is a shape, an axis or the like. It is read on the host, and the driver gets
/// it as a constant.
pub fn is_on_host(op: &OpDef, argument: &ArgDef) -> bool {
    let is_index = match op.attr.iter().find(|attr| attr.name == argument.type_attr) {
        Some(attr) => is_index_type(attr),
        None => matches!(DataType(argument.r#type), DataType(3 | 9)),
    };
    is_index && !INTEGER_DATA.contains(&&*argument.name)
}

fn allowed_types(attr: &AttrDef) -> &[i32] {
    match attr.allowed_values.as_ref().and_then(|allowed| allowed.value.as_ref()) {
        Some(Value::List(list)) => &list.r#type,
        _ => &[],
    }
}

fn is_index_type(attr: &AttrDef) -> bool {
    let allowed = allowed_types(attr);
    let is_integer = |&number: &i32| DataType(number).element().is_ok_and(ElementType::is_integer);
    let has = |element| allowed.contains(&DataType::from(element).0);
    attr.name != "T" && has(ElementType::I32) && allowed.iter().all(is_integer)
}

#[cfg(test)]
mod tests {
    use ElementType::{Bool, F32, I32};
    use flexlite_device::tensorflow::definition;

    use super::*;

    #[test]
    fn kernels_follow_from_definitions() {
        let rows: [(_, _, &[&str]); 8] = [
            ("Relu", 2, &[]),
            ("Sigmoid", 1, &[]),
            ("Cast", 9, &[]),
            ("LogicalNot", 1, &[]),
            ("ConcatV2", 3, &["axis"]),
            ("GatherV2", 3, &["axis"]),
            ("StridedSlice", 3, &["begin", "end", "strides"]),
            ("StringLower", 0, &[]),
        ];
        for (name, count, on_host) in rows {
            let op = definition(name).unwrap();
            assert_eq!(kernels(&op, Types::of(&[F32, I32, Bool])).len(), count, "{name}");
            let found = op.input_arg.iter().filter(|argument| is_on_host(&op, argument));
            assert_eq!(Vec::from_iter(found.map(|argument| &argument.name)), on_host, "{name}");
        }
    }
}
