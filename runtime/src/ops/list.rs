//! Ops on [`TensorList`]s. Operands are in the order of TensorFlow's ops.

use flexlite_kernels::number::Number;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::list::{Bundle, PartialShape, TensorList, pieces};
use crate::{DynamicCall, DynamicOp, ElementType, Error, Inputs, Mobility, Pool, Result, Tensor};
use crate::{ensure, shape, unsupported, with_element};

/// How deep arithmetic follows lists within lists, which takes stack.
const MAX_DEPTH: usize = 32;

/// One op on lists.
#[derive(Clone, Copy, Debug)]
pub enum ListOp {
    /// From an element shape and a length, a list of this type with no item set.
    Reserve(ElementType),
    /// From a tensor and an element shape, the list of its slices.
    FromTensor,
    /// From a list and an element shape, its items as one tensor.
    Stack {
        /// How many items the list must have, if that is stated.
        len: Option<usize>,
    },
    /// From a list, an index and an element shape, that item.
    GetItem,
    /// From a list, an index and an item, the list with that item.
    SetItem {
        /// Whether an index past the end makes the list longer, and is no error.
        grows: bool,
    },
    /// From a list and an item, the list with one more.
    PushBack,
    /// From a list and an element shape, the list without its last item, and that item.
    PopBack,
    /// From a list, its length as an int32.
    Length,
    /// From a list, its element shape as int32 or int64.
    ElementShape,
    /// From a list, one with zeros for each item that is set.
    ZerosLike,
    /// From lists of one length, the sums of their items.
    Sum,
}

impl DynamicOp for ListOp {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (mut inputs, pool) = call.inputs_with_pool();
        let result = match *self {
            Self::Reserve(element) => {
                let (kind, len) = ((element, inputs.hint(0)?), shape::size(inputs.int(1)?)?);
                TensorList::build(kind, len, pool, |_, _| Ok(()))?
            }
            Self::FromTensor => {
                let tensor = inputs.get(0)?;
                let (kind, len) = ((tensor.element(), inputs.hint(1)?), pieces::rows(tensor)?.0);
                TensorList::build(kind, len, pool, |list, pool| {
                    list.set_rows((0..len).map(Ok), tensor, pool)
                })?
            }
            Self::Stack { len } => {
                let list = inputs.list(0)?;
                let (given, shape) =
                    (list.items().len(), list.item_shape().merge(&inputs.hint(1)?)?);
                let needed = len.unwrap_or(given);
                ensure!(given == needed, "the list must have {needed} items, not {given}");
                pieces::stack(
                    list.element(),
                    &shape,
                    list.items().iter().map(Option::as_ref),
                    pool,
                )?
            }
            Self::GetItem => {
                let list = inputs.list(0)?;
                match &list.items()[list.position(inputs.int(1)?)?] {
                    Some(item) => item.clone(),
                    None => list.zeros(&inputs.hint(2)?, pool)?,
                }
            }
            Self::SetItem { grows } => {
                let (mut variant, index) = (inputs.take(0)?, inputs.int(1)?);
                let list = TensorList::edit(&mut variant, pool)?;
                let past_the_end = usize::try_from(index).ok().filter(|_| grows);
                let position = past_the_end.map_or_else(|| list.position(index), Ok)?;
                list.set(position, inputs.take(2)?, pool)?;
                variant
            }
            Self::PushBack => {
                let mut variant = inputs.take(0)?;
                TensorList::edit(&mut variant, pool)?.push(inputs.take(1)?, pool)?;
                variant
            }
            Self::PopBack => {
                let mut variant = inputs.take(0)?;
                let list = TensorList::edit(&mut variant, pool)?;
                let item = list.pop()?.map_or_else(|| list.zeros(&inputs.hint(1)?, pool), Ok)?;
                call.set_output(1, item)?;
                variant
            }
            Self::Length => {
                let len = inputs.list(0)?.items().len();
                return call.output(0, &[]).map(|output| output.fill(len as i32));
            }
            Self::ElementShape => {
                let shape = inputs.list(0)?.item_shape().clone();
                return element_shape(call, &shape);
            }
            Self::ZerosLike => zeros_like(inputs.get(0)?, MAX_DEPTH, pool)?,
            Self::Sum => (1..inputs.count())
                .try_fold(inputs.take(0)?, |sum, position| add(sum, inputs.get(position)?, pool))?,
        };
        call.set_output(0, result)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        match self {
            Self::Stack { .. } | Self::GetItem | Self::PopBack | Self::ElementShape => {
                Err(Error::undetermined())
            }
            Self::Length => call.placeholder(0, ElementType::I32, &[]),
            _ => call.placeholder(0, ElementType::Variant, &[]),
        }
    }

    fn mobility(&self) -> Mobility {
        Mobility::Free
    }
}

