fn weight_row(starts: vec4u, depth: u32) -> vec4f {
    let at = starts + min(depth, p.depth - 1u) * p.depth_stride;
    let row = vec4(weights_1(at.x), weights_1(at.y), weights_1(at.z), weights_1(at.w));
    return select(vec4f(), row, p.depth > depth);
}

fn last_row(row: u32, starts: vec4u, channels: vec4u) -> vec4f {
    let at = channels * p.bias_stride;
    return vec4(bias_1(at.x), bias_1(at.y), bias_1(at.z), bias_1(at.w));
}
