//! A tensor as an op sees it while it plans.

use core::fmt;

use flexlite_kernels::activation::{Activation, Bounds};

use crate::graph::{Affine, TensorInfo};
use crate::{ElementType, Result, ensure, invalid, shape::Shape};

/// Names the bytes of an operand to [`Planner::emit`](super::Planner::emit).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage(pub(super) usize);

impl Storage {
    /// An absent operand, which a kernel sees as an empty slice.
    pub const NONE: Self = Self(0);
}

/// An input, an output or a temporary of the op being planned.
#[derive(Clone, Debug)]
pub struct Operand<'g> {
    /// The type of its elements.
    pub element: ElementType,
    /// Its shape. The product of any of its sizes fits in an `i32`.
    pub shape: Shape,
    /// Its bytes.
    pub storage: Storage,
    /// What the graph says of it, such as its quantisation. A temporary has none.
    pub info: Option<&'g TensorInfo>,
}

impl Operand<'_> {
    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// Its shape, which must have `N` axes.
    pub fn sizes<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape[..].try_into().map_err(|_| invalid!("expected {N} axes, not {self}"))
    }

    /// Whether it holds 8-bit or 16-bit integers that stand for reals.
    pub fn is_quantized(&self) -> bool {
        matches!(self.element, ElementType::I8 | ElementType::U8 | ElementType::I16)
            && self.info.is_some_and(|info| info.quantization.is_some())
    }

    /// Its one scale and zero point, checked.
    pub fn affine(&self) -> Result<Affine> {
        self.info.ok_or_else(|| invalid!("{self} has no scale and zero point"))?.affine()
    }

    /// The least and greatest of its quantised values that `activation` lets through.
    pub fn bounds(&self, activation: Activation) -> Result<Bounds> {
        let Affine { scale, zero_point } = self.affine()?;
        Ok(activation.quantized(scale, zero_point, self.element.limits()?))
    }

    /// Refuses any other element type.
    pub fn expect_element(&self, element: ElementType) -> Result<()> {
        ensure!(self.element == element, "expected {element} elements, not {self}");
        Ok(())
    }

    /// Refuses any other shape.
    pub fn expect_shape(&self, shape: &[usize]) -> Result<()> {
        ensure!(self.shape[..] == *shape, "expected shape {shape:?}, not {self}");
        Ok(())
    }
}

/// Shows the type and the shape, as in `float32[1, 3]`.
impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.element, &self.shape[..])
    }
}
