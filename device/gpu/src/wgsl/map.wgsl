// Leaves all the work to the maps.
fn run(group: u32) {
    if group < p.threads {
        store(group, vec4i());
    }
}
