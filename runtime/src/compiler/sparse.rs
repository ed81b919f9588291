//! Expands sparse constants, so that no op has to know about them.
//!
//! A sparse tensor is a tree with one level for each axis, then one for each axis of its blocks. A
//! node of a dense level has every child; a node of a compressed level lists those that it has.

use alloc::vec::Vec;
use core::iter;

use crate::model::schema::{
    DimensionMetadata, DimensionType, Int32Vector, SparsityParameters, Uint8Vector, Uint16Vector,
};
use crate::shape::{self, Shape};
use crate::{Budget, ElementType, Error, Result, Tensor, ensure, invalid};

/// The dense tensor whose stored values are `bytes`.
pub(super) fn densify(
    (element, shape): (ElementType, &[usize]),
    sparsity: SparsityParameters,
    bytes: &[u8],
    budget: &Budget,
) -> Result<Tensor> {
    let bits = element.bits();
    if bits == 0 {
        return Err(Error::unsupported_type(element));
    }
    let mut dense = Tensor::zeros(element, shape, budget)?;
    if dense.count() == 0 {
        return Ok(dense);
    }
    let mut places = Vec::from([0]);
    for (level, metadata) in
        levels(shape, sparsity)?.into_iter().zip(sparsity.dim_metadata().iter())
    {
        places = match metadata.format() {
            DimensionType::DENSE => level.all_children(places, metadata, budget)?,
            DimensionType::SPARSE_CSR => level.listed_children(&places, metadata, budget)?,
            format => return Err(invalid!("sparse format {format} is unknown")),
        };
    }
    let (needed, given) = (element.bytes_for(places.len()), bytes.len());
    ensure!(needed <= given as u64, "its sparse values take {needed} bytes, but it has {given}");

    let (target, size) = (dense.bytes_mut()?, element.size());
    for (index, place) in places.into_iter().map(|place| place as usize).enumerate() {
        if size > 0 {
            target[place * size..][..size].copy_from_slice(&bytes[index * size..][..size]);
        } else {
            let per_byte = 8 / bits;
            let value = bytes[index / per_byte] >> (index % per_byte * bits) & ((1 << bits) - 1);
            target[place / per_byte] |= value << (place % per_byte * bits);
        }
    }
    Ok(dense)
}

/// One level of the tree: how many children a node can have, and how far apart they lie.
#[derive(Clone, Copy)]
struct Level {
    size: u32,
    stride: u32,
}

/// The levels in the order of traversal, for a shape that is not empty.
fn levels(shape: &[usize], sparsity: SparsityParameters) -> Result<Vec<Level>> {
    let order = shape::from_ints(sparsity.traversal_order().iter())?;
    let (rank, metadata) = (shape.len(), sparsity.dim_metadata());
    let count = rank + sparsity.block_map().len();
    let mut sorted: Shape = order.clone();
    crate::sort::by(&mut sorted, Ord::cmp);
    ensure!(
        sorted.into_iter().eq(0..count) && metadata.len() == count,
        "its sparse layout does not visit each of {count} axes once"
    );
    let mut by_axis: Vec<Level> = (shape.iter().zip(shape::strides(shape)))
        .map(|(&size, stride)| Level { size: size as u32, stride: stride as u32 })
        .chain(iter::repeat_n(Level { size: 1, stride: 1 }, count - rank))
        .collect();
    for (&axis, metadata) in order.iter().zip(metadata.iter()).filter(|(axis, _)| **axis >= rank) {
        let blocked = sparsity.block_map().get(axis - rank).unwrap_or_default();
        let blocked = shape::axis(shape::size(blocked)? as i64, rank)?;
        let (block, Level { size, stride }) = (metadata.dense_size() as u32, by_axis[blocked]);
        ensure!(
            size.is_multiple_of(block),
            "sparse blocks of {block} do not fill an axis of {size}"
        );
        by_axis[blocked] = Level { size: size / block, stride: stride * block };
        by_axis[axis] = Level { size: block, stride };
    }
    Ok(order.iter().map(|&axis| by_axis[axis]).collect())
}

/// The integers of one of a level's two lists, whichever type it has.
macro_rules! integers {
    ($metadata:ident.$list:ident) => {{
        let wide = $metadata.$list::<Int32Vector>().unwrap_or_default().values();
        let short = $metadata.$list::<Uint16Vector>().unwrap_or_default().values();
        let bytes = $metadata.$list::<Uint8Vector>().unwrap_or_default().values();
        (0..wide.len() + short.len() + bytes.len()).map(move |at| {
            let narrow = || short.get(at).map_or_else(|| bytes[at].into(), u32::from);
            wide.get(at).map_or_else(narrow, |value| value as u32)
        })
    }};
}

impl<'a> DimensionMetadata<'a> {
    /// For a compressed level, where the children of each node start among the indices, and where the last end.
    pub fn segments(self) -> impl ExactSizeIterator<Item = u32> + 'a {
        integers!(self.array_segments)
    }

    /// For a compressed level, the positions of the children that are stored.
    pub fn indices(self) -> impl ExactSizeIterator<Item = u32> + 'a {
        integers!(self.array_indices)
    }
}

/// Each method takes where the nodes of a level start in the dense tensor, and gives the same for
/// their children.
impl Level {
    fn all_children(
        self,
        places: Vec<u32>,
        metadata: DimensionMetadata,
        budget: &Budget,
    ) -> Result<Vec<u32>> {
        let (size, stated) = (self.size, metadata.dense_size());
        ensure!(stated as u32 == size, "its sparse layout gives {stated} for an axis of {size}");
        if size == 1 {
            return Ok(places);
        }
        let mut children = budget.vec(places.len().saturating_mul(size as usize))?;
        for place in places {
            children.extend((0..size).map(|index| place + index * self.stride));
        }
        Ok(children)
    }

    fn listed_children(
        self,
        places: &[u32],
        metadata: DimensionMetadata,
        budget: &Budget,
    ) -> Result<Vec<u32>> {
        let (mut ends, mut indices) = (metadata.segments(), metadata.indices());
        let (segment_count, index_count) = (ends.len(), indices.len());
        ensure!(
            segment_count > places.len() && ends.next() == Some(0),
            "its sparse layout needs {} segment bounds, starting at 0",
            places.len() + 1
        );
        let mut children = budget.vec(index_count)?;
        for (place, end) in places.iter().zip(ends) {
            let length = (end as usize).checked_sub(children.len());
            let length = length
                .filter(|&length| end as usize <= index_count && length <= self.size as usize)
                .ok_or_else(|| invalid!("sparse segment bound {end} is out of range"))?;
            for index in indices.by_ref().take(length) {
                ensure!(
                    index < self.size,
                    "sparse index {index} is outside an axis of {}",
                    self.size
                );
                children.push(place + index * self.stride);
            }
        }
        Ok(children)
    }
}
