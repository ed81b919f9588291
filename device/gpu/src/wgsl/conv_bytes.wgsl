// Values and weights are int8, four to a word. Packing has put the share of the input's zero point
// into the bias, and has made the weights of channels that do not exist count for nothing.
alias Sums = vec4i;

const WEIGHT_ROWS = 1u;

struct Ending { bias: vec4i, low: vec4i, high: vec4i }

fn load_weights(at: u32) -> vec4u { return vec4u(packed_4(at)); }

fn fetch(at: u32, is_inside: bool, count: u32) -> u32 {
    var word = u32(input_1(at / 4u));
    if !READS_GROUPS {
        let shift = at % 4u * 8u;
        word = (word >> shift) | ((u32(input_1(at / 4u + 1u)) << 1u) << (31u - shift));
    }
    return select(pack4xI8(vec4(p.input_zero)), word ^ pack4xI8(vec4(p.offset)), is_inside);
}

fn accumulate(sums: Sums, values: u32, weights: vec4u) -> Sums {
    let product# = dot4I8Packed(values, weights[#]);
    var total = sums + vec4(product0, product1, product2, product3);
    if HAS_FILTER_ZERO {
        total -= vec4(dot4I8Packed(values, pack4xI8(vec4(p.filter_zero))));
    }
    return total;
}

fn by_channel(values: u32, weights: vec4i) -> Sums { return unpack4xI8(values) * weights; }

fn load_ending(at: u32) -> Ending {
    return Ending(packed_4(at), packed_4(at + p.slices), packed_4(at + 2u * p.slices));
}

fn finish(sums: Sums, ending: Ending) -> Sums {
    var results: Sums;
    if ROUNDS_ONCE {
        results = scaled_once(sums + ending.bias, vec4u(ending.low), vec4u(ending.high));
    } else {
        results = scaled_twice(sums + ending.bias, ending.low, ending.high);
    }
    return placed(results, p.output_zero, p.min, p.max);
}
