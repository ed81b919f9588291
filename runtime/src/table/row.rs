//! Keys and values as bytes.

use smallvec::SmallVec;

use crate::{Strings, Tensor};

/// The bytes of a key or a value. Of several strings, each but the last follows its length.
pub type Row = SmallVec<[u8; 16]>;

/// A tensor as rows of `width` elements.
pub struct Rows<'a> {
    bytes: &'a [u8],
    strings: Option<Strings<'a>>,
    width: usize,
    size: usize,
    encoded: Row,
}

impl<'a> Rows<'a> {
    pub fn new(tensor: &'a Tensor, width: usize) -> Self {
        let is_text = tensor.element() == crate::ElementType::String;
        let strings = is_text.then(|| tensor.strings().ok()).flatten();
        let (bytes, size) = (tensor.bytes(), tensor.element().size());
        Self { bytes, strings, width, size, encoded: Row::new() }
    }

    /// The row at this position, which must exist.
    #[inline]
    pub fn get(&mut self, position: usize) -> &[u8] {
        let Some(strings) = self.strings else {
            let len = self.width * self.size;
            return &self.bytes[position * len..][..len];
        };
        let string = |at| strings.get(position * self.width + at).unwrap_or_default();
        if self.width == 1 {
            return string(0);
        }
        self.encoded.clear();
        for at in 0..self.width {
            if at + 1 < self.width {
                self.encoded.extend_from_slice(&(string(at).len() as u32).to_ne_bytes());
            }
            self.encoded.extend_from_slice(string(at));
        }
        &self.encoded
    }
}

/// The `width` strings of a row.
pub fn decode(mut row: &[u8], width: usize) -> impl Iterator<Item = &[u8]> + Clone {
    (0..width).rev().map(move |left| match row.split_first_chunk().filter(|_| left > 0) {
        Some((len, rest)) => {
            let string;
            (string, row) = rest.split_at(u32::from_ne_bytes(*len) as usize);
            string
        }
        None => row,
    })
}
