//! The table of ops that the compiler knows.

use alloc::{borrow::Cow, collections::BTreeMap, format, string::String, sync::Arc};

use super::Lowering;
use crate::model::schema::{BuiltinOperator, OperatorCode};
use crate::{Builder, Result, Types, unsupported};

/// Reads an op's options and adds the nodes that compute it.
pub type Lower = dyn Fn(&mut Lowering) -> Result<()> + Send + Sync;

/// How a model names an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpKey {
    /// By its number in the schema.
    Builtin(BuiltinOperator),
    /// By its custom code.
    Custom(&'static str),
}

/// The operand that an op's types refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypedBy {
    /// The input at this position.
    Input(usize),
    /// The output at this position.
    Output(usize),
}

impl TypedBy {
    /// Refuses a node unless this operand has one of these types.
    pub fn check(self, types: Types, node: &Builder) -> Result<()> {
        let element = match self {
            _ if types == Types::ANY => return Ok(()),
            Self::Input(position) => node.input_info(position)?.element,
            Self::Output(position) => node.output_info(position)?.element,
        };
        match types.contains(element) {
            true => Ok(()),
            false => Err(unsupported!("type {element} is not supported, only {types}")),
        }
    }
}

/// One op that ships with flexlite.
#[derive(Clone, Copy)]
pub struct OpRow {
    /// How models name it.
    pub key: OpKey,
    /// The types that its main operand may have. Others are refused before `lower` is called.
    pub types: Types,
    /// Its main operand.
    pub typed_by: TypedBy,
    /// What else a user should know, for the list of ops.
    pub note: &'static str,
    /// Reads its options and adds its nodes.
    pub lower: fn(&mut Lowering) -> Result<()>,
}

impl OpRow {
    /// A builtin op whose first input has one of these types.
    pub const fn builtin(
        code: BuiltinOperator,
        types: Types,
        lower: fn(&mut Lowering) -> Result<()>,
    ) -> Self {
        Self { key: OpKey::Builtin(code), types, typed_by: TypedBy::Input(0), note: "", lower }
    }

    /// A custom op whose first input has one of these types.
    pub const fn custom(
        name: &'static str,
        types: Types,
        lower: fn(&mut Lowering) -> Result<()>,
    ) -> Self {
        Self { key: OpKey::Custom(name), types, typed_by: TypedBy::Input(0), note: "", lower }
    }

    /// The row, with its types referring to another operand.
    pub const fn typed_by(self, typed_by: TypedBy) -> Self {
        Self { typed_by, ..self }
    }

    /// The row, with a note.
    pub const fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    /// The op's name, such as `CONV_2D`.
    pub fn name(&self) -> &'static str {
        match self.key {
            OpKey::Builtin(code) => code.name().unwrap_or_default(),
            OpKey::Custom(name) => name,
        }
    }
}

/// The name of the op that a model asks for.
pub fn op_name(code: OperatorCode<'_>) -> Cow<'_, str> {
    match code.builtin() {
        BuiltinOperator::CUSTOM => code.custom_code().into(),
        builtin => {
            builtin.name().map_or_else(|| format!("builtin op {}", builtin.0).into(), Cow::from)
        }
    }
}

/// Ops by their names in models. Firmware lists only the rows it needs, and links only those.
#[derive(Clone)]
pub struct OpTable {
    families: &'static [&'static [OpRow]],
    registered: BTreeMap<String, Arc<Lower>>,
}

/// An entry of an [`OpTable`].
#[derive(Clone, Copy)]
pub(super) enum Found<'a> {
    Row(&'static OpRow),
    Registered(&'a Lower),
}

impl Found<'_> {
    pub fn lower(self, node: &mut Lowering) -> Result<()> {
        match self {
            Self::Row(row) => {
                row.typed_by.check(row.types, node)?;
                (row.lower)(node)
            }
            Self::Registered(lower) => lower(node),
        }
    }
}

impl OpTable {
    /// A table of these rows, such as [`builtins::ALL`](crate::builtins::ALL).
    pub fn new(families: &'static [&'static [OpRow]]) -> Self {
        Self { families, registered: BTreeMap::new() }
    }

    /// Adds a custom op, in place of any other of that name.
    pub fn register(&mut self, name: &str, lower: Arc<Lower>) {
        self.registered.insert(name.into(), lower);
    }

    /// Every row.
    pub fn rows(&self) -> impl Iterator<Item = &'static OpRow> + use<> {
        self.families.iter().copied().flatten()
    }

    pub(super) fn find(&self, code: OperatorCode) -> Option<Found<'_>> {
        let builtin = code.builtin();
        let custom = (builtin == BuiltinOperator::CUSTOM).then(|| code.custom_code());
        if let Some(lower) = custom.and_then(|name| self.registered.get(name)) {
            return Some(Found::Registered(&**lower));
        }
        let row = self.rows().find(|row| match row.key {
            OpKey::Builtin(own) => own == builtin,
            OpKey::Custom(name) => custom == Some(name),
        });
        row.map(Found::Row)
    }
}
