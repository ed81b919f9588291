//! Converts between real numbers and the elements that stand for them at a port.

use crate::runtime::{Affine, bf16, f16, unsupported};
use crate::{Element, ElementType, Error, ErrorKind, Port, Result, Tensor};

/// Fills a tensor of the port with as many reals.
pub fn write(port: &Port, reals: &[f32], tensor: &mut Tensor) -> Result<()> {
    fn fill<T: Element>(tensor: &mut Tensor, reals: &[f32], to: impl Fn(f32) -> T) -> Result<()> {
        tensor.as_mut_slice()?.iter_mut().zip(reals).for_each(|(slot, &real)| *slot = to(real));
        Ok(())
    }
    let Affine { scale, zero_point } = affine(port)?;
    // The casts below saturate.
    let level = |real: f32| f64::from((real / scale).round()) + f64::from(zero_point);
    match port.element {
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

/// The reals that a tensor of the port stands for.
pub fn read(port: &Port, tensor: &Tensor) -> Result<Vec<f32>> {
    fn map<T: Element>(tensor: &Tensor, from: impl Fn(T) -> f32) -> Result<Vec<f32>> {
        let mut reals = Vec::new();
        let refusal = |error| Error::new(ErrorKind::OutOfMemory, error);
        reals.try_reserve_exact(tensor.count()).map_err(refusal)?;
        reals.extend(tensor.as_slice()?.iter().copied().map(from));
        Ok(reals)
    }
    let Affine { scale, zero_point } = affine(port)?;
    let real = |level: i64| scale * (level - i64::from(zero_point)) as f32;
    match port.element {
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

/// The port's scale and zero point, checked. Floats need none.
fn affine(Port { element, quantization, .. }: &Port) -> Result<Affine> {
    use ElementType::{Bf16, F16, F32, F64};
    if matches!(element, F16 | Bf16 | F32 | F64) {
        return Ok(Affine { scale: 1.0, zero_point: 0 });
    }
    match quantization.as_deref().map(|it| (&it.scales[..], &it.zero_points[..])) {
        Some((&[scale], &[zero_point])) => Affine::new(scale, zero_point, *element),
        Some(_) => Err(unsupported!("it has no single scale for all its values")),
        None => Err(Error::new(ErrorKind::Usage, format_args!("it is {element}, with no scale"))),
    }
}
