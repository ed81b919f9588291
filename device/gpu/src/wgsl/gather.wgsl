// An offset of -1 is nowhere, and gives zeros.
fn value_at(index: u32) -> vec4i {
    let row = index / p.row;
    let table = row / p.picks;
    let offset = offsets_1(table / p.tables * p.picks + row % p.picks);
    if offset == -1 {
        return vec4i();
    }
    return fetch((table * p.rows + u32(offset)) * p.row + index % p.row);
}
