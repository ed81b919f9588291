//! Registering kernels and ops, and asking what is registered.

use std::ffi::{c_int, c_void};

use flexlite_device::tensorflow::proto::{AttrValue, OpDef};
use flexlite_device::tensorflow::{self, Attribute, DataType};
use flexlite_runtime::{Error, ErrorKind, Result, ensure, invalid, unsupported};

use super::{Buffer, Outcome, answer};
use crate::kernel::{Compute, Create, Destroy, Done, Entry, Registration};
use crate::proto::{AttrConstraint, KernelDef, KernelList, OpList, encode};
use crate::{plugin::Registered, spec::Specs, status::Text};

fn builder(
    [op, device_type]: [Text; 2],
    create: Option<Create>,
    compute: Option<Entry>,
    destroy: Option<Destroy>,
) -> Box<Registration> {
    let (op, device_type) = (op.get().into(), device_type.get().into());
    let definition = KernelDef { op, device_type, ..KernelDef::default() };
    Box::new(Registration { definition, create, compute, destroy, label: Default::default() })
}

/// The definition of one of TensorFlow's ops, or of any plugin's.
pub fn definition(name: &str) -> Result<OpDef> {
    let mut found = tensorflow::definition(name);
    Registered::visit(&mut |registered| {
        found = found.take().or_else(|| registered.op(name).cloned())
    });
    found.ok_or_else(|| Error::new(ErrorKind::Usage, format_args!("there is no op {name}")))
}

fn no_shape_functions(status: Outcome) {
    answer(status, Err(unsupported!("flexlite does not call shape functions")))
}

listed! {
    TF_NewKernelBuilder TF_NewAsyncKernelBuilder TF_KernelBuilder_TypeConstraint
    TF_KernelBuilder_HostMemory TF_KernelBuilder_Priority TF_KernelBuilder_Label
    TF_RegisterKernelBuilder TF_DeleteKernelBuilder TF_GetRegisteredKernelsForOp
    TF_NewOpDefinitionBuilder TF_OpDefinitionBuilderAddAttr TF_OpDefinitionBuilderAddInput
    TF_OpDefinitionBuilderAddOutput TF_OpDefinitionBuilderSetIsStateful
    TF_OpDefinitionBuilderSetIsCommutative TF_OpDefinitionBuilderSetIsAggregate
    TF_OpDefinitionBuilderSetAllowsUninitializedInput
    TF_OpDefinitionBuilderSetShapeInferenceFunction TF_RegisterOpDefinition
    TF_DeleteOpDefinitionBuilder TF_GetAllOpList TF_OpIsStateful TF_NewShapeHandle
    TF_DeleteShapeHandle TF_ShapeInferenceContextGetInput TF_ShapeInferenceContextSetOutput
    TF_ShapeInferenceContextSetUnknownShape
}

extern "C" fn TF_NewKernelBuilder(
    op: Text,
    device_type: Text,
    create: Option<Create>,
    compute: Option<unsafe extern "C" fn(*mut c_void, *mut Compute)>,
    destroy: Option<Destroy>,
) -> Box<Registration> {
    builder([op, device_type], create, compute.map(Entry::Plain), destroy)
}

extern "C" fn TF_NewAsyncKernelBuilder(
    op: Text,
    device_type: Text,
    create: Option<Create>,
    compute: Option<unsafe extern "C" fn(*mut c_void, *mut Compute, *const Done)>,
    destroy: Option<Destroy>,
) -> Box<Registration> {
    builder([op, device_type], create, compute.map(Entry::Deferred), destroy)
}

extern "C" fn TF_KernelBuilder_TypeConstraint(
    builder: &mut Registration,
    name: Text,
    number: c_int,
    status: Outcome,
) {
    let allowed_values =
        Some(AttrValue { value: Some(encode(&Attribute::from([DataType(number)]))) });
    builder.definition.constraint.push(AttrConstraint { name: name.get().into(), allowed_values });
    answer(status, Ok(()))
}

extern "C" fn TF_KernelBuilder_HostMemory(builder: &mut Registration, argument: Text) {
    builder.definition.host_memory_arg.push(argument.get().into());
}

extern "C" fn TF_KernelBuilder_Priority(builder: &mut Registration, priority: i32) {
    builder.definition.priority = priority;
}

