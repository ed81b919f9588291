//! Executes plans. This needs no heap, looks nothing up and checks only what depends on data.

use core::{fmt, mem, ops::Range};

use bytemuck::Pod;
use flexlite_kernels::Cpu;

/// The most operands that a step reads.
pub const MAX_INPUTS: usize = 12;
/// The most operands that a step writes, scratch and state included.
pub const MAX_OUTPUTS: usize = 6;
/// Every buffer starts at a multiple of this: a cache line, and the widest vector. So does every
/// tensor, except in the arena of a microcontroller.
pub const ALIGNMENT: usize = 64;

/// A value at a multiple of [`ALIGNMENT`], for the buffers of a plan in firmware.
#[repr(C, align(64))]
pub struct Aligned<T>(pub T);

/// The code of a step.
pub type KernelFn = fn(&mut Call) -> Result<(), Fault>;

/// A step's code with its Rust path, which names it in profiles and in generated firmware.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The function's path, with its generic arguments.
    pub path: &'static str,
    /// The function.
    pub run: KernelFn,
}

/// The [`Kernel`] for a public function.
#[macro_export]
macro_rules! kernel {
    ($function:expr) => {
        $crate::executor::Kernel { path: ::core::any::type_name_of_val(&$function), run: $function }
    };
}

/// A value that a kernel cannot work with, such as an index out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    cause: &'static str,
    value: Option<i64>,
}

impl Fault {
    /// A streaming model has taken its input, and needs more before it has outputs.
    pub const NOT_READY: Self = Self::new("the model needs more input before it has outputs");

    /// A fault with this cause.
    pub const fn new(cause: &'static str) -> Self {
        Self { cause, value: None }
    }

    /// A fault with this cause, and the value to blame.
    pub const fn at(cause: &'static str, value: i64) -> Self {
        Self { cause, value: Some(value) }
    }

    /// What went wrong, and the value to blame, for firmware that links no formatting.
    pub const fn parts(self) -> (&'static str, Option<i64>) {
        (self.cause, self.value)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.cause)?;
        self.value.map_or(Ok(()), |value| write!(f, " ({value})"))
    }
}

impl core::error::Error for Fault {}

/// Which of a plan's buffers holds an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    /// The plan's own data: parameters and small tables.
    Data,
    /// A read-only buffer: a weight or an input.
    Source(u32),
    /// A writable buffer. The first is the arena; the rest are outputs and state.
    Buffer(u32),
}

/// What an operand is to its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The step's parameters.
    Params,
    /// The input at this position.
    Input(u8),
    /// The output at this position.
    Output(u8),
}

impl Role {
    /// Its place among a [`Call`]'s inputs or outputs.
    fn position(self) -> usize {
        match self {
            Self::Params => MAX_INPUTS,
            Self::Input(position) | Self::Output(position) => position.into(),
        }
    }
}

/// One operand of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// The buffer.
    pub region: Region,
    /// Where it starts in the buffer, in bytes.
    pub offset: usize,
    /// Its length in bytes.
    pub len: usize,
    /// What it is to the step.
    pub role: Role,
}

/// One call of a kernel.
#[derive(Clone, Debug)]
pub struct Step {
    /// An index into the plan's kernels.
    pub kernel: usize,
    /// Its operands among the plan's slots: sorted, not empty, and apart unless they are the same
    /// input twice.
    pub slots: Range<usize>,
}

/// A compiled run of steps: plain data, valid for one version of flexlite and one target.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// The only kernels that the plan needs.
    pub kernels: &'a [KernelFn],
    /// The steps, in order.
    pub steps: &'a [Step],
    /// The operands of all steps.
    pub slots: &'a [Slot],
    /// Parameters and small tables.
    pub data: &'a [u8],
}

