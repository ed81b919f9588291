//! A model that is a plan.

use flexlite_embedded::runtime::Fault;

use crate::wire::{Job, Reply, fail};
use crate::{COUNTER, model};

pub const MEMORY_SIZE: usize = model::ARENA_SIZE;

pub struct Engine<'a>(model::Engine<'a>);

fn sure<T>(result: Result<T, Fault>) -> T {
    result.map_err(Fault::parts).unwrap_or_else(|(cause, value)| fail(&[cause], value))
}

pub fn start<'a>(memory: &'a mut [u8], _: &mut Job, reply: &mut Reply) -> Engine<'a> {
    let start = COUNTER.now();
    let engine = sure(model::engine(memory));
    reply.count(COUNTER.since(start));
    Engine(engine)
}

impl Engine<'_> {
    pub fn read_input(&mut self, position: usize, job: &mut Job) {
        job.bytes(&mut sure(self.0.input_bytes_mut(position)));
    }

    pub fn invoke(&mut self) {
        self.watch(None);
    }

    pub fn profile(&mut self, reply: &mut Reply) {
        self.watch(Some(reply));
    }

    /// One copy of the executor serves both kinds of invoke.
    #[inline(never)]
    fn watch(&mut self, mut reply: Option<&mut Reply>) {
        let mut start = COUNTER.now();
        sure(self.0.invoke_watched(|step| {
            if let Some(reply) = &mut reply {
                let count = COUNTER.since(start);
                reply.word(step + 1);
                reply.count(count);
                start = COUNTER.now();
            }
        }));
    }

    pub fn write_output(&self, position: usize, reply: &mut Reply) {
        reply.bytes(sure(self.0.output_bytes(position)));
    }

    pub fn peak_arena(&self) -> usize {
        MEMORY_SIZE
    }
}
