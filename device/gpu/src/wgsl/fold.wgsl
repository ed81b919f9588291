fn value_at(index: u32) -> Total {
    let window = window_at(index);
    var total = bitcast<Total>(vec4(p.identity));
    for (var tap = 0u; tap < window.taps; tap++) {
        total = merge(total, lift(fetch(window.first + tap * window.stride)), 0u);
    }
    return total;
}
