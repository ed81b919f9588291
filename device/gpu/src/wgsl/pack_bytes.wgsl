// The weights of one input channel as int8. One that does not exist has the zero point.
fn weights_at(starts: vec4u, depth: u32) -> vec4i {
    let at = starts + min(depth, p.depth - 1u) * p.depth_stride;
    let row = vec4(weights_1(at.x), weights_1(at.y), weights_1(at.z), weights_1(at.w));
    return select(vec4(p.filter_zero), row - p.offset, p.depth > depth);
}

fn weight_row(starts: vec4u, row: u32) -> vec4i {
    if IS_DEPTHWISE {
        return weights_at(starts, 0u) - p.filter_zero;
    }
    var words = vec4i();
    words |= (weights_at(starts, row * 4u + #u) & vec4(255)) << vec4(#u * 8u);
    return words;
}

// The bias, less what the input's zero point adds to each sum, and then the two words of the scale.
fn last_row(row: u32, starts: vec4u, channels: vec4u) -> vec4i {
    if row > 0u {
        let at = channels * p.scale_stride + row - 1u;
        return vec4(scales_1(at.x), scales_1(at.y), scales_1(at.z), scales_1(at.w));
    }
    var total = vec4i();
    for (var step = 0u; step < p.weight_rows; step++) {
        let tap = starts + step / p.tap_rows * p.tap_stride;
        total += weights_at(tap, step % p.tap_rows * 4u + #u) - p.filter_zero;
    }
    let at = channels * p.bias_stride;
    return vec4(bias_1(at.x), bias_1(at.y), bias_1(at.z), bias_1(at.w)) - total * p.input_zero;
}
