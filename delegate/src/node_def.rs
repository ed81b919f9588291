//! Reads the attributes of a Flex operator.

use alloc::{string::String, sync::Arc};

use flexlite_device::tensorflow::proto::{AttrValue, Message, NodeDef};
use flexlite_device::tensorflow::{Attributes, decode_attributes};
use flexlite_runtime::model::flexbuffer;
use flexlite_runtime::{Budget, Error, Lease, Result, Routine, invalid};

use crate::wire::fields;

/// Finds the subgraph that an attribute names.
pub type Functions<'a> = dyn Fn(&str) -> Result<Arc<Routine>> + 'a;

/// The options are a FlexBuffer vector of the op's name and a `NodeDef`.
pub fn attributes(options: &[u8], budget: &Budget, function: &Functions) -> Result<Attributes> {
    let encoded = flexbuffer::Value::root(options)
        .and_then(|root| root.as_vector()?.get(1)?.as_bytes())
        .map_err(|error| damaged(&error))?;
    decode_attributes(decode(encoded, budget)?.stated(), budget, function)
}

/// Fails unless the budget could also hold the values of its attributes.
fn decode(encoded: &[u8], budget: &Budget) -> Result<NodeDef> {
    /// A usual node is shorter, and is not refused for what it might take of a small budget.
    const SHORT: usize = 1 << 12;
    if encoded.len() > SHORT {
        Lease::new(budget).resize(most_memory(encoded))?;
    }
    NodeDef::decode(encoded).map_err(|error| damaged(&error))
}

/// Two bytes can stand for a whole value, in a vector that has just doubled. Inside a string or a
/// tensor, they stand for an empty string at most.
fn most_memory(node_def: &[u8]) -> u64 {
    const ATTRIBUTE: u64 = 5;
    const VALUE: u64 = 2;
    const STRING: u64 = 2;
    const TENSOR: u64 = 8;
    let values = fields(node_def, ATTRIBUTE).flat_map(|entry| fields(entry, VALUE));
    let plain = values.flat_map(|value| fields(value, STRING).chain(fields(value, TENSOR)));
    let plain: u64 = plain.map(|bytes| bytes.len() as u64).sum();
    let rest = node_def.len() as u64 - plain;
    plain * size_of::<String>() as u64 + rest * size_of::<AttrValue>() as u64
}

fn damaged(cause: &dyn core::fmt::Display) -> Error {
    invalid!("its options are damaged: {cause}")
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use flexlite_device::tensorflow::proto::{ListValue, Value};
    use flexlite_runtime::ErrorKind;

    use super::*;

    #[test]
    fn a_few_bytes_cannot_stand_for_more_memory_than_there_is() {
        let decoded = |value| {
            let mut node = NodeDef::default();
            node.set_attribute("a", value);
            let encoded = node.encode_to_vec();
            decode(&encoded, &Budget::new(1 << 20)).map(drop).map_err(|error| error.kind())
        };
        let tensors = ListValue { tensor: vec![Default::default(); 3000], ..Default::default() };
        assert_eq!(decoded(Value::List(tensors)), Err(ErrorKind::OutOfMemory));
        assert_eq!(decoded(Value::S(vec![0; 6000])), Ok(()));
    }
}
