// Each thread sums a tile of four pixels by four output channels in registers. Neighbouring threads
// take neighbouring channels, so they share their input and read weights that lie together.
fn run(thread: u32) {
    if thread >= p.threads {
        return;
    }
    let tiles = (p.pixels + 3u) / 4u;
    let slice = thread % p.slices;
    let tile = thread / p.slices % tiles;
    let product = select(thread / p.slices / tiles, 0u, STACKS == 0u);
    let group = slice / p.group_slices;
    let in_group = slice % p.group_slices * 4u;
    let channel = group * p.group_outputs + in_group;

    let pixels = min(tile * 4u + LANES, vec4(p.pixels - 1u));
    let lines = pixels / p.columns_output;
    let top = lines % p.rows_output * p.rows_stride - p.rows_padding;
    let left = pixels % p.columns_output * p.columns_stride - p.columns_padding;
    let first_lines = lines / p.rows_output * p.rows_input;
    let first_input = place(product, p.stack_sizes, p.input_strides, STACKS) * p.input_count
        + select(group * p.depth, channel, IS_DEPTHWISE);
    let first_weight = place(product, p.stack_sizes, p.filter_strides, STACKS) * p.vectors + slice;

    var sums# = Sums();
    var at = first_weight;
    for (var row = 0u; row < p.rows_size; row++) {
        let y = top + row * p.rows_dilation;
        for (var column = 0u; column < p.columns_size; column++) {
            // A position before the image wraps around to one far past it.
            let x = left + column * p.columns_dilation;
            let is_inside = (vec4(p.rows_input) > y) & (vec4(p.columns_input) > x);
            let pixel = select(vec4u(), (first_lines + y) * p.columns_input + x, is_inside);
            let starts = first_input + pixel * p.inputs;
            if IS_DEPTHWISE {
                let weights = packed_4(at);
                sums# += by_channel(fetch(starts[#], is_inside[#], 4u), weights);
                at += p.slices;
            } else {
                for (var depth = 0u; depth < p.depth; depth += 4u) {
                    let weights = load_weights(at);
                    sums# = accumulate(sums#, fetch(starts[#] + depth, is_inside[#], p.depth - depth), weights);
                    at += WEIGHT_ROWS * p.slices;
                }
            }
        }
    }

    let ending = load_ending(first_weight + p.weight_rows * p.slices);
    let first = (product * p.pixels + tile * 4u) * p.outputs + channel;
    if p.pixels > tile * 4u + #u { put(first + #u * p.outputs, p.group_outputs - in_group, finish(sums#, ending)); }
}
