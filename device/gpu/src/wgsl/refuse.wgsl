fn run(index: u32) {
    if index < p.threads {
        let value = input_1(index);
        if select((value < p.zero_point), value == p.zero_point, REFUSES_ZERO) {
            fail(value - p.zero_point);
        }
    }
}
