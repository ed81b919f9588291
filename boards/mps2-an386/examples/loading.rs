//! Loads models at run time, as firmware would that gets them over the air, and shows that a heap
//! which runs out is an error like any other.
#![no_std]
#![no_main]

use defmt::{assert, assert_eq, info, unwrap};
use defmt_semihosting as _;
use flexlite_embedded::runtime::{ErrorKind, executor::Aligned};
use flexlite_embedded::{Allocator, Arena, Error, Interpreter, NoHeap, Ops, ops};

#[global_allocator]
// SAFETY: nothing but the models allocates.
static ALLOCATOR: Allocator = unsafe { Allocator::new(NoHeap) };

/// What any model may use that this firmware is sent. `Ops::ALL` would be every op.
#[rustfmt::skip]
const OPS: Ops = ops![
    "ABS", "ADD", "EXP", "FULLY_CONNECTED", "GREATER", "LESS", "MUL", "SELECT", "SUB", "WHILE",
    "TensorListPushBack", "TensorListReserve", "TensorListStack", "FlexErf", "FlexSoftsign",
];

macro_rules! file {
    ($name:literal) => {
        &const { &Aligned(*include_bytes!(concat!("../../../tests/models/", $name, ".tflite"))) }.0
    };
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut HEAP: Arena<{ 128 << 10 }> = Arena::new();
    let heap = HEAP.as_mut();

    let expected = unwrap!(score(heap));
    let mut refusals = 0;
    for size in (0..expected.1 + 4096).step_by(96) {
        match score(&mut heap[..size]) {
            Ok((score, _)) => assert_eq!(score.to_bits(), expected.0.to_bits()),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => refusals += 1,
            Err(error) => defmt::panic!("with {} bytes: {}", size, error),
        }
    }
    assert!(refusals > 100);
    info!(
        "the Flex model needs {} bytes of heap; {} smaller heaps gave errors",
        expected.1, refusals
    );

    let error = unwrap!(Interpreter::load(file!("small_int8_cnn"), OPS, heap).err());
    assert!(error.message().contains("CONV_2D"));
    info!("{}", error);

    let mut counter = unwrap!(Interpreter::load(file!("counting_list"), OPS, heap));
    let error = unwrap!(count(&mut counter, i32::MAX).err());
    assert!(error.kind() == ErrorKind::OutOfMemory);
    info!("{}", error);
    unwrap!(counter.reset());
    assert_eq!(unwrap!(count(&mut counter, 3)), [0, 1, 2]);
    info!("after a reset, the model works again");
    flexlite_firmware::exit(0)
}

/// The first output of a model with Flex ops, and the heap that it took.
fn score(heap: &mut [u8]) -> Result<(f32, usize), Error> {
    let mut model = Interpreter::load(file!("micro_softsign_anomaly"), OPS, heap)?;
    model.input_mut(0)?.fill(0.5f32);
    model.invoke()?;
    Ok((model.output(0)?[0], model.peak_heap()))
}

/// The model grows a list for as long as it is told to.
fn count<'a>(counter: &'a mut Interpreter, up_to: i32) -> Result<&'a [i32], Error> {
    counter.input_mut(0)?[0] = up_to;
    counter.invoke()?;
    counter.output(0)
}
