//! TFLite Micro's compressed weights, which are unpacked once, at load.
//!
//! Each output comes of two constants: a stream of bits, and a header followed by a table.

use crate::ElementType::{Bool, F32, I8, I16, I32, I64};
use crate::{
    Budget, Lowering, OpRow, Result, Tensor, TensorInfo, TypedBy, Types, ensure, invalid,
    unsupported,
};

const DECODED: Types = Types::of(&[F32, I8, I16, I32, I64, Bool]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[OpRow::custom("TFLM_DECODE", DECODED, decode_all)
    .typed_by(TypedBy::Output(0))
    .note("Look-up tables, Huffman codes and pruning. Weights are unpacked at load.")];

fn decode_all(node: &mut Lowering) -> Result<()> {
    for (position, output) in node.outputs.clone().into_iter().enumerate() {
        let constant = |position| {
            let value = node.input_info(position)?.constant.as_ref();
            value.map(Tensor::bytes).ok_or_else(|| invalid!("input {position} must be a constant"))
        };
        let bits = Bits { bytes: constant(2 * position)?, position: 0 };
        let value = decode(bits, constant(2 * position + 1)?, node.info(output), node.budget)?;
        let info = TensorInfo { constant: Some(value), ..node.info(output).clone() };
        let decoded = node.tensor(info);
        node.forward(decoded, output)?;
    }
    Ok(())
}

fn decode(mut bits: Bits, ancillary: &[u8], info: &TensorInfo, budget: &Budget) -> Result<Tensor> {
    let Some((&[method, 1, _, _, 1, setting, stride, ..], table)) =
        ancillary.split_first_chunk::<16>()
    else {
        return Err(unsupported!("the header of the compressed data is not of version 1"));
    };
    let element = info.element;
    if !DECODED.contains(element) {
        return Err(crate::Error::unsupported_type(element));
    }
    let count = crate::shape::element_count(&info.stated_shape)?;
    ensure!(
        count.div_ceil(8) <= bits.bytes.len(),
        "the compressed data is too short for {count} elements"
    );
    let mut value = Tensor::zeros(element, &info.stated_shape, budget)?;
    let (size, channels) = (element.size(), Channels::of(info)?);
    let mut kept = 0;
    for (position, output) in value.bytes_mut()?.chunks_exact_mut(size).enumerate() {
        let channel = position / channels.run % channels.count;
        let element = match method {
            0 => entry(
                table,
                channel * usize::from(stride) + bits.take((setting & 7).into())?,
                size,
            )?,
            1 => huffman_symbol(&mut bits, table, setting)?,
            2 if bits.take(1)? == 1 => {
                kept += 1;
                entry(table, kept - 1, size)?
            }
            2 => info
                .quantization
                .as_ref()
                .and_then(|all| all.zero_points.get(channel))
                .map_or(0, |&zero| zero as u64),
            _ => return Err(unsupported!("compression method {method} is not supported")),
        };
        output.copy_from_slice(&element.to_le_bytes()[..size]);
    }
    Ok(value)
}

/// Each quantised channel has its own part of a look-up table, and its own zero point.
struct Channels {
    count: usize,
    /// How many neighbouring elements belong to one channel.
    run: usize,
}

impl Channels {
    fn of(info: &TensorInfo) -> Result<Self> {
        let Some(quantization) = info.quantization.as_ref().filter(|all| all.scales.len() > 1)
        else {
            return Ok(Self { count: 1, run: 1 });
        };
        let (count, axis, shape) =
            (quantization.scales.len(), quantization.axis, &info.stated_shape);
        ensure!(shape.get(axis) == Some(&count), "axis {axis} does not have {count} channels");
        Ok(Self { count, run: shape[axis + 1..].iter().product() })
    }
}

fn entry(table: &[u8], index: usize, size: usize) -> Result<u64> {
    let bytes = table.chunks_exact(size).nth(index);
    let bytes =
        bytes.ok_or_else(|| invalid!("the table of the compressed data has no entry {index}"))?;
    Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Walks a tree of tables. From its top bit down, an entry holds whether it is a symbol, a count of
/// bits in four bits, and either the symbol or the distance to the next table.
fn huffman_symbol(bits: &mut Bits, table: &[u8], setting: u8) -> Result<u64> {
    let size = if setting & 1 == 1 { 4 } else { 2 };
    let (mut index, mut width, value_bits) = (0, usize::from(setting >> 4) + 1, 8 * size - 5);
    loop {
        index += bits.peek(width);
        let entry = entry(table, index, size)?;
        let (head, value) = ((entry >> value_bits) as usize, entry % (1 << value_bits));
        let (is_symbol, count) = (head >= 16, head % 16);
        bits.take(if is_symbol { count.min(width) } else { width })?;
        if is_symbol {
            return Ok(value);
        }
        (index, width) = (index + value as usize, count + 1);
    }
}

/// Reads bits from the top of each byte down.
struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    /// The next bits, at most 16, with zeros past the end.
    fn peek(&self, count: usize) -> usize {
        let byte = |offset| self.bytes.get(self.position / 8 + offset).copied().unwrap_or(0);
        let window = (0..3).fold(0, |window, offset| window << 8 | usize::from(byte(offset)));
        (window >> (24 - self.position % 8 - count)) % (1 << count)
    }

    fn take(&mut self, count: usize) -> Result<usize> {
        let value = self.peek(count);
        self.position += count;
        ensure!(self.position.div_ceil(8) <= self.bytes.len(), "the compressed data ends too soon");
        Ok(value)
    }
}
