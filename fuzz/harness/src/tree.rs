//! A FlatBuffer as a tree that can be changed freely, and written again.

use std::collections::BTreeMap;

use flexlite::runtime::model::flatbuffer::{Kind, Table, locate_vector};
use flexlite::runtime::model::{self, Element, schema};

/// What the root of a model file is.
pub const MODEL: Kind = <schema::Model as Element>::KIND;

/// Any value of a FlatBuffer.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A width in bytes, and the bits.
    Number(usize, i64),
    /// A string, or a vector of numbers of this width.
    Numbers(usize, Vec<u8>),
    /// A vector of tables or strings.
    List(Vec<Node>),
    /// Fields by slot.
    Table(BTreeMap<u16, Node>),
}
use Node::{List, Number, Numbers};

/// A little-endian signed number of up to 8 bytes.
pub fn number(bytes: &[u8]) -> i64 {
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8 >> 7));
    bytes.iter().rfold(sign, |value, &byte| value << 8 | i64::from(byte))
}

/// The kind of a field, with a union's member chosen by the tag before it.
pub fn resolve(kind: Kind, tag: impl FnOnce() -> i64) -> Option<Kind> {
    let Kind::Union(members) = kind else { return Some(kind) };
    let tag = tag() as u8;
    members.iter().find(|member| member.0 == tag).map(|member| Kind::Table(member.1))
}

impl Node {
    /// The tree of a model that the reader accepts.
    pub fn of_model(file: &[u8]) -> Option<Self> {
        model::Model::read(file).ok()?;
        Some(Self::read(file, 0, MODEL).expect("the file has been verified"))
    }

    fn read(file: &[u8], at: usize, kind: Kind) -> Option<Self> {
        Some(match kind {
            Kind::Scalar(_) => Number(kind.size(), number(file.get(at..at + kind.size())?)),
            Kind::String => Self::read(file, at, <&[u8]>::KIND)?,
            Kind::Vector(&item) => {
                let (start, len) = locate_vector(file, at, item.size())?;
                if let Kind::Scalar(_) = item {
                    return Some(Numbers(item.size(), file[start..][..len * item.size()].into()));
                }
                List(
                    (0..len)
                        .map(|i| Self::read(file, start + 4 * i, item))
                        .collect::<Option<_>>()?,
                )
            }
            Kind::Table(layout) => {
                let (table, mut fields) = (Table::read(file, at)?, BTreeMap::new());
                for &(slot, kind) in layout.fields {
                    let kind = resolve(kind, || table.tag(slot).unwrap_or(0).into());
                    if let (Some(at), Some(kind)) = (table.locate(slot), kind) {
                        fields.insert(slot, Self::read(file, at, kind)?);
                    }
                }
                Self::Table(fields)
            }
            Kind::Union(_) => return None,
        })
    }

    /// The model file whose root is this table.
    pub fn file(&self) -> Vec<u8> {
        let mut file = b"\0\0\0\0TFL3".to_vec();
        self.write(&mut file, 0);
        file
    }

    /// Appends the value, and makes the offset at `from` lead to it.
    fn write(&self, file: &mut Vec<u8>, from: usize) {
        let mut children = Vec::new();
        // What follows the first word is then aligned for any tensor.
        let align = |file: &mut Vec<u8>| file.resize((file.len() + 4).next_multiple_of(16) - 4, 0);
        let start = |file: &mut Vec<u8>, word: usize| {
            let distance = (file.len() - from) as u32;
            file[from..from + 4].copy_from_slice(&distance.to_le_bytes());
            file.extend((word as u32).to_le_bytes());
        };
        match self {
            Number(..) => unreachable!("a number lies in its table"),
            Numbers(width, bytes) => {
                align(file);
                start(file, bytes.len() / width);
                file.extend_from_slice(bytes);
                file.push(0);
            }
            List(items) => {
                align(file);
                start(file, items.len());
                children.extend(items.iter().zip((file.len()..).step_by(4)));
                file.resize(file.len() + 4 * items.len(), 0);
            }
            Self::Table(fields) => {
                // Every field gets 8 bytes.
                let slots = fields.keys().last().map_or(0, |slot| slot + 1);
                let mut vtable = vec![0; 2 + usize::from(slots)];
                (vtable[0], vtable[1]) = (4 + 2 * slots, 4 + 8 * fields.len() as u16);
                for (&slot, offset) in fields.keys().zip((4..).step_by(8)) {
                    vtable[2 + usize::from(slot)] = offset;
                }
                let first = file.len().next_multiple_of(2);
                file.resize(first, 0);
                file.extend(vtable.into_iter().flat_map(u16::to_le_bytes));
                file.resize((file.len() + 4).next_multiple_of(8) - 4, 0);
                let distance = file.len() - first;
                start(file, distance);
                for field in fields.values() {
                    children.extend((!matches!(field, Number(..))).then_some((field, file.len())));
                    file.extend(field.value().to_le_bytes());
                }
            }
        }
        children.into_iter().for_each(|(child, at)| child.write(file, at));
    }

