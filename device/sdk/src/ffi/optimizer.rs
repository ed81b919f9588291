//! `TF_InitGraph`.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr;

use flexlite_device::tensorflow::proto::Message;
use flexlite_runtime::{Result, invalid};

use super::abi::{end_of, *};
use super::host::{Status, bytes, host};
use super::{MADE, Made, enter, report};
use crate::{GraphDef, Rewrite};

pub unsafe fn init_graph(
    make: fn() -> Made,
    params: *mut TP_OptimizerRegistrationParams,
    status: *mut TF_Status,
) {
    // SAFETY: the ABI. The string lives in a static.
    unsafe {
        enter(make, status, |(plugin, _)| {
            (*params).device_type = plugin.device_type.as_ptr();
            (*(*params).optimizer).optimize_func = Some(optimize);
            (*(*params).optimizer).struct_size = end_of!(TP_Optimizer, destroy_func);
            // TensorFlow's own would fuse nodes into ops that the driver lacks.
            (*(*params).optimizer_configs).remapping = TF_TriState_Off;
            // It would turn images into a layout that the driver may lack.
            (*(*params).optimizer_configs).layout_optimizer = TF_TriState_Off;
        });
    }
}

unsafe extern "C" fn optimize(
    _: *mut c_void,
    graph: *const TF_Buffer,
    item: *const TF_GrapplerItem,
    optimized: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: the ABI. The host gives the bytes back to `free`.
    unsafe {
        report(status, || {
            let graph = rewritten(bytes((*graph).data, (*graph).length), preserved(item)?)?;
            let graph = Box::into_raw(graph.into_boxed_slice());
            let (data, length) = (graph.cast_const().cast(), graph.len());
            *optimized = TF_Buffer { data, length, data_deallocator: Some(free) };
            Ok(())
        });
    }
}

fn rewritten(graph: &[u8], preserved: BTreeSet<String>) -> Result<Vec<u8>> {
    let Some((plugin, Some(optimizer))) = MADE.get() else { return Ok(graph.into()) };
    let Some(device) = plugin.first_device()? else { return Ok(graph.into()) };
    let graph = GraphDef::decode(graph).map_err(|error| invalid!("{error}"))?;
    let device_type = plugin.platform.device_type();
    let mut rewrite = Rewrite { graph, preserved, device: &*device, device_type };
    optimizer(&mut rewrite)?;
    Ok(rewrite.graph.encode_to_vec())
}

unsafe extern "C" fn free(data: *mut c_void, length: usize) {
    // SAFETY: `optimize` made it.
    drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(data.cast::<u8>(), length)) });
}

unsafe fn preserved(item: *const TF_GrapplerItem) -> Result<BTreeSet<String>> {
    let (status, mut count, mut size) = (Status::new(), 0, 0);
    // SAFETY: the ABI. The arrays have the sizes that the host asks for, and the names are in `text`.
    unsafe {
        (host().TF_GetNodesToPreserveListSize)(item, &mut count, &mut size, status.0);
        status.check()?;
        let (mut names, mut lens) =
            (vec![ptr::null_mut(); count as usize], vec![0; count as usize]);
        let mut text = vec![0u8; size];
        let (list, storage) = (host().TF_GetNodesToPreserveList, text.as_mut_ptr().cast());
        list(item, names.as_mut_ptr(), lens.as_mut_ptr(), count, storage, size, status.0);
        status.check()?;
        let names = names.into_iter().zip(lens).map(|(name, len)| bytes(name.cast(), len));
        Ok(names.map(|name| String::from_utf8_lossy(name).into()).collect())
    }
}
