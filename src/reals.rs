//! Converts between real numbers and the elements that stand for them.

use crate::runtime::{Affine, bf16, f16, unsupported};
use crate::{Element, ElementType, Error, ErrorKind, Port, Result, Tensor};

/// Leaves integers as they are.
pub const UNSCALED: Affine = Affine { scale: 1.0, zero_point: 0 };

/// Fills a tensor with as many reals. Floats are not scaled.
pub fn write(
    Affine { scale, zero_point }: Affine,
    reals: &[f32],
    tensor: &mut Tensor,
) -> Result<()> {
    fn fill<T: Element>(tensor: &mut Tensor, reals: &[f32], to: impl Fn(f32) -> T) -> Result<()> {
        tensor.as_mut_slice()?.iter_mut().zip(reals).for_each(|(slot, &real)| *slot = to(real));
        Ok(())
    }
    // The casts below saturate.
    let level = |real: f32| f64::from((real / scale).round()) + f64::from(zero_point);
    match tensor.element() {
        ElementType::F16 => fill(tensor, reals, f16::from_f32),
        ElementType::Bf16 => fill(tensor, reals, bf16::from_f32),
        ElementType::F32 => fill(tensor, reals, |real| real),
        ElementType::F64 => fill(tensor, reals, f64::from),
        ElementType::I8 => fill(tensor, reals, |real| level(real) as i8),
        ElementType::U8 => fill(tensor, reals, |real| level(real) as u8),
        ElementType::I16 => fill(tensor, reals, |real| level(real) as i16),
        ElementType::U16 => fill(tensor, reals, |real| level(real) as u16),
        ElementType::I32 => fill(tensor, reals, |real| level(real) as i32),
        other => Err(Error::unsupported_type(other)),
    }
}

/// The reals that a tensor stands for.
pub fn read(Affine { scale, zero_point }: Affine, tensor: &Tensor) -> Result<Vec<f32>> {
    fn map<T: Element>(tensor: &Tensor, from: impl Fn(T) -> f32) -> Result<Vec<f32>> {
        let mut reals = Vec::new();
        let refusal = |error| Error::new(ErrorKind::OutOfMemory, error);
        reals.try_reserve_exact(tensor.count()).map_err(refusal)?;
        reals.extend(tensor.as_slice()?.iter().copied().map(from));
        Ok(reals)
    }
    let real = |level: i64| scale * (level - i64::from(zero_point)) as f32;
    match tensor.element() {
        ElementType::F16 => map(tensor, f16::to_f32),
        ElementType::Bf16 => map(tensor, bf16::to_f32),
        ElementType::F32 => map(tensor, |real: f32| real),
        ElementType::F64 => map(tensor, |real: f64| real as f32),
        ElementType::I8 => map(tensor, |level: i8| real(level.into())),
        ElementType::U8 => map(tensor, |level: u8| real(level.into())),
        ElementType::I16 => map(tensor, |level: i16| real(level.into())),
        ElementType::U16 => map(tensor, |level: u16| real(level.into())),
        ElementType::I32 => map(tensor, |level: i32| real(level.into())),
        other => Err(Error::unsupported_type(other)),
    }
}

/// The port's scale and zero point, checked. Floats need none, and plain integers have none.
pub fn affine(Port { element, quantization, .. }: &Port) -> Result<Option<Affine>> {
    use ElementType::{Bf16, F16, F32, F64};
    if matches!(element, F16 | Bf16 | F32 | F64) {
        return Ok(Some(UNSCALED));
    }
    match quantization.as_deref().map(|it| (&it.scales[..], &it.zero_points[..])) {
        Some((&[scale], &[zero_point])) => Affine::new(scale, zero_point, *element).map(Some),
        Some(_) => Err(unsupported!("it needs one scale for all its values")),
        None => Ok(None),
    }
}

/// [`affine`], for a caller who means real numbers.
pub fn required_affine(port: &Port) -> Result<Affine> {
    let cause =
        || Error::new(ErrorKind::Usage, format_args!("it is {}, with no scale", port.element));
    affine(port)?.ok_or_else(cause)
}
