//! Kernels for TensorFlow's ops that lower them to the runtime's op forms.

use core::mem;
use core::ops::{Deref, DerefMut};

use flexlite_runtime::{
    Budget, Builder, Form, Graph, Node, Result, TensorId, TypedBy, Types, unsupported,
};

use crate::tensorflow::Operation;

/// A [`Builder`] for one TensorFlow op, whose operands have been checked against its definition.
pub struct KernelNode<'a> {
    pub(crate) builder: Builder<'a>,
    /// The op and its attributes.
    pub op: &'a Operation,
}

// Through `DerefMut`, the arguments of these two could not look at the node.
impl KernelNode<'_> {
    /// [`Builder::lower_to`].
    pub fn lower_to(&mut self, form: impl Into<Form>) -> Result<()> {
        self.builder.lower_to(form)
    }

    /// [`Builder::lower_with`].
    pub fn lower_with(
        &mut self,
        form: impl Into<Form>,
        inputs: impl IntoIterator<Item: Into<Option<TensorId>>>,
    ) -> Result<()> {
        self.builder.lower_with(form, inputs)
    }
}

impl<'a> Deref for KernelNode<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for KernelNode<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

/// The kernel of one TensorFlow op.
#[derive(Clone, Copy)]
pub struct KernelRow {
    /// The op's name in TensorFlow, such as `Erf`.
    pub name: &'static str,
    /// The types that its main operand may have. Others are refused before `lower` is called.
    pub types: Types,
    /// Its main operand.
    pub typed_by: TypedBy,
    /// What else a user should know, for the list of ops.
    pub note: &'static str,
    /// Reads its attributes and adds its nodes.
    pub lower: fn(&mut KernelNode) -> Result<()>,
}

impl KernelRow {
    /// A kernel whose first input has one of these types.
    pub const fn new(
        name: &'static str,
        types: Types,
        lower: fn(&mut KernelNode) -> Result<()>,
    ) -> Self {
        Self { name, types, typed_by: TypedBy::Input(0), note: "", lower }
    }

    /// The row, with its types referring to another operand.
    pub const fn typed_by(self, typed_by: TypedBy) -> Self {
        Self { typed_by, ..self }
    }

    /// The row, with a note.
    pub const fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }
}

/// Families of kernels. Firmware lists only the rows it needs, and links only those.
#[derive(Clone, Copy)]
pub struct KernelRegistry(pub &'static [&'static [KernelRow]]);

impl KernelRegistry {
    /// The kernel for the op of this name.
    pub fn find(self, name: &str) -> Option<&'static KernelRow> {
        self.rows().find(|row| row.name == name)
    }

    pub(crate) fn row(self, op: &Operation) -> Result<&'static KernelRow> {
        self.find(op.name()).ok_or_else(|| unsupported!("the CPU has no kernel for it"))
    }

    /// Replaces the graph's TensorFlow ops by op forms, so that a driver learns each op once.
    pub fn lower(self, mut graph: Graph, budget: &Budget) -> Result<Graph> {
        for node in mem::take(&mut graph.nodes) {
            self.append(&mut graph, node, budget)?;
        }
        Ok(graph)
    }

    /// Appends a node to a graph: as op forms, if it is a TensorFlow op.
    pub fn append(self, graph: &mut Graph, node: Node, budget: &Budget) -> Result<()> {
        let Some(op) = node.form.downcast() else {
            graph.nodes.push(node);
            return Ok(());
        };
        let builder = Builder::new(graph, node.inputs, node.outputs, node.origin.clone(), budget);
        let lowered = self.row(op).and_then(|row| {
            row.typed_by.check(row.types, &builder)?;
            (row.lower)(&mut KernelNode { builder, op })
        });
        lowered.map_err(|error| error.in_model(node.origin))
    }

    /// Every row.
    pub fn rows(self) -> impl Iterator<Item = &'static KernelRow> {
        self.0.iter().copied().flatten()
    }
}
