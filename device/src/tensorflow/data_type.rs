//! TensorFlow's numbers for element types, which differ from TFLite's.

use flexlite_runtime::{ElementType, Result, unsupported};

/// A value of TensorFlow's `DataType` enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataType(pub i32);

/// The quantised types come last: they are stored as plain integers, which keep their own numbers.
#[rustfmt::skip]
const NUMBERS: &[(i32, ElementType)] = {
    use ElementType::*;
    &[
        (1, F32), (2, F64), (3, I32), (4, U8), (5, I16), (6, I8), (7, String), (8, Complex64), (9, I64), (10, Bool),
        (14, Bf16), (17, U16), (18, Complex128), (19, F16), (20, Resource), (21, Variant), (22, U32), (23, U64),
        (24, F8E5M2), (25, F8E4M3), (29, I4), (30, U4), (31, I2), (11, I8), (12, U8), (13, I32), (15, I16), (16, U16),
    ]
};

impl DataType {
    /// How its elements are stored.
    pub fn element(self) -> Result<ElementType> {
        let row = NUMBERS.iter().find(|row| row.0 == self.0);
        row.map(|row| row.1)
            .ok_or_else(|| unsupported!("TensorFlow's type {} is not supported", self.0))
    }
}

impl From<ElementType> for DataType {
    fn from(element: ElementType) -> Self {
        Self(NUMBERS.iter().find(|row| row.1 == element).map_or(0, |row| row.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_type_has_a_number() {
        for &element in ElementType::ALL {
            assert_eq!(DataType::from(element).element(), Ok(element));
        }
        assert_eq!(DataType::from(ElementType::I32), DataType(3));
    }
}
