// Finds each row's largest element, and the sum of the powers below that.
alias Total = vec4f;

fn merge(a: Total, b: Total, turn: u32) -> Total { return select(a + b, at_least(a, b), turn == 0u); }

fn survey(window: Window, member: u32) -> Total {
    var own = with_bits(INFINITY | SIGN);
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        own = at_least(own, vec4(input_1(window.first + tap)));
    }
    let largest = across(own, member, 0u);
    var sum = vec4f();
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        sum += exponential(kept(input_1(window.first + tap) - largest) * p.beta);
    }
    return vec4(largest.x, across(sum, member, 1u).x, 0.0, 0.0);
}

fn keep(index: u32, total: Total) { store(index, total); }
