// Each thread copies one unit. A loop is its size and its strides on both sides, innermost first.
fn run(thread: u32) {
    if thread >= p.threads {
        return;
    }
    let shifts = vec2u(vec2(source_shift_1(0u), destination_shift_1(0u)));
    var at = vec2(p.source, p.destination) + shifts * p.width;
    var rest = thread;
    for (var axis = 0u; axis < p.rank; axis++) {
        let own = vec4u(loops_4(axis));
        at += rest % own.x * own.yz;
        rest /= own.x;
    }
    copy(at.x, at.y);
}