impl Inputs<'_> {
    /// The list at this position.
    pub fn list(&self, position: usize) -> Result<&TensorList> {
        TensorList::of(self.get(position)?)
    }

    /// The element shape at this position.
    pub fn hint(&self, position: usize) -> Result<PartialShape> {
        PartialShape::from_tensor(self.get(position)?)
    }
}

fn element_shape(call: &mut DynamicCall, shape: &PartialShape) -> Result<()> {
    let sizes = shape.sizes();
    let (shape, sizes) = (sizes.map(<[i64]>::len), sizes.unwrap_or(&[-1]));
    with_element!(call.output_info(0)?.element, [i32, i64], |T| {
        let output = call.output::<T>(0, shape.as_slice())?;
        output.iter_mut().zip(sizes).for_each(|(slot, &size)| *slot = size as T);
    })
}

fn deeper(depth_left: usize) -> Result<usize> {
    depth_left.checked_sub(1).ok_or_else(|| unsupported!("lists are nested over {MAX_DEPTH} deep"))
}

fn zeros_like(value: &Tensor, depth_left: usize, pool: &mut Pool) -> Result<Tensor> {
    if value.element() != ElementType::Variant {
        return pool.zeros(value.element(), value.shape());
    }
    if let Some(Bundle(items)) = value.object() {
        let mut zeros = Bundle::new(pool.budget());
        for item in items.iter() {
            let depth_left = deeper(depth_left)?;
            zeros
                .0
                .push(item.as_ref().map(|item| zeros_like(item, depth_left, pool)).transpose()?)?;
        }
        return Ok(Tensor::from_shaped_object(value.shape(), zeros));
    }
    let list = TensorList::of(value)?;
    TensorList::build(list.kind(), list.items().len(), pool, |zeros, pool| {
        set_items(list).try_for_each(|(position, item)| {
            zeros.set(position, zeros_like(item, deeper(depth_left)?, pool)?, pool)
        })
    })
}

fn set_items(list: &TensorList) -> impl Iterator<Item = (usize, &Tensor)> {
    list.items().iter().enumerate().filter_map(|(position, item)| Some((position, item.as_ref()?)))
}

/// The sum of two tensors of one shape, or of two lists. It reuses `sum` if that has one owner.
pub fn add(sum: Tensor, term: &Tensor, pool: &mut Pool) -> Result<Tensor> {
    add_within(sum, term, MAX_DEPTH, pool)
}

fn add_within(
    mut sum: Tensor,
    term: &Tensor,
    depth_left: usize,
    pool: &mut Pool,
) -> Result<Tensor> {
    if sum.element() != ElementType::Variant {
        return add_numbers(sum, term, pool);
    }
    if let (Some(Bundle(left)), Some(Bundle(right))) = (sum.object(), term.object()) {
        let is_alike = left.len() == right.len() && sum.shape() == term.shape();
        ensure!(
            is_alike,
            "a variant of {} tensors cannot be added to one of {}",
            left.len(),
            right.len()
        );
        let mut sums = Bundle::new(pool.budget());
        for pair in left.iter().zip(right.iter()) {
            sums.0.push(match pair {
                (Some(left), Some(right)) => {
                    Some(add_within(left.clone(), right, deeper(depth_left)?, pool)?)
                }
                (left, right) => left.clone().or_else(|| right.clone()),
            })?;
        }
        return Ok(Tensor::from_shaped_object(sum.shape(), sums));
    }
    let (sums, terms) = (TensorList::edit(&mut sum, pool)?, TensorList::of(term)?);
    let (element, len) = (sums.element(), sums.items().len());
    ensure!(
        (element, len) == (terms.element(), terms.items().len()),
        "a list of {len} {element} items cannot be added to one of {} {} items",
        terms.items().len(),
        terms.element()
    );
    sums.narrow(terms.item_shape())?;
    for (position, term) in set_items(terms) {
        let item = match sums.take(position) {
            Some(item) => add_within(item, term, deeper(depth_left)?, pool)?,
            None => term.clone(),
        };
        sums.set(position, item, pool)?;
    }
    Ok(sum)
}

fn add_numbers(mut sum: Tensor, term: &Tensor, pool: &mut Pool) -> Result<Tensor> {
    ensure!(sum.shape() == term.shape(), "{sum} cannot be added to {term}");
    pool.make_unique(&mut sum)?;
    with_element!(
        sum.element(),
        [f16, bf16, f32, f64, Complex32, Complex64, i8, i16, i32, i64, u8, u16, u32, u64],
        |T| {
            let pairs = sum.as_mut_slice::<T>()?.iter_mut().zip(term.as_slice::<T>()?);
            pairs.for_each(|(sum, &term)| *sum = sum.plus(term));
        }
    )?;
    Ok(sum)
}
