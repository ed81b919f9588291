//! Reads GIF files as TensorFlow does: each frame is drawn over the last, on a black canvas that is
//! as large as the largest frame.

use flexlite_runtime::ElementType::U8;
use flexlite_runtime::{DynamicCall, Result, Tensor};
use gif::{Decoder, Frame};

use super::{check_size, damaged};

pub fn decode(call: &mut DynamicCall, file: &[u8], is_first_only: bool) -> Result<Tensor> {
    let (mut frames, mut height, mut width) = (0, 0, 0);
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(file).map_err(damaged)?;
    while let Some(frame) = decoder.next_frame_info().map_err(damaged)? {
        (height, width) = (height.max(frame.height.into()), width.max(frame.width.into()));
        frames = if is_first_only { 1 } else { frames + 1 };
    }
    check_size(height, width)?;
    let mut pixels = call.pool().take(U8, &[frames, height, width, 3])?;
    let mut indices = call.pool().take(U8, &[height, width])?;
    let mut decoder = Decoder::new(file).map_err(damaged)?;
    let mut previous: Option<&[u8]> = None;
    for canvas in pixels.bytes_mut()?.chunks_mut(height * width * 3) {
        call.invocation.check_cancelled()?;
        match previous {
            Some(previous) => canvas.copy_from_slice(previous),
            None => canvas.fill(0),
        }
        let frame = decoder.next_frame_info().map_err(damaged)?;
        let frame = frame.ok_or_else(|| damaged("a frame is missing"))?.clone();
        let indices = indices.bytes_mut()?.get_mut(..decoder.buffer_size());
        let indices = indices.ok_or_else(|| damaged("a frame is too large"))?;
        decoder.read_into_buffer(indices).map_err(damaged)?;
        let palette = frame.palette.as_deref().or(decoder.global_palette()).unwrap_or_default();
        draw(&frame, indices, palette.as_chunks().0, canvas.as_chunks_mut().0, width)?;
        previous = Some(canvas);
    }
    call.pool().recycle(indices);
    Ok(pixels)
}

fn draw(
    frame: &Frame,
    indices: &[u8],
    palette: &[[u8; 3]],
    canvas: &mut [[u8; 3]],
    width: usize,
) -> Result<()> {
    let rows = canvas.chunks_mut(width).skip(frame.top.into());
    for (row, indices) in rows.zip(indices.chunks(frame.width.max(1).into())) {
        for (pixel, &index) in row.iter_mut().skip(frame.left.into()).zip(indices) {
            if Some(index) != frame.transparent {
                let colour = palette.get(usize::from(index));
                *pixel = *colour.ok_or_else(|| damaged("a colour is not in the palette"))?;
            }
        }
    }
    Ok(())
}
