//! StableHLO's gather and scatter, which place a window of any shape at each index vector.

use smallvec::SmallVec;

use super::gather::gather_rows;
use super::scatter::scatter_rows;
use super::view::{copy_for_update, distinct_axes};
use crate::shape::{self, Ints, Shape};
use crate::steps::locate::{self, Digit, NOWHERE, Outside, WindowAxis};
use crate::steps::rows::Combine;
use crate::{ElementType, Op, Operand, Planner, Result, ensure, kernel, with_element};

/// How the axes of a tensor, of its indices and of the windows that they name correspond.
pub struct Axes {
    /// The axes of the windows that run within one window. The others pick the index vector.
    pub within: Ints,
    /// The tensor's axes along which a window has one element, and no axis of its own.
    pub collapsed: Ints,
    /// The tensor's axis for each entry of an index vector.
    pub indexed: Ints,
    /// The axis of the indices that runs along a vector; their rank, if each is a vector of one.
    pub vector: i64,
}

/// [`Axes`] checked against a tensor and its indices.
struct Layout<'a> {
    tensor: &'a Operand<'a>,
    indices: &'a Operand<'a>,
    /// For each axis of the windows, where it comes from.
    origins: SmallVec<[Origin; 6]>,
    /// For each axis of the tensor, where its start lies in an index vector.
    entries: SmallVec<[u32; 6]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Tensor(usize),
    Indices(usize),
}

impl<'a> Layout<'a> {
    fn new(axes: &Axes, tensor: &'a Operand<'a>, indices: &'a Operand<'a>) -> Result<Self> {
        let vector = shape::axis(axes.vector, indices.rank() + 1)?;
        let indexed = distinct_axes(&axes.indexed, tensor.rank())?;
        let depth = indices.shape.get(vector).copied().unwrap_or(1);
        ensure!(depth == indexed.len(), "vectors of {indices} do not index axes {indexed:?}");
        let entry_stride = shape::strides(&indices.shape).get(vector).copied().unwrap_or(0);
        let mut entries = SmallVec::from_elem(NOWHERE, tensor.rank());
        for (entry, &axis) in indexed.iter().enumerate() {
            entries[axis] = (entry * entry_stride) as u32;
        }

        let mut collapsed = distinct_axes(&axes.collapsed, tensor.rank())?;
        crate::sort::by(&mut collapsed, Ord::cmp);
        let kept = (0..tensor.rank()).filter(|axis| collapsed.binary_search(axis).is_err());
        let mut origins: SmallVec<_> =
            (0..indices.rank()).filter(|&axis| axis != vector).map(Origin::Indices).collect();
        let within = distinct_axes(&axes.within, origins.len() + axes.within.len())?;
        let fits = within.is_sorted() && within.len() + collapsed.len() == tensor.rank();
        ensure!(
            fits,
            "window axes {within:?} and collapsed axes {collapsed:?} do not fit {tensor}"
        );
        for (&position, axis) in within.iter().zip(kept) {
            origins.insert(position, Origin::Tensor(axis));
        }
        Ok(Self { tensor, indices, origins, entries })
    }

    /// The shape of the windows, if each has these sizes along the tensor's axes.
    fn shape(&self, sizes: &[usize]) -> Result<Shape> {
        let tensor = self.tensor;
        let fits = sizes.iter().zip(&tensor.shape).all(|(size, whole)| size <= whole);
        ensure!(
            fits && sizes.len() == tensor.rank(),
            "windows of {sizes:?} do not fit in {tensor}"
        );
        let size = |origin: &Origin| match *origin {
            Origin::Tensor(axis) => sizes[axis],
            Origin::Indices(axis) => self.indices.shape[axis],
        };
        Ok(self.origins.iter().map(size).collect())
    }

