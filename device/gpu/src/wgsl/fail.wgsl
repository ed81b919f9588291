// Notes the step and the value, unless another thread has failed already.
fn fail(value: i32) {
    if atomicExchange(&status[0], 1u) == 0u {
        atomicStore(&status[1], p.step);
        atomicStore(&status[2], bitcast<u32>(value));
    }
}
