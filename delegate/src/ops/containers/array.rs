//! TensorFlow 1's tensor arrays, which last for one invoke. Each item is written once.

use alloc::{sync::Arc, vec::Vec};

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::list::{PartialShape, pieces};
use flexlite_runtime::ops::list::add;
use flexlite_runtime::resources::{Resource, ResourceId, Transient};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{CountedVec, DynamicCall, ElementType, Pool, Result, Tensor};
use flexlite_runtime::{TypedBy, Types, ensure, invalid};

use super::{ITEMS, contents, scalars, shape_attribute, stack::close};

const CUT: Types = ITEMS.and(&[ElementType::Resource]);
const HANDLE_SHAPE: &[usize] = &[2];

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("TensorArrayV3", Types::ANY, new),
    KernelRow::new("TensorArrayGradV3", Types::ANY, gradient),
    KernelRow::new("TensorArrayGradWithShape", Types::ANY, gradient),
    KernelRow::new("TensorArrayWriteV3", Types::ANY, |node| scalars(node, write)),
    KernelRow::new("TensorArrayReadV3", Types::ANY, |node| contents(node, read)),
    KernelRow::new("TensorArrayScatterV3", CUT, |node| scalars(node, scatter)).typed_by(TypedBy::Input(2)),
    KernelRow::new("TensorArraySplitV3", CUT, |node| scalars(node, split)).typed_by(TypedBy::Input(1)),
    KernelRow::new("TensorArrayGatherV3", ITEMS, gather).typed_by(TypedBy::Output(0)),
    KernelRow::new("TensorArrayConcatV3", ITEMS, concat).typed_by(TypedBy::Output(0)),
    KernelRow::new("TensorArraySizeV3", Types::ANY, |node| scalars(node, size)),
    KernelRow::new("TensorArrayCloseV3", Types::ANY, |node| scalars(node, close::<Array>)),
];

struct Array {
    rules: Rules,
    slots: CountedVec<Slot>,
    /// The arrays of its gradients, by the name of their source.
    gradients: Vec<(Arc<[u8]>, ResourceId)>,
}

#[derive(Clone)]
struct Rules {
    element: ElementType,
    item_shape: PartialShape,
    grows: bool,
    clears_after_read: bool,
    /// Whether the first item that is written fixes the shape of all.
    has_one_shape: bool,
    /// Whether writes to one item add up, as in an array of gradients.
    sums: bool,
}

#[derive(Clone, Default)]
struct Slot {
    value: Option<Tensor>,
    /// Outlasts the value, since a gradient that nothing writes is zeros of this shape.
    shape: Option<Shape>,
    is_read: bool,
}

impl Resource for Array {
    const KIND: &'static str = "open tensor array";
}

impl Transient for Array {
    fn release(&mut self, pool: &mut Pool) {
        self.slots.iter_mut().for_each(|slot| pool.vacate(&mut slot.value));
        self.slots.clear();
        self.gradients.clear();
    }
}

