// A team of `p.team` threads shares each window, and merges its totals in workgroup memory.

var<workgroup> totals: array<Total, WORKGROUP>;

fn run(thread: u32) {
    // Threads past the end still have to reach every barrier.
    let index = thread / p.team;
    let window = window_at(min(index, p.windows - 1u));
    let total = survey(window, thread % WORKGROUP);
    if index < p.windows && thread % p.team == 0u {
        keep(index, total);
    }
}

// What the team's totals merge to. `turn` tells `merge` which pass over the window this is.
fn across(own: Total, member: u32, turn: u32) -> Total {
    workgroupBarrier();
    totals[member] = own;
    for (var half = p.team / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if half > member % p.team {
            totals[member] = merge(totals[member], totals[member + half], turn);
        }
    }
    workgroupBarrier();
    return totals[member - member % p.team];
}
