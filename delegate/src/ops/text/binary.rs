//! Ops that take strings as binary data.

use alloc::vec::Vec;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet::URL_SAFE};
use flexlite_device::KernelNode;
use flexlite_device::tensorflow::DataType;
use flexlite_device::tensorflow::proto::{Dim, Message, TensorProto, TensorShapeProto};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{ElementType, Result, ensure, invalid};

use super::map_strings;
use crate::ops::irregular::{self, excerpt};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &URL_SAFE,
    GeneralPurposeConfig::new()
        .with_encode_padding(false)
        .with_decode_padding_mode(DecodePaddingMode::RequireNone)
        .with_decode_allow_trailing_bits(true),
);

pub fn encode_base64(node: &mut KernelNode) -> Result<()> {
    let pads: bool = node.op.get("pad")?;
    map_strings(node, move |string, column| {
        let len = string.len() as u64;
        let text = column.grow(if pads { len.div_ceil(3) * 4 } else { (len * 4).div_ceil(3) })?;
        let written = BASE64.encode_slice(string, text).map_err(|error| invalid!("{error}"))?;
        text[written..].fill(b'=');
        Ok(())
    })
}

pub fn decode_base64(node: &mut KernelNode) -> Result<()> {
    map_strings(node, |string, column| {
        let digits = match string {
            [digits @ .., b'=', b'='] | [digits @ .., b'='] if string.len() % 4 == 0 => digits,
            _ => string,
        };
        let bytes = column.grow(digits.len() as u64 * 3 / 4)?;
        let decoded = BASE64.decode_slice(digits, bytes);
        decoded.map(drop).map_err(|_| invalid!("\"{}\" is not web-safe base64", excerpt(string)))
    })
}

/// Reads each string as a row of numbers. A second input gives a length to cut or pad them to.
pub fn decode_raw(node: &mut KernelNode) -> Result<()> {
    let element: ElementType = node.op.get("out_type")?;
    let swaps = node.op.get::<bool>("little_endian")? != cfg!(target_endian = "little");
    let is_complex = matches!(element, ElementType::Complex64 | ElementType::Complex128);
    irregular::lower(node, move |call, _| {
        let input = call.input(0)?;
        let strings = input.strings()?;
        let len = if let Some(fixed) = call.optional_input(1) {
            let len = shape::size(fixed.scalar::<i32>()?)?;
            ensure!(len > 0, "the fixed length must be above 0");
            len
        } else {
            let len = strings.get(0).map_or(0, <[u8]>::len);
            ensure!(strings.iter().all(|other| other.len() == len), "the strings differ in length");
            len
        };
        ensure!(len % element.size() == 0, "{len} bytes are not a whole number of {element}");
        let shape: Shape = input.shape().iter().copied().chain([len / element.size()]).collect();
        let bytes = call.output_bytes(0, element, &shape)?;
        for (row, string) in bytes.chunks_exact_mut(len.max(1)).zip(strings.iter()) {
            let (filled, padding) = row.split_at_mut(string.len().min(len));
            filled.copy_from_slice(&string[..filled.len()]);
            padding.fill(0);
        }
        if element == ElementType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        } else if swaps {
            let word = element.size() >> u8::from(is_complex);
            bytes.chunks_exact_mut(word).for_each(<[u8]>::reverse);
        }
        Ok(())
    })
}

/// The tensor as a `TensorProto`.
pub fn serialize_tensor(node: &mut KernelNode) -> Result<()> {
    irregular::lower(node, |call, scratch| {
        let input = call.input(0)?;
        let dim = input.shape().iter().map(|&size| Dim { size: size as i64 }).collect();
        let mut proto = TensorProto {
            dtype: DataType::from(input.element()).0,
            tensor_shape: Some(TensorShapeProto { dim, unknown_rank: false }),
            ..TensorProto::default()
        };
        if input.element() == ElementType::String {
            proto.string_val = call.budget().vec(input.count())?;
            proto.string_val.extend(input.strings()?.iter().map(Vec::from));
        } else {
            proto.tensor_content = call.budget().vec(input.bytes().len())?;
            proto.tensor_content.extend_from_slice(input.bytes());
        }
        let mut bytes = scratch.column.grow(proto.encoded_len() as u64)?;
        proto.encode(&mut bytes).map_err(|error| invalid!("{error}"))?;
        scratch.column.end()?;
        scratch.column.finish(call, 0, &[])
    })
}