    /// A table with these fields.
    pub fn table(fields: impl IntoIterator<Item = (u16, Node)>) -> Self {
        Self::Table(fields.into_iter().collect())
    }

    /// A vector of 32-bit integers.
    pub fn of_ints(values: impl IntoIterator<Item = i64>) -> Self {
        Numbers(4, values.into_iter().flat_map(|value| (value as i32).to_le_bytes()).collect())
    }

    /// The value of a number, or 0.
    pub fn value(&self) -> i64 {
        if let Number(_, value) = self { *value } else { 0 }
    }

    /// The values of a vector of numbers.
    pub fn values(&self) -> Vec<i64> {
        let Numbers(width, bytes) = self else { return Vec::new() };
        bytes.chunks_exact(*width).map(number).collect()
    }

    /// The bytes of a vector of numbers.
    pub fn bytes(&self) -> &[u8] {
        if let Numbers(_, bytes) = self { bytes } else { &[] }
    }

    /// The items of a list.
    pub fn items(&self) -> &[Node] {
        if let List(items) = self { items } else { &[] }
    }

    /// A field. One that is absent reads as zero, or as empty.
    pub fn get(&self, slot: u16) -> &Node {
        static ABSENT: Node = Number(4, 0);
        let Self::Table(fields) = self else { return &ABSENT };
        fields.get(&slot).unwrap_or(&ABSENT)
    }

    /// Sets a field of a table.
    pub fn set(&mut self, slot: u16, value: Node) {
        if let Self::Table(fields) = self {
            fields.insert(slot, value);
        }
    }

    /// A field to change, if the table has it.
    pub fn field(&mut self, slot: u16) -> Option<&mut Node> {
        if let Self::Table(fields) = self { fields.get_mut(&slot) } else { None }
    }

    /// The list in a field of a table, to change. An absent one starts empty.
    pub fn list(&mut self, slot: u16) -> &mut Vec<Node> {
        let Self::Table(fields) = self else { panic!("it is no table") };
        let List(items) = fields.entry(slot).or_insert(List(Vec::new())) else { panic!("no list") };
        items
    }
}

/// The slots of the schema's fields that are used by name.
#[expect(missing_docs, reason = "the names are the schema's")]
pub mod slot {
    pub const OPERATOR_CODES: u16 = 1;
    pub const SUBGRAPHS: u16 = 2;
    pub const BUFFERS: u16 = 4;
    pub const METADATA: u16 = 6;
    pub const SIGNATURES: u16 = 7;
    pub const TENSORS: u16 = 0;
    /// Of a subgraph, and of an operator.
    pub const INPUTS: u16 = 1;
    /// Of a subgraph, and of an operator.
    pub const OUTPUTS: u16 = 2;
    pub const OPERATORS: u16 = 3;
    pub const SHAPE: u16 = 0;
    pub const TYPE: u16 = 1;
    pub const BUFFER: u16 = 2;
    pub const QUANTIZATION: u16 = 4;
    pub const SHAPE_SIGNATURE: u16 = 7;
    pub const SCALE: u16 = 2;
    pub const ZERO_POINT: u16 = 3;
    pub const OPCODE_INDEX: u16 = 0;
    pub const OPTIONS_TYPE: u16 = 3;
    pub const OPTIONS: u16 = 4;
    pub const CUSTOM_OPTIONS: u16 = 5;
    pub const OPTIONS_2: u16 = 12;
    pub const DATA: u16 = 0;
}
