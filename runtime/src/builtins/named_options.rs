//! The options of a custom op, as a FlexBuffer map.

use core::ops::RangeInclusive;

use crate::model::flexbuffer::{FlexBufferError, Map, Value};
use crate::{Lowering, Result, ensure, invalid, shape};

/// A custom op's options by name. As in LiteRT, one that is left out reads as zero.
#[derive(Clone, Copy)]
pub struct NamedOptions<'m>(Option<Map<'m>>);

impl<'m> NamedOptions<'m> {
    /// The options of this node.
    pub fn of(node: &Lowering<'_, 'm>) -> Result<Self> {
        let bytes = Some(node.custom_options()).filter(|bytes| !bytes.is_empty());
        let map = bytes.map(|bytes| Value::root(bytes)?.as_map()).transpose();
        map.map(Self).map_err(|error| invalid!("options: {error}"))
    }

    /// Whether the option is there.
    pub fn has(self, name: &str) -> Result<bool> {
        self.read(name, |_| Ok(true))
    }

    /// A bool.
    pub fn flag(self, name: &str) -> Result<bool> {
        self.read(name, Value::as_bool)
    }

    /// A number of any type.
    pub fn float(self, name: &str) -> Result<f32> {
        Ok(self.read(name, Value::as_f64)? as f32)
    }

    /// An integer.
    pub fn int(self, name: &str) -> Result<i64> {
        self.read(name, Value::as_i64)
    }

    /// An integer in this range.
    pub fn within(self, name: &str, range: RangeInclusive<u32>) -> Result<u32> {
        let (value, least, most) = (self.int(name)?, *range.start(), *range.end());
        ensure!(
            (least.into()..=most.into()).contains(&value),
            "{name} {value} is not between {least} and {most}"
        );
        Ok(value as u32)
    }

    /// A size or a count.
    pub fn size(self, name: &str) -> Result<usize> {
        Ok(self.within(name, 0..=shape::MAX_ELEMENTS as u32)? as usize)
    }

    /// A size or a count other than 0.
    pub fn positive(self, name: &str) -> Result<usize> {
        Ok(self.within(name, 1..=shape::MAX_ELEMENTS as u32)? as usize)
    }

    fn read<T: Default>(
        self,
        name: &str,
        convert: fn(&Value<'m>) -> Result<T, FlexBufferError>,
    ) -> Result<T> {
        let value = self.0.map_or(Ok(None), |map| map.get(name)).and_then(|value| {
            value.filter(|value| !value.is_null()).as_ref().map_or(Ok(T::default()), convert)
        });
        value.map_err(|error| invalid!("option {name}: {error}"))
    }
}
