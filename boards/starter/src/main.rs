//! Runs an int8 model on a Cortex-M4 with no heap, and prints its scores by semihosting.
#![no_std]
#![no_main]

flexlite_embedded::include_model!(cnn);

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut ARENA: cnn::Arena = cnn::Arena::new(); // cnn::ARENA_SIZE bytes
    let mut model = cnn::Model::new(ARENA).unwrap();
    take_picture(model.input_0());
    model.invoke().unwrap();
    let levels = model.output_0();
    let first = cnn::Model::OUTPUT_0.dequantize(levels[0]);
    semihosting::println!("{levels:?}, of which the first stands for {first}");
    semihosting::process::exit(0)
}

/// Stands in for a camera.
fn take_picture(levels: &mut [i8; 24 * 24 * 3]) {
    levels.iter_mut().enumerate().for_each(|(at, level)| *level = (at * at / 7) as i8);
}
