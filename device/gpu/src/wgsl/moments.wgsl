// Finds each row's mean, or zero if it is not to be centred, and its sum of squares about that.
alias Total = f32;

fn merge(a: Total, b: Total, turn: u32) -> Total { return a + b; }

fn survey(window: Window, member: u32) -> vec4f {
    var sum = 0.0;
    for (var tap = member % p.team; tap < window.taps * p.is_centered; tap += p.team) {
        sum += input_1(window.first + tap * window.stride);
    }
    let mean = quotient(vec4(across(sum, member, 0u)), vec4(f32(window.taps))).x;
    var squares = 0.0;
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        let deviation = input_1(window.first + tap * window.stride) - mean;
        squares += deviation * deviation;
    }
    return vec4(mean, across(squares, member, 1u), 0.0, 0.0);
}

fn keep(index: u32, moments: vec4f) { store(index, moments); }
