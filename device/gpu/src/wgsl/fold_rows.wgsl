fn survey(window: Window, member: u32) -> Total {
    var total = bitcast<Total>(vec4(p.identity));
    for (var tap = member % p.team; tap < window.taps; tap += p.team) {
        total = merge(total, lift(vec4(input_1(window.first + tap * window.stride))), 0u);
    }
    return across(total, member, 0u);
}

fn keep(index: u32, total: Total) { store(index, total.x); }
