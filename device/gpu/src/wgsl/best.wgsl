// Finds the first element with the greatest key. A total is a key and its position.
alias Total = vec2i;

fn merge(a: Total, b: Total, turn: u32) -> Total {
    return select(a, b, b.x > a.x || (b.x == a.x && a.y > b.y));
}

fn survey(window: Window, member: u32) -> Total {
    var best = vec2(LEAST, GREATEST);
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        best = merge(best, vec2(key(input_1(window.first + tap * window.stride)), i32(tap)), 0u);
    }
    return across(best, member, 0u);
}

fn keep(index: u32, best: Total) { store(index, best.y); }