impl Array {
    /// Adds an array of `len` items that are not written.
    fn open<'a>(
        call: &'a mut DynamicCall,
        rules: Rules,
        len: usize,
    ) -> Result<(ResourceId, &'a mut Self)> {
        let (_, resources, pool) = call.inputs_with_resources();
        let make = || Self {
            rules: rules.clone(),
            slots: CountedVec::new(pool.budget()),
            gradients: Vec::new(),
        };
        let (id, array) = resources.add_transient(pool, make)?;
        array.rules = rules;
        array.slots.resize(len, Slot::default()).map(|()| (id, array))
    }

    fn slot(&mut self, index: i32) -> Result<(&mut Slot, &mut Rules)> {
        let len = self.slots.len();
        let slot = usize::try_from(index).ok().and_then(|position| self.slots.get_mut(position));
        let slot =
            slot.ok_or_else(|| invalid!("index {index} is out of range for an array of {len}"))?;
        Ok((slot, &mut self.rules))
    }

    fn grow(&mut self, index: i32) -> Result<()> {
        let len = usize::try_from(index).map_or(0, |last| last + 1);
        if len > self.slots.len() { self.slots.resize(len, Slot::default()) } else { Ok(()) }
    }

    fn write(&mut self, index: i32, item: Tensor, pool: &mut Pool) -> Result<()> {
        if self.rules.grows {
            self.grow(index)?;
        }
        let (slot, rules) = self.slot(index)?;
        ensure!(
            item.element() == rules.element,
            "an array of {} cannot hold {item}",
            rules.element
        );
        rules.item_shape.admit(item.shape())?;
        if core::mem::take(&mut rules.has_one_shape) {
            rules.item_shape = item.shape().into();
        }
        ensure!(!slot.is_read, "item {index} is written after it is read");
        if let Some(shape) = &slot.shape {
            ensure!(rules.sums, "item {index} is written twice");
            ensure!(shape[..] == *item.shape(), "{item} cannot be added to shape {shape:?}");
        }
        slot.shape = Some(Shape::from_slice(item.shape()));
        slot.value = Some(match slot.value.take() {
            Some(sum) => add(sum, &item, pool)?,
            None => item,
        });
        Ok(())
    }

    /// Counts an item as read, and gives it zeros if it has no value.
    fn visit(&mut self, index: i32, pool: &mut Pool) -> Result<&mut Option<Tensor>> {
        if self.rules.sums {
            self.grow(index)?;
        }
        let (slot, rules) = self.slot(index)?;
        ensure!(
            !(slot.is_read && rules.clears_after_read),
            "item {index} was cleared by an earlier read"
        );
        if slot.value.is_none() {
            let shape = slot.shape.clone().or_else(|| rules.item_shape.complete());
            let shape = shape
                .ok_or_else(|| invalid!("item {index} is not written, and its shape is open"))?;
            slot.value = Some(pool.zeros(rules.element, &shape)?);
            slot.shape = Some(shape);
        }
        slot.is_read = true;
        Ok(&mut slot.value)
    }

    /// Visits the items, lets `join` make one tensor of them, and clears them if that is the rule.
    fn read_many(
        &mut self,
        indices: impl Iterator<Item = i32> + Clone,
        pool: &mut Pool,
        join: impl FnOnce(&Self, &mut Pool) -> Result<Tensor>,
    ) -> Result<Tensor> {
        indices.clone().try_for_each(|index| self.visit(index, pool).map(drop))?;
        let whole = join(self, pool);
        if self.rules.clears_after_read {
            indices.for_each(|index| pool.vacate(&mut self.slots[index as usize].value));
        }
        whole
    }
}

fn new(node: &mut KernelNode) -> Result<()> {
    let rules = Rules {
        element: node.op.get("dtype")?,
        item_shape: shape_attribute(node, "element_shape")?,
        grows: node.op.get("dynamic_size")?,
        clears_after_read: node.op.get("clear_after_read")?,
        has_one_shape: node.op.get("identical_element_shapes")?,
        sums: false,
    };
    contents(node, move |call| {
        let len = shape::size(call.input(0)?.scalar::<i32>()?)?;
        Array::open(call, rules.clone(), len)?.0.output(call, 0, HANDLE_SHAPE)?;
        call.output::<f32>(1, &[]).map(|flow| flow.fill(0.0))
    })
}

fn gradient(node: &mut KernelNode) -> Result<()> {
    let source: Arc<[u8]> = node.op.get::<&[u8]>("source")?.into();
    contents(node, move |call| {
        let (forward, ..) = call.resource::<Array>()?;
        let id = match forward.gradients.iter().find(|(name, _)| *name == source) {
            Some(&(_, id)) => id,
            None => new_gradient(call, &source)?,
        };
        id.output(call, 0, HANDLE_SHAPE)?;
        call.set_output(1, call.input(1)?)
    })
}

fn new_gradient(call: &mut DynamicCall, source: &Arc<[u8]>) -> Result<ResourceId> {
    let prefix = call.optional_input(2).map(|sizes| sizes.ints()).transpose()?.unwrap_or_default();
    let outer = shape::from_ints(prefix.iter().copied())?;
    let (forward, _, pool) = call.resource::<Array>()?;
    forward.rules.grows = false;
    let mut rules = Rules { clears_after_read: true, sums: true, ..forward.rules.clone() };
    if let Some(sizes) = rules.item_shape.sizes() {
        rules.item_shape = PartialShape::new(prefix.iter().chain(sizes).copied().collect())?;
    }
    let mut slots = CountedVec::new(pool.budget());
    for slot in forward.slots.iter() {
        let shape = slot.shape.as_ref().map(|own| outer.iter().chain(own).copied().collect());
        slots.push(Slot { shape, ..Slot::default() })?;
    }
    let (id, gradient) = Array::open(call, rules, 0)?;
    gradient.slots = slots;
    call.resource::<Array>()?.0.gradients.push((source.clone(), id));
    Ok(id)
}

