//! Ops that count how often each integer occurs.

use flexlite_device::KernelNode;
use flexlite_runtime::ops::gather::locate;
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::{
    ElementType, Op, Planner, Result, Storage, ensure, kernel, shape, with_element,
};
use smallvec::{SmallVec, smallvec};

use super::steps::{self, Bins};
use super::zeros;

/// What puts the values in rows that are counted apart.
#[derive(Clone, Copy)]
pub enum Rows {
    One,
    /// The first axis, if there are two.
    Dense,
    /// Splits, before the values.
    Ragged,
    /// Indices before the values and a dense shape after them, if they have several axes.
    Sparse,
}

/// The last inputs are the number of bins, and a weight for each value or none.
pub struct Bincount {
    rows: Rows,
    is_binary: bool,
}

impl Bincount {
    pub fn lower(node: &mut KernelNode, rows: Rows) -> Result<()> {
        node.lower_to(Self { rows, is_binary: node.op.get_or("binary_output", false)? })
    }
}

impl Op for Bincount {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (first, last) = (node.input(0)?, node.input_count() - 1);
        let values = node.input(matches!(self.rows, Rows::Ragged | Rows::Sparse).into())?;
        let (weights, count) = (node.input(last)?, values.count());
        let size = shape::size(node.int(last - 1)?)?;
        ensure!([0, count].contains(&weights.count()), "weights {weights} do not match {values}");
        let (rows, width, listed) = match (self.rows, &first.shape[..]) {
            (Rows::One, _) | (Rows::Dense, [] | [_]) => (None, count, Storage::NONE),
            (Rows::Dense, _) => {
                let [rows, width] = values.sizes()?;
                (Some(rows), width, Storage::NONE)
            }
            (Rows::Ragged, _) => {
                ensure!(first.count() > 0, "the row splits are empty");
                let listed = node.temporary(ElementType::U32, &[count])?.storage;
                node.emit(kernel!(steps::rows_of_splits), &(), &[first.storage], &[listed])?;
                (Some(first.count() - 1), count, listed)
            }
            (Rows::Sparse, _) => {
                let sizes = node.ints(2)?;
                first.expect_shape(&[count, sizes.len()])?;
                if let [rows, _, ..] = sizes[..] {
                    let rows = shape::size(rows)?;
                    let mut entries: SmallVec<[_; 6]> = smallvec![Coordinate::IGNORED; sizes.len()];
                    entries[0] = Coordinate::new(rows, 1, Outside::FAIL);
                    (Some(rows), count, locate(node, &first, count, &entries)?.storage)
                } else {
                    (None, count, Storage::NONE)
                }
            }
        };
        let shape: shape::Shape = rows.into_iter().chain([size]).collect();
        let output = zeros(node, 0, weights.element, &shape)?;
        let kernel = with_element!(weights.element, [f32, f64, i32, i64], |T| {
            with_element!(values.element, [i32, i64], |I| kernel!(steps::count::<I, T>))
        })??;
        let bins =
            Bins { size: size as u32, width: width as u32, is_binary: self.is_binary.into() };
        node.emit(kernel, &bins, &[values.storage, weights.storage, listed], &[output.storage])
    }
}
