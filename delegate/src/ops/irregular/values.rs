//! Reads single strings and numbers.

use flexlite_runtime::kernels::number::{Convert, Wide};
use flexlite_runtime::{Complex, ElementType, Result, Tensor, ensure, with_element};
use half::{bf16, f16};

/// The string in a tensor of one, whatever its rank.
pub fn one_string(tensor: &Tensor) -> Result<&[u8]> {
    ensure!(tensor.count() == 1, "expected one string, not {tensor}");
    Ok(tensor.strings()?.get(0).unwrap_or_default())
}

/// The string in a scalar.
pub fn scalar_string(tensor: &Tensor) -> Result<&[u8]> {
    ensure!(tensor.shape().is_empty(), "expected one string, not {tensor}");
    one_string(tensor)
}

/// The start of a string, escaped for a message.
pub fn excerpt(string: &[u8]) -> impl core::fmt::Display {
    string[..string.len().min(80)].escape_ascii()
}

/// A function that reads the bytes of one number of this type.
pub fn number_reader(element: ElementType) -> Result<fn(&[u8]) -> Wide> {
    fn read<T: Convert>(bytes: &[u8]) -> Wide {
        bytemuck::pod_read_unaligned::<T>(bytes).widen()
    }
    with_element!(
        if element == ElementType::Bool { ElementType::U8 } else { element },
        [f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, Complex<f32>, Complex<f64>],
        |T| read::<T> as fn(&[u8]) -> Wide
    )
}
