//! Reads FlexBuffers, the schemaless format of custom ops' options.
//!
//! Nothing is verified up front: each access checks its own bounds, and costs constant time except
//! where it says otherwise. Values may refer to themselves, so a caller that recurses must bound
//! its depth.

/// Why a FlexBuffer could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FlexBufferError {
    /// An offset, a length or a width is impossible.
    #[error("the FlexBuffer is damaged")]
    Damaged,
    /// The value is not of the type that was asked for.
    #[error("a FlexBuffer value is not {0}")]
    Expected(&'static str),
    /// A vector is shorter than the index that was asked for.
    #[error("a FlexBuffer vector has no element {0}")]
    NoElement(usize),
}

use FlexBufferError::{Damaged, Expected, NoElement};

type Result<T> = core::result::Result<T, FlexBufferError>;

const NULL: u8 = 0;
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const KEY: u8 = 4;
const STRING: u8 = 5;
const INDIRECT_INT: u8 = 6;
const INDIRECT_FLOAT: u8 = 8;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
/// Vectors of ints, uints, floats, keys and strings follow in that order.
const VECTOR_INT: u8 = 11;
const VECTOR_STRING: u8 = 15;
/// Vectors of two, three and four ints, uints and floats follow in that order.
const VECTOR_INT2: u8 = 16;
const VECTOR_FLOAT4: u8 = 24;
const BLOB: u8 = 25;
const BOOL: u8 = 26;
const VECTOR_BOOL: u8 = 36;

/// A value of any type.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    bytes: &'a [u8],
    /// Where the value itself lies, with any offset followed.
    position: usize,
    /// The bytes in a number, or in the length and each element of anything else.
    width: usize,
    kind: u8,
}

impl<'a> Value<'a> {
    /// The value that a whole buffer holds.
    pub fn root(bytes: &'a [u8]) -> Result<Self> {
        let [.., packed_type, width] = *bytes else { return Err(Damaged) };
        let width = usize::from(width);
        Self::new(bytes, before(bytes.len(), 2 + width)?, width, packed_type)
    }

    /// The value in a slot, which holds either a number or an offset back to the value.
    fn new(bytes: &'a [u8], slot: usize, slot_width: usize, packed_type: u8) -> Result<Self> {
        let stored = unsigned(bytes, slot, slot_width)?;
        let kind = match packed_type >> 2 {
            kind @ (NULL..=FLOAT | BOOL) => {
                return Ok(Self { bytes, position: slot, width: slot_width, kind });
            }
            kind @ INDIRECT_INT..=INDIRECT_FLOAT => kind - INDIRECT_INT + INT,
            kind => kind,
        };
        let position = before(slot, usize::try_from(stored).or(Err(Damaged))?)?;
        Ok(Self { bytes, position, width: 1 << (packed_type & 3), kind })
    }

    /// Whether this is the null value.
    pub fn is_null(&self) -> bool {
        self.kind == NULL
    }

    /// An integer, or a bool as 0 or 1. A float counts if it is whole.
    pub fn as_i64(&self) -> Result<i64> {
        let number = match self.kind {
            INT => {
                let unused = 64 - 8 * self.width;
                Some(((self.bits()? << unused) as i64) >> unused)
            }
            UINT | BOOL => i64::try_from(self.bits()?).ok(),
            FLOAT => {
                let float = self.as_f64()?;
                Some(float as i64).filter(|&whole| whole as f64 == float)
            }
            _ => None,
        };
        number.ok_or(Expected("an integer"))
    }

    /// An integer that is not negative.
    pub fn as_u64(&self) -> Result<u64> {
        match self.kind {
            UINT => self.bits(),
            _ => u64::try_from(self.as_i64()?).or(Err(Expected("an unsigned integer"))),
        }
    }

    /// Any number, as a float.
    pub fn as_f64(&self) -> Result<f64> {
        match (self.kind, self.width) {
            (FLOAT, 4) => Ok(f32::from_bits(self.bits()? as u32).into()),
            (FLOAT, 8) => Ok(f64::from_bits(self.bits()?)),
            (FLOAT, _) => Err(Damaged),
            (INT, _) => Ok(self.as_i64()? as f64),
            (UINT, _) => Ok(self.bits()? as f64),
            _ => Err(Expected("a number")),
        }
    }

    /// A bool, or whether an integer is other than zero.
    pub fn as_bool(&self) -> Result<bool> {
        match self.kind {
            BOOL | INT | UINT => Ok(self.bits()? != 0),
            _ => Err(Expected("a bool")),
        }
    }