/// The flow only orders the ops on one array.
fn pass_flow(call: &mut DynamicCall) -> Result<()> {
    let flow = call.take_input(3)?;
    call.set_output(0, flow)
}

fn write(call: &mut DynamicCall) -> Result<()> {
    let (array, mut inputs, pool) = call.resource::<Array>()?;
    array.write(inputs.int(1)?, inputs.take(2)?, pool)?;
    pass_flow(call)
}

fn read(call: &mut DynamicCall) -> Result<()> {
    let (array, inputs, pool) = call.resource::<Array>()?;
    let clears = array.rules.clears_after_read;
    let value = array.visit(inputs.int(1)?, pool)?;
    let item = if clears { value.take() } else { value.clone() };
    call.set_output(0, item.expect("a visit leaves a value"))
}

fn vector(indices: &Tensor) -> Result<impl ExactSizeIterator<Item = i32> + Clone> {
    ensure!(indices.shape().len() == 1, "the indices must be a vector, not {indices}");
    Ok(indices.as_slice::<i32>()?.iter().copied())
}

fn scatter(call: &mut DynamicCall) -> Result<()> {
    let (array, inputs, pool) = call.resource::<Array>()?;
    let (indices, items) = (vector(inputs.get(1)?)?, inputs.get(2)?);
    let (count, shape) = pieces::rows(items)?;
    ensure!(count == indices.len(), "{items} does not have {} rows", indices.len());
    for (row, index) in indices.enumerate() {
        array.write(index, pieces::cut(items, row, shape, pool)?, pool)?;
    }
    pass_flow(call)
}

fn split(call: &mut DynamicCall) -> Result<()> {
    let (array, inputs, pool) = call.resource::<Array>()?;
    let (len, lengths) = (array.slots.len(), inputs.get(2)?);
    let fits = lengths.count() == len || (array.rules.grows && lengths.count() > len);
    ensure!(fits, "{lengths} does not have a length for each of {len} items");
    pieces::split(inputs.get(1)?, lengths, pool, |position, item, pool| {
        array.write(position as i32, item, pool)
    })?;
    pass_flow(call)
}

fn gather(node: &mut KernelNode) -> Result<()> {
    let hint = shape_attribute(node, "element_shape")?;
    contents(node, move |call| {
        let (array, inputs, pool) = call.resource::<Array>()?;
        array.rules.item_shape = array.rules.item_shape.merge(&hint)?;
        let indices = vector(inputs.get(1)?)?;
        let stacked =
            array.read_many(indices.clone(), pool, |Array { rules, slots, .. }, pool| {
                let items = indices.map(|index| slots[index as usize].value.as_ref());
                pieces::stack(rules.element, &rules.item_shape, items, pool)
            })?;
        call.set_output(0, stacked)
    })
}

fn concat(node: &mut KernelNode) -> Result<()> {
    let row_shape = shape_attribute(node, "element_shape_except0")?;
    contents(node, move |call| {
        let (array, _, pool) = call.resource::<Array>()?;
        let len = array.slots.len();
        let mut lengths = pool.take(ElementType::I64, &[len])?;
        let whole = array.read_many(0..len as i32, pool, |Array { rules, slots, .. }, pool| {
            let items = slots.iter().map(|slot| slot.value.as_ref());
            for (length, item) in
                lengths.as_mut_slice::<i64>()?.iter_mut().zip(items.clone().flatten())
            {
                *length = pieces::rows(item)?.0 as i64;
            }
            pieces::concatenate(rules.element, &row_shape, items, lengths.as_slice()?, pool)
        })?;
        call.set_output(0, whole)?;
        call.set_output(1, lengths)
    })
}

fn size(call: &mut DynamicCall) -> Result<()> {
    let len = call.resource::<Array>()?.0.slots.len();
    call.output(0, &[]).map(|output| output.fill(len as i32))
}
