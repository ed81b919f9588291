//! Views of FlatBuffers data that cannot read out of bounds.
//!
//! A read that would leave the buffer gives the field's default. After the verifier has passed
//! there is no such read, which is why accessors need not return a `Result`. The module is public for
//! the fuzzers, which walk a file by its schema.

use core::fmt;
use core::marker::PhantomData;

/// What the verifier needs to know of a field or of a vector's element.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A number of this many bytes.
    Scalar(u8),
    String,
    Vector(&'static Kind),
    Table(&'static Layout),
    /// One of these tables, chosen by a tag in the slot before.
    Union(&'static [(u8, &'static Layout)]),
}

impl Kind {
    /// The bytes that a value takes inside its table or vector.
    pub const fn size(&self) -> usize {
        match *self {
            Kind::Scalar(size) => size as usize,
            _ => 4,
        }
    }
}

/// A table's name, and its fields by slot.
pub struct Layout {
    pub name: &'static str,
    pub fields: &'static [(u16, Kind)],
}

/// A type that a table's field or a [`Vector`] can hold.
pub trait Element<'a>: Copy + Default {
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    fn read(bytes: &'a [u8], position: usize) -> Option<Self>;
}

/// A table that is one of a union's alternatives.
pub trait Member<'a>: Element<'a> {
    /// The union that it belongs to.
    type Union;
    /// Its number in that union.
    const TAG: u8;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Element<'_> for $number {
            const KIND: Kind = Kind::Scalar(size_of::<Self>() as u8);
            fn read(bytes: &[u8], position: usize) -> Option<Self> {
                bytes.get(position..)?.first_chunk().copied().map(Self::from_le_bytes)
            }
        }
    )*};
}
numbers!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);

impl Element<'_> for bool {
    const KIND: Kind = Kind::Scalar(1);
    fn read(bytes: &[u8], position: usize) -> Option<Self> {
        Some(u8::read(bytes, position)? != 0)
    }
}

impl<'a> Element<'a> for &'a [u8] {
    const KIND: Kind = Kind::Vector(&u8::KIND);
    fn read(bytes: &'a [u8], position: usize) -> Option<Self> {
        let (start, len) = locate_vector(bytes, position, 1)?;
        bytes.get(start..start + len)
    }
}

/// Text ends before its first byte that is not UTF-8, so that an odd name cannot stop a load.
impl<'a> Element<'a> for &'a str {
    const KIND: Kind = Kind::String;
    fn read(bytes: &'a [u8], position: usize) -> Option<Self> {
        Some(<&[u8]>::read(bytes, position)?.utf8_chunks().next().map_or("", |text| text.valid()))
    }
}

impl<'a, T: Element<'a>> Element<'a> for Option<T> {
    const KIND: Kind = T::KIND;
    fn read(bytes: &'a [u8], position: usize) -> Option<Self> {
        T::read(bytes, position).map(Some)
    }
}

/// Where the offset stored at `position` leads.
fn follow(bytes: &[u8], position: usize) -> Option<usize> {
    position.checked_add(usize::try_from(u32::read(bytes, position)?).ok()?)
}

/// The start and length of the vector that `position` refers to, if all of it is in bounds.
pub fn locate_vector(bytes: &[u8], position: usize, element_size: usize) -> Option<(usize, usize)> {
    let header = follow(bytes, position)?;
    let len = usize::try_from(u32::read(bytes, header)?).ok()?;
    let start = header + 4;
    (len.checked_mul(element_size)? <= bytes.len() - start).then_some((start, len))
}

/// A table of any type. The default one has no fields.
#[derive(Clone, Copy, Default)]
pub struct Table<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The vtable's entries: each field's distance from `position`, or 0 if it is absent.
    offsets: &'a [u8],
}

impl<'a> Table<'a> {
    /// The table that the offset at `position` refers to.
    pub fn read(bytes: &'a [u8], position: usize) -> Option<Self> {
        let position = follow(bytes, position)?;
        let distance = isize::try_from(i32::read(bytes, position)?).ok()?;
        let vtable = position.checked_add_signed(distance.checked_neg()?)?;
        let size = usize::from(u16::read(bytes, vtable)?);
        Some(Self { bytes, position, offsets: bytes[vtable..].get(4..size)? })
    }

    /// Where a field lies, if it is present.
    pub fn locate(&self, slot: u16) -> Option<usize> {
        let offset = u16::read(self.offsets, usize::from(slot) * 2)?;
        (offset != 0).then(|| self.position + usize::from(offset))
    }

    pub fn field<T: Element<'a>>(&self, slot: u16) -> Option<T> {
        T::read(self.bytes, self.locate(slot)?)
    }

    /// The tag of the union in `slot`.
    pub fn tag(&self, slot: u16) -> Option<u8> {
        self.field(slot - 1)
    }

    pub fn member<T: Member<'a>>(&self, slot: u16) -> Option<T> {
        if self.tag(slot)? == T::TAG { self.field(slot) } else { None }
    }
}

/// A list inside a model file, decoded one element at a time.
#[derive(Clone, Copy, Default)]
pub struct Vector<'a, T> {
    bytes: &'a [u8],
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<'a, T: Element<'a>> Vector<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The element at `index`, or `None` past the end.
    pub fn get(&self, index: usize) -> Option<T> {
        (index < self.len).then(|| self.at(index))
    }

    /// The elements in order.
    pub fn iter(&self) -> Iter<'a, T> {
        Iter { vector: *self, indices: 0..self.len }
    }

    fn at(&self, index: usize) -> T {
        T::read(self.bytes, self.start + index * T::KIND.size()).unwrap_or_default()
    }
}

impl<'a, T: Element<'a>> Element<'a> for Vector<'a, T> {
    const KIND: Kind = Kind::Vector(&T::KIND);
    fn read(bytes: &'a [u8], position: usize) -> Option<Self> {
        let (start, len) = locate_vector(bytes, position, T::KIND.size())?;
        Some(Self { bytes, start, len, element: PhantomData })
    }
}

impl<'a, T: Element<'a> + fmt::Debug> fmt::Debug for Vector<'a, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl<'a, T: Element<'a>> IntoIterator for Vector<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

/// The elements of a [`Vector`].
#[derive(Clone)]
pub struct Iter<'a, T> {
    vector: Vector<'a, T>,
    indices: core::ops::Range<usize>,
}

impl<'a, T: Element<'a>> Iterator for Iter<'a, T> {
    type Item = T;
    fn next(&mut self) -> Option<T> {
        self.indices.next().map(|index| self.vector.at(index))
    }
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<'a, T: Element<'a>> DoubleEndedIterator for Iter<'a, T> {
    fn next_back(&mut self) -> Option<T> {
        self.indices.next_back().map(|index| self.vector.at(index))
    }
}

impl<'a, T: Element<'a>> ExactSizeIterator for Iter<'a, T> {}
