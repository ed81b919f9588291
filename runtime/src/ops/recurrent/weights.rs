//! Nodes that gather the weights of several gates into one tensor. Constant folding evaluates them.

use flexlite_kernels::matvec::{Size, Weight};

use crate::shape::{self, Shape};
use crate::steps::{copy, recurrent::product};
use crate::{
    Builder, ElementType, Op, Planner, Result, Storage, TensorId, ensure, invalid, kernel,
};

/// The shape that the model states for some weights.
pub fn stated_sizes<const N: usize>(node: &Builder, weights: TensorId) -> Result<[usize; N]> {
    let shape = &node.info(weights).stated_shape[..];
    shape.try_into().map_err(|_| invalid!("expected weights with {N} axes, not shape {shape:?}"))
}

/// Packs up to four matrices of this type and shape as one. uint8 weights hold int8 values.
pub fn pack(
    node: &mut Builder,
    parts: &[TensorId],
    element: ElementType,
    [rows, depth]: [usize; 2],
) -> Result<(Option<TensorId>, Size)> {
    let all_rows = shape::element_count(&[parts.len(), rows])?;
    let size =
        Size { rows: all_rows as u32, depth: if parts.is_empty() { 0 } else { depth as u32 } };
    let form = Gather { shape: [rows, depth][..].into(), packed_as: Some(size) };
    Ok((form.add(node, parts, element)?, size))
}

/// Joins up to four vectors of this type and length.
pub fn join(
    node: &mut Builder,
    parts: &[TensorId],
    element: ElementType,
    len: usize,
) -> Result<Option<TensorId>> {
    Gather { shape: [len][..].into(), packed_as: None }.add(node, parts, element)
}

struct Gather {
    /// The shape of each input.
    shape: Shape,
    packed_as: Option<Size>,
}

impl Gather {
    fn add(
        self,
        node: &mut Builder,
        parts: &[TensorId],
        element: ElementType,
    ) -> Result<Option<TensorId>> {
        ensure!(parts.len() <= 4, "a cell has at most 4 gates");
        for info in parts.iter().map(|&part| node.info(part)) {
            ensure!(
                (info.element, &info.stated_shape) == (element, &self.shape),
                "expected weights of {element}{:?}, not {}{:?}",
                &self.shape[..],
                info.element,
                &info.stated_shape[..]
            );
        }
        Ok((!parts.is_empty()).then(|| node.compute(self, parts.iter().copied(), element)))
    }
}

impl Op for Gather {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (element, count) = (node.input(0)?.element, node.input_count());
        let mut parts = [Storage::NONE; 4];
        for (position, storage) in parts.iter_mut().enumerate().take(count) {
            let part = node.input(position)?;
            part.expect_shape(&self.shape)?;
            *storage = part.storage;
        }
        let Some(size) = self.packed_as else {
            let joined = node.output(0, element, &[count, self.shape[0]])?;
            return node.emit(kernel!(copy::join), &(), &parts, &[joined.storage]);
        };
        let (kernel, group) = match element {
            ElementType::F32 => (kernel!(product::pack::<f32>), f32::GROUP),
            ElementType::I8 | ElementType::U8 => (kernel!(product::pack::<i8>), i8::GROUP),
            other => return Err(crate::Error::unsupported_type(other)),
        };
        let packed = node.output(0, element, &[size.padded_rows(), size.words(group), group])?;
        node.emit(kernel, &size, &parts, &[packed.storage])
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}
