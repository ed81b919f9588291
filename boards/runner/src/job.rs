//! The files by which the harness is told what to do, and tells what happened.
//!
//! They hold little-endian words of 32 bits, counts of 64, and runs of bytes or words after their
//! lengths. What is in brackets is there only for a model in a heap.
//!
//! - `job`: [over the air, the model and the signature's key; then the largest input's size and the
//!   heap's]. For each invoke: 1, or 2 to profile it; the number of inputs; each one's [shape and]
//!   bytes; the number of outputs. Then 0.
//! - `reply`: the count for starting. For each invoke: for each profiled step, its number plus one
//!   and its count [its subgraph, op, kernel and shape; the number is its node's]; then 0; the
//!   invoke's count; each output's [shape and] bytes. Then the bytes of arena, statics, stack and flash,
//!   and with two cores, the instructions for which the first has waited.
//! - `fault`, after a failure: whether a value is to blame, that value as a count, and the cause.

use anyhow::{Context, Result};
use flexlite::firmware::{Compiled, Form};
use flexlite::runtime::Origin;
use flexlite::runtime::firmware::Image;
use flexlite::{Budget, Port, Tensor};

#[derive(Clone, Copy)]
pub struct Invoke<'a> {
    pub inputs: &'a [Tensor],
    pub is_profiled: bool,
}

impl<'a> Invoke<'a> {
    pub fn of(inputs: &'a [Tensor]) -> Self {
        Self { inputs, is_profiled: false }
    }
}

pub struct Job<'a> {
    /// The model in the firmware, if it has one.
    pub compiled: Option<&'a Compiled>,
    /// Otherwise the model file, and the signature's key.
    pub sent: Option<(Vec<u8>, &'a str)>,
    pub heap_size: Option<usize>,
    pub invokes: &'a [Invoke<'a>],
    pub outputs: &'a [Port],
}

pub struct Reply {
    pub start_instructions: u64,
    pub invoked: Vec<Invoked>,
    pub has_heap: bool,
    /// The whole arena of a plan, or the peak of a heap.
    pub arena: usize,
    pub statics: usize,
    pub stack: usize,
    pub flash: usize,
    /// The instructions of a second core, in all.
    pub waited: Option<usize>,
}

pub struct Invoked {
    pub steps: Vec<Step>,
    pub instructions: u64,
    pub outputs: Vec<Tensor>,
}

#[derive(Clone)]
pub struct Step {
    pub origin: Origin,
    pub kernel: String,
    pub shape: Vec<usize>,
    pub instructions: u64,
}

impl Job<'_> {
    fn image(&self) -> Option<&Image> {
        match &self.compiled?.form {
            Form::Planned(image) => Some(image),
            Form::Loaded(_) => None,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (mut job, has_heap) = (Writer(Vec::new()), self.image().is_none());
        if let Some((file, key)) = &self.sent {
            job.bytes(file);
            job.bytes(key.as_bytes());
        }
        if has_heap {
            let inputs = self.invokes.iter().flat_map(|invoke| invoke.inputs);
            job.word(inputs.map(|input| input.bytes().len()).max().unwrap_or(0));
            job.word(self.heap_size.unwrap_or(usize::MAX));
        }
        for Invoke { inputs, is_profiled } in self.invokes {
            job.word(1 + usize::from(*is_profiled));
            job.word(inputs.len());
            for input in *inputs {
                if has_heap {
                    job.word(input.shape().len());
                    input.shape().iter().for_each(|&size| job.word(size));
                }
                job.bytes(input.bytes());
            }
            job.word(self.outputs.len());
        }
        job.word(0);
        job.0
    }

    pub fn decode(&self, reply: &[u8]) -> Result<Reply> {
        let reply = &mut Reader(reply);
        let start_instructions = reply.count()?;
        let invoked = self.invokes.iter().map(|_| self.invoked(reply)).collect::<Result<_>>()?;
        let (has_heap, arena) = (self.image().is_none(), reply.word()?);
        let (statics, stack, flash) = (reply.word()?, reply.word()?, reply.word()?);
        let waited = reply.word().ok();
        Ok(Reply { start_instructions, invoked, has_heap, arena, statics, stack, flash, waited })
    }

    fn invoked(&self, reply: &mut Reader) -> Result<Invoked> {
        let mut steps = Vec::new();
        while let Some(number) = reply.word()?.checked_sub(1) {
            steps.push(self.step(number, reply)?);
        }
        let instructions = reply.count()?;
        let outputs = self.outputs.iter().enumerate().map(|(position, port)| {
            let shape = match self.image() {
                Some(image) => image.entries[0].output_shapes[position].to_vec(),
                None => reply.shape()?,
            };
            Ok(Tensor::from_bytes(port.element, &shape, reply.bytes()?, &Budget::default())?)
        });
        Ok(Invoked { steps, instructions, outputs: outputs.collect::<Result<_>>()? })
    }

    fn step(&self, number: usize, reply: &mut Reader) -> Result<Step> {
        let instructions = reply.count()?;
        let Some(image) = self.image() else {
            let origin = Origin { subgraph: reply.word()?, node: number, op: reply.text()?.into() };
            return Ok(Step { origin, kernel: reply.text()?, shape: reply.shape()?, instructions });
        };
        let (origin, shape) = image.notes.get(number).context("the reply names no step")?.clone();
        let kernel = image.kernel_paths[image.steps[number].kernel].into();
        Ok(Step { origin, kernel, shape: shape.to_vec(), instructions })
    }
}

/// The message in the file `fault`.
pub fn fault(file: &[u8]) -> Result<String> {
    let mut fault = Reader(file);
    let (has_value, value) = (fault.word()? != 0, fault.count()?.cast_signed());
    let cause = String::from_utf8_lossy(fault.0);
    Ok(if has_value { format!("{cause} ({value})") } else { cause.into() })
}

struct Writer(Vec<u8>);

impl Writer {
    fn word(&mut self, word: usize) {
        self.0.extend(u32::try_from(word).unwrap_or(u32::MAX).to_le_bytes());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len());
        self.0.extend(bytes);
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).context("the firmware's reply ends too soon")
    }

    fn word(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into()?) as usize)
    }

    fn count(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.take(8)?.try_into()?))
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        self.word().and_then(|len| self.take(len))
    }

    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into())
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        (0..self.word()?).map(|_| self.word()).collect()
    }
}
