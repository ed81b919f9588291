//! Writes model files for tests.
#![allow(dead_code, reason = "each test uses some kinds of value")]

use std::prelude::rust_2024::*;
use std::vec;

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};

/// A FlatBuffers value, for the `flatbuffers` crate to write.
#[derive(Clone)]
pub enum Node {
    Byte(u8),
    Int(i32),
    Long(u64),
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    Bytes(Vec<u8>),
    Text(&'static [u8]),
    Table(Vec<(u16, Node)>),
    Tables(Vec<Node>),
    /// A vector that refers to one table so many times.
    Repeat(usize, Box<Node>),
}
use Node::*;

impl Node {
    /// The file whose root is this table.
    pub fn file(&self) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let root = self.write(&mut builder).unwrap();
        builder.finish(root, Some("TFL3"));
        builder.finished_data().to_vec()
    }

    fn write(&self, builder: &mut FlatBufferBuilder) -> Option<WIPOffset<UnionWIPOffset>> {
        Some(match self {
            Byte(_) | Int(_) | Long(_) => return None,
            Ints(values) => builder.create_vector(values).as_union_value(),
            Longs(values) => builder.create_vector(values).as_union_value(),
            Bytes(bytes) => builder.create_vector(bytes).as_union_value(),
            Tables(tables) => {
                let tables: Vec<_> = tables.iter().flat_map(|table| table.write(builder)).collect();
                builder.create_vector(&tables).as_union_value()
            }
            Text(bytes) => builder.create_byte_string(bytes).as_union_value(),
            Repeat(count, table) => {
                let tables = vec![table.write(builder)?; *count];
                builder.create_vector(&tables).as_union_value()
            }
            Table(fields) => {
                let offsets: Vec<_> = fields.iter().map(|field| field.1.write(builder)).collect();
                let start = builder.start_table();
                for ((slot, node), offset) in fields.iter().zip(offsets) {
                    let slot = 4 + 2 * slot;
                    match *node {
                        Byte(number) => builder.push_slot_always(slot, number),
                        Int(number) => builder.push_slot_always(slot, number),
                        Long(number) => builder.push_slot_always(slot, number),
                        _ => builder.push_slot_always(slot, offset?),
                    }
                }
                builder.end_table(start).as_union_value()
            }
        })
    }
}
