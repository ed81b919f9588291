//! Reads uncompressed BMP files as TensorFlow does: a byte for each channel, and no palette.

use flexlite_runtime::ElementType::U8;
use flexlite_runtime::{DynamicCall, Result, Tensor, ensure};

use super::{check_size, damaged};

pub fn decode(call: &mut DynamicCall, file: &[u8]) -> Result<Tensor> {
    let short = || damaged("it ends too soon");
    let header: &[u8; 34] = file.first_chunk().ok_or_else(short)?;
    let word = |at: usize| i32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
    let (start, width, height) =
        (word(10) as u32 as usize, word(18).max(0) as usize, word(22).unsigned_abs() as usize);
    let (bits, is_top_down) = (u16::from_le_bytes([header[28], header[29]]), word(22) < 0);
    ensure!(
        matches!(bits, 8 | 24 | 32),
        "a BMP file must have 8, 24 or 32 bits to a pixel, not {bits}"
    );
    ensure!(!matches!(word(30), 1 | 2 | 4 | 5), "the BMP file is compressed");
    check_size(height, width)?;
    let channels = usize::from(bits / 8);
    let (length, stride) = (width * channels, (width * channels).next_multiple_of(4));
    let data = file.get(start..).and_then(|data| data.get(..stride * height)).ok_or_else(short)?;
    let mut pixels = call.pool().take(U8, &[1, height, width, channels])?;
    for (y, row) in pixels.bytes_mut()?.chunks_mut(length).enumerate() {
        let y = if is_top_down { y } else { height - 1 - y };
        row.copy_from_slice(&data[y * stride..][..length]);
        if channels >= 3 {
            row.chunks_exact_mut(channels).for_each(|blue_first| blue_first.swap(0, 2));
        }
    }
    Ok(pixels)
}
