//! String tensors in TFLite's layout: a count, one more offset than strings, then the bytes.

use super::{Arc, Pool, Tensor};
use crate::shape::{self, Shape};
use crate::{Budget, ElementType, Result, ensure};

const WORD: usize = size_of::<u32>();

/// The strings of a tensor. They are bytes, and need not be text.
#[derive(Clone, Copy)]
pub struct Strings<'a>(&'a [u8]);

impl<'a> Strings<'a> {
    /// How many there are.
    #[inline]
    pub fn len(self) -> usize {
        self.word(0)
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The string at this position.
    #[inline]
    pub fn get(self, position: usize) -> Option<&'a [u8]> {
        (position < self.len()).then(|| self.at(position))
    }

    /// All of them, in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        (0..self.len()).map(move |position| self.at(position))
    }

    /// The bytes of all of them, in a row.
    pub fn joined(self) -> &'a [u8] {
        &self.0[self.word(1)..self.word(self.len() + 1)]
    }

    #[inline]
    fn at(self, position: usize) -> &'a [u8] {
        &self.0[self.word(position + 1)..self.word(position + 2)]
    }

    #[inline]
    fn word(self, position: usize) -> usize {
        bytemuck::pod_read_unaligned::<u32>(&self.0[position * WORD..][..WORD]) as usize
    }
}

pub(super) fn check_layout(bytes: &[u8], count: usize) -> Result<()> {
    let strings = Strings(bytes);
    let has_header = bytes.len() / WORD >= count + 2 && strings.len() == count;
    ensure!(has_header, "the data does not hold {count} strings");
    let offsets = (1..count + 2).map(|position| strings.word(position));
    ensure!(offsets.chain([bytes.len()]).is_sorted(), "the offsets of the strings are damaged");
    Ok(())
}

/// Writes strings into the tensor of bytes that `allocate` gives for their length.
fn lay_out<S: AsRef<[u8]>>(
    shape: &[usize],
    strings: impl Iterator<Item = S> + Clone,
    allocate: &mut dyn FnMut(usize) -> Result<Tensor>,
) -> Result<Tensor> {
    let count = shape::element_count(shape)?;
    let header_len = (count as u64 + 2) * WORD as u64;
    ensure!(header_len <= i32::MAX as u64, "{count} strings are too many for one tensor");
    let (given, len) = (strings.clone()).fold((0, header_len), |(given, len), string| {
        (given + 1, len + string.as_ref().len() as u64)
    });
    ensure!(given == count, "shape {shape:?} takes {count} strings, not {given}");
    ensure!(len <= i32::MAX as u64, "{len} bytes of strings are too many for one tensor");

    let mut tensor = allocate(len as usize)?;
    let (header, mut text) = tensor.bytes_mut()?.split_at_mut(header_len as usize);
    let header: &mut [u32] = bytemuck::cast_slice_mut(header);
    (header[0], header[1]) = (count as u32, header_len as u32);
    for (position, string) in strings.enumerate() {
        let string = string.as_ref();
        let (part, rest) = text.split_at_mut(string.len());
        part.copy_from_slice(string);
        text = rest;
        header[position + 2] = header[position + 1] + string.len() as u32;
    }
    let contents = Arc::get_mut(&mut tensor.0).expect("it was just written");
    (contents.element, contents.shape) = (ElementType::String, Shape::from_slice(shape));
    Ok(tensor)
}

impl Pool {
    /// [`Tensor::from_strings`], in a tensor that was used before if there is one.
    pub fn strings<S: AsRef<[u8]>>(
        &mut self,
        shape: &[usize],
        strings: impl IntoIterator<Item = S, IntoIter: Clone>,
    ) -> Result<Tensor> {
        lay_out(shape, strings.into_iter(), &mut |len| self.take(ElementType::U8, &[len]))
    }
}

impl Tensor {
    /// A copy of these strings.
    pub fn from_strings<S: AsRef<[u8]>>(
        shape: &[usize],
        strings: impl IntoIterator<Item = S, IntoIter: Clone>,
        budget: &Budget,
    ) -> Result<Self> {
        lay_out(shape, strings.into_iter(), &mut |len| Self::zeros(ElementType::U8, &[len], budget))
    }

    /// The elements, if they are strings.
    pub fn strings(&self) -> Result<Strings<'_>> {
        self.expect_element(ElementType::String)?;
        Ok(Strings(self.bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_have_the_layout_of_a_model_file() {
        let tensor = Tensor::from_strings(&[2], ["ab", ""], &Budget::default()).unwrap();
        assert_eq!(tensor.bytes(), b"\x02\0\0\0\x10\0\0\0\x12\0\0\0\x12\0\0\0ab");
        assert!(tensor.strings().unwrap().iter().eq([&b"ab"[..], b""]));
    }

    #[test]
    fn damaged_layouts_are_refused() {
        let rows: [&[u8]; 4] = [
            b"",
            b"\x02\0\0\0\x0c\0\0\0\x0d\0\0\0a",
            b"\x01\0\0\0\x0c\0\0\0\x0e\0\0\0a",
            b"\x01\0\0\0\x0d\0\0\0\x0c\0\0\0a",
        ];
        for bytes in rows {
            assert!(check_layout(bytes, 1).is_err(), "{bytes:?}");
        }
        assert!(check_layout(b"\x01\0\0\0\x0c\0\0\0\x0d\0\0\0a", 1).is_ok());
    }
}
