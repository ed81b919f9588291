//! Tensors to and from numpy's `.npy` files.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use flexlite_runtime::shape;

use super::npy_header::{Header, TypeChar};
use crate::{Budget, ElementType, Tensor, narrow};

/// numpy's code for how this type is stored. It has no narrow integers, so those take a byte
/// each, and it saves the small floats of `ml_dtypes` as raw bytes.
fn type_code(element: ElementType) -> Result<TypeChar> {
    use ElementType::*;
    Ok(match element {
        F16 | F32 | F64 => TypeChar::Float,
        I2 | I4 | I8 | I16 | I32 | I64 => TypeChar::Int,
        U4 | U8 | U16 | U32 | U64 => TypeChar::Uint,
        Bool => TypeChar::Bool,
        Complex64 | Complex128 => TypeChar::Complex,
        Bf16 | F8E4M3 | F8E5M2 => TypeChar::RawData,
        String => TypeChar::ByteStr,
        Resource | Variant => bail!("a .npy file cannot hold a {element}"),
    })
}

fn is_narrow(element: ElementType) -> bool {
    (1..8).contains(&element.bits())
}

/// The contents of a `.npy` file, in C order and this machine's byte order.
pub struct Array {
    code: TypeChar,
    /// The bytes of one element.
    width: usize,
    shape: Vec<usize>,
    data: Vec<u8>,
}

