//! `TF_InitKernel`, and the callbacks that all kernels share.

use std::ffi::{c_int, c_void};
use std::ptr;

use flexlite_device::tensorflow::{DataType, definition};
use flexlite_runtime::{Result, Tensor, shape};

use super::abi::*;
use super::host::{self, Status, bytes, host};
use super::{MADE, Made, caught, executor::queue, plugin, report};
use crate::graph::chain_op;
use crate::kernel::{Input, Kernel};
use crate::plugin::c_string;
use crate::signature::{self, Constraints};
use crate::{lock, stream::Queue};

pub fn init_kernels(make: fn() -> Made) {
    // This entry point has no status. A device that cannot be opened fails again for the host.
    if host::is_present()
        && let Err(error) = caught(|| register_all(MADE.get_or_init(make)))
    {
        eprintln!("a device plugin cannot register its kernels: {error}");
    }
}

fn register_all((plugin, optimizer): &Made) -> Result<()> {
    let Some(device) = plugin.first_device()? else { return Ok(()) };
    for op in device.ops().into_iter().filter_map(definition) {
        let on_host = op.input_arg.iter().filter(|argument| signature::is_on_host(&op, argument));
        let on_host = Vec::from_iter(on_host.map(|argument| &*argument.name));
        for constraints in signature::kernels(&op, device.op_types(&op.name)) {
            register(&op.name, &constraints, &on_host)?;
        }
    }
    if optimizer.is_some() {
        let chain = chain_op(plugin.platform.device_type());
        define_chain(&chain)?;
        register(&chain, &Vec::new(), &[])?;
    }
    Ok(())
}

fn register(op: &str, constraints: &Constraints, on_host: &[&str]) -> Result<()> {
    let (host, status, op) = (host(), Status::new(), c_string(op));
    let device_type = plugin().device_type.as_ptr();
    // SAFETY: the host copies the strings, and takes the builder over at the end.
    unsafe {
        let (create, compute, destroy) =
            (Some(create as _), Some(compute as _), Some(destroy as _));
        let builder =
            (host.TF_NewKernelBuilder)(op.as_ptr(), device_type, create, compute, destroy);
        for (name, DataType(number)) in constraints {
            let name = c_string(name);
            (host.TF_KernelBuilder_TypeConstraint)(builder, name.as_ptr(), *number as _, status.0);
            status.check()?;
        }
        for argument in on_host {
            (host.TF_KernelBuilder_HostMemory)(builder, c_string(argument).as_ptr());
        }
        (host.TF_RegisterKernelBuilder)(op.as_ptr(), builder, status.0);
    }
    status.check()
}

fn define_chain(name: &str) -> Result<()> {
    let (host, status) = (host(), Status::new());
    // SAFETY: the host copies the strings, and takes the builder over at the end.
    unsafe {
        let builder = (host.TF_NewOpDefinitionBuilder)(c_string(name).as_ptr());
        (host.TF_OpDefinitionBuilderAddInput)(builder, c"inputs: N * T".as_ptr());
        (host.TF_OpDefinitionBuilderAddOutput)(builder, c"output: T".as_ptr());
        for attribute in [c"T: type", c"N: int >= 1", c"nodes: list(string)"] {
            (host.TF_OpDefinitionBuilderAddAttr)(builder, attribute.as_ptr());
        }
        let unknown = Some(host.TF_ShapeInferenceContextSetUnknownShape);
        (host.TF_OpDefinitionBuilderSetShapeInferenceFunction)(builder, unknown);
        (host.TF_RegisterOpDefinition)(builder, status.0);
    }
    status.check()
}

unsafe extern "C" fn create(node: *mut TF_OpKernelConstruction) -> *mut c_void {
    let (host, status, mut made) = (host(), Status::new(), ptr::null_mut());
    // SAFETY: the ABI. The buffer is ours to delete.
    unsafe {
        report(status.0, || {
            let buffer = (host.TF_OpKernelConstruction_GetNodeDef)(node, status.0);
            status.check()?;
            let definition = bytes((*buffer).data, (*buffer).length);
            let kernel = Kernel::new(definition, plugin().platform.device_type());
            (host.TF_DeleteBuffer)(buffer);
            made = Box::into_raw(Box::new(kernel?));
            Ok(())
        });
        if made.is_null() {
            (host.TF_OpKernelConstruction_Failure)(node, status.0);
        }
    }
    made.cast()
}

unsafe extern "C" fn destroy(kernel: *mut c_void) {
    if !kernel.is_null() {
        // SAFETY: `create` made it.
        drop(unsafe { Box::from_raw(kernel.cast::<Kernel>()) });
    }
}

unsafe extern "C" fn compute(kernel: *mut c_void, context: *mut TF_OpKernelContext) {
    let (host, status) = (host(), Status::new());
    // SAFETY: the ABI. The host does not call a kernel whose construction failed.
    unsafe {
        report(status.0, || {
            let (kernel, stream) =
                (&*kernel.cast::<Kernel>(), (host.TF_GetStream)(context, status.0));
            status.check()?;
            let mut inputs = Vec::new();
            for position in 0..(host.TF_NumInputs)(context) {
                let mut tensor = Handle(ptr::null_mut());
                (host.TF_GetInput)(context, position, &mut tensor.0, status.0);
                status.check()?;
                let is_on_host = kernel.on_host.get(position as usize) == Some(&true);
                inputs.push(tensor.input(is_on_host, &mut lock(queue(stream)))?);
            }
            let outputs = kernel.launch(&mut lock(queue(stream)), inputs)?;
            // To find room, the host may wait for the stream. So it is not locked meanwhile.
            for (position, output) in (0..).zip(outputs) {
                let sizes = Vec::from_iter(output.shape().iter().map(|&size| size as i64));
                let len =
                    output.element().bytes_for(shape::element_count(output.shape())?) as usize;
                let (number, rank) =
                    ((host.TF_ExpectedOutputDataType)(context, position), sizes.len());
                let allocate = host.TF_AllocateOutput;
                let tensor = Handle(allocate(
                    context,
                    position,
                    number,
                    sizes.as_ptr(),
                    rank as c_int,
                    len,
                    status.0,
                ));
                status.check()?;
                lock(queue(stream)).output((host.TF_TensorData)(tensor.0).addr(), output)?;
            }
            Ok(())
        });
        if status.check().is_err() {
            (host.TF_OpKernelContext_Failure)(context, status.0);
        }
    }
}

/// A `TF_Tensor` that is ours to delete, or null.
struct Handle(*mut TF_Tensor);

impl Handle {
    unsafe fn input(&self, is_on_host: bool, queue: &mut Queue) -> Result<Input> {
        let (host, tensor) = (host(), self.0);
        // SAFETY: the caller says that the tensor is there, and whether its data is on the host.
        unsafe {
            let element = DataType((host.TF_TensorType)(tensor) as i32).element()?;
            let sizes = (0..(host.TF_NumDims)(tensor)).map(|axis| (host.TF_Dim)(tensor, axis));
            let (shape, data) = (shape::from_ints(sizes)?, (host.TF_TensorData)(tensor));
            shape::element_count(&shape)?;
            if !is_on_host {
                return queue.input(data.addr(), element, &shape).map(Input::Device);
            }
            let bytes = bytes(data, (host.TF_TensorByteSize)(tensor));
            Tensor::from_bytes(element, &shape, bytes, queue.session.pool.budget())
                .map(Input::Constant)
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it is ours, and is not used again.
            unsafe { (host().TF_DeleteTensor)(self.0) }
        }
    }
}
