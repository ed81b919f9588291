//! Reads the attributes that say how windows move.

use alloc::vec::Vec;

use flexlite_device::tensorflow::Operation;
use flexlite_runtime::kernels::window::{Axis, Padding};
use flexlite_runtime::ops::{conv::Slide, pool::Window};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Result, ensure, invalid, unsupported};

use super::steps::Windows;

/// The padding of each of `rank` spatial axes, in an op that has its channels last.
pub fn paddings(op: &Operation, rank: usize) -> Result<Vec<Padding>> {
    let format = op.get_or("data_format", "NHWC")?;
    if !format.ends_with('C') {
        return Err(unsupported!("data format {format} is not supported"));
    }
    let stated: Vec<usize> = op.get_or("explicit_paddings", Vec::new())?;
    let padding = match op.get("padding")? {
        "SAME" => Padding::Same,
        "VALID" => Padding::Valid,
        _ => {
            let margins = spatial("explicit_paddings", stated.as_chunks::<2>().0, rank, [0, 0])?;
            let explicit =
                |&[before, after]: &[usize; 2]| Padding::Explicit(before as u32, after as u32);
            return Ok(margins.iter().map(explicit).collect());
        }
    };
    ensure!(stated.is_empty(), "explicit_paddings needs EXPLICIT padding");
    Ok(alloc::vec![padding; rank])
}

/// The entries of a list for the spatial axes. Those for the batch and channels must be `neutral`.
pub fn spatial<'a, T: PartialEq>(
    name: &str,
    list: &'a [T],
    rank: usize,
    neutral: T,
) -> Result<&'a [T]> {
    ensure!(list.len() == rank + 2, "{name} must cover {} axes, not {}", rank + 2, list.len());
    if list[0] != neutral || list[rank + 1] != neutral {
        return Err(unsupported!("{name} along the batch or the channels is not supported"));
    }
    Ok(&list[1..=rank])
}

/// How a filter moves along `rank` spatial axes. `dilations` names the attribute that has them.
pub fn slides(op: &Operation, rank: usize, dilations: &str) -> Result<Vec<Slide>> {
    let paddings = paddings(op, rank)?;
    let [strides, gaps] = ["strides", dilations].map(|name| -> Result<Vec<i64>> {
        let list = op.get_or(name, alloc::vec![1; rank + 2])?;
        Ok(spatial(name, &list, rank, 1)?.to_vec())
    });
    let axes = strides?.into_iter().zip(gaps?).zip(paddings);
    Ok(axes.map(|((stride, dilation), padding)| Slide { stride, dilation, padding }).collect())
}

/// The windows of a filter with these spatial sizes.
pub fn of_filter(slides: &[Slide], sizes: &[usize]) -> Vec<Window> {
    let window = |(&Slide { stride, dilation, padding }, &size): (_, &usize)| Window {
        size: size as i64,
        stride,
        dilation,
        padding,
    };
    slides.iter().zip(sizes).map(window).collect()
}

/// Lays windows over `[batch, spatial axes.., channels]`. Also gives the shape of their positions,
/// with as many channels.
pub fn lay_over(windows: &[Window], input: &[usize]) -> Result<(Windows, Shape)> {
    let rank = windows.len();
    if input.len() != rank + 2 {
        return Err(invalid!("expected {} axes, not shape {input:?}", rank + 2));
    }
    shape::element_count(input)?;
    let (mut axes, mut output) = ([Axis::pointwise(1); 3], Shape::from(input));
    for ((axis, window), size) in axes[3 - rank..].iter_mut().zip(windows).zip(&mut output[1..]) {
        *axis = window.over(*size)?;
        *size = axis.output as usize;
    }
    shape::element_count(&output)?;
    shape::element_count(&axes.map(|axis| axis.size as usize))?;
    Ok((Windows { axes, channels: input[rank + 1] as u32 }, output))
}
