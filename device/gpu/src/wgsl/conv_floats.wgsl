alias Sums = vec4f;

// One for each of four input channels.
const WEIGHT_ROWS = 4u;

fn load_weights(at: u32) -> mat4x4f {
    let row# = packed_4(at + #u * p.slices);
    return mat4x4f(row0, row1, row2, row3);
}

// Four channels of a pixel, of which the first `count` exist.
fn fetch(at: u32, is_inside: bool, count: u32) -> vec4f {
    if READS_GROUPS {
        return select(vec4f(), input_4(at / 4u), is_inside);
    }
    let values = vec4(input_1(at), input_1(at + 1u), input_1(at + 2u), input_1(at + 3u));
    return select(vec4f(), values, vec4(is_inside) & (vec4(count) > LANES));
}

fn accumulate(sums: Sums, values: vec4f, weights: mat4x4f) -> Sums {
    var total = sums;
    total += values[#] * weights[#];
    return total;
}

fn by_channel(values: vec4f, weights: vec4f) -> Sums { return values * weights; }
fn load_ending(at: u32) -> vec4f { return packed_4(at); }
fn finish(sums: Sums, bias: vec4f) -> Sums { return within(sums + bias, p.min, p.max); }
