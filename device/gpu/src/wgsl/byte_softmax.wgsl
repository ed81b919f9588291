// Finds each row's largest byte, and the multiplier and the shift that invert the sum of its powers.
alias Total = vec4i;

fn merge(a: Total, b: Total, turn: u32) -> Total { return select(a + b, max(a, b), turn == 0u); }

fn survey(window: Window, member: u32) -> Total {
    var own = -128;
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        own = max(own, input_1(window.first + tap));
    }
    let largest = across(vec4(own), member, 0u).x;
    // The sum may need over 32 bits, so the last ten of each term are summed apart.
    var parts = vec2u();
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        let term = (u32(powers_1(u32(largest - input_1(window.first + tap)))) + 2048u) >> 12u;
        parts += vec2(term >> 10u, term & 1023u);
    }
    parts = vec2u(across(vec2i(parts).xyxy, member, 1u).xy);
    let high = parts.x + (parts.y >> 10u);
    let excess = 32u - countLeadingZeros(high >> 21u);
    let sum = (high << (10u - excess)) | ((parts.y & 1023u) >> excess);
    let headroom = countLeadingZeros(sum);
    let inverse = one_over_one_plus(vec4((sum << headroom) & 0x7fffffffu)).x;
    return vec4(largest, inverse, i32(headroom) - i32(12u + excess), 0);
}

fn saturating_shift(x: vec4i, shift: u32) -> vec4i {
    let shifted = x << vec4(shift);
    return select((x >> vec4(31u)) ^ vec4(GREATEST), shifted, (shifted >> vec4(shift)) == x);
}

// Newton's method, from the best straight line.
fn one_over_one_plus(x: vec4u) -> vec4i {
    let half = vec4i((x + SIGN) / 2u);
    var estimate = 1515870810 + doubling_high_product(half, vec4(-1010580540));
    for (var turn = 0; turn < 3; turn++) {
        let error = (1 << 29u) - doubling_high_product(half, estimate);
        estimate += saturating_shift(doubling_high_product(estimate, error), 2u);
    }
    return saturating_shift(estimate, 1u);
}

fn keep(index: u32, total: Total) { store(index, total); }