extern "C" fn TF_KernelBuilder_Label(builder: &mut Registration, label: Text) {
    builder.definition.label = label.get().into();
}

extern "C" fn TF_RegisterKernelBuilder(
    _: Text,
    builder: Option<Box<Registration>>,
    status: Outcome,
) {
    answer(
        status,
        Registered::add(|registered| {
            let kernel = *builder.ok_or_else(|| invalid!("a kernel builder is null"))?;
            ensure!(
                kernel.compute.is_some(),
                "its {} kernel has no compute function",
                kernel.definition.op
            );
            registered.kernels.push(kernel);
            Ok(())
        }),
    )
}

extern "C" fn TF_DeleteKernelBuilder(_: Option<Box<Registration>>) {}

/// Those of plugins alone.
extern "C" fn TF_GetRegisteredKernelsForOp(op: Text, status: Outcome) -> Box<Buffer> {
    let (op, mut list) = (op.get(), KernelList::default());
    Registered::visit(&mut |registered| {
        let all = registered.kernels.iter().map(|kernel| &kernel.definition);
        list.kernel.extend(all.filter(|kernel| kernel.op == op).cloned());
    });
    answer(status, Ok(Box::new(Buffer::of(&list))))
}

extern "C" fn TF_NewOpDefinitionBuilder(name: Text) -> Box<Specs> {
    Box::new(Specs { name: name.get().into(), ..Specs::default() })
}

extern "C" fn TF_OpDefinitionBuilderAddAttr(builder: &mut Specs, spec: Text) {
    builder.attributes.push(spec.get().into());
}

extern "C" fn TF_OpDefinitionBuilderAddInput(builder: &mut Specs, spec: Text) {
    builder.inputs.push(spec.get().into());
}

extern "C" fn TF_OpDefinitionBuilderAddOutput(builder: &mut Specs, spec: Text) {
    builder.outputs.push(spec.get().into());
}

extern "C" fn TF_OpDefinitionBuilderSetIsStateful(builder: &mut Specs, value: bool) {
    builder.is_stateful = value;
}

// Hints to TensorFlow's own passes.
extern "C" fn TF_OpDefinitionBuilderSetIsCommutative(_: &mut Specs, _: bool) {}
extern "C" fn TF_OpDefinitionBuilderSetIsAggregate(_: &mut Specs, _: bool) {}
extern "C" fn TF_OpDefinitionBuilderSetAllowsUninitializedInput(_: &mut Specs, _: bool) {}
extern "C" fn TF_OpDefinitionBuilderSetShapeInferenceFunction(_: &mut Specs, _: *const c_void) {}

extern "C" fn TF_RegisterOpDefinition(builder: Option<Box<Specs>>, status: Outcome) {
    answer(
        status,
        Registered::add(|registered| {
            registered.define(builder.ok_or_else(|| invalid!("an op's builder is null"))?.parse()?)
        }),
    )
}

extern "C" fn TF_DeleteOpDefinitionBuilder(_: Option<Box<Specs>>) {}

extern "C" fn TF_GetAllOpList() -> Box<Buffer> {
    let mut list = OpList { op: tensorflow::definitions().collect() };
    Registered::visit(&mut |registered| list.op.extend_from_slice(&registered.ops));
    Box::new(Buffer::of(&list))
}

extern "C" fn TF_OpIsStateful(op: Text, status: Outcome) -> c_int {
    answer(status, definition(&op.get()).map(|op| op.is_stateful.into()))
}

// Only a shape function has any use for these.
extern "C" fn TF_NewShapeHandle() -> Box<()> {
    Box::default()
}

extern "C" fn TF_DeleteShapeHandle(_: Option<Box<()>>) {}

extern "C" fn TF_ShapeInferenceContextGetInput(
    _: *mut c_void,
    _: c_int,
    _: *mut c_void,
    status: Outcome,
) {
    no_shape_functions(status)
}

extern "C" fn TF_ShapeInferenceContextSetOutput(
    _: *mut c_void,
    _: c_int,
    _: *mut c_void,
    status: Outcome,
) {
    no_shape_functions(status)
}

extern "C" fn TF_ShapeInferenceContextSetUnknownShape(_: *mut c_void, status: Outcome) {
    no_shape_functions(status)
}
