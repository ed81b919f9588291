//! `SE_InitPlugin`, and the platform's callbacks.

use std::ffi::c_int;
use std::sync::Arc;

use flexlite_device::allocator::Strategy;

use super::abi::{end_of, *};
use super::{Made, enter, executor, keep, plugin, report};

pub unsafe fn init_platform(
    make: fn() -> Made,
    params: *mut SE_PlatformRegistrationParams,
    status: *mut TF_Status,
) {
    // SAFETY: the ABI. The strings live in a static.
    unsafe {
        enter(make, status, |(plugin, _)| {
            *(*params).platform = SP_Platform {
                struct_size: end_of!(SP_Platform, force_memory_growth),
                name: plugin.name.as_ptr(),
                type_: plugin.device_type.as_ptr(),
                use_bfc_allocator: (plugin.allocator == Strategy::BestFit).into(),
                force_memory_growth: 1,
                ..Default::default()
            };
            *(*params).platform_fns = SP_PlatformFns {
                struct_size: end_of!(SP_PlatformFns, destroy_timer_fns),
                get_device_count: Some(get_device_count),
                create_device: Some(create_device),
                destroy_device: Some(leave),
                create_device_fns: Some(create_device_fns),
                destroy_device_fns: Some(leave),
                create_stream_executor: Some(create_stream_executor),
                destroy_stream_executor: Some(leave),
                create_timer_fns: Some(create_timer_fns),
                destroy_timer_fns: Some(leave),
                ..Default::default()
            };
            (*params).destroy_platform = Some(keep);
            (*params).destroy_platform_fns = Some(keep);
        });
    }
}

unsafe extern "C" fn leave<T>(_: *const SP_Platform, _: *mut T) {}

unsafe extern "C" fn get_device_count(
    _: *const SP_Platform,
    count: *mut c_int,
    status: *mut TF_Status,
) {
    // SAFETY: the ABI.
    unsafe { report(status, || plugin().platform.device_count().map(|it| *count = it as c_int)) }
}

unsafe extern "C" fn create_device(
    _: *const SP_Platform,
    params: *mut SE_CreateDeviceParams,
    status: *mut TF_Status,
) {
    // SAFETY: the ABI. The plugin keeps the unit, and so the handle and the name stay valid.
    unsafe {
        report(status, || {
            let unit = plugin().unit((*params).ordinal as usize)?;
            *(*params).device = SP_Device {
                struct_size: end_of!(SP_Device, pci_bus_id),
                ordinal: (*params).ordinal,
                device_handle: Arc::as_ptr(&unit).cast_mut().cast(),
                hardware_name: unit.name.as_ptr(),
                ..Default::default()
            };
            Ok(())
        });
    }
}

unsafe extern "C" fn create_device_fns(
    _: *const SP_Platform,
    params: *mut SE_CreateDeviceFnsParams,
    _: *mut TF_Status,
) {
    let struct_size = end_of!(SP_DeviceFns, get_gflops);
    // SAFETY: the ABI.
    unsafe { *(*params).device_fns = SP_DeviceFns { struct_size, ..Default::default() } }
}

unsafe extern "C" fn create_stream_executor(
    _: *const SP_Platform,
    params: *mut SE_CreateStreamExecutorParams,
    _: *mut TF_Status,
) {
    // SAFETY: the ABI.
    unsafe { *(*params).stream_executor = executor::callbacks() }
}

unsafe extern "C" fn create_timer_fns(
    _: *const SP_Platform,
    fns: *mut SP_TimerFns,
    _: *mut TF_Status,
) {
    let struct_size = end_of!(SP_TimerFns, nanoseconds);
    let nanoseconds = Some(executor::nanoseconds as _);
    // SAFETY: the ABI.
    unsafe { *fns = SP_TimerFns { struct_size, nanoseconds, ..Default::default() } }
}
