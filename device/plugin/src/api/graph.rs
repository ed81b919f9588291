//! What an optimizer asks about its graph. A `TF_GraphProperties` is the item itself.

use std::ffi::{c_char, c_int, c_void};

use flexlite_runtime::ensure;

use super::{Buffer, Out, Outcome, answer, count, give_strings, registration};
use crate::{graph_def::Item, status::Text, value::items};

fn measure(names: &[String], number: Out<c_int>, size: Out<usize>, status: Outcome) {
    number.set(names.len() as c_int);
    size.set(names.iter().map(String::len).sum());
    answer(status, Ok(()))
}

fn bytes(names: &[String]) -> Vec<&[u8]> {
    names.iter().map(String::as_bytes).collect()
}

/// # Safety
/// `buffers` is to `room` buffers.
unsafe fn describe(
    item: &Item,
    (node, of_inputs): (Text, bool),
    buffers: *const *mut Buffer,
    room: c_int,
    status: Outcome,
) {
    let (all, room) = (item.properties(&node.get(), of_inputs), count(room));
    let fill = || {
        ensure!(room <= all.len(), "node {} has {} tensors, not {room}", node.get(), all.len());
        // SAFETY: the caller has promised it.
        for (buffer, properties) in unsafe { items(buffers, room) }.iter().zip(&all) {
            // SAFETY: as above.
            unsafe { buffer.as_mut() }
                .into_iter()
                .for_each(|buffer| *buffer = Buffer::of(properties));
        }
        Ok(())
    };
    answer(status, fill())
}

listed! {
    TF_GetNodesToPreserveListSize TF_GetFetchNodesListSize TF_GetNodesToPreserveList
    TF_GetFetchNodesList TF_NewGraphProperties TF_DeleteGraphProperties TF_InferStatically
    TF_GetInputPropertiesListSize TF_GetOutputPropertiesListSize TF_GetInputPropertiesList
    TF_GetOutputPropertiesList TF_NewFunctionLibraryDefinition TF_DeleteFunctionLibraryDefinition
    TF_LookUpOpDef
}

extern "C" fn TF_GetNodesToPreserveListSize(
    item: &Item,
    number: Out<c_int>,
    size: Out<usize>,
    status: Outcome,
) {
    measure(&item.preserved, number, size, status)
}

extern "C" fn TF_GetFetchNodesListSize(
    item: &Item,
    number: Out<c_int>,
    size: Out<usize>,
    status: Outcome,
) {
    measure(&item.preserved[..item.fetches], number, size, status)
}

extern "C" fn TF_GetNodesToPreserveList(
    item: &Item,
    starts: Out<*mut c_char>,
    lengths: Out<usize>,
    room: c_int,
    storage: Out<u8>,
    size: usize,
    status: Outcome,
) {
    answer(status, give_strings(&bytes(&item.preserved), (starts, lengths, room), (storage, size)))
}

extern "C" fn TF_GetFetchNodesList(
    item: &Item,
    starts: Out<*mut c_char>,
    lengths: Out<usize>,
    room: c_int,
    storage: Out<u8>,
    size: usize,
    status: Outcome,
) {
    let names = bytes(&item.preserved[..item.fetches]);
    answer(status, give_strings(&names, (starts, lengths, room), (storage, size)))
}

extern "C" fn TF_NewGraphProperties(item: &Item) -> &Item {
    item
}

extern "C" fn TF_DeleteGraphProperties(_: *const Item) {}

/// All that will be known is known already.
extern "C" fn TF_InferStatically(_: &Item, _: u8, _: u8, _: u8, _: u8, status: Outcome) {
    answer(status, Ok(()))
}

extern "C" fn TF_GetInputPropertiesListSize(
    item: &Item,
    node: Text,
    number: Out<c_int>,
    status: Outcome,
) {
    number.set(item.properties(&node.get(), true).len() as c_int);
    answer(status, Ok(()))
}

extern "C" fn TF_GetOutputPropertiesListSize(
    item: &Item,
    node: Text,
    number: Out<c_int>,
    status: Outcome,
) {
    number.set(item.properties(&node.get(), false).len() as c_int);
    answer(status, Ok(()))
}

unsafe extern "C" fn TF_GetInputPropertiesList(
    item: &Item,
    node: Text,
    buffers: *const *mut Buffer,
    room: c_int,
    status: Outcome,
) {
    // SAFETY: the plugin gives that many buffers.
    unsafe { describe(item, (node, true), buffers, room, status) }
}

unsafe extern "C" fn TF_GetOutputPropertiesList(
    item: &Item,
    node: Text,
    buffers: *const *mut Buffer,
    room: c_int,
    status: Outcome,
) {
    // SAFETY: the plugin gives that many buffers.
    unsafe { describe(item, (node, false), buffers, room, status) }
}

/// Our graphs have no functions, so it holds nothing.
extern "C" fn TF_NewFunctionLibraryDefinition(_: *const Buffer, status: Outcome) -> Box<()> {
    answer(status, Ok(Box::default()))
}

extern "C" fn TF_DeleteFunctionLibraryDefinition(_: Option<Box<()>>) {}

extern "C" fn TF_LookUpOpDef(_: *const c_void, op: Text, to: &mut Buffer, status: Outcome) {
    answer(status, registration::definition(&op.get()).map(|op| *to = Buffer::of(&op)))
}