    /// A string, a blob or a key. Strings need not be UTF-8: Flex ops keep a NodeDef in one. A key
    /// is scanned for its end.
    pub fn as_bytes(&self) -> Result<&'a [u8]> {
        let rest = &self.bytes[self.position..];
        let len = match self.kind {
            STRING | BLOB => self.prefix(1)?,
            KEY => rest.iter().position(|&byte| byte == 0).ok_or(Damaged)?,
            _ => return Err(Expected("a string")),
        };
        rest.get(..len).ok_or(Damaged)
    }

    /// A string that is UTF-8.
    pub fn as_str(&self) -> Result<&'a str> {
        str::from_utf8(self.as_bytes()?).or(Err(Expected("UTF-8 text")))
    }

    /// A vector of any kind, or the values of a map.
    pub fn as_vector(&self) -> Result<Vector<'a>> {
        let (element, len) = match self.kind {
            MAP | VECTOR => (None, self.prefix(1)?),
            // The width of these strings' lengths was never stored, so they are read as keys.
            VECTOR_STRING => (Some(KEY), self.prefix(1)?),
            VECTOR_INT..VECTOR_STRING => (Some(self.kind - VECTOR_INT + INT), self.prefix(1)?),
            VECTOR_INT2..=VECTOR_FLOAT4 => {
                let rank = self.kind - VECTOR_INT2;
                (Some(rank % 3 + INT), usize::from(rank / 3 + 2))
            }
            VECTOR_BOOL => (Some(BOOL), self.prefix(1)?),
            _ => return Err(Expected("a vector")),
        };
        let size = len.checked_mul(self.width + usize::from(element.is_none())).ok_or(Damaged)?;
        self.bytes[self.position..].get(..size).ok_or(Damaged)?;
        Ok(Vector { value: *self, len, element })
    }

    /// A map.
    pub fn as_map(&self) -> Result<Map<'a>> {
        if self.kind != MAP {
            return Err(Expected("a map"));
        }
        let position = before(before(self.position, 3 * self.width)?, self.prefix(3)?)?;
        let width @ (1 | 2 | 4 | 8) = self.prefix(2)? else { return Err(Damaged) };
        let keys = Self { bytes: self.bytes, position, width, kind: VECTOR_INT + KEY - INT };
        let map = Map { keys: keys.as_vector()?, values: self.as_vector()? };
        if map.keys.len == map.values.len { Ok(map) } else { Err(Damaged) }
    }

    fn bits(&self) -> Result<u64> {
        unsigned(self.bytes, self.position, self.width)
    }

    /// The number stored so many slots before the value. The first is its length.
    fn prefix(&self, slots: usize) -> Result<usize> {
        let number = unsigned(self.bytes, before(self.position, slots * self.width)?, self.width)?;
        usize::try_from(number).or(Err(Damaged))
    }
}

/// A list of values.
#[derive(Clone, Copy, Debug)]
pub struct Vector<'a> {
    value: Value<'a>,
    len: usize,
    /// The type of every element, or `None` if their types follow the elements.
    element: Option<u8>,
}

impl<'a> Vector<'a> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The element at `index`.
    pub fn get(&self, index: usize) -> Result<Value<'a>> {
        if index >= self.len {
            return Err(NoElement(index));
        }
        let Value { bytes, position, width, .. } = self.value;
        let packed_type = match self.element {
            Some(kind) => kind << 2,
            None => bytes[position + self.len * width + index],
        };
        Value::new(bytes, position + index * width, width, packed_type)
    }

    /// The elements in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<Value<'a>>> + use<'a> {
        let vector = *self;
        (0..self.len).map(move |index| vector.get(index))
    }
}

/// Values under names.
#[derive(Clone, Copy, Debug)]
pub struct Map<'a> {
    keys: Vector<'a>,
    values: Vector<'a>,
}

impl<'a> Map<'a> {
    /// The names, in the order of [`Self::values`].
    pub fn keys(&self) -> Vector<'a> {
        self.keys
    }

    /// The values, which writers sort by name.
    pub fn values(&self) -> Vector<'a> {
        self.values
    }

    /// The value with this name, if there is one. It scans, so unsorted maps work too.
    pub fn get(&self, name: &str) -> Result<Option<Value<'a>>> {
        for (index, key) in self.keys.iter().enumerate() {
            let key = &self.keys.value.bytes[key?.position..];
            if let Some([0, ..]) = key.strip_prefix(name.as_bytes()) {
                return self.values.get(index).map(Some);
            }
        }
        Ok(None)
    }
}

fn before(position: usize, distance: usize) -> Result<usize> {
    position.checked_sub(distance).ok_or(Damaged)
}

