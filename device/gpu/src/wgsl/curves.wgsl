// The approximations of the CPU's `math` module. Vulkan promises too little of the built-in ones.

const LN_2 = vec2(0.693359375, -2.1219444e-4);

// e^x = 2^power * (1 + excess).
struct Exponential { power: vec4i, excess: vec4f }

fn split_exp(x: vec4f) -> Exponential {
    let power = round(x * 1.442695);
    let r = kept(x - power * LN_2.x) - power * LN_2.y;
    let high = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)));
    return Exponential(vec4i(power), r + r * r * (0.5 + r * (1.0 / 6.0 + r * high)));
}

fn power_of_two(power: vec4i) -> vec4f { return bitcast<vec4f>((power + 127) << vec4(23u)); }

fn exponential(x: vec4f) -> vec4f {
    let parts = split_exp(within(x, -104.0, 89.0));
    // Two factors, so that the result can overflow or vanish.
    let half = parts.power >> vec4(1u);
    let result = kept((1.0 + parts.excess) * power_of_two(half)) * power_of_two(parts.power - half);
    return select(result, x, is_nan(x));
}

// For `x` that is not positive.
fn exp_minus_one(x: vec4f) -> vec4f {
    let parts = split_exp(within(x, -20.0, 0.0));
    let scale = power_of_two(parts.power);
    return select(parts.excess * scale + kept(scale - 1.0), x, is_nan(x));
}

fn logarithm(x: vec4f) -> vec4f {
    let is_subnormal = vec4(0x800000u) > bits(x);
    let normal = select(bits(x), bits(vec4f(bits(x))), is_subnormal);
    // normal = (1 + f) * 2^shift, with 1 + f between the roots of 1/2 and 2.
    let shift = vec4i(normal - 0x3f3504f3u) >> vec4(23u);
    let f = kept(with_bits(normal - vec4u(shift << vec4(23u))) - 1.0);
    let s = f / (2.0 + f);
    let t = s * s;
    let series = t * (2.0 / 3.0 + t * (2.0 / 5.0 + t * (2.0 / 7.0 + t * (2.0 / 9.0))));
    let power = vec4f(shift - select(vec4(0), vec4(149), is_subnormal));
    let result = power * LN_2.x + kept(f - (s * (f - series) - power * LN_2.y));
    let others = select(vec4(0x7fc00000u), INFINITY | SIGN, order(x) == vec4i());
    let special = select(with_bits(others), x, order(x) > vec4i());
    return select(special, result, (order(x) > vec4i()) & (INFINITY > bits(x)));
}

fn logistic(x: vec4f) -> vec4f {
    let small = exponential(with_bits(bits(x) | SIGN));
    return select(vec4(1.0), small, bits(x) >= SIGN) / (1.0 + small);
}

fn hyperbolic_tangent(x: vec4f) -> vec4f {
    let excess = exp_minus_one(-2.0 * magnitude(x));
    return signed_as(excess / (excess + 2.0), x);
}

fn softplus(x: vec4f) -> vec4f {
    let small = exponential(with_bits(bits(x) | SIGN));
    // The quotient makes up for the rounding of the sum.
    let sum = kept(1.0 + small);
    let tail = select(logarithm(sum) * (small / (sum - 1.0)), small, equal(sum, vec4(1.0)));
    return at_least(x, vec4f()) + tail;
}

fn error_function(x: vec4f) -> vec4f {
    let size = within(magnitude(x), 0.0, 3.92);
    let t = size * size;
    let above = 1.1283792 + t * (0.19040473 + t * (5.27485e-2
        + t * (3.7655425e-3 + t * (2.8488104e-4 + t * 2.050101e-6))));
    let below = 1.0 + t * (0.50207454 + t * (0.1141084
        + t * (1.4969069e-2 + t * (1.1625174e-3 + t * 3.8091766e-5))));
    let fit = within(size * above / below, 0.0, 1.0);
    return signed_as(select(fit, vec4(1.0), equal(size, vec4(3.92))), x);
}
