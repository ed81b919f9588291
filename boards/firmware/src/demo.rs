//! Names the shape in a picture, with a model that has a Flex op, and logs what that took.

pub use self::shapes::Arena;
use self::shapes::{ARENA_SIZE, Error, Model};
use crate::{Counter, exit, memory};

flexlite_embedded::include_model!(shapes);

const PICTURE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/picture.rgb"));
const LABELS: &str = include_str!(concat!(env!("OUT_DIR"), "/labels.txt"));

/// Runs the demo, and ends the session.
pub fn run(arena: &mut Arena, counter: Counter) -> ! {
    memory::paint_stack();
    let outcome = classify(arena, counter).inspect_err(|error| defmt::error!("{}", error));
    exit(outcome.is_err().into())
}

fn classify(arena: &mut Arena, counter: Counter) -> Result<(), Error> {
    let mut model = Model::new(arena)?;
    for (element, &level) in model.input_0().iter_mut().zip(PICTURE) {
        *element = (f32::from(level) - 127.5) / 127.5;
    }
    let start = counter.now();
    model.invoke()?;
    let count = counter.since(start);

    let scores = LABELS.lines().zip(model.output_0().iter().copied());
    let (label, score) = scores.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    defmt::info!("the picture shows a {=str} ({=u8}%)", label, (score * 100.0) as u8);
    defmt::info!("{=u64} {=str}", count, counter.unit());
    let ram = memory::statics() + memory::peak_stack();
    defmt::info!("{=usize} bytes of RAM, of which the arena has {=usize}", ram, ARENA_SIZE);
    defmt::info!("{=usize} bytes of flash", memory::flash());
    Ok(())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    exit(1)
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    defmt::error!("hard fault at {=u32:#x}", frame.pc());
    exit(1)
}