    /// Emits a step that finds each row of windows of this shape, and gives the shape of a row: the
    /// last axes, as far as the windows take them whole.
    fn locate<'g, 's>(
        &self,
        node: &mut Planner<'_, 'g>,
        shape: &'s [usize],
        outside: Outside,
    ) -> Result<(Operand<'g>, &'s [usize])> {
        shape::element_count(shape)?;
        let tensor = &self.tensor.shape;
        let is_whole = |&(own, axis): &(usize, usize)| {
            self.origins[own] == Origin::Tensor(axis)
                && shape[own] == tensor[axis]
                && self.entries[axis] == NOWHERE
        };
        let whole =
            (0..shape.len()).rev().zip((0..tensor.len()).rev()).take_while(is_whole).count();
        let (outer, row) = shape.split_at(shape.len() - whole);
        let tensor = &tensor[..tensor.len() - whole];

        let mut axes: SmallVec<[_; 6]> = (shape::strides(tensor).into_iter().enumerate())
            .map(|(axis, stride)| WindowAxis {
                within: Digit { period: 1, size: 1, stride: stride as u32 },
                size: tensor[axis] as u32,
                entry: self.entries[axis],
            })
            .collect();
        let (mut digits, index_strides) =
            (SmallVec::<[_; 6]>::new(), shape::strides(&self.indices.shape));
        for ((&size, period), origin) in outer.iter().zip(shape::strides(outer)).zip(&self.origins)
        {
            let digit = |stride| Digit { period: period as u32, size: size as u32, stride };
            match *origin {
                Origin::Tensor(axis) => axes[axis].within = digit(axes[axis].within.stride),
                Origin::Indices(axis) => digits.push(digit(index_strides[axis] as u32)),
            }
        }
        let kernel =
            with_element!(self.indices.element, [i32, i64], |I| kernel!(locate::windows::<I>));
        let offsets = node.temporary(ElementType::U32, outer)?;
        let inputs = [self.indices.storage, node.data(&digits), node.data(&axes)];
        node.emit(
            kernel.map_err(|error| error.within("indices"))?,
            &outside,
            &inputs,
            &[offsets.storage],
        )?;
        Ok((offsets, row))
    }
}

/// Inputs: a tensor, and where windows start in it. A window that sticks out is moved inside.
pub struct GatherWindows {
    /// How the operands' axes correspond.
    pub axes: Axes,
    /// The size of a window along each axis of the tensor.
    pub sizes: Shape,
}

impl Op for GatherWindows {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, indices) = (node.input(0)?, node.input(1)?);
        let layout = Layout::new(&self.axes, &input, &indices)?;
        let shape = layout.shape(&self.sizes)?;
        let collapsed = distinct_axes(&self.axes.collapsed, input.rank())?;
        let is_flat = collapsed.iter().all(|&axis| self.sizes[axis] <= 1);
        ensure!(is_flat, "axes {collapsed:?} of windows of {:?} cannot collapse", self.sizes);
        let (offsets, row) = layout.locate(node, &shape, Outside::CLAMP)?;
        gather_rows(node, &input, &offsets, row, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, where windows start in it, and their updates. What sticks out is dropped.
pub struct ScatterWindows {
    /// How the operands' axes correspond.
    pub axes: Axes,
    /// How an update joins what is there.
    pub combine: Combine,
}

impl Op for ScatterWindows {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, indices, updates) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let layout = Layout::new(&self.axes, &input, &indices)?;
        let mut sizes = Shape::from_elem(0, input.rank());
        for (origin, &size) in layout.origins.iter().zip(&updates.shape) {
            if let Origin::Tensor(axis) = *origin {
                sizes[axis] = size;
            }
        }
        updates.expect_shape(&layout.shape(&sizes)?).map_err(|error| error.within("updates"))?;
        let (offsets, row) = layout.locate(node, &updates.shape, Outside::SKIP)?;
        let output = copy_for_update(node, &input)?;
        scatter_rows(node, &updates, &offsets, row, self.combine, &output)
    }
}
