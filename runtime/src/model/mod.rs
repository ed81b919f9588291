//! Reads `.tflite` files in place, with no heap.
//!
//! [`Model::read`] checks the file's structure and every index in it. After that no accessor fails:
//! an absent number is the schema's default, and an absent vector or string is empty. A string ends
//! before its first byte that is not UTF-8. Whether shapes, types and data agree is the compiler's
//! concern.

mod error;
#[doc(hidden)]
pub mod flatbuffer;
pub mod flexbuffer;
mod foreign;
mod macros;
pub mod metadata;
mod references;
pub mod schema;
#[cfg(test)]
mod tests;
mod verify;

pub use error::{ModelError, Place};
pub use flatbuffer::{Element, Iter, Member, Vector};
pub use foreign::Foreign;

/// The tensor index of an operand that a node leaves out.
pub const OMITTED: i32 = -1;

/// A verified model. It dereferences to the schema's root table.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    bytes: &'a [u8],
    root: schema::Model<'a>,
}

impl<'a> Model<'a> {
    /// Verifies a model file, in time linear in its size. The bytes need no alignment.
    pub fn read(bytes: &'a [u8]) -> Result<Self, ModelError> {
        if bytes.is_empty() {
            return Err(ModelError::Empty);
        }
        if bytes.get(4..8) != Some(b"TFL3") {
            return Err(
                Foreign::recognise(bytes).map_or(ModelError::NotTflite, ModelError::Foreign)
            );
        }
        let model = Self { bytes, root: verify::root(bytes)? };
        if model.version() != 3 {
            return Err(ModelError::Version(model.version()));
        }
        if model.subgraphs().is_empty() {
            return Err(ModelError::NoSubgraphs);
        }
        references::check(&model)?;
        Ok(model)
    }

    /// The whole file.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// A buffer's data, inside the flatbuffer or after it. Buffer 0 is always empty.
    pub fn buffer(&self, index: u32) -> &'a [u8] {
        let buffer = self.buffers().get(index as usize).filter(|_| index != 0).unwrap_or_default();
        self.data(buffer.data(), buffer.offset(), buffer.size()).unwrap_or_default()
    }

    /// A node's custom options, inside the flatbuffer or after it.
    pub fn custom_options(&self, operator: schema::Operator<'a>) -> &'a [u8] {
        self.try_custom_options(operator).unwrap_or_default()
    }

    /// Which op a node of this model runs.
    pub fn operator_code(&self, operator: schema::Operator<'a>) -> schema::OperatorCode<'a> {
        self.operator_codes().get(operator.opcode_index() as usize).unwrap_or_default()
    }

    /// The data of the metadata entry with this name.
    pub fn metadata_named(&self, name: &str) -> Option<&'a [u8]> {
        let entry = self.metadata().iter().find(|entry| entry.name() == name)?;
        Some(self.buffer(entry.buffer()))
    }

    fn try_custom_options(&self, operator: schema::Operator<'a>) -> Option<&'a [u8]> {
        let offset = operator.large_custom_options_offset();
        self.data(operator.custom_options(), offset, operator.large_custom_options_size())
    }

    /// A flatbuffer ends at 2 GB, so larger models give an offset in the file in place of inline
    /// data. Converters write 1 for an offset that they never filled in.
    fn data(&self, inline: &'a [u8], offset: u64, size: u64) -> Option<&'a [u8]> {
        if offset <= 1 || !inline.is_empty() {
            return Some(inline);
        }
        self.bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
    }
}

impl<'a> core::ops::Deref for Model<'a> {
    type Target = schema::Model<'a>;
    fn deref(&self) -> &Self::Target {
        &self.root
    }
}

impl core::fmt::Debug for Model<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.debug_struct("Model").field("size", &self.bytes.len()).finish_non_exhaustive()
    }
}

impl schema::OperatorCode<'_> {
    /// The op. Old files fill only a one-byte field, which newer ones cap at 127.
    pub fn builtin(&self) -> schema::BuiltinOperator {
        self.builtin_code().max(schema::BuiltinOperator(self.deprecated_builtin_code().into()))
    }
}

/// One of the two unions that hold builtin options.
pub trait OptionsUnion: Sized {
    /// The node's options from this union, if they are a `T`.
    fn options<'a, T: Member<'a, Union = Self>>(operator: &schema::Operator<'a>) -> Option<T>;
}

impl OptionsUnion for schema::BuiltinOptions {
    fn options<'a, T: Member<'a, Union = Self>>(operator: &schema::Operator<'a>) -> Option<T> {
        operator.builtin_options()
    }
}

impl OptionsUnion for schema::BuiltinOptions2 {
    fn options<'a, T: Member<'a, Union = Self>>(operator: &schema::Operator<'a>) -> Option<T> {
        operator.builtin_options_2()
    }
}

impl<'a> schema::Operator<'a> {
    /// The node's options, or a table of defaults if it has none of this type.
    pub fn options<T: Member<'a, Union: OptionsUnion>>(&self) -> T {
        self.try_options().unwrap_or_default()
    }

    /// The node's options, if it has some of this type.
    pub fn try_options<T: Member<'a, Union: OptionsUnion>>(&self) -> Option<T> {
        T::Union::options(self)
    }
}
