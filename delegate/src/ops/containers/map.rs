//! Tensor maps. Like lists they are values, and one with a single owner is updated in place.

use alloc::collections::BTreeMap;
use core::cmp::Ordering;

use flexlite_device::KernelRow;
use flexlite_runtime::list::{PartialShape, pieces};
use flexlite_runtime::{Bool, Budget, DynamicCall, ElementType, Lease, Result, Tensor};
use flexlite_runtime::{TypedBy, Types, invalid};

use super::{contents, scalars};

const KEYS: Types = Types::PLAIN.and(&[ElementType::String]);
const VALUES: Types = KEYS.and(&[ElementType::Resource]);
/// About what an entry takes in the tree.
const ENTRY_SIZE: u64 = 48;

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("EmptyTensorMap", Types::ANY, |node| scalars(node, empty)),
    KernelRow::new("TensorMapSize", Types::ANY, |node| scalars(node, size)),
    KernelRow::new("TensorMapInsert", KEYS, |node| TypedBy::Input(2).check(VALUES, node).and_then(|()| scalars(node, insert))).typed_by(TypedBy::Input(1)),
    KernelRow::new("TensorMapErase", KEYS, |node| scalars(node, erase)).typed_by(TypedBy::Input(1)),
    KernelRow::new("TensorMapHasKey", KEYS, |node| scalars(node, has_key)).typed_by(TypedBy::Input(1)),
    KernelRow::new("TensorMapLookup", KEYS, |node| contents(node, lookup)).typed_by(TypedBy::Input(1)),
    KernelRow::new("TensorMapStackKeys", KEYS, |node| contents(node, stack_keys)).typed_by(TypedBy::Output(0)),
];

struct Map {
    entries: BTreeMap<Key, Tensor>,
    lease: Lease,
}

/// Compares by type, shape and bytes.
#[derive(Clone)]
struct Key(Tensor);

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        let [own, other] = [&self.0, &other.0].map(|key| (key.element(), key.shape(), key.bytes()));
        own.cmp(&other)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

impl Map {
    fn new(budget: &Budget) -> Self {
        Self { entries: BTreeMap::new(), lease: Lease::new(budget) }
    }

    fn of(variant: &Tensor) -> Result<&Self> {
        variant.object().ok_or_else(|| invalid!("expected a tensor map, not {variant}"))
    }

    /// The map in a variant, with room for one more entry. If shared, it becomes a copy first.
    fn edit<'a>(variant: &'a mut Tensor, budget: &Budget) -> Result<&'a mut Self> {
        let size = (Self::of(variant)?.entries.len() as u64 + 1) * ENTRY_SIZE;
        if variant.object_mut::<Self>().is_none() {
            let mut copy = Self::new(budget);
            copy.lease.resize(size)?;
            copy.entries.clone_from(&Self::of(variant)?.entries);
            *variant = Tensor::from_object(copy);
        }
        let map: &mut Self = variant.object_mut().expect("the copy has one owner");
        map.lease.resize(size).map(|()| map)
    }
}

fn key(call: &mut DynamicCall) -> Result<Key> {
    call.take_input(1).map(Key)
}

fn empty(call: &mut DynamicCall) -> Result<()> {
    call.set_output(0, Tensor::from_object(Map::new(call.budget())))
}

fn size(call: &mut DynamicCall) -> Result<()> {
    let size = Map::of(&call.input(0)?)?.entries.len();
    call.output(0, &[]).map(|output| output.fill(size as i32))
}

fn insert(call: &mut DynamicCall) -> Result<()> {
    let (mut variant, key, value) = (call.take_input(0)?, key(call)?, call.take_input(2)?);
    let mut old = Map::edit(&mut variant, call.budget())?.entries.insert(key, value);
    call.pool().vacate(&mut old);
    call.set_output(0, variant)
}

fn erase(call: &mut DynamicCall) -> Result<()> {
    let (mut variant, key) = (call.take_input(0)?, key(call)?);
    let old = Map::edit(&mut variant, call.budget())?.entries.remove(&key);
    call.pool().recycle(old.ok_or_else(|| invalid!("the map lacks the key"))?);
    call.set_output(0, variant)
}

fn find(call: &DynamicCall) -> Result<Option<Tensor>> {
    Ok(Map::of(&call.input(0)?)?.entries.get(&Key(call.input(1)?)).cloned())
}

fn has_key(call: &mut DynamicCall) -> Result<()> {
    let has_key = find(call)?.is_some();
    call.output(0, &[]).map(|output| output.fill(Bool::from(has_key)))
}

fn lookup(call: &mut DynamicCall) -> Result<()> {
    call.set_output(0, find(call)?.ok_or_else(|| invalid!("the map lacks the key"))?)
}

fn stack_keys(call: &mut DynamicCall) -> Result<()> {
    let (variant, element) = (call.input(0)?, call.output_info(0)?.element);
    let keys = Map::of(&variant)?.entries.keys().map(|key| &key.0);
    if let Some(odd) = keys.clone().find(|key| key.element() != element) {
        return Err(invalid!("the key {odd} is not of {element}"));
    }
    let stacked = pieces::stack(element, &PartialShape::default(), keys.map(Some), call.pool())?;
    call.set_output(0, stacked)
}
