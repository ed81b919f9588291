//! Changes any part of a FlatBuffer's tree, as its schema allows.

use fastrand::Rng;
use flexlite::runtime::model::flatbuffer::Kind;

use crate::tree::{Node, resolve};

/// Makes one change to a value of this kind, or to something under it.
pub fn change(node: &mut Node, kind: Kind, random: &mut Rng) {
    match (node, kind) {
        (Node::Number(width, value), _) => {
            let mut bytes = value.to_le_bytes();
            match width {
                // These are enums, tags and flags.
                1 if random.u8(..4) > 0 => bytes[0] = random.u8(..6),
                _ => super::overwrite(&mut bytes[..*width], random),
            }
            *value = crate::tree::number(&bytes[..*width]);
        }
        (Node::Numbers(width, bytes), _) => match random.u8(..3) {
            _ if bytes.is_empty() => bytes.resize(*width * random.usize(1..4), 0),
            0 => super::items(bytes, *width, random),
            _ => super::values(bytes, *width, random),
        },
        (Node::List(items), Kind::Vector(&item)) => match random.choice(0..items.len()) {
            None => items.push(blank(item)),
            Some(_) if random.u8(..12) == 0 => super::items(items, 1, random),
            Some(at) => change(&mut items[at], item, random),
        },
        (Node::Table(fields), Kind::Table(layout)) => {
            let Some(&(slot, kind)) = random.choice(layout.fields) else { return };
            let Some(kind) = resolve(kind, || fields.get(&(slot - 1)).map_or(0, Node::value))
            else {
                return;
            };
            match random.u8(..16) {
                0 => _ = fields.remove(&slot),
                _ => change(fields.entry(slot).or_insert(blank(kind)), kind, random),
            }
        }
        _ => {}
    }
}

/// Changes one field of a table of this kind, if the table has it.
pub fn change_field(table: &mut Node, kind: Kind, slot: u16, random: &mut Rng) -> Option<()> {
    let Kind::Table(layout) = kind else { return None };
    let &(_, kind) = layout.fields.iter().find(|field| field.0 == slot)?;
    let kind = resolve(kind, || table.get(slot - 1).value())?;
    table.field(slot).map(|field| change(field, kind, random))
}

fn blank(kind: Kind) -> Node {
    match kind {
        Kind::Scalar(_) => Node::Number(kind.size(), 0),
        Kind::String => Node::Numbers(1, Vec::new()),
        Kind::Vector(item @ Kind::Scalar(_)) => Node::Numbers(item.size(), Vec::new()),
        Kind::Vector(_) => Node::List(Vec::new()),
        Kind::Table(_) | Kind::Union(_) => Node::table([]),
    }
}
