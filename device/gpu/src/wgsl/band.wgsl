fn value_at(index: u32) -> vec4i {
    let column = index / p.width % p.columns;
    let row = index / p.width / p.columns % p.rows;
    return select(vec4i(), fetch(index), column + p.below >= row && row + p.above >= column);
}