impl Array {
    pub fn parse(mut file: Vec<u8>) -> Result<Self> {
        ensure!(
            !file.starts_with(b"PK"),
            "this is a .npz archive; save each array with numpy.save"
        );
        let (Header { code, width, is_swapped, is_fortran, shape }, rest) = Header::parse(&file)?;
        let count = shape::element_count(&shape)?;
        ensure!(width > 0 || count == 0, "the elements have no width");
        let size = count.saturating_mul(width);
        let found = rest.len();
        ensure!(found >= size, "the file is truncated: it has {found} of {size} bytes of data");
        file.drain(..file.len() - found);
        file.truncate(size);

        if is_swapped {
            let word = match code {
                TypeChar::Complex => width / 2,
                TypeChar::UnicodeStr => 4,
                TypeChar::ByteStr => 1,
                _ => width,
            };
            file.chunks_mut(word.max(1)).for_each(<[u8]>::reverse);
        }
        if is_fortran && size > 0 {
            file = from_fortran_order(&file, &shape, width);
        }
        Ok(Self { code, width, shape, data: file })
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The whole array as a tensor of this type, or one entry along its first axis.
    pub fn tensor(
        &self,
        element: ElementType,
        entry: Option<usize>,
        budget: &Budget,
    ) -> Result<Tensor> {
        let shape = &self.shape[usize::from(entry.is_some())..];
        let count = shape::element_count(shape)?;
        let data = &self.data[entry.unwrap_or(0) * count * self.width..][..count * self.width];
        let items = (0..count).map(|index| &data[index * self.width..][..self.width]);
        Ok(match (element, self.code) {
            (ElementType::String, TypeChar::ByteStr) => {
                Tensor::from_strings(shape, items.map(without_padding), budget)?
            }
            (ElementType::String, TypeChar::UnicodeStr) => {
                let strings = items.map(from_utf32).collect::<Result<Vec<_>>>()?;
                Tensor::from_strings(shape, &strings, budget)?
            }
            _ if !self.stores(element) => {
                let known = [ElementType::I8, ElementType::U8].iter().chain(ElementType::ALL);
                let held = known.copied().find(|&other| self.stores(other));
                let held = held.map_or("another type", ElementType::name);
                bail!("the model takes {element} here, and the file holds {held}")
            }
            _ if is_narrow(element) => {
                Tensor::from_bytes(element, shape, &narrow::pack(element, data)?, budget)?
            }
            _ => Tensor::from_bytes(element, shape, data, budget)?,
        })
    }

    fn stores(&self, element: ElementType) -> bool {
        match element {
            ElementType::String => matches!(self.code, TypeChar::ByteStr | TypeChar::UnicodeStr),
            _ => type_code(element).ok() == Some(self.code) && element.size().max(1) == self.width,
        }
    }
}

/// Writes the elements of all the tensors, which have one type, as an array of this shape.
pub fn write(file: &mut dyn Write, shape: &[usize], tensors: &[Tensor]) -> Result<()> {
    let element = tensors.first().context("there is nothing to write")?.element();
    let strings = tensors.iter().flat_map(Tensor::strings).flat_map(|strings| strings.iter());
    let width = strings.clone().map(<[u8]>::len).max().unwrap_or(element.size()).max(1);
    file.write_all(&Header::encode(type_code(element)?, width, shape)?)?;
    let padding = vec![0; width];
    for string in strings {
        file.write_all(string)?;
        file.write_all(&padding[string.len()..])?;
    }
    for tensor in tensors.iter().filter(|_| element != ElementType::String) {
        match is_narrow(element) {
            true => file.write_all(&narrow::unpack(tensor)?)?,
            false => file.write_all(tensor.bytes())?,
        }
    }
    Ok(())
}

fn from_fortran_order(data: &[u8], shape: &[usize], width: usize) -> Vec<u8> {
    let strides = shape::strides(shape);
    let mut ordered = vec![0; data.len()];
    for (mut position, item) in data.chunks(width).enumerate() {
        let mut target = 0;
        for (size, stride) in shape.iter().zip(&strides) {
            target += position % size * stride;
            position /= size;
        }
        ordered[target * width..][..width].copy_from_slice(item);
    }
    ordered
}

fn without_padding(string: &[u8]) -> &[u8] {
    &string[..string.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

fn from_utf32(item: &[u8]) -> Result<String> {
    let letters = item.as_chunks().0.iter().map(|&code| char::from_u32(u32::from_ne_bytes(code)));
    let text: String = letters.collect::<Option<_>>().context("a string is not valid Unicode")?;
    Ok(text.trim_end_matches('\0').to_owned())
}

#[cfg(test)]
mod tests {
    use ElementType::{Complex64, F32, I4, I16};

    use super::*;

    fn file(stored: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header =
            format!("{{'descr': {stored}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
    }

    fn read(file: Vec<u8>, element: ElementType) -> Result<Tensor> {
        Array::parse(file)?.tensor(element, None, &Budget::default())
    }

    #[test]
    fn every_type_survives_a_round_trip() {
        let budget = &Budget::default();
        for &element in ElementType::ALL.iter().filter(|&&element| type_code(element).is_ok()) {
            let bytes: Vec<u8> = (0..element.bytes_for(8)).map(|byte| (byte * 73) as u8).collect();
            let strings = ["", "a\0b", "é", "longest"].repeat(2);
            let tensor = match element {
                ElementType::String => Tensor::from_strings(&[2, 4], strings, budget),
                _ => Tensor::from_bytes(element, &[2, 4], &bytes, budget),
            };
            let (tensor, mut file) = (tensor.unwrap(), Vec::new());
            write(&mut file, &[2, 2, 4], &[tensor.clone(), tensor.clone()]).unwrap();
            let back = Array::parse(file).unwrap().tensor(element, Some(1), budget).unwrap();
            assert_eq!((back.shape(), back.bytes()), (tensor.shape(), tensor.bytes()), "{element}");
        }
    }

    #[test]
    fn other_layouts_are_converted() {
        let columns = [1i16, 4, 2, 5, 3, 6].map(i16::to_be_bytes).concat();
        let tensor = read(file("'>i2'", "True", "(2, 3)", &columns), I16).unwrap();
        assert_eq!(tensor.as_slice::<i16>().unwrap(), [1, 2, 3, 4, 5, 6]);

        let parts = [1f32, 2.0].map(f32::to_be_bytes).concat();
        let tensor = read(file("'>c8'", "False", "()", &parts), Complex64).unwrap();
        assert_eq!(tensor.bytes(), [1f32, 2.0].map(f32::to_ne_bytes).concat());

        let tensor =
            read(file("'<U2'", "False", "(1,)", b"\xe9\0\0\0\0\0\0\0"), ElementType::String);
        assert_eq!(tensor.unwrap().strings().unwrap().get(0), Some("é".as_bytes()));

        let tensor = read(file("'|i1'", "False", "(3,)", &[1, 0xfe, 7]), I4).unwrap();
        assert_eq!(tensor.bytes(), [0xe1, 0x07]);
    }

    #[test]
    fn faults_are_named() {
        let cases = [
            (b"1,2,3".to_vec(), F32, "not a .npy file"),
            (b"PK\x03\x04".to_vec(), F32, ".npz"),
            (b"\x93NUMPY\x01\0\x40\0{".to_vec(), F32, "header is damaged"),
            (file("'<f8'", "False", "(1,)", &[0; 8]), F32, "the file holds float64"),
            (file("'<f4'", "False", "(3,)", &[0; 8]), F32, "8 of 12 bytes"),
            (file("'<f4'", "False", "(4294967296, 4294967296)", &[]), F32, "elements"),
            (file("'|S0'", "False", "(1000000000,)", &[]), ElementType::String, "no width"),
            (file("'|O'", "False", "(1,)", &[]), F32, "Python objects"),
            (file("[('a', '<f4')]", "False", "(1,)", &[0; 4]), F32, "records"),
            (file("'|i1'", "False", "(1,)", &[8]), I4, "does not fit in int4"),
        ];
        for (file, element, expected) in cases {
            let message = read(file, element).expect_err(expected).to_string();
            assert!(message.contains(expected), "{message:?} lacks {expected:?}");
        }
    }
}