fn unsigned(bytes: &[u8], position: usize, width: usize) -> Result<u64> {
    let stored = bytes.get(position..position + width).filter(|_| matches!(width, 1 | 2 | 4 | 8));
    Ok(stored.ok_or(Damaged)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
}

#[cfg(test)]
mod tests {
    use std::vec::Vec as List;

    use flexbuffers::{Blob, Builder, IndirectFloat, IndirectInt, IndirectUInt, singleton};

    use super::*;

    fn field<'a>(bytes: &'a [u8], name: &str) -> Value<'a> {
        Value::root(bytes).unwrap().as_map().unwrap().get(name).unwrap().unwrap()
    }

    /// A map with every type in it. Padding widens its offsets, and `number` its integers.
    fn sample(number: i64, padding: usize) -> List<u8> {
        let mut builder = Builder::default();
        let mut map = builder.start_map();
        map.push("text", "naïve");
        map.push("blob", Blob(&*[0xff].repeat(padding)));
        map.push("int", number);
        map.push("indirect", IndirectInt(number));
        map.push("unsigned", IndirectUInt(u64::MAX));
        map.push("float", IndirectFloat(0.1));
        map.push("flag", true);
        map.push("nothing", ());
        map.push("pair", &[number, 1][..]);
        map.push("many", &[number; 7][..]);
        map.push("floats", &[0.5f32, 1.5, 2.5][..]);
        map.push("flags", &[false, true][..]);
        let mut mixed = map.start_vector("mixed");
        mixed.push("Erf");
        mixed.push(2.5f32);
        mixed.end_vector();
        map.end_map();
        builder.take_buffer()
    }

    #[test]
    fn reads_what_the_flexbuffers_crate_writes() {
        for (number, padding) in [(-5, 0), (300, 300), (-70_000, 70_000), (i64::MIN, 1)] {
            let bytes = sample(number, padding);
            let field = |name| field(&bytes, name);
            let items = |name| field(name).as_vector().unwrap().iter().map(|item| item.unwrap());
            assert_eq!(field("text").as_str(), Ok("naïve"));
            assert_eq!(field("blob").as_bytes().unwrap(), [0xff].repeat(padding));
            assert_eq!([field("int").as_i64(), field("indirect").as_i64()], [Ok(number); 2]);
            assert_eq!(field("unsigned").as_u64(), Ok(u64::MAX));
            assert_eq!(field("float").as_f64(), Ok(0.1));
            assert_eq!(field("flag").as_bool(), Ok(true));
            assert!(field("nothing").is_null());
            assert!(items("pair").map(|item| item.as_i64()).eq([number, 1].map(Ok)));
            assert!(items("many").map(|item| item.as_i64()).eq([Ok(number); 7]));
            assert!(items("floats").map(|item| item.as_f64()).eq([0.5, 1.5, 2.5].map(Ok)));
            assert!(items("flags").map(|item| item.as_bool()).eq([false, true].map(Ok)));
            let mixed = field("mixed").as_vector().unwrap();
            assert_eq!(mixed.get(0).unwrap().as_str(), Ok("Erf"));
            assert_eq!(mixed.get(1).unwrap().as_f64(), Ok(2.5));
            assert_eq!(mixed.get(2).err(), Some(NoElement(2)));
            assert!(Value::root(&bytes).unwrap().as_map().unwrap().get("tex").unwrap().is_none());
        }
    }

    #[test]
    fn numbers_convert_only_without_loss() {
        let integer = |bytes: List<u8>| Value::root(&bytes)?.as_i64();
        assert_eq!(integer(singleton(3.0f32)), Ok(3));
        for bytes in [singleton(3.5f32), singleton(u64::MAX), singleton("3")] {
            assert_eq!(integer(bytes), Err(Expected("an integer")));
        }
    }

    /// Tries every accessor, and counts the values that one of them accepts.
    fn readable(value: Value<'_>, depth: usize) -> usize {
        let lookup = value.as_map().and_then(|map| map.get("text"));
        let own = value.as_f64().is_ok() | value.as_bytes().is_ok() | lookup.is_ok();
        let items = value.as_vector().into_iter().filter(|_| depth > 0).flat_map(|v| v.iter());
        usize::from(own) + items.flatten().map(|item| readable(item, depth - 1)).sum::<usize>()
    }

    #[test]
    fn corruption_gives_errors() {
        let clean = sample(300, 4);
        let count = |bytes: &[u8]| Value::root(bytes).map_or(0, |root| readable(root, 2));
        let mut random = fastrand::Rng::with_seed(1);
        let spoiled = (0..20_000).filter(|_| {
            let mut bytes = clean.clone();
            for _ in 0..3 {
                bytes[random.usize(..clean.len())] = random.u8(..);
            }
            count(&bytes) < count(&clean)
        });
        assert!(spoiled.count() > 1000);
    }
}
