// Integer arithmetic with the roundings of the reference kernels, in words of 32 bits.

fn bounded(x: vec4i, least: i32, greatest: i32) -> vec4i { return min(max(x, vec4(least)), vec4(greatest)); }
fn squared(x: vec4i) -> vec4i { return x * x; }

// Adds the zero point of an 8-bit type without overflowing, and clamps.
fn placed(x: vec4i, zero_point: i32, least: i32, greatest: i32) -> vec4i {
    return bounded(x, least - zero_point, greatest - zero_point) + zero_point;
}

fn pack_halves(x: vec4i) -> vec2i { return (x.xz & vec2(0xffff)) | (x.yw << vec2(16u)); }

// A 64-bit integer, saturated.
fn narrowed(x: vec2i) -> i32 { return select((x.y >> 31u) ^ GREATEST, x.x, x.y == (x.x >> 31u)); }

fn saturated_quotient(a: vec4i, b: vec4i) -> vec4i {
    return select(a / b, vec4(GREATEST), (a == vec4(LEAST)) & (b == vec4(-1)));
}

fn floored_quotient(a: vec4i, b: vec4i) -> vec4i {
    let whole = a / b;
    return whole - vec4i((whole * b != a) & (vec4i() > (a ^ b)));
}

struct Wide { high: vec4u, low: vec4u }

fn wide_product(a: vec4u, b: vec4u) -> Wide {
    const HALF = vec4(16u);
    const MASK = vec4(0xffffu);
    let first = (a >> HALF) * (b & MASK) + (((a & MASK) * (b & MASK)) >> HALF);
    let second = (a & MASK) * (b >> HALF) + (first & MASK);
    return Wide((a >> HALF) * (b >> HALF) + (first >> HALF) + (second >> HALF), a * b);
}

fn wide_sum(a: Wide, b: vec4u) -> Wide { return Wide(a.high + vec4u(b > a.low + b), a.low + b); }

// `a * b / 2^31`, to nearest with ties up. The one product that does not fit saturates.
fn doubling_high_product(a: vec4i, b: vec4i) -> vec4i {
    let product = wide_sum(wide_product(vec4u(a), vec4u(b)), vec4(1u << 30u));
    let high = vec4i(product.high) - ((a >> vec4(31u)) & b) - ((b >> vec4(31u)) & a);
    let result = high * 2 + vec4i(product.low >> vec4(31u));
    return select(result, vec4(GREATEST), high == vec4(1 << 30u));
}

// `x / 2^shift`, to nearest with ties away from zero.
fn rounding_shift(x: vec4i, shift: vec4u) -> vec4i {
    let mask = vec4i((vec4(1u) << shift) - 1u);
    return (x >> shift) + vec4i((x & mask) > (mask >> vec4(1u)) + vec4i(vec4i() > x));
}

// Multiplies by `multiplier * 2^(shift - 31)`, with two roundings.
fn scaled_twice(x: vec4i, multiplier: vec4i, shift: vec4i) -> vec4i {
    let product = doubling_high_product(x << vec4u(bounded(shift, 0, 31)), multiplier);
    return rounding_shift(product, vec4u(-bounded(shift, -31, 0)));
}

fn scaled(x: vec4i, scale: vec4i) -> vec4i { return scaled_twice(x, scale.xxxx, scale.yyyy); }

// Multiplies by the doubles with these words, as doubles would, and rounds with ties away from
// zero. Results beyond 2^20 are only roughly that.
fn scaled_once(x: vec4i, low: vec4u, high: vec4u) -> vec4i {
    // The exact product has 53 to 85 bits: those of `upper`, and then 32 more.
    let size = vec4u(abs(x));
    let lower = wide_product(size, low);
    var upper = wide_sum(wide_product(size, (high & vec4(0xfffffu)) | vec4(0x100000u)), lower.high);
    let length = select(
        96u - countLeadingZeros(upper.high), 64u - countLeadingZeros(upper.low), upper.high == vec4u());
    // A double rounds to 53 bits first, which may lift a product to a half.
    let nudge = select(vec4u(), vec4(1u) << (length - 54u), length > vec4(53u));
    upper = wide_sum(upper, vec4u(nudge > lower.low + nudge));
    // `upper >> shift` counts halves.
    let shift = 1042 - vec4i(high >> vec4(20u));
    let by = vec4u(shift) & vec4(31u);
    let across = (upper.low >> by) | ((upper.high << vec4(1u)) << (31u - by));
    var halves = select(across, upper.high >> by, shift >= vec4(32));
    halves = select(halves, vec4u(), shift >= vec4(64));
    halves = select(halves, vec4(1u << 21u), vec4i(length) - shift > vec4(52));
    return sign(x) * vec4i((halves + 1u) / 2u);
}

// A power's share of a softmax in 256ths, given the multiplier and the shift that invert the sum.
fn share(power: vec4i, multiplier: vec4i, shift: vec4i) -> vec4i {
    let high = wide_sum(wide_product(vec4u(power), vec4u(multiplier)), vec4(1u << 30u)).high;
    let by = vec4u(min(22 - shift, vec4(31)));
    return min(vec4i((high + (vec4(1u) << (by - 1u))) >> by), vec4(255));
}
