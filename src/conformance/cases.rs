//! Unpacks the built-in models, which `tools/generate_driver_cases.py` picks and packs.
//!
//! FlatBuffers and random values do not compress, so the file holds each model as a tree with no
//! offsets, and only the ranges of its values. It is deflated. Numbers are zigzag varints.
//!
//! ```text
//! table    = count, then for each field: slot * 6 + kind, and by kind one of these
//! 0 number   1 bytes = width, count, the bytes   2 integers = width, count, the numbers
//! 3 table    4 tables = count, the tables        5 noise = type code, count, least, greatest
//! ```
//!
//! A model's last buffers are the values of its inputs.

use super::values::Noise;
use crate::ElementType;

/// Each model, twice: with two draws of its random values.
pub fn models() -> Vec<[Vec<u8>; 2]> {
    let packed = miniz_oxide::inflate::decompress_to_vec(include_bytes!("cases.bin"));
    let (packed, mut models) = (packed.expect("the cases are deflated"), Vec::new());
    let mut rest = &packed[..];
    while !rest.is_empty() {
        let start = rest;
        models.push([1, 2].map(|seed| {
            let file = b"\0\0\0\0TFL3".to_vec();
            let mut unpacker = Unpacker { packed: start, file, noise: Noise::new(seed) };
            unpacker.table(0);
            rest = unpacker.packed;
            unpacker.file
        }));
    }
    models
}

/// Writes a FlatBuffer from front to back. Our reader needs no alignment, and every field gets eight
/// bytes, of which it reads as many as the field's type has.
struct Unpacker<'a> {
    packed: &'a [u8],
    file: Vec<u8>,
    noise: Noise,
}

impl Unpacker<'_> {
    /// More than any table of the schema has.
    const SLOTS: usize = 24;

    fn number(&mut self) -> i64 {
        let len = self.packed.iter().take_while(|&&byte| byte > 127).count() + 1;
        let digits = self.take(len).iter().rev();
        let zigzag = digits.fold(0, |high: u64, &byte| high << 7 | u64::from(byte & 127));
        (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
    }

    fn take(&mut self, len: usize) -> &[u8] {
        self.packed.split_off(..len).expect("the cases are whole")
    }

    /// Adds zeros, and says where.
    fn reserve(&mut self, len: usize) -> usize {
        self.file.resize(self.file.len() + len, 0);
        self.file.len() - len
    }

    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.file[at..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Adds the first word of a table or a vector, and makes the offset at `from` lead there.
    fn start(&mut self, from: usize, word: usize) {
        self.put(from, &((self.file.len() - from) as u32).to_le_bytes());
        self.file.extend((word as u32).to_le_bytes());
    }

    fn table(&mut self, from: usize) {
        let (count, len) = (self.number() as usize, 4 + 2 * Self::SLOTS);
        let vtable = self.reserve(len);
        self.put(vtable, &[len as u8]);
        self.start(from, len);
        let fields = self.reserve(8 * count);
        for position in 0..count {
            let (key, at) = (self.number() as usize, fields + 8 * position);
            self.put(vtable + 4 + 2 * (key / 6), &[4 + 8 * position as u8]);
            self.value(key % 6, at);
        }
    }

    fn value(&mut self, kind: usize, at: usize) {
        if kind == 3 {
            return self.table(at);
        }
        let first = self.number();
        match kind {
            0 => self.put(at, &first.to_le_bytes()),
            1 | 2 => {
                let (width, count) = (first as usize, self.number() as usize);
                self.start(at, count);
                for _ in 0..count {
                    let item = match kind {
                        1 => self.take(width).to_vec(),
                        _ => self.number().to_le_bytes().to_vec(),
                    };
                    self.file.extend(&item[..width]);
                }
                // It may be a string.
                self.file.push(0);
            }
            4 => {
                self.start(at, first as usize);
                let offsets = self.reserve(4 * first as usize);
                (0..first as usize).for_each(|position| self.table(offsets + 4 * position));
            }
            _ => {
                let element = ElementType::from_code(first as i32).expect("the type is known");
                let [count, least, greatest] = [(); 3].map(|()| self.number());
                let bytes = self.noise.values(element, count as usize, least, greatest);
                self.start(at, bytes.len());
                self.file.extend(bytes);
            }
        }
    }
}
