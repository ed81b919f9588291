// Exact operations on floats. A GPU's compiler may assume that there is no NaN, may regroup
// arithmetic and may divide roughly, so these work on bits.

const SIGN = vec4(0x80000000u);
const INFINITY = vec4(0x7f800000u);
const LEAST = -2147483647i - 1i;
const GREATEST = 2147483647i;

fn bits(x: vec4f) -> vec4u { return bitcast<vec4u>(x); }
fn with_bits(x: vec4u) -> vec4f { return bitcast<vec4f>(x); }
fn magnitude(x: vec4f) -> vec4f { return with_bits(bits(x) & ~SIGN); }
fn signed_as(x: vec4f, other: vec4f) -> vec4f { return with_bits((bits(x) & ~SIGN) | (bits(other) & SIGN)); }
fn is_nan(x: vec4f) -> vec4<bool> { return (bits(x) & ~SIGN) > INFINITY; }

// `x` as it has been rounded. The compiler cannot see through this, and so fuses nothing with it.
fn kept(x: vec4f) -> vec4f { return with_bits(bits(x) ^ vec4(p.zero)); }

// Integers in the order of the floats, with one for both zeros.
fn order(x: vec4f) -> vec4i {
    let size = vec4i(bits(x) & ~SIGN);
    return select(size, -size, bits(x) >= SIGN);
}

fn less(a: vec4f, b: vec4f) -> vec4<bool> { return (order(b) > order(a)) & !(is_nan(a) | is_nan(b)); }
fn at_most(a: vec4f, b: vec4f) -> vec4<bool> { return (order(b) >= order(a)) & !(is_nan(a) | is_nan(b)); }
fn equal(a: vec4f, b: vec4f) -> vec4<bool> { return (order(a) == order(b)) & !is_nan(a); }
fn at_least(x: vec4f, bound: vec4f) -> vec4f { return select(x, bound, less(x, bound)); }

// Clamps, and keeps a NaN.
fn within(x: vec4f, least: f32, greatest: f32) -> vec4f {
    let raised = at_least(x, vec4(least));
    return select(raised, vec4(greatest), less(vec4(greatest), raised));
}

// The nearest float to `a / b`, by long division, if all three are normal numbers.
fn quotient(a: vec4f, b: vec4f) -> vec4f {
    let above = (bits(a) & vec4(0x7fffffu)) | vec4(0x800000u);
    let below = (bits(b) & vec4(0x7fffffu)) | vec4(0x800000u);
    let doubles = vec4u(below > above);
    var digits = vec4(1u);
    var rest = (above << doubles) - below;
    digits = digits * 256u + rest * 256u / below; rest = rest * 256u % below;
    digits = digits * 256u + rest * 256u / below; rest = rest * 256u % below;
    digits = digits * 256u + rest * 256u / below;
    // No such quotient lies halfway between two floats, so the last digit decides.
    let fraction = (digits + 1u) / 2u - 0x800000u;
    let a_power = (bits(a) >> vec4(23u)) & vec4(255u);
    let b_power = (bits(b) >> vec4(23u)) & vec4(255u);
    let power = a_power - b_power - doubles + 127u;
    let is_normal = vec4(254u) > max(max(a_power - 1u, b_power - 1u), power - 1u);
    let exact = ((power << vec4(23u)) + fraction) | ((bits(a) ^ bits(b)) & SIGN);
    return select(a / b, with_bits(exact), is_normal);
}

// Rounds towards zero, and saturates. NaN becomes the greatest.
fn truncated(x: vec4f) -> vec4i {
    return select(vec4(GREATEST), vec4i(x), less(x, vec4(2147483648.0)));
}

// Rounds to nearest with ties away from zero, as far as any quantised type reaches. NaN is least.
fn nearest_step(x: vec4f) -> vec4i {
    const FAR = 1048576.0;
    let steps = select(within(x, -FAR, FAR), vec4(-FAR), is_nan(x));
    let whole = trunc(steps);
    return vec4i(whole) + vec4i(trunc(2.0 * kept(steps - whole)));
}
