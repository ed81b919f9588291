// The four pixels around a position, and the bits of the weights of their rows and columns.
struct Corners {
    top_left: Input, top_right: Input, bottom_left: Input, bottom_right: Input,
    rows: vec2i, columns: vec2i,
}

fn value_at(index: u32) -> Output {
    let pixel = index / p.channels;
    let row = entries_4(pixel / p.width % p.height);
    let column = entries_4(p.height + pixel % p.width);
    let lines = pixel / p.width / p.height * p.input_height + vec2u(row.xy);
    let at = (lines.xxyy * p.input_width + vec4u(column.xyxy)) * p.channels + index % p.channels;
    return blend(Corners(fetch(at.x), fetch(at.y), fetch(at.z), fetch(at.w), row.zw, column.zw));
}

fn term(value: Input, row: i32, column: i32) -> vec4f {
    return kept(kept(vec4f(value) * bitcast<f32>(row)) * bitcast<f32>(column));
}

// In LiteRT's order, which decides how bytes round.
fn weighted(it: Corners) -> vec4f {
    var sum = term(it.top_left, it.rows.x, it.columns.x);
    sum = kept(sum + term(it.bottom_left, it.rows.y, it.columns.x));
    sum = kept(sum + term(it.top_right, it.rows.x, it.columns.y));
    return kept(sum + term(it.bottom_right, it.rows.y, it.columns.y));
}

// Each weight has ten bits after the point.
fn in_fixed_point(it: Corners) -> vec4i {
    let top = vec4i(it.top_left) * it.columns.x + vec4i(it.top_right) * it.columns.y;
    let bottom = vec4i(it.bottom_left) * it.columns.x + vec4i(it.bottom_right) * it.columns.y;
    return rounding_shift(top * it.rows.x + bottom * it.rows.y, vec4(20u));
}

fn between(start: vec4f, end: vec4f, part: i32) -> vec4f {
    return kept(start + kept(kept(end - start) * bitcast<f32>(part)));
}

// TensorFlow's rule, which keeps a flat area exactly flat.
fn partway(it: Corners) -> vec4f {
    let top = between(vec4f(it.top_left), vec4f(it.top_right), it.columns.y);
    let bottom = between(vec4f(it.bottom_left), vec4f(it.bottom_right), it.columns.y);
    return between(top, bottom, it.rows.y);
}
