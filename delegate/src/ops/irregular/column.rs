//! Reads and collects elements of any type, strings included.

use core::{iter, ops::Range};

use flexlite_runtime::{
    Budget, CountedVec, DynamicCall, ElementType, Error, Pool, Result, Strings, Tensor, ensure,
    shape,
};

use super::MOVABLE;

/// The elements of a tensor, as bytes.
#[derive(Clone, Copy)]
pub enum Elements<'a> {
    /// Elements of this many bytes each.
    Plain(&'a [u8], usize),
    /// Strings.
    Strings(Strings<'a>),
}

impl<'a> Elements<'a> {
    /// The elements of a tensor of a [`MOVABLE`] type.
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        match tensor.element() {
            ElementType::String => tensor.strings().map(Self::Strings),
            plain if MOVABLE.contains(plain) => Ok(Self::Plain(tensor.bytes(), plain.size())),
            other => Err(Error::unsupported_type(other)),
        }
    }

    /// The element at a position that the tensor has.
    #[inline]
    pub fn at(self, position: usize) -> &'a [u8] {
        match self {
            Self::Plain(bytes, size) => &bytes[position * size..][..size],
            Self::Strings(strings) => strings.get(position).unwrap_or_default(),
        }
    }
}

/// The elements of an output whose size is not known until they are all there.
pub struct Column {
    element: ElementType,
    bytes: CountedVec<u8>,
    /// Where each string ends.
    ends: CountedVec<u32>,
}

impl Column {
    pub(super) fn new(budget: &Budget) -> Self {
        let element = ElementType::String;
        Self { element, bytes: CountedVec::new(budget), ends: CountedVec::new(budget) }
    }

    /// Empties it, for elements of this type.
    pub fn start(&mut self, element: ElementType) {
        self.element = element;
        self.bytes.clear();
        self.ends.clear();
    }

    /// The number of finished elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.bytes.len().checked_div(self.element.size()).unwrap_or(self.ends.len())
    }

    /// Refuses more elements than it could hold, before time and memory go into making them.
    pub fn expect(&self, count: usize) -> Result<()> {
        let each = match self.element {
            ElementType::String => size_of::<u32>(),
            plain => plain.size(),
        };
        self.check_room((self.ends.len() as u64 + count as u64) * each as u64)
    }

    /// Adds to the unfinished string, or adds whole plain elements.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.check_room(bytes.len() as u64)?;
        // A fixed length is one store, not a call.
        match *bytes {
            [] => Ok(()),
            [byte] => self.bytes.push(byte),
            [_, _, _, _] => self.bytes.extend_from_slice(&bytes[..4]),
            [_, _, _, _, _, _, _, _] => self.bytes.extend_from_slice(&bytes[..8]),
            _ => self.bytes.extend_from_slice(bytes),
        }
    }

    /// [`write`](Self::write)s zeros, and gives them to be overwritten.
    pub fn grow(&mut self, len: u64) -> Result<&mut [u8]> {
        self.check_room(len)?;
        let start = self.bytes.len();
        self.bytes.resize(start + len as usize, 0)?;
        Ok(&mut self.bytes[start..])
    }

    /// The unfinished string.
    pub fn unfinished(&self) -> &[u8] {
        &self.bytes[self.ends.last().map_or(0, |&end| end as usize)..]
    }

    /// Finishes a string.
    #[inline]
    pub fn end(&mut self) -> Result<()> {
        self.ends.push(self.bytes.len() as u32)
    }

    /// Adds one element.
    #[inline]
    pub fn push(&mut self, element: &[u8]) -> Result<()> {
        self.write(element)?;
        if self.element == ElementType::String { self.end() } else { Ok(()) }
    }

    /// Adds an int32 or an int64.
    #[inline]
    pub fn push_index(&mut self, index: usize) -> Result<()> {
        match self.element {
            ElementType::I32 => self.write(&(shape::size(index as i64)? as i32).to_ne_bytes()),
            _ => self.write(&(index as i64).to_ne_bytes()),
        }
    }

    /// Adds elements that `source` has.
    pub fn copy(&mut self, source: Elements, mut range: Range<usize>) -> Result<()> {
        match source {
            Elements::Plain(bytes, size) => {
                self.write(&bytes[range.start * size..range.end * size])
            }
            Elements::Strings(_) => range.try_for_each(|position| self.push(source.at(position))),
        }
    }

    /// Adds `count` elements by going round those of `pattern`, which has some unless that is 0.
    pub fn fill(&mut self, pattern: Elements, count: usize) -> Result<()> {
        match pattern {
            Elements::Plain(bytes, size) => {
                let added = self.grow(count as u64 * size as u64)?;
                if bytes.iter().any(|&byte| byte != 0) {
                    let mut done = bytes.len().min(added.len());
                    added[..done].copy_from_slice(&bytes[..done]);
                    while done < added.len() {
                        added.copy_within(..done.min(added.len() - done), done);
                        done *= 2;
                    }
                }
                Ok(())
            }
            Elements::Strings(strings) => {
                self.expect(count)?;
                strings.iter().cycle().take(count).try_for_each(|string| self.push(string))
            }
        }
    }

    /// Adds zeros or empty strings.
    pub fn pad(&mut self, count: usize) -> Result<()> {
        match self.element.size() {
            0 => {
                self.expect(count)?;
                self.ends.resize(self.ends.len() + count, self.bytes.len() as u32)
            }
            size => self.grow(count as u64 * size as u64).map(drop),
        }
    }

    /// Moves the elements to a tensor, whose shape must have as many.
    pub fn take(&mut self, pool: &mut Pool, shape: &[usize]) -> Result<Tensor> {
        ensure!(shape::element_count(shape)? == self.count(), "the values do not fit {shape:?}");
        let tensor = if self.element == ElementType::String {
            let spans = iter::once(&0).chain(self.ends.iter()).zip(self.ends.iter());
            pool.strings(shape, spans.map(|(&from, &to)| &self.bytes[from as usize..to as usize]))?
        } else {
            let mut tensor = pool.take(self.element, shape)?;
            tensor.bytes_mut()?.copy_from_slice(&self.bytes);
            tensor
        };
        self.start(self.element);
        Ok(tensor)
    }

    /// Moves the elements to an output.
    pub fn finish(&mut self, call: &mut DynamicCall, output: usize, shape: &[usize]) -> Result<()> {
        let tensor = self.take(call.pool(), shape)?;
        call.set_output(output, tensor)
    }

    /// Moves the elements to an output of one axis.
    pub fn finish_vector(&mut self, call: &mut DynamicCall, output: usize) -> Result<()> {
        self.finish(call, output, &[self.count()])
    }

    /// Sets an output of int32 or int64 to these values.
    pub fn set_splits(&mut self, call: &mut DynamicCall, output: usize, of: &[i64]) -> Result<()> {
        self.start(call.output_info(output)?.element);
        of.iter().try_for_each(|&split| self.push_index(split as usize))?;
        self.finish_vector(call, output)
    }

    #[inline]
    fn check_room(&self, more: u64) -> Result<()> {
        let len = self.bytes.len() as u64 + more;
        ensure!(len <= i32::MAX as u64, "an output of {len} bytes is too large");
        Ok(())
    }
}
