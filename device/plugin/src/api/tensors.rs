//! Tensors.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, LazyLock};

use flexlite_device::tensorflow::proto::{Message, TensorProto};
use flexlite_device::tensorflow::{DataType, tensor_from_proto};
use flexlite_runtime::executor::ALIGNMENT;
use flexlite_runtime::{Budget, ElementType, Pool, Result, Tensor, ensure, invalid};

use super::{Buffer, Outcome, answer, spare::Reused};
use crate::value::{Data, Lent, Type, Value, shape_of};

/// For the functions that are not told whose memory it is.
fn unlimited() -> Pool {
    static BUDGET: LazyLock<Budget> = LazyLock::new(Budget::default);
    Pool::new(BUDGET.clone())
}

pub fn share(tensor: Tensor) -> Result<Box<Value>> {
    Value::on_host(Type::new(tensor.element().into())?, tensor, &mut unlimited()).map(Value::boxed)
}

listed! {
    TF_DataTypeSize TF_TensorDefaultAlignment TF_AllocateTensor TF_NewTensor TF_DeleteTensor
    TF_TensorType TF_NumDims TF_Dim TF_TensorElementCount TF_TensorByteSize TF_TensorData
    TF_TensorIsAligned TF_TensorMaybeMove TF_TensorBitcastFrom TF_TensorFromProto
}

extern "C" fn TF_DataTypeSize(number: c_int) -> usize {
    DataType(number).element().map_or(0, |element| element.size())
}

extern "C" fn TF_TensorDefaultAlignment() -> usize {
    ALIGNMENT
}

unsafe extern "C" fn TF_AllocateTensor(
    number: c_int,
    sizes: *const i64,
    rank: c_int,
    _: usize,
) -> Option<Box<Value>> {
    // SAFETY: the plugin gives a size for each axis.
    let (of, shape) = (Type::new(DataType(number)).ok()?, unsafe { shape_of(sizes, rank) }.ok()?);
    let mut pool = unlimited();
    let value = match of.element {
        ElementType::String => Value::allocate(of, shape, &mut pool),
        element => Tensor::zeros(element, &shape, pool.budget()).map(|tensor| Value {
            of,
            shape,
            data: Data::Host(tensor),
        }),
    };
    value.ok().filter(|value| value.of.size() > 0).map(Value::boxed)
}

unsafe extern "C" fn TF_NewTensor(
    number: c_int,
    sizes: *const i64,
    rank: c_int,
    data: *mut c_void,
    len: usize,
    release: Option<unsafe extern "C" fn(*mut c_void, usize, *mut c_void)>,
    argument: *mut c_void,
) -> Option<Box<Value>> {
    let lent = Arc::new(Lent { data, len, release, argument });
    // SAFETY: the plugin gives a size for each axis.
    let (of, shape) = (Type::new(DataType(number)).ok()?, unsafe { shape_of(sizes, rank) }.ok()?);
    let given = if data.is_null() { 0 } else { len as u64 };
    let fits = of.element.size() > 0 && of.bytes_for(&shape).ok()? <= given;
    fits.then(|| Box::new(Value { of, shape, data: Data::Lent(lent) }))
}

extern "C" fn TF_DeleteTensor(tensor: Option<Box<Value>>) {
    tensor.into_iter().for_each(Reused::delete);
}

extern "C" fn TF_TensorType(tensor: Option<&Value>) -> c_int {
    tensor.map_or(0, |tensor| tensor.of.number.0)
}

extern "C" fn TF_NumDims(tensor: Option<&Value>) -> c_int {
    tensor.map_or(0, |tensor| tensor.shape.len() as c_int)
}

extern "C" fn TF_Dim(tensor: Option<&Value>, axis: c_int) -> i64 {
    tensor.and_then(|tensor| tensor.shape.get(axis as usize)).map_or(-1, |&size| size as i64)
}

extern "C" fn TF_TensorElementCount(tensor: Option<&Value>) -> i64 {
    tensor.map_or(0, Value::count) as i64
}

extern "C" fn TF_TensorByteSize(tensor: Option<&Value>) -> usize {
    tensor.map_or(0, Value::byte_size)
}

extern "C" fn TF_TensorData(tensor: Option<&Value>) -> *mut c_void {
    tensor.map(Value::pointer).unwrap_or_default()
}

extern "C" fn TF_TensorIsAligned(tensor: Option<&Value>) -> bool {
    tensor.is_none_or(|tensor| {
        tensor.of.element == ElementType::String
            || tensor.pointer().addr().is_multiple_of(ALIGNMENT)
    })
}

extern "C" fn TF_TensorMaybeMove(tensor: Option<&mut Value>) -> Option<&mut Value> {
    tensor.and_then(|tensor| tensor.is_unique().then_some(tensor))
}

/// The two may be the same handle.
unsafe extern "C" fn TF_TensorBitcastFrom(
    from: *const Value,
    number: c_int,
    to: *mut Value,
    sizes: *const i64,
    rank: c_int,
    status: Outcome,
) {
    let cast = || {
        // SAFETY: both are handles of ours, and the plugin gives a size for each axis.
        let (from, shape) = unsafe { (from.as_ref().cloned(), shape_of(sizes, rank)?) };
        let (from, of) = (from.ok_or_else(null)?, Type::new(DataType(number))?);
        let (given, needed) = (from.byte_size() as u64, of.bytes_for(&shape)?);
        ensure!(given == needed, "a tensor of {given} bytes cannot become one of {needed}");
        let is_plain = |of: Type| of.element.size() > 0 && of.element.bits() >= 8;
        let (old, new) = (from.of.element, of.element);
        ensure!(old == new || is_plain(from.of) && is_plain(of), "{old} cannot become {new}");
        // SAFETY: as above.
        *unsafe { to.as_mut() }.ok_or_else(null)? = Value { of, shape, data: from.data };
        Ok(())
    };
    answer(status, cast())
}

extern "C" fn TF_TensorFromProto(from: &Buffer, to: Option<&mut Value>, status: Outcome) {
    let decode = || {
        let proto = TensorProto::decode(from.bytes()).map_err(|error| invalid!("{error}"))?;
        let (of, mut pool) = (Type::new(DataType(proto.dtype))?, unlimited());
        let tensor = tensor_from_proto(&proto, pool.budget())?;
        *to.ok_or_else(null)? = Value::on_host(of, tensor, &mut pool)?;
        Ok(())
    };
    answer(status, decode())
}

pub fn null() -> flexlite_runtime::Error {
    invalid!("a tensor is null")
}
