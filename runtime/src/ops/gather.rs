//! Ops that read the parts of a tensor that indices name.

use smallvec::SmallVec;

use super::view::is_small;
use crate::shape::{self, Shape};
use crate::steps::locate::{self, Coordinate, Outside};
use crate::steps::rows::{self, Tables};
use crate::{ElementType, Op, Operand, Planner, Result, ensure, invalid, kernel};
use crate::{unsupported, with_element};

/// Emits a step that turns `count` index vectors, with an entry for each coordinate, into offsets.
pub fn locate<'g>(
    node: &mut Planner<'_, 'g>,
    indices: &Operand,
    count: usize,
    coordinates: &[Coordinate],
) -> Result<Operand<'g>> {
    let kernel =
        with_element!(indices.element, [i32, i64, i16, i8, u8], |I| kernel!(locate::vectors::<I>));
    let kernel = kernel.map_err(|error| error.within("indices"))?;
    let offsets = node.temporary(ElementType::U32, &[count])?;
    let inputs = [indices.storage, node.data(coordinates)];
    node.emit(kernel, &(), &inputs, &[offsets.storage])?;
    Ok(offsets)
}

/// [`locate()`] for vectors along the last axis of `indices`, which name rows of `tensor` by its first
/// axes. Also gives the shape of all those rows together, and of one.
pub fn locate_rows<'g, 't>(
    node: &mut Planner<'_, 'g>,
    indices: &Operand,
    tensor: &'t Operand,
    outside: Outside,
) -> Result<(Operand<'g>, Shape, &'t [usize])> {
    let (coordinates, batch, row) = index_rows(indices, tensor, outside)?;
    let offsets = locate(node, indices, batch.iter().product(), &coordinates)?;
    Ok((offsets, batch.iter().chain(row).copied().collect(), row))
}

type Coordinates = SmallVec<[Coordinate; 6]>;

/// What the entries of each index vector mean, the axes that count the vectors, and those of a row.
fn index_rows<'i, 't>(
    indices: &'i Operand,
    tensor: &'t Operand,
    outside: Outside,
) -> Result<(Coordinates, &'i [usize], &'t [usize])> {
    let misfit = || invalid!("{indices} does not index {tensor}");
    let (&depth, batch) = indices.shape.split_last().ok_or_else(misfit)?;
    let (indexed, row) = tensor.shape.split_at_checked(depth).ok_or_else(misfit)?;
    let coordinates = (indexed.iter().zip(shape::strides(indexed)))
        .map(|(&size, stride)| Coordinate::new(size, stride, outside))
        .collect();
    Ok((coordinates, batch, row))
}

/// The bytes of a row of this shape, which must be a whole number.
pub fn row_bytes(element: ElementType, shape: &[usize]) -> Result<u64> {
    let bits = shape.iter().product::<usize>() as u64 * element.bits() as u64;
    match bits % 8 {
        0 => Ok(bits / 8),
        _ => Err(unsupported!("rows of {element}{shape:?} do not fill whole bytes")),
    }
}

/// Declares output 0 as the rows of `input` at `offsets`. Each row has the shape `row`.
pub fn gather_rows(
    node: &mut Planner,
    input: &Operand,
    offsets: &Operand,
    row: &[usize],
    shape: &[usize],
) -> Result<()> {
    let (row, picks) = (row_bytes(input.element, row)?, offsets.count() as u64);
    let (tables, output) =
        (Tables { tables: 1, rows: 0, row, picks }, node.output(0, input.element, shape)?);
    node.emit(kernel!(rows::gather), &tables, &[input.storage, offsets.storage], &[output.storage])
}

/// Declares output 0 as the rows of input 0 that the `count` index vectors of input 1 name.
fn gather(
    node: &mut Planner,
    (count, coordinates): (usize, &[Coordinate]),
    tables: &Tables,
    shape: &[usize],
) -> Result<()> {
    const FEW: usize = 16;
    let (input, indices) = (node.input(0)?, node.input(1)?);
    let output = node.output(0, input.element, shape)?;
    let is_one_table = tables.tables == 1 && tables.picks == count as u64;
    if is_one_table
        && count <= FEW
        && is_small(&output)
        && let Ok(kernel) =
            with_element!(indices.element, [i32, i64], |I| kernel!(locate::take_rows::<I>))
    {
        let inputs = [indices.storage, node.data(coordinates), input.storage];
        return node.emit(kernel, &(tables.row as u32), &inputs, &[output.storage]);
    }
    let offsets = locate(node, &indices, count, coordinates)?;
    node.emit(kernel!(rows::gather), tables, &[input.storage, offsets.storage], &[output.storage])
}

/// Inputs: a tensor, the positions to take along one axis, and that axis.
pub struct Gather {
    /// How many leading axes the tensor and the positions share. It may count from the end.
    pub batch_axes: i64,
}

impl Op for Gather {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, indices) = (node.input(0)?, node.input(1)?);
        let axis = shape::axis(node.int(2)?, input.rank())?;
        let shared = self.batch_axes + if self.batch_axes < 0 { indices.rank() as i64 } else { 0 };
        let batch = usize::try_from(shared).ok().and_then(|shared| indices.shape.get(..shared));
        let batch =
            batch.filter(|batch| input.shape[..axis].starts_with(batch)).ok_or_else(|| {
                invalid!(
                    "{input} and {indices} do not share {shared} batch axes before axis {axis}"
                )
            })?;
        let (outer, size, row) =
            (&input.shape[..axis], input.shape[axis], &input.shape[axis + 1..]);
        let picks = &indices.shape[batch.len()..];
        let shape: Shape = outer.iter().chain(picks).chain(row).copied().collect();
        let count = |shape: &[usize]| shape.iter().product::<usize>() as u64;
        let tables = Tables {
            tables: count(&outer[batch.len()..]),
            rows: size as u64,
            row: row_bytes(input.element, row)?,
            picks: count(picks),
        };
        let coordinate = Coordinate::new(size, 1, Outside::FAIL);
        gather(node, (indices.count(), &[coordinate]), &tables, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, and vectors of indices into its first axes.
pub struct GatherNd {
    /// What an index that is out of range does.
    pub outside: Outside,
}

impl Op for GatherNd {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, indices) = (node.input(0)?, node.input(1)?);
        let (coordinates, batch, row) = index_rows(&indices, &input, self.outside)?;
        let (count, shape) = (batch.iter().product(), [batch, row].concat());
        let row = row_bytes(input.element, row)?;
        let tables = Tables { tables: 1, rows: 0, row, picks: count as u64 };
        gather(node, (count, &coordinates), &tables, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: the keys to find, sorted keys, and a row for each of those. Outputs: the rows found, with
/// zeros for the others, and a uint8 that is 1 for each key found.
pub struct SortedLookup;

impl Op for SortedLookup {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (wanted, keys, values) = (node.input(0)?, node.input(1)?, node.input(2)?);
        wanted.expect_element(ElementType::I32)?;
        keys.expect_element(ElementType::I32)?;
        let [count] = wanted.sizes()?;
        ensure!(
            values.shape.starts_with(&keys.sizes::<1>()?),
            "{values} has no row for each of {keys}"
        );
        let offsets = node.temporary(ElementType::U32, &[count])?;
        let outputs = [offsets.storage, node.output(1, ElementType::U8, &[count])?.storage];
        node.emit(kernel!(locate::keys), &(), &[wanted.storage, keys.storage], &outputs)?;
        let mut shape = values.shape.clone();
        shape[0] = count;
        gather_rows(node, &values, &offsets, &shape[1..], &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
