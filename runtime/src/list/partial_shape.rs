//! Shapes that are known only in part.

use core::fmt;

use crate::shape::{self, Ints, Shape};
use crate::{Result, Tensor, ensure, invalid};

/// A shape that may leave sizes open, as -1, or its rank as well.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartialShape(Option<Ints>);

impl PartialShape {
    /// The shape with these sizes, where -1 is open.
    pub fn new(sizes: Ints) -> Result<Self> {
        sizes
            .iter()
            .filter(|&&size| size != -1)
            .try_for_each(|&size| shape::size(size).map(drop))?;
        Ok(Self(Some(sizes)))
    }

    /// Reads a vector of sizes, or the scalar -1 for an open rank.
    pub fn from_tensor(sizes: &Tensor) -> Result<Self> {
        match (sizes.shape(), sizes.ints()?) {
            ([], open) if open[..] == [-1] => Ok(Self(None)),
            ([_], sizes) => Self::new(sizes),
            _ => Err(invalid!("an element shape must be a vector or the scalar -1, not {sizes}")),
        }
    }

    /// The sizes, unless the rank is open.
    pub fn sizes(&self) -> Option<&[i64]> {
        self.0.as_deref()
    }

    /// The shape, if nothing is open.
    pub fn complete(&self) -> Option<Shape> {
        self.sizes()?.iter().map(|&size| usize::try_from(size).ok()).collect()
    }

    /// The shape without its first axis.
    pub fn rest(&self) -> Result<Self> {
        let Some(sizes) = self.sizes() else { return Ok(Self(None)) };
        let rest = sizes.get(1..).ok_or_else(|| invalid!("scalars have no first axis"))?;
        Ok(Self(Some(rest.into())))
    }

    /// Whether a shape agrees with it.
    pub fn allows(&self, shape: &[usize]) -> bool {
        self.sizes().is_none_or(|own| {
            own.len() == shape.len()
                && own.iter().zip(shape).all(|(&own, &size)| own == -1 || own == size as i64)
        })
    }

    /// Refuses an item's shape that disagrees with it.
    pub fn admit(&self, shape: &[usize]) -> Result<()> {
        ensure!(self.allows(shape), "element shapes {self} and {shape:?} disagree");
        Ok(())
    }

    /// The one shape of all these items. It looks at them only while something is open.
    pub fn settle<'a>(&self, items: impl IntoIterator<Item = &'a [usize]>) -> Result<Shape> {
        if let Some(shape) = self.complete() {
            return Ok(shape);
        }
        let mut items = items.into_iter();
        let first = items.next();
        let first =
            first.ok_or_else(|| invalid!("no item is set, and element shape {self} is open"))?;
        self.admit(first)?;
        match items.find(|other| !other.iter().eq(first)) {
            Some(other) => Err(invalid!("element shapes {first:?} and {other:?} disagree")),
            None => Ok(first.into()),
        }
    }

    /// What both say together.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let (Some(own), Some(others)) = (self.sizes(), other.sizes()) else {
            return Ok(Self(self.0.clone().or_else(|| other.0.clone())));
        };
        let pairs = || own.iter().zip(others);
        let agree = pairs().all(|(&own, &other)| own == other || own.min(other) == -1);
        ensure!(own.len() == others.len() && agree, "element shapes {self} and {other} disagree");
        Ok(Self(Some(pairs().map(|(&own, &other)| own.max(other)).collect())))
    }
}

impl From<&[usize]> for PartialShape {
    fn from(shape: &[usize]) -> Self {
        Self(Some(shape.iter().map(|&size| size as i64).collect()))
    }
}

impl fmt::Display for PartialShape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.sizes() {
            Some(sizes) => write!(f, "{sizes:?}"),
            None => f.write_str("[...]"),
        }
    }
}
