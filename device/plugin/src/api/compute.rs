//! What a kernel asks of its context while it computes.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::{ffi::c_int, sync::Arc};

use flexlite_device::tensorflow::DataType;
use flexlite_plugin_abi as abi;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{ElementType, Result, ensure, invalid};

use super::{Out, Outcome, answer, count, spare::Reused, tensors::null, view};
use crate::kernel::{Compute, Done, Operand};
use crate::status::{Status, Text};
use crate::value::{Data, Type, Value, items, shape_of};

fn operand(all: &[Operand], what: &str, position: c_int) -> Result<Operand> {
    all.get(position as usize).copied().ok_or_else(|| invalid!("there is no {what} {position}"))
}

impl Compute<'_> {
    fn input(&self, position: c_int) -> Result<Box<Value>> {
        let input = self.inputs.get(position as usize).cloned().map(Value::boxed);
        input.ok_or_else(|| invalid!("there is no input {position}"))
    }

    fn allocate(&mut self, Operand { of, is_on_host }: Operand, shape: Shape) -> Result<Value> {
        match &mut self.stream {
            Some(stream) if !is_on_host && of.element != ElementType::String => {
                let memory = stream.allocate(of.bytes_for(&shape)?, Some(self.pool.budget()))?;
                Ok(Value { of, shape, data: Data::Device(memory) })
            }
            _ => Value::allocate(of, shape, self.pool),
        }
    }

    /// Sets an output whose position has been checked, and gives another handle to it.
    fn set_output(&mut self, position: c_int, value: Value) -> Option<Box<Value>> {
        let replaced = self.outputs[position as usize].replace(value.clone());
        self.temporaries.extend(replaced.map(|replaced| replaced.data));
        Some(value.boxed())
    }

    /// The memory of an input that nothing else needs, if it suits an output.
    fn forward(&mut self, input: c_int, output: Operand, count: usize) -> Option<Data> {
        let input = self.inputs.get_mut(input as usize)?;
        let is_free = match (&input.data, &self.stream) {
            (Data::Device(memory), Some(stream)) => !output.is_on_host && stream.owns(memory),
            _ => output.is_on_host && input.is_unique(),
        };
        (is_free && input.of == output.of && input.count() == count).then(|| input.data.clone())
    }

    /// Notes the first refusal, which says why if the kernel then gives up without a word.
    fn refusing<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.refusal.get_or_insert_with(|| error.clone()))
    }
}

listed! {
    TF_OpKernelContext_Failure TF_RunAsyncOpKernelDoneCallback TF_GetStream TF_GetDeviceId
    TF_GetOpKernelName TF_StepId TF_GetStepId TF_NumInputs TF_NumOutputs TF_InputDatatype
    TF_ExpectedOutputDataType TF_IsHostMemoryInput TF_IsHostMemoryOutput TF_GetInput
    TF_GetInputByName TF_SetOutput TF_AllocateOutput TF_ForwardInputOrAllocateOutput TF_AllocateTemp
}

extern "C" fn TF_OpKernelContext_Failure(context: &mut Compute, status: Option<&Status>) {
    if let Some(status) = status.filter(|status| status.code != abi::TF_OK) {
        context.failure.get_or_insert_with(|| status.error());
    }
}

unsafe extern "C" fn TF_RunAsyncOpKernelDoneCallback(done: *const Done) {
    // SAFETY: the kernel was given this reference, and hands it back once.
    unsafe { Arc::from_raw(done) }.signal();
}

extern "C" fn TF_GetStream(context: &Compute, status: Outcome) -> abi::SP_Stream {
    let stream = context.stream.as_ref().map(|stream| stream.raw);
    answer(status, stream.ok_or_else(|| invalid!("the CPU has no stream")))
}

extern "C" fn TF_GetDeviceId(context: &Compute) -> c_int {
    context.stream.as_ref().map_or(0, |stream| stream.hardware.ordinal as c_int)
}

extern "C" fn TF_GetOpKernelName(context: &Compute) -> abi::TF_StringView {
    view(&context.kernel.name)
}

extern "C" fn TF_StepId(context: &mut Compute) -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    *context.step_id.get_or_insert_with(|| NEXT.fetch_add(1, Relaxed))
}

extern "C" fn TF_GetStepId(context: &mut Compute) -> i64 {
    TF_StepId(context)
}

extern "C" fn TF_NumInputs(context: &Compute) -> c_int {
    context.inputs.len() as c_int
}

extern "C" fn TF_NumOutputs(context: &Compute) -> c_int {
    context.outputs.len() as c_int
}

extern "C" fn TF_InputDatatype(context: &Compute, position: c_int) -> c_int {
    context.kernel.inputs.get(position as usize).map_or(0, |input| input.of.number.0)
}

