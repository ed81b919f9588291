//! Strided views of operands. Most data movement is a copy from one view to another.

use flexlite_kernels::{strided::Axis, window};
use smallvec::SmallVec;

use crate::shape::{self, Ints, Shape};
use crate::steps::copy::{self, Strided};
use crate::{ElementType, Operand, Planner, Result, Storage, ensure, kernel, sort};

/// Some elements of an operand, in some order. Nothing moves until it is copied.
#[derive(Clone, Debug)]
pub struct View {
    element: ElementType,
    storage: Storage,
    /// The number of elements in the storage.
    count: usize,
    start: i64,
    /// A number of elements that is added to `start` at run time.
    shift: Storage,
    shape: Shape,
    strides: Ints,
}

impl View {
    /// All of an operand.
    pub fn of(operand: &Operand) -> Self {
        Self::dense(operand.element, operand.storage, &operand.shape)
    }

    /// All of an operand, in another shape that has as many elements.
    pub fn reshaped(operand: &Operand, shape: &[usize]) -> Result<Self> {
        ensure!(
            shape::count_of_any_rank(shape)? == operand.count(),
            "{operand} does not fit {shape:?}"
        );
        Ok(Self::dense(operand.element, operand.storage, shape))
    }

    /// The only element of an operand, as a scalar.
    pub fn scalar(operand: &Operand) -> Result<Self> {
        ensure!(operand.count() == 1, "expected one value, not {operand}");
        Self::reshaped(operand, &[])
    }

    /// A scalar whose bits are all zero.
    pub fn zero(node: &mut Planner, element: ElementType) -> Self {
        Self::dense(element, node.data(&[0u64; 2]), &[])
    }

    /// The scalar that stands for zero in this operand: its zero point, if it has one.
    pub fn real_zero(node: &mut Planner, operand: &Operand) -> Self {
        let quantization = operand.info.and_then(|info| info.quantization.as_ref());
        match quantization.and_then(|quantization| quantization.zero_points.first()) {
            Some(zero_point) if operand.element.limits().is_ok() => {
                Self::dense(operand.element, node.data(&zero_point.to_le_bytes()), &[])
            }
            _ => Self::zero(node, operand.element),
        }
    }

    fn dense(element: ElementType, storage: Storage, shape: &[usize]) -> Self {
        let strides = shape::strides(shape).iter().map(|&stride| stride as i64).collect();
        let (count, shift) = (shape.iter().product(), Storage::NONE);
        Self { element, storage, count, start: 0, shift, shape: shape.into(), strides }
    }

    /// The sizes of its axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Keeps `len` positions of an axis, from `start`. They must all exist.
    pub fn narrow(self, axis: usize, start: usize, len: usize) -> Self {
        self.step(axis, start, len, 1)
    }

    /// Keeps `len` positions of an axis, `step` apart from `start`. They must all exist.
    pub fn step(mut self, axis: usize, start: usize, len: usize, step: i64) -> Self {
        if len > 0 {
            self.start += start as i64 * self.strides[axis];
        }
        if len > 1 {
            self.strides[axis] *= step;
        }
        self.shape[axis] = len;
        self
    }

    /// Makes an axis count windows, and adds one for their taps before the last. Every tap must
    /// exist: the window's input and padding are not looked at.
    pub fn windows(mut self, axis: usize, window: &window::Axis) -> Self {
        let last = self.shape.len() - 1;
        self.shape.insert(last, window.size as usize);
        self.strides.insert(last, self.strides[axis] * i64::from(window.dilation));
        self.step(axis, 0, window.output as usize, window.stride.into())
    }

    /// Walks an axis backwards.
    pub fn reverse(self, axis: usize) -> Self {
        let len = self.shape[axis];
        self.step(axis, len.saturating_sub(1), len, -1)
    }

    /// Puts the axes in this order, which must name each once.
    pub fn permute(self, order: &[usize]) -> Self {
        let shape = order.iter().map(|&axis| self.shape[axis]).collect();
        Self { shape, strides: order.iter().map(|&axis| self.strides[axis]).collect(), ..self }
    }

