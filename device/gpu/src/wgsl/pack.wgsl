// Each thread makes one vector of a packed filter, with a lane for each channel of its slice.
fn run(thread: u32) {
    if thread >= p.threads {
        return;
    }
    let slice = thread % p.slices;
    let row = thread % p.vectors / p.slices;
    let in_group = min(slice % p.group_slices * 4u + LANES, vec4(p.group_outputs - 1u));
    let channels = slice / p.group_slices * p.group_outputs + in_group;
    let starts = thread / p.vectors * p.count + channels * p.output_stride;
    if row < p.weight_rows {
        store(thread, weight_row(starts + row / p.tap_rows * p.tap_stride, row % p.tap_rows));
    } else {
        store(thread, last_row(row - p.weight_rows, starts, channels));
    }
}
