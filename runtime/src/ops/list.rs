//! Ops on [`TensorList`]s. Operands are in the order of TensorFlow's ops.

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::list::{PartialShape, TensorList};
use crate::{Budget, DynamicCall, DynamicOp, ElementType, Error, Pool, Result, Tensor};
use crate::{ensure, invalid, shape, unsupported, with_element};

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
    Stack,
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
        let mut first = call.take_input(0)?;
        let result = match *self {
            Self::Reserve(element) => {
                let (item_shape, len) = (PartialShape::from_tensor(&first)?, int(call, 1)?);
                TensorList::new(element, item_shape, shape::size(len)?, call.budget())?.into()
            }
            Self::FromTensor => TensorList::unstack(&first, hint(call, 1)?, call.pool())?.into(),
            Self::Stack => {
                let list = TensorList::of(&first)?;
                list.stack(list.items(), &hint(call, 1)?, call.pool())?
            }
            Self::GetItem => {
                TensorList::of(&first)?.get(int(call, 1)?, &hint(call, 2)?, call.budget())?
            }
            Self::SetItem { grows } => {
                let (list, index) = (TensorList::edit(&mut first, call.budget())?, int(call, 1)?);
                let past_the_end = usize::try_from(index).ok().filter(|_| grows);
                let position = past_the_end.map_or_else(|| list.position(index), Ok)?;
                if let Some(old) = list.set(position, call.take_input(2)?)? {
                    call.pool().recycle(old);
                }
                return call.set_output(0, first);
            }
            Self::PushBack => {
                let list = TensorList::edit(&mut first, call.budget())?;
                list.set(list.items().len(), call.take_input(1)?)?;
                return call.set_output(0, first);
            }
            Self::PopBack => {
                let list = TensorList::edit(&mut first, call.budget())?;
                let last = list.items().len().checked_sub(1);
                let last = last.ok_or_else(|| invalid!("the list is empty"))?;
                call.set_output(1, list.get(last as i64, &hint(call, 1)?, call.budget())?)?;
                list.resize(last)?;
                return call.set_output(0, first);
            }
            Self::Length => {
                call.output(0, &[])?[0] = TensorList::of(&first)?.items().len() as i32;
                return Ok(());
            }
            Self::ElementShape => return element_shape(call, TensorList::of(&first)?),
            Self::ZerosLike => zeros_like(&first, MAX_DEPTH, call.budget())?,
            Self::Sum => (1..call.inputs.len()).try_fold(first.clone(), |sum, position| {
                add(sum, &call.input(position)?, MAX_DEPTH, call.pool())
            })?,
        };
        call.pool().recycle(first);
        call.set_output(0, result)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        match self {
            Self::Stack | Self::GetItem | Self::PopBack | Self::ElementShape => {
                Err(Error::undetermined())
            }
            Self::Length => call.placeholder(0, ElementType::I32, &[]),
            _ => call.placeholder(0, ElementType::Variant, &[]),
        }
    }
}

fn int(call: &DynamicCall, position: usize) -> Result<i64> {
    call.input(position)?.scalar::<i32>().map(i64::from)
}

fn hint(call: &DynamicCall, position: usize) -> Result<PartialShape> {
    PartialShape::from_tensor(&call.input(position)?)
}

fn element_shape(call: &mut DynamicCall, list: &TensorList) -> Result<()> {
    let sizes = list.item_shape().sizes();
    let (shape, sizes) = (sizes.map(<[i64]>::len), sizes.unwrap_or(&[-1]));
    with_element!(call.output_info(0)?.element, [i32, i64], |T| {
        let output = call.output::<T>(0, shape.as_slice())?;
        output.iter_mut().zip(sizes).for_each(|(slot, &size)| *slot = size as T);
    })
}

fn deeper(depth_left: usize) -> Result<usize> {
    depth_left.checked_sub(1).ok_or_else(|| unsupported!("lists are nested over {MAX_DEPTH} deep"))
}

fn zeros_like(value: &Tensor, depth_left: usize, budget: &Budget) -> Result<Tensor> {
    if value.element() != ElementType::Variant {
        return Tensor::zeros(value.element(), value.shape(), budget);
    }
    let list = TensorList::of(value)?;
    let mut zeros = list.blank(budget)?;
    for (position, item) in list.items().iter().enumerate() {
        if let Some(item) = item {
            zeros.set(position, zeros_like(item, deeper(depth_left)?, budget)?)?;
        }
    }
    Ok(zeros.into())
}

fn add(sum: Tensor, term: &Tensor, depth_left: usize, pool: &mut Pool) -> Result<Tensor> {
    if sum.element() != ElementType::Variant {
        return add_numbers(sum, term, pool);
    }
    let (left, right) = (TensorList::of(&sum)?, TensorList::of(term)?);
    let (element, len) = (left.element(), left.items().len());
    ensure!(
        (element, len) == (right.element(), right.items().len()),
        "a list of {len} {element} items cannot be added to one of {} {} items",
        right.items().len(),
        right.element()
    );
    let item_shape = left.item_shape().merge(right.item_shape())?;
    let mut sums = TensorList::new(element, item_shape, len, pool.budget())?;
    for (position, pair) in left.items().iter().zip(right.items()).enumerate() {
        let item = match pair {
            (Some(left), Some(right)) => add(left.clone(), right, deeper(depth_left)?, pool)?,
            (Some(only), None) | (None, Some(only)) => only.clone(),
            (None, None) => continue,
        };
        sums.set(position, item)?;
    }
    Ok(sums.into())
}

fn add_numbers(mut sum: Tensor, term: &Tensor, pool: &mut Pool) -> Result<Tensor> {
    ensure!(sum.shape() == term.shape(), "{sum} cannot be added to {term}");
    pool.make_unique(&mut sum)?;
    with_element!(sum.element(), [f16, bf16, f32, f64, Complex32, Complex64], |T| {
        let pairs = sum.as_mut_slice::<T>()?.iter_mut().zip(term.as_slice::<T>()?);
        pairs.for_each(|(sum, term)| *sum += *term);
    })
    .or_else(|_| {
        with_element!(sum.element(), [i8, i16, i32, i64, u8, u16, u32, u64], |T| {
            let pairs = sum.as_mut_slice::<T>()?.iter_mut().zip(term.as_slice::<T>()?);
            pairs.for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
        })
    })?;
    Ok(sum)
}