extern "C" fn TF_ExpectedOutputDataType(context: &Compute, position: c_int) -> c_int {
    context.kernel.outputs.get(position as usize).map_or(0, |output| output.of.number.0)
}

extern "C" fn TF_IsHostMemoryInput(context: &Compute, position: c_int, status: Outcome) -> bool {
    answer(status, operand(&context.kernel.inputs, "input", position).map(|it| it.is_on_host))
}

extern "C" fn TF_IsHostMemoryOutput(context: &Compute, position: c_int, status: Outcome) -> bool {
    answer(status, operand(&context.kernel.outputs, "output", position).map(|it| it.is_on_host))
}

extern "C" fn TF_GetInput(
    context: &Compute,
    position: c_int,
    to: Out<Box<Value>>,
    status: Outcome,
) {
    answer(status, context.input(position).map(|input| to.set(input)))
}

extern "C" fn TF_GetInputByName(
    context: &Compute,
    name: Text,
    to: Out<Box<Value>>,
    status: Outcome,
) {
    let name = name.get();
    let found = context.kernel.arguments.iter().find(|(own, _, count)| *own == name && *count == 1);
    let found = found.ok_or_else(|| invalid!("no single input is named {name}"));
    answer(
        status,
        found.and_then(|found| context.input(found.1 as c_int)).map(|input| to.set(input)),
    )
}

extern "C" fn TF_SetOutput(
    context: &mut Compute,
    position: c_int,
    value: Option<&Value>,
    status: Outcome,
) {
    let mut set = || {
        let (output, value) =
            (operand(&context.kernel.outputs, "output", position)?, value.ok_or_else(null)?);
        let (needed, given) = (output.of.element, value.of.element);
        ensure!(needed == given, "output {position} must be {needed}, not {given}");
        if let Data::Device(memory) = &value.data {
            let stream =
                context.stream.as_ref().ok_or_else(|| invalid!("a tensor is on another device"))?;
            stream.check(memory, 0)?;
        }
        context.set_output(position, value.clone());
        Ok(())
    };
    let result = set();
    answer(status, context.refusing(result))
}

unsafe extern "C" fn TF_AllocateOutput(
    context: &mut Compute,
    position: c_int,
    _: c_int,
    sizes: *const i64,
    rank: c_int,
    _: usize,
    status: Outcome,
) -> Option<Box<Value>> {
    let mut allocate = || {
        let output = operand(&context.kernel.outputs, "output", position)?;
        // SAFETY: the plugin gives a size for each axis.
        let value = context.allocate(output, unsafe { shape_of(sizes, rank) }?)?;
        Ok(context.set_output(position, value))
    };
    let result = allocate();
    answer(status, context.refusing(result))
}

unsafe extern "C" fn TF_ForwardInputOrAllocateOutput(
    context: &mut Compute,
    candidates: *const c_int,
    candidate_count: c_int,
    position: c_int,
    sizes: *const i64,
    rank: c_int,
    forwarded: Out<c_int>,
    status: Outcome,
) -> Option<Box<Value>> {
    let mut provide = || {
        let output = operand(&context.kernel.outputs, "output", position)?;
        // SAFETY: the plugin gives that many candidates, and a size for each axis.
        let (candidates, shape) =
            unsafe { (items(candidates, count(candidate_count)), shape_of(sizes, rank)?) };
        let count = shape::element_count(&shape)?;
        let found = candidates
            .iter()
            .find_map(|&input| Some((input, context.forward(input, output, count)?)));
        forwarded.set(found.as_ref().map_or(-1, |found| found.0));
        let value = match found {
            Some((_, data)) => Value { of: output.of, shape, data },
            None => context.allocate(output, shape)?,
        };
        Ok(context.set_output(position, value))
    };
    let result = provide();
    answer(status, context.refusing(result))
}

unsafe extern "C" fn TF_AllocateTemp(
    context: &mut Compute,
    number: c_int,
    sizes: *const i64,
    rank: c_int,
    attributes: Option<&abi::TF_AllocatorAttributes>,
    status: Outcome,
) -> Option<Box<Value>> {
    let mut allocate = || {
        let (of, is_on_host) =
            (Type::new(DataType(number))?, attributes.is_some_and(|it| it.on_host != 0));
        ensure!(of.size() > 0, "a temporary cannot be of type {}", of.element);
        // SAFETY: the plugin gives a size for each axis.
        let value =
            context.allocate(Operand { of, is_on_host }, unsafe { shape_of(sizes, rank) }?)?;
        context.temporaries.push(value.data.clone());
        Ok(Some(value.boxed()))
    };
    let result = allocate();
    answer(status, context.refusing(result))
}
