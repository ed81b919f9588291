// Turns each index vector into an offset, or into -1 for nowhere.
fn run(vector: u32) {
    if vector >= p.threads {
        return;
    }
    var offset = 0;
    var is_nowhere = false;
    for (var entry = 0u; entry < p.entries; entry++) {
        // How many values are valid, their stride, and the rule for the others.
        let coordinate = coordinates_4(entry);
        let given = indices_1(vector * p.entries + entry);
        var index = given;
        if coordinate.z == WRAP && index < 0 {
            index += coordinate.x;
        } else if coordinate.z == CLAMP {
            index = min(max(index, 0), coordinate.x - 1);
        }
        if u32(index) >= u32(coordinate.x) {
            is_nowhere = true;
            if coordinate.z != SKIP {
                fail(given);
            }
        }
        offset += index * coordinate.y;
    }
    store(vector, select(offset, -1, is_nowhere));
}
