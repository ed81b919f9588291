//! What a table row sees of the operator that it lowers.

use alloc::sync::Arc;
use core::ops::{Deref, DerefMut};

use super::import::Importer;
use crate::graph::{Builder, Graph, TensorId, TensorInfo};
use crate::model::{Member, Model, OptionsUnion, schema};
use crate::{ElementType, Result, Routine, invalid, shape};

/// A [`Builder`] for one operator of a model.
pub struct Lowering<'a, 'm> {
    pub(super) builder: Builder<'a>,
    pub(super) importer: &'a Importer<'m>,
    /// The operator in the file.
    pub operator: schema::Operator<'m>,
}

impl<'m> Lowering<'_, 'm> {
    /// The model.
    pub fn model(&self) -> Model<'m> {
        self.importer.model
    }

    /// The operator's options, or a table of defaults if it has none of this type.
    pub fn options<T: Member<'m, Union: OptionsUnion>>(&self) -> T {
        self.operator.options()
    }

    /// The options of a custom op, which are usually a FlexBuffer.
    pub fn custom_options(&self) -> &'m [u8] {
        self.importer.model.custom_options(self.operator)
    }

    /// One of the operator's intermediate tensors, which only carry quantisation.
    pub fn intermediate(&self, position: usize) -> Result<&TensorInfo> {
        let index = self
            .operator
            .intermediates()
            .get(position)
            .and_then(|index| usize::try_from(index).ok());
        let info = index.and_then(|index| self.builder.graph.tensors.get(index));
        info.ok_or_else(|| invalid!("intermediate {position} is missing"))
    }

    /// Another subgraph of the model, compiled once however many nodes call it.
    pub fn subgraph(&self, index: impl Into<i64>) -> Result<Arc<Routine>> {
        self.importer.routine(self.importer.subgraph_position(index.into())?)
    }

    /// The first [`subgraph`](Self::subgraph) of this name.
    pub fn subgraph_named(&self, name: &str) -> Result<Arc<Routine>> {
        self.importer.routine(self.importer.subgraph_named(name)?)
    }

    /// A copy of another subgraph for [`Builder::inline`], unless it has to be called instead.
    pub fn subgraph_to_inline(&self, index: impl Into<i64>) -> Result<Option<Graph>> {
        self.importer.copy_to_inline(self.importer.subgraph_position(index.into())?)
    }

    /// The shape of one of the operator's tensors, if the file leaves no part of it open.
    pub fn fixed_shape(&self, id: TensorId) -> Option<shape::Shape> {
        let tensor = self.model().subgraphs().get(self.origin.subgraph)?.tensors().get(id.0)?;
        let has_rank = tensor.has_rank() || !tensor.shape().is_empty();
        let is_open = tensor.shape_signature().iter().any(|size| size < 0);
        (has_rank && !is_open).then(|| self.info(id).stated_shape.clone())
    }

    /// Adds a state tensor of the op's own, which starts as zeros.
    pub fn add_state(&mut self, element: ElementType, shape: &[usize]) -> Result<TensorId> {
        shape::element_count(shape)?;
        let state = Some(self.importer.next_state());
        Ok(self.builder.tensor(TensorInfo { stated_shape: shape.into(), state, ..element.into() }))
    }
}

impl<'a> Deref for Lowering<'a, '_> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Lowering<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}
