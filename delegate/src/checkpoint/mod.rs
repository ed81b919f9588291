//! TensorFlow's two checkpoint formats: tables of tensor slices (V1) and tensor bundles (V2).
//!
//! A checkpoint is untrusted. Its checksums are verified, and memory for it comes from the budget.

pub mod bundle;
mod proto;
mod publish;
mod slice;
pub mod slice_table;
mod table;
#[cfg(test)]
mod tests;
mod wire;

use alloc::collections::{BTreeMap, btree_map::Entry};
use alloc::vec::Vec;

use flexlite_device::tensorflow::DataType;
use flexlite_runtime::{ElementType, Invocation, Result, Tensor, ensure, invalid};

use self::proto::Listing;
pub use self::publish::{merge, save_bundle};
use self::slice::Slice;

/// A tensor to save, which may be a slice of a larger one.
pub struct Item<'a> {
    pub name: &'a [u8],
    /// The larger tensor's sizes and the slice, as in `4 5 0,2:-`; empty for a whole tensor.
    pub spec: &'a [u8],
    pub dtype: DataType,
    pub value: &'a Tensor,
}

/// A tensor, or a slice of one, to restore.
pub struct Request<'a> {
    pub name: &'a [u8],
    /// As in [`Item::spec`].
    pub spec: &'a [u8],
    pub element: ElementType,
}

/// An open checkpoint.
pub trait Reader {
    /// A tensor's type, its sizes and the slices of it that are stored.
    fn listing(&self, name: &[u8]) -> Option<Listing>;

    /// One of the slices that the listing names.
    fn load(
        &self,
        request: &Request,
        slice: &Slice,
        shape: &[usize],
        invocation: &mut Invocation,
    ) -> Result<Tensor>;
}

/// Puts what is asked for together from the slices that are stored.
pub fn restore(
    reader: &dyn Reader,
    request: &Request,
    invocation: &mut Invocation,
) -> Result<Tensor> {
    let mut work = || {
        let listing =
            reader.listing(request.name).ok_or_else(|| invalid!("it is not in the checkpoint"))?;
        let (stored, wanted) = (DataType(listing.dtype).element()?, request.element);
        ensure!(stored == wanted, "it is stored as {stored}, not {wanted}");
        let sizes = listing.sizes();
        let (stated, slice) = slice::parse(request.spec, &sizes)?;
        ensure!(stated == sizes, "it is stored with shape {sizes:?}, not {stated:?}");
        slice::assemble(
            wanted,
            &sizes,
            &slice,
            &listing.slices,
            invocation,
            &|slice, shape, invocation| reader.load(request, slice, shape, invocation),
        )
    };
    work().map_err(|error| within_tensor(error, request.name))
}

/// What is to be saved of each tensor: its listing, and a value for each slice in that.
type Grouped<'a> = BTreeMap<&'a [u8], (Listing, Vec<&'a Tensor>)>;

fn group<'a>(items: &[Item<'a>]) -> Result<Grouped<'a>> {
    let mut tensors = Grouped::new();
    let mut add = |&Item { name, spec, dtype, value }: &Item<'a>| {
        let own: Vec<_> = value.shape().iter().map(|&size| size as i64).collect();
        let (sizes, slice) = slice::parse(spec, &own)?;
        let shape = slice.shape(&sizes)?;
        ensure!(
            *shape == *value.shape(),
            "the slice has shape {shape:?}, but its value is {value}"
        );
        let listing = Listing {
            name: name.into(),
            shape: proto::shape(&sizes),
            dtype: dtype.0,
            slices: [slice].into(),
        };
        match tensors.entry(name) {
            Entry::Vacant(entry) => _ = entry.insert((listing, [value].into())),
            Entry::Occupied(mut entry) => {
                entry.get_mut().0.absorb(listing)?;
                entry.get_mut().1.push(value);
            }
        }
        Ok(())
    };
    items.iter().try_for_each(|item| add(item).map_err(|error| within_tensor(error, item.name)))?;
    Ok(tensors)
}

impl Listing {
    fn sizes(&self) -> Vec<i64> {
        self.shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size).collect()
    }

    /// Adds other slices of the same tensor.
    fn absorb(&mut self, other: Self) -> Result<()> {
        let is_alike = self.dtype == other.dtype && self.sizes() == other.sizes();
        ensure!(is_alike, "its slices disagree on its type or shape");
        self.slices.extend(other.slices);
        Ok(())
    }
}

/// Adds to the contents of a table, in which no key may repeat.
fn insert_once<T>(table: &mut BTreeMap<Vec<u8>, T>, key: Vec<u8>, value: T) -> Result<()> {
    ensure!(key.len() <= table::LONGEST_KEY, "its name is too long");
    ensure!(table.insert(key, value).is_none(), "it is saved twice");
    Ok(())
}

fn within_tensor(error: flexlite_runtime::Error, name: &[u8]) -> flexlite_runtime::Error {
    error.within(format_args!("tensor \"{}\"", name[..name.len().min(256)].escape_ascii()))
}

fn damaged(what: &str) -> flexlite_runtime::Error {
    invalid!("the checkpoint is damaged: {what}")
}
