// The taps of a window that are inside the input.
struct Window { first: u32, stride: u32, taps: u32 }

fn taps_before(edge: u32, start: u32) -> u32 {
    return (max(edge, start) - start + p.axis_dilation - 1u) / p.axis_dilation;
}

fn window_at(index: u32) -> Window {
    let position = index / p.inner;
    let start = position % p.axis_output * p.axis_stride;
    let end = min(taps_before(p.axis_padding + p.axis_input, start), p.axis_size);
    let skipped = min(taps_before(p.axis_padding, start), end);
    let along = start + skipped * p.axis_dilation - p.axis_padding;
    let first = (position / p.axis_output * p.axis_input + along) * p.inner + index % p.inner;
    return Window(first, p.axis_dilation * p.inner, end - skipped);
}