impl Plan<'_> {
    /// Runs every step.
    pub fn execute(
        &self,
        cpu: Cpu,
        sources: &[&[u8]],
        buffers: &mut [&mut [u8]],
    ) -> Result<(), Fault> {
        (0..self.steps.len()).try_for_each(|step| self.execute_step(step, cpu, sources, buffers))
    }

    /// Runs one step, for callers that time steps or stop between them.
    #[inline(always)]
    pub fn execute_step(
        &self,
        step: usize,
        cpu: Cpu,
        sources: &[&[u8]],
        buffers: &mut [&mut [u8]],
    ) -> Result<(), Fault> {
        let step = &self.steps[step];
        let mut call = Call { cpu, inputs: Default::default(), outputs: Default::default() };
        let mut slots = &self.slots[step.slots.clone()];
        while let [slot, rest @ ..] = slots {
            let bytes = match slot.region {
                Region::Data => self.data,
                Region::Source(index) => sources[index as usize],
                Region::Buffer(_) => break,
            };
            call.inputs[slot.role.position()] = Some(&bytes[slot.offset..][..slot.len]);
            slots = rest;
        }
        let mut carver = Carver { buffers: buffers.iter_mut(), next: 0, rest: &mut [], at: 0 };
        let mut last_input: &[u8] = &[];
        for slot in slots {
            let position = slot.role.position();
            match (carver.carve(slot), slot.role) {
                (Some(bytes), Role::Output(_)) => call.outputs[position] = Some(bytes),
                (bytes, _) => {
                    last_input = bytes.map_or(last_input, |bytes| bytes);
                    call.inputs[position] = Some(last_input);
                }
            }
        }
        self.kernels[step.kernel](&mut call)
    }
}

/// Cuts disjoint slices out of the writable buffers, front to back, so that no `unsafe` is needed.
struct Carver<'a, 'b> {
    buffers: core::slice::IterMut<'a, &'b mut [u8]>,
    next: u32,
    rest: &'a mut [u8],
    at: usize,
}

impl<'a> Carver<'a, '_> {
    /// The slot's bytes, unless they are the ones that it gave last.
    #[inline(always)]
    fn carve(&mut self, slot: &Slot) -> Option<&'a mut [u8]> {
        if let Region::Buffer(buffer) = slot.region
            && buffer >= self.next
        {
            let found = self.buffers.nth((buffer - self.next) as usize);
            self.rest = found.expect("the caller gives every buffer that the plan names");
            (self.next, self.at) = (buffer + 1, 0);
        }
        let gap = slot.offset.checked_sub(self.at)?;
        let (bytes, rest) = mem::take(&mut self.rest)[gap..].split_at_mut(slot.len);
        (self.rest, self.at) = (rest, slot.offset + slot.len);
        Some(bytes)
    }
}

/// The operands of one step, as its kernel sees them. An absent operand is empty.
pub struct Call<'a> {
    /// The instruction set and threads to use.
    pub cpu: Cpu<'a>,
    /// The parameters come last.
    inputs: [Option<&'a [u8]>; MAX_INPUTS + 1],
    outputs: [Option<&'a mut [u8]>; MAX_OUTPUTS],
}

impl<'a> Call<'a> {
    /// The parameters that the op gave when it planned the step.
    pub fn params<P: Pod>(&self) -> &'a P {
        bytemuck::from_bytes(self.inputs[MAX_INPUTS].unwrap_or_default())
    }

    /// The input at this position.
    pub fn input<T: Pod>(&self, position: usize) -> &'a [T] {
        self.inputs[position].map_or(&[], bytemuck::cast_slice)
    }

    /// The bytes of each input that is not empty.
    pub fn inputs(&self) -> &[Option<&'a [u8]>] {
        &self.inputs[..MAX_INPUTS]
    }

    /// Takes the output at this position. It holds stale bytes, unless it is state, is written in
    /// place, or an earlier step of the same op wrote it.
    pub fn output<T: Pod>(&mut self, position: usize) -> &'a mut [T] {
        self.outputs[position].take().map_or(&mut [], bytemuck::cast_slice_mut)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(call: &mut Call) -> Result<(), Fault> {
        let total = *call.params::<u8>() + (0..3).map(|i| call.input::<u8>(i)[0]).sum::<u8>();
        call.output::<u8>(0).fill(total);
        call.output::<u8>(1).fill(total + 1);
        Ok(())
    }

    #[test]
    fn operands_reach_the_kernel_from_every_region() {
        let slot = |region, offset, role| Slot { region, offset, len: 1, role };
        let slots = [
            slot(Region::Data, 1, Role::Params),
            slot(Region::Source(0), 0, Role::Input(1)),
            slot(Region::Buffer(0), 0, Role::Output(1)),
            slot(Region::Buffer(0), 2, Role::Input(0)),
            slot(Region::Buffer(0), 2, Role::Input(2)),
            slot(Region::Buffer(2), 1, Role::Output(0)),
        ];
        let steps = [Step { kernel: 0, slots: 0..6 }];
        let plan = Plan { kernels: &[sum], steps: &steps, slots: &slots, data: &[0, 100] };
        let (mut arena, mut output) = ([0, 0, 3], [0, 0]);
        plan.execute(Cpu::REFERENCE, &[&[20u8][..]], &mut [&mut arena, &mut [], &mut output])
            .unwrap();
        assert_eq!((arena, output), ([127, 0, 3], [0, 126]));
    }
}