    /// Repeats elements to fill a shape, by numpy's rules.
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        let own = &self.shape[..];
        let fits = shape::broadcast(own, shape).is_ok_and(|both| both[..] == *shape);
        ensure!(fits, "shape {own:?} does not broadcast to {shape:?}");
        let mut strides = Ints::from_elem(0, shape.len() - own.len());
        strides
            .extend(own.iter().zip(&self.strides).map(|(&size, &s)| if size == 1 { 0 } else { s }));
        Ok(Self { shape: shape.into(), strides, ..self })
    }

    /// Adds and removes axes of size 1 to have this shape, whose other sizes must be its own.
    pub fn with_unit_axes(self, shape: &[usize]) -> Self {
        let mut others = self.shape.iter().zip(&self.strides).filter(|(size, _)| **size != 1);
        let stride = |&size| (size != 1).then(|| others.next()).flatten().map_or(0, |own| *own.1);
        let strides = shape.iter().map(stride).collect();
        Self { shape: shape.into(), strides, ..self }
    }

    /// Replaces the last two axes by their diagonal.
    pub fn diagonal(mut self) -> Self {
        let last = self.shape.len() - 2;
        self.shape[last] = self.shape[last].min(self.shape.remove(last + 1));
        self.strides[last] += self.strides.remove(last + 1);
        self
    }

    /// Moves the view by an offset from [`locate`](super::gather::locate), which must keep it inside.
    pub fn shift(self, offset: &Operand) -> Self {
        Self { shift: offset.storage, ..self }
    }

    /// Emits a step that copies it to `target`, broadcasting if need be. The target must not name
    /// an element twice.
    pub fn copy_to(&self, node: &mut Planner, target: &Self) -> Result<()> {
        let (from, to) = (self.element, target.element);
        ensure!(from == to, "expected {to} elements, not {from}");
        if self.shape != target.shape {
            return self.clone().broadcast(&target.shape)?.copy_to(node, target);
        }
        if self.shape.contains(&0) {
            return Ok(());
        }
        let is_backwards = |&axis: &usize| target.strides[axis] < 0 && target.shape[axis] > 1;
        if let Some(axis) = (0..target.shape.len()).find(is_backwards) {
            return self.clone().reverse(axis).copy_to(node, &target.clone().reverse(axis));
        }
        let (kernel, width) = match from.size() {
            0 => (kernel!(copy::packed), from.bits() as i64),
            size => (kernel!(copy::strided), size as i64),
        };
        let (axes, run) = self.loops(target, width);
        let [from, to] = [self, target].map(|view| (view.start * width) as u64);
        let params = Strided { from, to, run: run as u64, width: width as u64 };
        let inputs = [self.storage, node.data(&axes), self.shift, target.shift];
        node.emit(kernel, &params, &inputs, &[target.storage])
    }

    /// Declares an output of `shape` that holds its elements in order. If they are in order
    /// already, there is no copy.
    pub fn into_output(self, node: &mut Planner, position: usize, shape: &[usize]) -> Result<()> {
        let count = shape::count_of_any_rank(&self.shape)?;
        let in_order = Self::dense(self.element, self.storage, &self.shape);
        if count == self.count && (count == 0 || self.loops(&in_order, 1).0.is_empty()) {
            let Self { element, storage, .. } = self;
            let whole = Operand { element, storage, shape: Shape::from_elem(count, 1), info: None };
            return node.alias(position, element, shape, &whole);
        }
        let output = node.output(position, self.element, shape)?;
        self.copy_to(node, &Self::reshaped(&output, &self.shape)?)
    }

    /// The fewest loops that copy it to `target` in the target's order, and what one round copies.
    fn loops(&self, target: &Self, width: i64) -> (SmallVec<[Axis; 6]>, i64) {
        let mut axes: SmallVec<[Axis; 6]> = (0..self.shape.len())
            .filter(|&axis| self.shape[axis] > 1)
            .map(|axis| Axis {
                size: self.shape[axis] as i64,
                from: self.strides[axis] * width,
                to: target.strides[axis] * width,
            })
            .collect();
        sort::by_key(&mut axes, |axis| -axis.to);
        axes.dedup_by(|inner, outer| {
            let continues =
                [outer.from, outer.to] == [inner.from, inner.to].map(|s| s * inner.size);
            if continues {
                *outer = Axis { size: outer.size * inner.size, ..*inner };
            }
            continues
        });
        match axes[..] {
            [.., last] if last.from == width && last.to == width => {
                axes.pop();
                (axes, last.size * width)
            }
            _ => (axes, width),
        }
    }
}

/// Whether an operand is whole bytes, and so few that a step costs more than copying them.
pub fn is_small(operand: &Operand) -> bool {
    (1..=4096).contains(&operand.count().saturating_mul(operand.element.size()))
}

/// Declares output 0 as a copy of `input` for steps to change: the input itself, if it is spare.
/// A node with no output changes input 0, which must be state.
pub fn copy_for_update<'g>(node: &mut Planner<'_, 'g>, input: &Operand) -> Result<Operand<'g>> {
    if node.output_count() == 0 {
        return node.state(0);
    }
    node.output_as_copy(0, input)
}

/// The positions of these axes, none of which may come twice.
pub fn distinct_axes(axes: &[i64], rank: usize) -> Result<Shape> {
    let positions: Shape =
        axes.iter().map(|&axis| shape::axis(axis, rank)).collect::<Result<_>>()?;
    let mut sorted = positions.clone();
    sort::by(&mut sorted, Ord::cmp);
    ensure!(sorted.is_sorted_by(|a, b| a < b), "axes {axes:?} name one axis twice");
    Ok(positions)
}

/// The input at this position, which must be a vector with one integer for each of `rank` axes.
pub fn per_axis(node: &mut Planner, position: usize, rank: usize) -> Result<Ints> {
    node.input(position)?.expect_shape(&[rank])?;
    node.ints(position)
}

/// The input at this position as a shape.
pub fn shape_input(node: &mut Planner, position: usize) -> Result<Shape> {
    node.input(position)?.sizes::<1>()?;
    shape::from_ints(node.ints(position)?)
}

/// The product of two sizes that came from a model.
pub fn product(a: usize, b: usize) -> Result<usize> {
    shape::element_count(&[a, b])
}
