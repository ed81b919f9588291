//! A model that is loaded into a heap.

use flexlite_embedded::delegate::host::Channel;
use flexlite_embedded::{Allocator, Error, Interpreter, NoHeap, Step};

use crate::COUNTER;
use crate::wire::{Job, Reply, fail};

/// Nearly all of the board's RAM. The job says how much of it is heap, so that needs no new build.
pub const MEMORY_SIZE: usize = match usize::from_str_radix(env!("FLEXLITE_MEMORY"), 10) {
    Ok(size) => size,
    Err(_) => panic!("FLEXLITE_MEMORY must be a number of bytes"),
};

#[global_allocator]
// SAFETY: nothing but the model allocates.
static ALLOCATOR: Allocator = unsafe { Allocator::new(NoHeap) };

pub struct Engine<'a> {
    interpreter: Interpreter<'a>,
    /// Where an input arrives, as it would in a driver's buffer.
    staging: &'a mut [u8],
}

fn sure<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| fail(&[error.message()], None))
}

pub fn start<'a>(mut memory: &'a mut [u8], job: &mut Job, reply: &mut Reply) -> Engine<'a> {
    #[cfg(feature = "over-the-air")]
    let (file, key) = (job.bytes(&mut memory), job.bytes(&mut memory));
    let Some(staging) = memory.split_off_mut(..job.word()) else {
        fail(&["the inputs are too large for RAM"], None)
    };
    let size = job.word().min(memory.len());
    let (heap, start) = (&mut memory[..size], COUNTER.now());
    #[cfg(not(any(feature = "over-the-air", feature = "two-cores")))]
    let mut interpreter = sure(crate::model::engine(heap));
    #[cfg(feature = "two-cores")]
    let mut interpreter = sure(crate::two_cores::load(heap));
    #[cfg(feature = "over-the-air")]
    let mut interpreter = {
        let mut interpreter = sure(Interpreter::load(file, flexlite_embedded::Ops::ALL, heap));
        sure(interpreter.use_signature(str::from_utf8(key).unwrap_or_default()));
        interpreter
    };
    reply.count(COUNTER.since(start));
    sure(interpreter.set_host(print, None));
    Engine { interpreter, staging }
}

fn print(channel: Channel, text: &str) {
    match channel {
        Channel::Output => semihosting::print!("{text}"),
        Channel::Log => semihosting::eprint!("{text}"),
    }
}

impl Engine<'_> {
    pub fn read_input(&mut self, position: usize, job: &mut Job) {
        let mut shape = heapless::Vec::<usize, 32>::new();
        for _ in 0..job.word() {
            shape.push(job.word()).unwrap_or_else(|_| fail(&["an input has too many axes"], None));
        }
        let bytes = job.bytes(&mut &mut *self.staging);
        // In place where it can be, so that the heap holds one copy, as in other firmware.
        sure(self.interpreter.resize_input(position, &shape));
        match self.interpreter.input_bytes_mut(position) {
            Ok(input) => input.copy_from_slice(bytes),
            Err(_) => sure(self.interpreter.set_bytes(position, &shape, bytes)),
        }
    }

    pub fn invoke(&mut self) {
        sure(self.interpreter.invoke());
    }

    pub fn profile(&mut self, reply: &mut Reply) {
        let mut start = COUNTER.now();
        sure(self.interpreter.invoke_watched(&mut |Step { subgraph, node, op, kernel, shape }| {
            let count = COUNTER.since(start);
            reply.word(node + 1);
            reply.count(count);
            reply.word(subgraph);
            [op, kernel].iter().for_each(|text| reply.bytes(text.as_bytes()));
            write_shape(shape, reply);
            start = COUNTER.now();
        }));
    }

    pub fn write_output(&self, position: usize, reply: &mut Reply) {
        write_shape(sure(self.interpreter.output_shape(position)), reply);
        reply.bytes(sure(self.interpreter.output_bytes(position)));
    }

    pub fn peak_arena(&self) -> usize {
        self.interpreter.peak_heap()
    }
}

fn write_shape(shape: &[usize], reply: &mut Reply) {
    reply.word(shape.len());
    shape.iter().for_each(|&size| reply.word(size));
}
